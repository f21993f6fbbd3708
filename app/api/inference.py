"""The steps of every prediction, whichever protocol asks for it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

from starlette.requests import Request
from starlette.responses import Response

from app.api.body import Payload, RequestBody
from app.api.context import service_of
from app.inference.batching import MAX_BATCHED_ROWS
from app.inference.catalog import Routing
from app.inference.executor import INLINE_WORK, Executor
from app.inference.model import ServedModel
from app.inference.observation import Observation, observe
from app.inference.request import InferenceRequest
from app.runtime.process_pool import is_heavy
from app.settings import Settings
from models.artifact import Prediction
from models.base.messages import listed
from models.errors import SeparatrixError
from models.features.batch import Batch

Protocol = Callable[[Payload], InferenceRequest]
"""Reads a body. It must be picklable, since a large body is read in a helper process."""


async def respond(request: Request, protocol: Protocol, *, only_json: bool = False) -> Response:
    service = service_of(request)
    async with RequestBody(request, only_json=only_json) as payload:
        routing = await service.catalog.current()
        if is_heavy(payload.content):
            work = partial(_infer_in_helper, protocol, payload, routing, service.settings)
            response, observation = await service.helpers.read(payload.content, work)
        else:
            response, observation = await infer(protocol, payload, routing, service.executor)
    request.scope["observation"] = observation
    if observation.tracked:
        service.drift.record(observation)
    return response


async def infer(
    protocol: Protocol, payload: Payload, routing: Routing, executor: Executor
) -> tuple[Response, Observation]:
    """Read the options, choose the version, validate the rows, predict, and write the reply."""
    request = protocol(payload)
    options = request.options
    version = routing.choose(options.model, options.version)
    model = executor.cache.get(version) or await executor.load(version)
    if payload.is_table:
        batch = await executor.in_thread(request.encode, model)
    else:
        batch = request.encode(model)
    if batch.errors and request.rows:
        await _suggest_models(request, model, batch, routing, executor)
    if request.probabilities:
        model.require_probabilities()
    rows, together = len(batch.raw), None
    if request.explain:
        model.check_explained_rows(rows)
        if not model.explains_quickly(batch):
            return await executor.explaining(_predict_and_write, request, model, batch, None)
    work = (
        model.pipeline.work(rows, batch.bags) if batch.bags else rows * model.pipeline.work_per_row
    )
    if payload.is_table or work > INLINE_WORK:
        return await executor.in_thread(_predict_and_write, request, model, batch, None)
    if rows <= MAX_BATCHED_ROWS and not batch.errors:
        together = await executor.batcher.score(model, batch, options)
    return _predict_and_write(request, model, batch, together)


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
    request: InferenceRequest, model: ServedModel, batch: Batch, together: Prediction | None
) -> tuple[Response, Observation]:
    prediction = together or model.score(batch, request.options)
    if request.explain:
        model.explained(prediction, request.explain)
    observation = observe(model, prediction, request.options.track, together is not None)
    return request.write(model, prediction), observation


_executor_of_helper = cache(Executor)


def _infer_in_helper(
    protocol: Protocol, payload: Payload, routing: Routing, settings: Settings
) -> tuple[Response, Observation]:
    return asyncio.run(infer(protocol, payload, routing, _executor_of_helper(settings)))
