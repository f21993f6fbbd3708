"""/models/{name}/evaluate."""

import asyncio
from functools import partial
from pathlib import Path

from fastapi import APIRouter
from pydantic import BaseModel, Field
from starlette.requests import Request

from app.api.body import RequestBody
from app.api.context import service_of
from app.api.openapi import request_body
from app.api.routes.models import ModelName
from app.inference.cache import model_cache
from app.inference.model import StoredVersion
from app.inference.request import PredictOptions
from app.settings import Settings
from app.store.records import Name
from models.artifact.evaluate import evaluate
from models.base.records import Notice
from models.errors import InvalidInputError
from models.evaluation.metrics import Metrics
from models.tables import ReadOptions

router = APIRouter(tags=["Models"])


class EvaluateRequest(ReadOptions, PredictOptions, defer_build=True):
    dataset: Name | None = Field(default=None, description="A stored data set, in place of a file.")
    target: str | int | None = Field(default=None, description="Default: as in training.")


class Evaluation(BaseModel):
    model: str
    version: int
    metrics: Metrics
    warnings: list[Notice]


@router.post(
    "/models/{name}/evaluate",
    openapi_extra=request_body(
        EvaluateRequest, {"On Iris": {"dataset": "iris"}}, form=EvaluateRequest
    ),
)
async def evaluate_model(request: Request, name: ModelName) -> Evaluation:
    """The metrics of a version on a labelled table."""
    service = service_of(request)
    async with RequestBody(request) as payload:
        options = payload.small_options(EvaluateRequest)
        if options.model not in (None, name):
            raise InvalidInputError.at(["model"], "model contradicts the name in the path")
        if payload.is_table == (options.dataset is not None):
            raise InvalidInputError.at(["file"], "send either a labelled table or dataset")
        source = payload.content
        reading: ReadOptions = options
        if options.dataset is not None:
            stored = await service.submitter.find(options.dataset)
            source = await asyncio.to_thread(service.store.blobs.fetch, stored.blob, str(stored))
            reading = ReadOptions.model_validate(stored.reading)
        version = (await service.catalog.current()).choose(name, options.version, canary=False)
        work = partial(_evaluate, version, source, reading, options, service.settings)
        return await service.helpers.read(source, work)


def _evaluate(
    version: StoredVersion,
    source: bytes | Path,
    reading: ReadOptions,
    options: EvaluateRequest,
    settings: Settings,
) -> Evaluation:
    model = model_cache(settings).load(version)
    table = model.read(source, reading, model.limits)
    metrics, warnings = evaluate(model, table, options.target, options)
    return Evaluation(model=model.name, version=model.version, metrics=metrics, warnings=warnings)
