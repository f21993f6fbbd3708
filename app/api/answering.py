"""The course of a prediction, whichever protocol asks for it."""

from collections.abc import Callable
from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from app.api.body import Payload, Receiving
from app.api.context import service_of
from app.serving.catalog import Models
from app.serving.observation import Observation, observe
from app.serving.predict import Prediction

Work = Callable[[Payload, Models], tuple[Prediction, Response]]
"""Parses, predicts and serialises. It must be picklable, for a large body goes to a helper."""


async def answer(request: Request, work: Work, *, only_json: bool = False) -> Response:
    service = service_of(request)
    async with Receiving(request, only_json=only_json) as payload:
        observed = partial(_observed, work, payload)
        observation, response = await service.dispatcher.run(observed, payload.content)
    request.scope["observation"] = observation
    service.drift.record(observation)
    return response


def _observed(work: Work, payload: Payload, models: Models) -> tuple[Observation, Response]:
    prediction, response = work(payload, models)
    return observe(prediction), response


def served_by(prediction: Prediction) -> dict[str, str]:
    """Headers for the replies whose body has no place to say it."""
    return {"X-Model": prediction.model.name, "X-Model-Version": str(prediction.model.version)}
