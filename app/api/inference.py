"""A request for predictions: receiving it, and deciding where `infer` runs."""

import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response

from separatrix.app.api.body import Payload, RequestBody
from separatrix.app.api.context import scoring_of
from separatrix.app.api.disconnect import while_caller_waits
from separatrix.app.api.replies import streamed
from separatrix.app.inference.cache import model_cache
from separatrix.app.inference.catalog import Routing
from separatrix.app.inference.infer import Answer, infer
from separatrix.app.inference.model import Cost, ServedModel, StoredVersion
from separatrix.app.inference.request import InferenceRequest
from separatrix.app.scoring import ScoringService
from separatrix.app.settings import MB, Settings
from separatrix.models.errors import InvalidInputError, SeparatrixError
from separatrix.models.messages import setting
from separatrix.models.rows.from_values import Row
from separatrix.models.tables.limits import check_json_rows
from separatrix.models.wording import listed

LARGE_REPLY_BYTES = 16 * MB

Protocol = Callable[[Payload], InferenceRequest]
"""Reads a body. It must be picklable, since a large body is read in a helper process."""


async def respond(caller: Request, protocol: Protocol, *, only_json: bool = False) -> Response:
    service = scoring_of(caller)
    async with RequestBody(caller, only_json, predicting=True) as payload:
        routing = await service.catalog.current()
        if payload.is_heavy():  # Even reading its options is work for a helper.
            answer = await _in_helper(caller, protocol, payload, routing)
        else:
            answer = await _where_it_fits(caller, protocol, payload, routing)
    caller.scope["observation"] = answer.observation
    service.record(answer)
    return answer.response


async def _where_it_fits(
    caller: Request, protocol: Protocol, payload: Payload, routing: Routing
) -> Answer:
    """Choose the version, once, and then the place by what the rows would cost that version."""
    service, request = scoring_of(caller), protocol(payload)
    version = _choose(routing, request)
    model = await service.executor.load(version)
    cost = model.cost(payload.read(), request.most_rows, bool(request.explain))
    answer: Awaitable[Answer]
    if cost is Cost.HEAVY:
        answer = _in_helper(caller, protocol, payload, routing.only(version))
    elif cost is Cost.SLOW or payload.is_table:
        answer = while_caller_waits(caller, service.executor.infer_in_thread(model, request))
    else:
        answer = service.executor.infer_on_loop(model, request)
    try:
        return await answer
    except InvalidInputError as error:
        if request.options.model or request.first_row is None:
            raise
        raise await _naming_other_models(error, request.first_row, model, service) from None


def _choose(routing: Routing, request: InferenceRequest) -> StoredVersion:
    """The version that is to answer. The request learns whether its model has a log."""
    version = routing.choose(request.options.model, request.options.version)
    request.log = routing.models[version.name].log if request.options.track else None
    return version


async def _naming_other_models(
    error: InvalidInputError, row: Row, model: ServedModel, service: ScoringService
) -> InvalidInputError:
    """A caller who names no model may have meant another one, which would take the row."""
    others = []
    for name in sorted((await service.catalog.current()).models.keys() - {model.name}):
        with suppress(SeparatrixError):  # It has no live version, or that cannot be loaded.
            others.append(await service.model(name, None))
    names = await service.executor.in_thread(
        lambda: [] if model.rows.fits(row) else [m.name for m in others if m.rows.fits(row)]
    )
    if not names:
        return error
    hint = f"no model was named, so this went to {model.name}, but the row fits {listed(names, 5)}"
    return error.adding(hint).adding(setting("model", names[0]))


async def _in_helper(
    caller: Request, protocol: Protocol, payload: Payload, routing: Routing
) -> Answer:
    service = scoring_of(caller)
    work = partial(_read_and_infer, protocol, payload, routing, service.settings)
    if service.scratch is None:
        return await while_caller_waits(caller, service.scoring_helpers.run(work))
    reply_file = service.scratch.folder / f"{uuid.uuid4().hex}.reply"
    work = partial(_leaving_in_files, work, reply_file)
    # Created here, since a helper whose caller has left could create them after our clean-up.
    unclaimed = {reply_file, reply_file.with_suffix(".log")}
    reply_file.touch()
    with suppress(OSError):  # The rows are then dropped from the log.
        reply_file.with_suffix(".log").touch()
    try:
        answer = await while_caller_waits(caller, service.scoring_helpers.run(work))
        if not answer.response.body:
            answer.response = streamed(answer.response, reply_file.open("rb"))
        if answer.logged and isinstance(answer.logged.content, Path):
            unclaimed.remove(answer.logged.content)
        return answer
    finally:
        for file in unclaimed:
            file.unlink(missing_ok=True)


def _read_and_infer(
    protocol: Protocol, payload: Payload, routing: Routing, settings: Settings
) -> Answer:
    if not payload.is_table:
        check_json_rows(payload.read(), settings.table_limits(predicting=True))
    request = protocol(payload)
    return infer(model_cache(settings).load(_choose(routing, request)), [request])[0]


def _leaving_in_files(work: Callable[[], Answer], reply_file: Path) -> Answer:
    """A large reply's body is left in `reply_file`, so that the serving process never holds it."""
    answer = work()
    if answer.logged:
        answer.logged.move_to(reply_file.with_suffix(".log"))
    if len(answer.response.body) > LARGE_REPLY_BYTES:
        with reply_file.open("r+b") as file:
            file.write(answer.response.body)
        answer.response.body = b""
    return answer
