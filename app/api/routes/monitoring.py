"""/metrics and /models/{name}/drift."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.requests import Request
from starlette.responses import PlainTextResponse

from separatrix.app.api.context import service_of
from separatrix.app.api.routes.models import ModelName, VersionQuery
from separatrix.app.errors import UnavailableError
from separatrix.app.feedback.performance import of_every_log
from separatrix.app.store.traffic import KEPT_MINUTES
from separatrix.schemas.replies import DriftReport

router = APIRouter(tags=["Monitoring"])


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> PlainTextResponse:
    """For Prometheus, over all the workers of this host."""
    service, jobs, logs = service_of(request), {}, []
    with suppress(UnavailableError):
        jobs = await asyncio.to_thread(service.store.jobs.counts)
        logs = await asyncio.to_thread(of_every_log, service.store.database)
    text = await asyncio.to_thread(service.metrics.exposition, jobs, logs)
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")


@router.get("/models/{name}/drift")
async def drift(
    request: Request,
    name: ModelName,
    version: VersionQuery = None,
    minutes: Annotated[int, Query(ge=1, le=KEPT_MINUTES, description="How far back.")] = 60,
) -> DriftReport:
    """Recent input and predicted classes against the training data, feature by feature."""
    service = service_of(request)
    model = await service.model(name, version)
    return await asyncio.to_thread(service.drift.report, model, minutes)
