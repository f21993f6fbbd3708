"""/metrics."""

import asyncio

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import PlainTextResponse

from separatrix.app.api.context import scoring_of

router = APIRouter(tags=["Monitoring"])


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> PlainTextResponse:
    """For Prometheus, over all the workers of this host."""
    text = await asyncio.to_thread(scoring_of(request).exposition)
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")
