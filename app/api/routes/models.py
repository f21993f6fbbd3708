"""Looking at models and their versions."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path
from starlette.requests import Request

from app.api.context import service_of
from app.api.paging import Limit, Offset, Page
from app.store.records import ModelDetail, ModelSummary, Version
from models.artifact.parameters import LearnedValues, parameters_of

router = APIRouter(tags=["Models"])

ModelName = Annotated[str, Path(openapi_examples={"softmax": {"value": "softmax"}})]
VersionNumber = Annotated[int, Path(ge=1, lt=2**31, openapi_examples={"first": {"value": 1}})]


class Parameters(LearnedValues):
    name: str
    version: int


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


@router.get("/models/{name}/versions/{version}/parameters")
async def get_parameters(request: Request, name: ModelName, version: VersionNumber) -> Parameters:
    """The learned values, in scaled and in original units."""
    model = await service_of(request).model(name, version)
    values = await asyncio.to_thread(parameters_of, model)
    return Parameters.model_construct(name=name, version=version, **dict(values))
