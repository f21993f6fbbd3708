"""How recent input differs from the training data."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.requests import Request

from separatrix.app.api.context import service_of
from separatrix.app.api.parameters import ModelName, VersionQuery
from separatrix.app.store.traffic import KEPT_MINUTES
from separatrix.schemas.replies import DriftReport

router = APIRouter(tags=["Monitoring"])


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
