"""The steps of every prediction, whichever protocol asks for it and wherever it runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from starlette.responses import Response

from separatrix.app.inference.capture import Parcel, capture
from separatrix.app.inference.model import ServedModel
from separatrix.app.inference.observation import Observation, observe
from separatrix.app.inference.request import InferenceRequest, PredictOptions
from separatrix.models.artifact.prediction import Prediction
from separatrix.models.progress import Progress
from separatrix.models.rows.batch import Batch
from separatrix.models.sparse_matrix import vstack

MAX_JOINED_ROWS = 16

_Scored = tuple[Prediction, Observation]


@dataclass(slots=True)
class Answer:
    response: Response
    observation: Observation
    logged: Parcel | None = None


def infer(
    model: ServedModel, requests: Sequence[InferenceRequest], progress: Progress | None = None
) -> list[Answer]:
    """Validate the rows, score them, explain them, and write the replies.

    There are several requests only if they came together, and have the same `scoring_key`.
    """
    batches = [_validate(model, request) for request in requests]
    joined = _score_together(model, batches, requests[0].options)
    answers = []
    for index, (request, batch) in enumerate(zip(requests, batches, strict=True)):
        prediction, seen = joined.get(index) or _score(model, batch, request.options)
        prediction.top_k = request.top_k
        if request.explain:
            model.explained(prediction, model.question(request.explain), progress)
        logged = capture(model, prediction, request.log) if request.log else None
        answers.append(Answer(request.write(model, prediction), seen, logged))
    return answers


def scoring_key(options: PredictOptions) -> object:
    """The options that change what is made of a row that draws no warning or error."""
    return options.threshold, options.decision, options.track


def _validate(model: ServedModel, request: InferenceRequest) -> Batch:
    batch = request.encode(model)
    if request.probabilities or request.top_k:
        model.require_probabilities()
    if request.explain:
        model.check_explaining(batch)
    return batch


def _score(model: ServedModel, batch: Batch, options: PredictOptions) -> _Scored:
    prediction = model.score(batch, options)
    return prediction, observe(model, prediction, options.track)


def _score_together(
    model: ServedModel, batches: list[Batch], options: PredictOptions
) -> dict[int, _Scored]:
    """The small batches by position, since NumPy takes as long over one row as over thirty.

    Warnings and errors name rows, so if there are any, each batch is left to be scored alone.
    """
    small = {i: b for i, b in enumerate(batches) if len(b.raw) <= MAX_JOINED_ROWS and not b.errors}
    if len(small) < 2:
        return {}
    joined = Batch(np.concatenate([batch.raw for batch in small.values()]), "instances")
    joined.bags = {i: vstack([batch.bags[i] for batch in small.values()]) for i in batches[0].bags}
    whole = model.score(joined, options)
    if whole.row_warnings or joined.errors:
        return {}
    # The first request reports the rows of all, and the others only that they were answered.
    seen = observe(model, whole, options.track, batched=True)
    scored, end, others = {}, 0, replace(seen, predicted={}, tracked=False)
    for index, batch in small.items():
        rows = slice(end, end := end + len(batch.raw))
        probabilities = None if whole.probabilities is None else whole.probabilities[rows]
        decision = None if whole.decision is None else whole.decision[rows]
        part = Prediction(whole.classes, whole.indices[rows], probabilities, decision, batch, [])
        part.confidence = whole.confidence
        scored[index], seen = (part, seen), others
    return scored
