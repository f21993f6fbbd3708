"""Scoring in one call the small requests that arrive together.

NumPy takes about as long over thirty rows as over one. No timer is set: a group is scored as soon
as one turn of the event loop has added nothing to it.
"""

import asyncio
from dataclasses import replace

import numpy as np

from separatrix.app.inference.model import ServedModel
from separatrix.app.inference.observation import Observation, observe
from separatrix.app.inference.request import PredictOptions
from separatrix.models.artifact.prediction import Prediction
from separatrix.models.errors import InvalidInputError
from separatrix.models.rows.batch import Batch
from separatrix.models.sparse_matrix import vstack

MAX_BATCHED_ROWS = 16
_ENOUGH_REQUESTS = 32

Scored = tuple[Prediction, Observation]
_Waiting = tuple[Batch, asyncio.Future[Scored | None]]


class Batcher:
    def __init__(self) -> None:
        self._groups: dict[object, tuple[ServedModel, PredictOptions, list[_Waiting]]] = {}

    def score(
        self, model: ServedModel, batch: Batch, options: PredictOptions
    ) -> asyncio.Future[Scored | None]:
        """The result is None if the caller is to score its rows alone."""
        key = (model, options.threshold, options.decision, options.track)
        future: asyncio.Future[Scored | None] = asyncio.Future()
        if group := self._groups.get(key):
            group[2].append((batch, future))
        else:
            self._groups[key] = model, options, [(batch, future)]
            future.get_loop().call_soon(self._flush_when_complete, key, 0)
        return future

    def _flush_when_complete(self, key: object, size_before: int) -> None:
        size = len(self._groups[key][2])
        if size_before < size < _ENOUGH_REQUESTS:
            asyncio.get_running_loop().call_soon(self._flush_when_complete, key, size)
        else:
            self._flush(key)

    def _flush(self, key: object) -> None:
        model, options, group = self._groups.pop(key)
        group = [(batch, future) for batch, future in group if not future.done()]
        try:
            if len(group) > 1:
                _score_together(model, options, group)
        finally:
            for _, future in group:
                if not future.done():
                    future.set_result(None)


def _score_together(model: ServedModel, options: PredictOptions, group: list[_Waiting]) -> None:
    """Errors and warnings name rows, so if there are any, each request is left to score alone."""
    joined = Batch(np.concatenate([batch.raw for batch, _ in group]), "instances")
    joined.bags = {i: vstack([batch.bags[i] for batch, _ in group]) for i in group[0][0].bags}
    try:
        whole = model.score(joined, options)
    except InvalidInputError:
        return
    if whole.row_warnings or joined.errors:
        return
    # The first request reports the rows of all, and the others only that they were answered.
    seen = observe(model, whole, options.track, batched=True)
    end, others = 0, replace(seen, predicted={}, tracked=False)
    for batch, future in group:
        rows = slice(end, end := end + len(batch.raw))
        probabilities = None if whole.probabilities is None else whole.probabilities[rows]
        decision = None if whole.decision is None else whole.decision[rows]
        part = Prediction(whole.classes, whole.indices[rows], probabilities, decision, batch, [])
        future.set_result((part, seen))
        seen = others
