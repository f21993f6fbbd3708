"""/models/{name}/evaluate."""

import asyncio
from functools import partial
from pathlib import Path

from fastapi import APIRouter
from pydantic import Field
from starlette.requests import Request

from app.api.body import Receiving, small_options
from app.api.context import service_of
from app.api.openapi import takes
from app.api.routes.models import ModelName
from app.api.routes.predict import TableRequest
from app.inference.catalog import Models
from app.inference.evaluate import Evaluation, evaluate
from app.inference.table_rows import read_for
from app.store.records import Name
from models.errors import InvalidInputError
from models.tables import ReadOptions

router = APIRouter(tags=["Models"])


class EvaluateRequest(TableRequest):
    dataset: Name | None = Field(default=None, description="A stored data set, in place of a file.")
    target: str | int | None = Field(default=None, description="Default: as in training.")


@router.post(
    "/models/{name}/evaluate",
    openapi_extra=takes(EvaluateRequest, {"On Iris": {"dataset": "iris"}}, form=EvaluateRequest),
)
async def evaluate_model(request: Request, name: ModelName) -> Evaluation:
    """The metrics of a version on a labelled table."""
    service = service_of(request)
    async with Receiving(request) as payload:
        options = small_options(request, payload, EvaluateRequest)
        if options.model not in (None, name):
            raise InvalidInputError.at(["model"], "model contradicts the name in the path")
        if payload.is_table == (options.dataset is not None):
            raise InvalidInputError.at(["file"], "send either a labelled table or dataset")
        source, reading = payload.content, options.reading()
        if options.dataset is not None:
            stored = await service.intake.find(options.dataset)
            source = await asyncio.to_thread(service.store.blobs.fetch, stored.blob, str(stored))
            reading = ReadOptions.model_validate(stored.reading)
        work = partial(_evaluate, name, source, reading, options)
        return await service.dispatcher.run_aside(work, source)


def _evaluate(
    name: str, source: bytes | Path, reading: ReadOptions, options: EvaluateRequest, models: Models
) -> Evaluation:
    model = models.pick(name, options.version, canary=False)
    table, columns = read_for(model, source, reading, models.settings)
    return evaluate(model, table, columns, options.target, options)
