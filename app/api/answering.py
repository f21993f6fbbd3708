"""The course of a prediction, whichever protocol asks for it."""

from collections.abc import Callable
from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from app.api.body import Payload, Receiving
from app.api.context import service_of
from app.inference.catalog import Models, WouldBlockError
from app.inference.observation import Observation, observe
from app.inference.predict import Prediction, Question, predict
from app.runtime.process_pool import is_heavy

Writer = Callable[[Prediction], Response]
Reader = Callable[[Payload, Models], tuple[Question, Writer]]
"""A protocol: what a body asks, and how to reply. It must be picklable, to go to a helper."""


async def answer(request: Request, read: Reader, *, only_json: bool = False) -> Response:
    service = service_of(request)
    async with Receiving(request, only_json=only_json) as payload:
        try:
            if is_heavy(payload.content):
                raise WouldBlockError
            question, write = read(payload, await service.catalog.current())
            prediction = await service.pool.predict(question)
            track, observation = question.options.track, observe(prediction)
            response = write(prediction)
        except WouldBlockError:
            work = partial(_answer_aside, read, payload)
            track, observation, response = await service.dispatcher.run_aside(work, payload.content)
    request.scope["observation"] = observation
    if track:
        service.drift.record(observation)
    return response


def _answer_aside(
    read: Reader, payload: Payload, models: Models
) -> tuple[bool, Observation, Response]:
    question, write = read(payload, models)
    prediction = predict(question)
    return question.options.track, observe(prediction), write(prediction)


def served_by(prediction: Prediction) -> dict[str, str]:
    """Headers for the replies whose body has no place to say it."""
    return {"X-Model": prediction.model.name, "X-Model-Version": str(prediction.model.version)}
