"""The steps of every prediction, whichever protocol asks for it."""

import asyncio
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response

from separatrix.app.api.body import Payload, RequestBody
from separatrix.app.api.context import service_of
from separatrix.app.api.disconnect import while_caller_waits
from separatrix.app.api.replies import streamed
from separatrix.app.inference.batching import MAX_BATCHED_ROWS
from separatrix.app.inference.catalog import Routing
from separatrix.app.inference.executor import INLINE_WORK, Executor
from separatrix.app.inference.model import ServedModel
from separatrix.app.inference.observation import Observation, observe
from separatrix.app.inference.request import InferenceRequest
from separatrix.app.settings import MB, Settings
from separatrix.models.errors import SeparatrixError
from separatrix.models.progress import Progress
from separatrix.models.rows.batch import Batch
from separatrix.models.tables.limits import check_json_rows
from separatrix.models.wording import listed

LARGE_REPLY_BYTES = 16 * MB

Protocol = Callable[[Payload], InferenceRequest]
"""Reads a body. It must be picklable, since a large body is read in a helper process."""


async def respond(request: Request, protocol: Protocol, *, only_json: bool = False) -> Response:
    service = service_of(request)
    async with RequestBody(request, only_json, predicting=True) as payload:
        routing = await service.catalog.current()
        if payload.is_heavy():
            response, observation = await _in_helper(request, protocol, payload, routing)
        else:
            response, observation = await infer(
                request, protocol, payload, routing, service.executor
            )
    request.scope["observation"] = observation
    if observation.tracked:
        service.drift.record(observation)
    return response


async def infer(
    caller: Request | None,
    protocol: Protocol,
    payload: Payload,
    routing: Routing,
    executor: Executor,
) -> tuple[Response, Observation]:
    """Read the options, choose the version, validate the rows, predict, and write the reply.

    In a helper process there is no `caller`.
    """
    request = protocol(payload)
    options = request.options
    version = routing.choose(options.model, options.version)
    model = executor.cache.get(version) or await executor.load(version)
    if caller is not None and model.is_costly(payload.read()):
        return await _in_helper(caller, protocol, payload, routing.only(version))
    if payload.is_table:
        batch = await while_caller_waits(caller, executor.in_thread(request.encode, model))
    else:
        batch = request.encode(model)
    if batch.errors and request.rows:
        await _suggest_models(request, model, batch, routing, executor)
    if request.probabilities:
        model.require_probabilities()
    rows = len(batch.raw)
    if request.explain:
        model.check_explained_rows(rows)
        if not model.explains_quickly(batch):
            explain = partial(_predict_and_write, request, model, batch)
            return await while_caller_waits(caller, executor.explaining(explain))
    work = (
        model.pipeline.work(rows, batch.bags) if batch.bags else rows * model.pipeline.work_per_row
    )
    if payload.is_table or work > INLINE_WORK:
        scoring = executor.in_thread(_predict_and_write, request, model, batch)
        return await while_caller_waits(caller, scoring)
    may_join = rows <= MAX_BATCHED_ROWS and not (batch.errors or request.explain)
    if may_join and (scored := await executor.batcher.score(model, batch, options)):
        return request.write(model, scored[0]), scored[1]
    return _predict_and_write(request, model, batch)


async def _suggest_models(
    request: InferenceRequest,
    model: ServedModel,
    batch: Batch,
    routing: Routing,
    executor: Executor,
) -> None:
    """Add to the first bad row's error the names of the live models that would take that row."""
    row, others = min(batch.errors), []
    for name in sorted(routing.releases.keys() - {model.name}):
        with suppress(SeparatrixError):  # It has no live version, or that cannot be loaded.
            others.append(await executor.load(routing.choose(name, None, canary=False)))
    names = await executor.in_thread(
        lambda: [other.name for other in others if other.rows.fits(request.rows[row])]
    )
    if names:
        batch.errors[row].message += (
            f"; no model was named, so this went to {model.name}, but the row fits "
            f'{listed(names, 5)}: add "model": "{names[0]}"'
        )


def _predict_and_write(
    request: InferenceRequest,
    model: ServedModel,
    batch: Batch,
    progress: Progress | None = None,
) -> tuple[Response, Observation]:
    prediction = model.score(batch, request.options)
    if request.explain:
        model.explained(prediction, request.explain, progress)
    observation = observe(model, prediction, request.options.track)
    return request.write(model, prediction), observation


async def _in_helper(
    caller: Request, protocol: Protocol, payload: Payload, routing: Routing
) -> tuple[Response, Observation]:
    service = service_of(caller)
    reply_file = service.store.scratch.folder / f"{uuid.uuid4().hex}.reply"
    work = partial(_infer_in_helper, protocol, payload, routing, service.settings, reply_file)
    # The helper only opens this file. If it created it, one whose caller had left would leak it.
    reply_file.touch()
    try:
        response, observation = await while_caller_waits(caller, service.scoring_helpers.run(work))
        if not response.body:
            response = streamed(response, reply_file.open("rb"))
        return response, observation
    finally:
        reply_file.unlink(missing_ok=True)


_executor_of_helper = cache(Executor)


def _infer_in_helper(
    protocol: Protocol, payload: Payload, routing: Routing, settings: Settings, reply_file: Path
) -> tuple[Response, Observation]:
    """A large reply's body is left in `reply_file`, so that the serving process never holds it."""
    if not payload.is_table:
        check_json_rows(payload.read(), settings.table_limits(predicting=True))
    executor = _executor_of_helper(settings)
    response, observation = asyncio.run(infer(None, protocol, payload, routing, executor))
    if len(response.body) > LARGE_REPLY_BYTES:
        with reply_file.open("r+b") as file:
            file.write(response.body)
        response.body = b""
    return response, observation
