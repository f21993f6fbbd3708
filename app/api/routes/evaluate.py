"""Evaluating and comparing versions on labelled tables."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Path
from pydantic import BeforeValidator, Field
from starlette.requests import Request

from separatrix.app.api.body import Payload, RequestBody
from separatrix.app.api.context import service_of
from separatrix.app.api.disconnect import while_caller_waits
from separatrix.app.api.examples import Subject
from separatrix.app.api.openapi import Examples, request_body
from separatrix.app.api.parameters import Limit, ModelName, Offset, Page
from separatrix.app.errors import StorageFullError, UnavailableError
from separatrix.app.inference.evaluating import VersionAndData, compare, evaluate
from separatrix.app.inference.model import Cost
from separatrix.app.inference.request import PredictOptions
from separatrix.app.service import Service
from separatrix.app.store.tables import TableFiles
from separatrix.app.workers.pool import bytes_of, is_heavy
from separatrix.models.artifact.evaluate import EvaluationOptions, LabelledOptions
from separatrix.models.errors import InvalidInputError
from separatrix.models.fields import Metric, Name
from separatrix.models.messages import calling
from separatrix.models.tables.options import ReadOptions
from separatrix.models.wording import clipped
from separatrix.schemas.records import Evaluation, ModelDetail, PastEvaluation
from separatrix.schemas.replies import ComparisonReply

router = APIRouter(tags=["Models"])

T = TypeVar("T")


class _TableRequest(ReadOptions, LabelledOptions):
    dataset: Name | None = Field(default=None, description="A stored data set, in place of a file.")


class EvaluateRequest(_TableRequest, EvaluationOptions, PredictOptions):
    track: bool = Field(default=True, description="`false` keeps it out of the model's history.")


def _split_at_commas(value: Any) -> Any:
    return list(map(int, value.strip("[]").split(","))) if isinstance(value, str) else value


class CompareRequest(_TableRequest):
    versions: Annotated[list[int], BeforeValidator(_split_at_commas)] | None = Field(
        default=None,
        description="Two, such as 1,2. Default: the live one and the newest, or the last two.",
    )
    metric: Metric | None = Field(default=None, description="Default: the second version's own.")


class EvaluationPage(Page):
    evaluations: list[PastEvaluation]


def _on_training_rows(title: str, subject: Subject, **options: Any) -> Examples:
    return {title: {"dataset": subject.dataset, **options}} if subject.dataset else {}


@router.post(
    "/models/{name}/evaluate",
    openapi_extra=request_body(
        EvaluateRequest,
        partial(_on_training_rows, "On its training rows, and not kept", track=False),
        form=EvaluateRequest,
    ),
)
async def evaluate_model(request: Request, name: ModelName) -> Evaluation:
    """The metrics of a version on a labelled table. It is kept, unless `track` is false."""
    service = service_of(request)
    async with RequestBody(request) as payload:
        options = payload.small_options(EvaluateRequest)
        if options.model not in (None, name):
            raise InvalidInputError.at(["model"], "model contradicts the name in the path")
        table = await _labelled_table(service, payload, options)
        chosen = await _with_data(service, name, options.version)
        work = partial(evaluate, chosen, table, options, service.settings)
        metrics, warnings = await _run(request, table, [chosen], work)
    result = Evaluation(
        model=name,
        version=chosen.version.version,
        metrics=metrics,
        warnings=warnings,
        source=options.dataset or (payload.filename and clipped(payload.filename, 200)),
    )
    if options.track:
        with suppress(StorageFullError, UnavailableError):
            await asyncio.to_thread(service.store.evaluations.add, result)
    return result


@router.get("/models/{name}/evaluations")
def list_evaluations(
    request: Request, name: ModelName, limit: Limit = 50, offset: Offset = 0
) -> EvaluationPage:
    """The results of earlier evaluations, newest first."""
    found, total = service_of(request).store.evaluations.page(name, limit, offset)
    return EvaluationPage(evaluations=found, total=total, limit=limit, offset=offset)


@router.delete("/models/{name}/evaluations/{number}", status_code=204)
def delete_evaluation(
    request: Request, name: str, number: Annotated[int, Path(ge=1, lt=2**31)]
) -> None:
    """Take one result out of the model's history."""
    service_of(request).store.evaluations.delete(name, number)


@router.post(
    "/models/{name}/compare",
    openapi_extra=request_body(
        CompareRequest,
        partial(_on_training_rows, "On its training rows, after a retraining"),
        form=CompareRequest,
        shown=("versions",),
    ),
)
async def compare_versions(request: Request, name: ModelName) -> ComparisonReply:
    """Whether the second version is better than the first, on the same labelled rows."""
    service = service_of(request)
    async with RequestBody(request) as payload:
        options = payload.small_options(CompareRequest)
        table = await _labelled_table(service, payload, options)
        model = await asyncio.to_thread(service.store.registry.detail, name, 2)
        numbers = options.versions or _usual_pair(model)
        if len(numbers) != 2 or numbers[0] in (0, numbers[1]):
            message = "give two different versions, such as versions=1,2"
            raise InvalidInputError.at(["versions"], message)
        pair = [await _with_data(service, name, number) for number in numbers]
        work = partial(compare, pair, table, options, options.metric, service.settings)
        comparison, warnings = await _run(request, table, pair, work)
    return ComparisonReply(**dict(comparison), warnings=warnings)


def _usual_pair(model: ModelDetail) -> list[int]:
    if len(model.versions) < 2:
        another = calling(f"POST /models/{model.name}/retrain", "to make another")
        raise InvalidInputError.at(["versions"], f"{model.name} has only one version", another)
    before, newest = (each.version for each in model.versions)
    return [live if (live := model.live_version) and live != newest else before, newest]


async def _labelled_table(service: Service, payload: Payload, options: _TableRequest) -> TableFiles:
    if payload.is_table == (options.dataset is not None):
        raise InvalidInputError.at(["file"], "send either a labelled table or dataset")
    if options.dataset is None:
        return TableFiles(payload.content, options)
    return await service.submitter.open(options.dataset)


async def _with_data(service: Service, name: str, number: int | None) -> VersionAndData:
    """Only a version that does not know its own training rows gets its table."""
    version = await service.stored_version(name, number)
    model, data = await service.executor.load(version), None
    if model.evidence.fingerprints is None:
        with suppress(UnavailableError):
            data = await asyncio.to_thread(service.store.datasets.trained_on, model.origin)
    return VersionAndData(version, data)


async def _run(
    request: Request, table: TableFiles, versions: list[VersionAndData], work: Callable[[], T]
) -> T:
    service = service_of(request)
    models = [await service.executor.load(each.version) for each in versions]
    needs_helper = (
        any(each.data for each in versions)
        or table.parts
        or is_heavy(table.source)
        or any(model.cost(bytes_of(table.source)) is Cost.HEAVY for model in models)
    )
    run = service.helpers.run if needs_helper else asyncio.to_thread
    return await while_caller_waits(request, run(work))
