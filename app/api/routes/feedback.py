"""A model's log, its outcomes, its performance and its review queue."""

import asyncio
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import StreamingResponse

from separatrix.app.api.body import Payload, RequestBody
from separatrix.app.api.context import header, service_of
from separatrix.app.api.disconnect import while_caller_waits
from separatrix.app.api.examples import Subject
from separatrix.app.api.headers import prefers_csv
from separatrix.app.api.openapi import Examples, request_body
from separatrix.app.api.parameters import Limit, ModelName, Offset, Page
from separatrix.app.api.strict import options_of
from separatrix.app.feedback.outcomes import Given, of_json, of_table
from separatrix.app.feedback.performance import performance
from separatrix.app.feedback.review import review
from separatrix.app.service import Service
from separatrix.models.messages import Notice
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.read import read_table
from separatrix.schemas.feedback import (
    Erased,
    Log,
    LoggedPrediction,
    LogOptions,
    OutcomesReply,
    OutcomesRequest,
    Performance,
    Period,
    Review,
    RowChoice,
)
from separatrix.schemas.records import Version

router = APIRouter(tags=["Feedback"])


class PredictionPage(Page):
    predictions: list[LoggedPrediction]


def _up_to_date(request: Request) -> Service:
    """The service, once this worker has written the rows that it has answered.

    That may be slow, so call it in FastAPI's threads: predictions may need those of asyncio.
    """
    service = service_of(request)
    service.log_writer.flush()
    return service


@router.put(
    "/models/{name}/log", openapi_extra=request_body(LogOptions, {"For 90 days": {"keep_days": 90}})
)
async def enable_log(request: Request, name: str) -> Log:
    """Keep the rows that this model is sent, with its answers. Replies gain `prediction_ids`."""
    logs, options = service_of(request).logs, await options_of(request, LogOptions)
    await asyncio.to_thread(logs.turn_on, name, options)
    return await asyncio.to_thread(logs.get, name)


@router.get("/models/{name}/log")
def get_log(request: Request, name: ModelName) -> Log:
    """Whether the log is on, its options and its counts."""
    return _up_to_date(request).logs.get(name)


@router.delete("/models/{name}/log", status_code=204)
def delete_log(request: Request, name: str) -> None:
    """Turn the log off, and erase its rows and outcomes."""
    service_of(request).logs.turn_off(name)


@router.get(
    "/models/{name}/predictions",
    response_model=PredictionPage,
    responses={200: {"content": {"text/csv": {}}}},
)
def list_predictions(
    request: Request,
    name: ModelName,
    key: Annotated[str | None, Query(description="Only the rows of this key.")] = None,
    labelled: Annotated[bool | None, Query(description="Only those with a label, or none.")] = None,
    format: Literal["json", "csv"] | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> PredictionPage | StreamingResponse:
    """A page of the logged rows, newest first. As CSV, all, oldest first. The log must be on."""
    logs, accept = _up_to_date(request).logs, header(request, b"accept")
    if format == "csv" or (not format and prefers_csv(accept)):
        pieces = logs.as_csv(name, key, labelled)
        headers = {"Content-Disposition": f'attachment; filename="{name}-predictions.csv"'}
        return StreamingResponse(pieces, 200, headers, "text/csv")
    rows, total = logs.page(name, key, labelled, limit, offset)
    return PredictionPage(predictions=rows, total=total, limit=limit, offset=offset)


@router.delete("/models/{name}/predictions", openapi_extra=request_body(None, {}, query=RowChoice))
async def erase_predictions(request: Request, name: str) -> Erased:
    """Erase one prediction, or all of one key, from the log and from what retrainings stored."""
    choice = await options_of(request, RowChoice)
    service = await run_in_threadpool(_up_to_date, request)
    return await service.eraser.erase(name, choice)


def _outcome_examples(subject: Subject) -> Examples:
    outcome = {"prediction_id": "PASTE ONE OF prediction_ids", "label": subject.classes[0]}
    return {"By ID": {"outcomes": [outcome]}}


@router.post(
    "/models/{name}/outcomes",
    openapi_extra=request_body(OutcomesRequest, _outcome_examples, form=ReadOptions, table=True),
)
async def send_outcomes(request: Request, name: str) -> OutcomesReply:
    """The true classes of logged predictions. The last label wins, and null takes one back.

    Turn the model's log on, and predict with `track` true: the reply has the `prediction_ids`.
    A table has `prediction_id` or the model's key, and the model's target or `label`.
    """
    service = service_of(request)
    async with RequestBody(request) as payload:
        reading = payload.options(ReadOptions) if payload.is_table else None
        version = await asyncio.to_thread(service.outcomes.version, name)
        work = partial(
            _read, payload, reading, version, service.settings.table_limits(predicting=True)
        )
        outcomes = service.helpers.run(work) if payload.is_heavy() else asyncio.to_thread(work)
        given, warnings = await while_caller_waits(request, outcomes)
    reply = await run_in_threadpool(lambda: _up_to_date(request).outcomes.record(version, given))
    reply.warnings[:0] = warnings
    return reply


def _read(
    payload: Payload, reading: ReadOptions | None, version: Version, limits: Limits
) -> tuple[list[Given], list[Notice]]:
    if reading is None:
        return of_json(payload.options(OutcomesRequest).outcomes), []
    expected = ["prediction_id", "label", *(version.origin.columns if version.origin else ())]
    table = read_table(payload.content, reading, limits, expected=expected)
    return of_table(table, version)


@router.get("/models/{name}/performance")
def get_performance(request: Request, name: ModelName, period: Period = "week") -> Performance:
    """Accuracy by the date of the prediction, and whether the model has decayed. Needs the log."""
    return performance(_up_to_date(request).store.database, name, period)


@router.get("/models/{name}/review")
async def get_review(
    request: Request, name: ModelName, limit: Annotated[int, Query(ge=1, le=1000)] = 20
) -> Review:
    """The logged rows most worth labelling: doubtful, varied, and a tenth at random."""
    model = await service_of(request).model(name, None)
    return await run_in_threadpool(
        lambda: review(_up_to_date(request).store.database, model, limit)
    )
