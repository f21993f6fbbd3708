"""Looking at models and their versions."""

import asyncio
from typing import Any

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from separatrix.app.api.context import service_of
from separatrix.app.api.parameters import (
    Limit,
    ModelName,
    Offset,
    Page,
    VersionNumber,
    VersionQuery,
)
from separatrix.app.api.replies import json_pieces
from separatrix.models.artifact.inspection import Effects, effects_of, parameters_of, row_schema
from separatrix.schemas.records import ModelDetail, ModelSummary, Version
from separatrix.schemas.replies import Parameters

router = APIRouter(tags=["Models"])


class ModelPage(Page):
    models: list[ModelSummary]


@router.get("/models")
def list_models(request: Request, limit: Limit = 100, offset: Offset = 0) -> ModelPage:
    """Every model, by name."""
    models, total = service_of(request).store.registry.page(limit, offset)
    return ModelPage(models=models, total=total, limit=limit, offset=offset)


@router.get("/models/{name}")
def get_model(
    request: Request, name: ModelName, limit: Limit = 50, offset: Offset = 0
) -> ModelDetail:
    """What is live, and the versions. `offset` counts back from the newest."""
    return service_of(request).store.registry.detail(name, limit, offset)


@router.get("/models/{name}/versions/{version}")
def get_version(request: Request, name: ModelName, version: VersionNumber) -> Version:
    """A version's features, classes, scores and warnings."""
    return service_of(request).store.registry.version(name, version)


@router.get("/models/{name}/versions/{version}/parameters", response_model=Parameters)
async def get_parameters(request: Request, name: ModelName, version: VersionNumber) -> Response:
    """The learned values, in scaled and in original units."""
    model = await service_of(request).model(name, version)
    values = await asyncio.to_thread(parameters_of, model)
    pieces = json_pieces({**dict(values), "name": name, "version": version})
    return StreamingResponse(pieces, media_type="application/json")


@router.get("/models/{name}/versions/{version}/effects")
async def get_effects(request: Request, name: ModelName, version: VersionNumber) -> Effects:
    """For the main features: the effect of each value, with the other features typical."""
    return await asyncio.to_thread(effects_of, await service_of(request).model(name, version))


@router.get("/models/{name}/schema")
async def get_row_schema(
    request: Request, name: ModelName, version: VersionQuery = None
) -> dict[str, Any]:
    """The JSON Schema of a row by name, with the categories and an example."""
    return await asyncio.to_thread(row_schema, await service_of(request).model(name, version))
