"""Scoring in one call the small requests that arrive together.

NumPy takes about as long over thirty rows as over one. No timer is involved: a request that is
alone is scored in the event loop's next turn, and several wait a few turns for any others.
"""

import asyncio

import numpy as np

from app.inference.model import ServedModel
from models.artifact.prediction import Prediction, ScoringOptions
from models.base.sparse import vstack
from models.errors import InvalidInputError
from models.features.batch import Batch

MAX_BATCHED_ROWS = 16
# Enough for a request that has already reached its socket to be read and validated.
_EXTRA_TURNS = 3

_Waiting = tuple[Batch, ScoringOptions, asyncio.Future[Prediction | None]]


class Batcher:
    def __init__(self) -> None:
        self._waiting: dict[tuple[ServedModel, float | None, bool], list[_Waiting]] = {}

    def score(
        self, model: ServedModel, batch: Batch, options: ScoringOptions
    ) -> asyncio.Future[Prediction | None]:
        """The result is None if the caller is to score its rows alone."""
        if not self._waiting:
            # Once for each batch, since finding the loop takes a system call.
            self._loop = asyncio.get_running_loop()
            self._loop.call_soon(self._flush, _EXTRA_TURNS)
        future: asyncio.Future[Prediction | None] = self._loop.create_future()
        key = (model, options.threshold, options.decision)
        self._waiting.setdefault(key, []).append((batch, options, future))
        return future

    def _flush(self, turns_left: int) -> None:
        if turns_left and any(len(group) > 1 for group in self._waiting.values()):
            self._loop.call_soon(self._flush, turns_left - 1)
            return
        groups, self._waiting = self._waiting, {}
        try:
            for (model, _, _), group in groups.items():
                if len(group) > 1:
                    _score_together(model, group)
        finally:
            for group in groups.values():
                for _, _, future in group:
                    if not future.done():
                        future.set_result(None)


def _score_together(model: ServedModel, group: list[_Waiting]) -> None:
    """Errors and warnings name rows, so if there are any, each request is left to score alone."""
    joined = Batch(np.concatenate([batch.raw for batch, _, _ in group]), "instances")
    joined.bags = {i: vstack([batch.bags[i] for batch, _, _ in group]) for i in group[0][0].bags}
    try:
        whole = model.score(joined, group[0][1])
    except InvalidInputError:
        return
    if whole.row_warnings or joined.errors:
        return
    end = 0
    for batch, _, future in group:
        rows = slice(end, end := end + len(batch.raw))
        probabilities = None if whole.probabilities is None else whole.probabilities[rows]
        decision = None if whole.decision is None else whole.decision[rows]
        if not future.done():
            part = Prediction(
                whole.classes, whole.indices[rows], probabilities, decision, batch, []
            )
            future.set_result(part)
