"""Scoring together the small requests that arrive in one turn of the event loop.

NumPy takes about as long over thirty rows as over one. Nobody waits for company: a request that
comes alone is scored in the next turn.
"""

import asyncio

import numpy as np

from app.inference.batch import Batch
from app.inference.predict import Prediction, Question, predict
from models.errors import InvalidInputError

MOST_ROWS = 16

_Waiting = tuple[Question, asyncio.Future[Prediction | None]]


class Pool:
    def __init__(self) -> None:
        self._waiting: dict[object, list[_Waiting]] = {}

    async def predict(self, question: Question) -> Prediction:
        batch, options = question.batch, question.options
        prediction = None
        if len(batch.raw) <= MOST_ROWS and not batch.faults:
            loop = asyncio.get_running_loop()
            if not self._waiting:
                loop.call_soon(self._flush)
            alike = (question.model, question.probabilities, options.threshold, options.decision)
            future: asyncio.Future[Prediction | None] = loop.create_future()
            self._waiting.setdefault(alike, []).append((question, future))
            prediction = await future
        return prediction or predict(question)

    def _flush(self) -> None:
        groups, self._waiting = self._waiting.values(), {}
        try:
            for group in groups:
                if len(group) > 1:
                    _answer_together(group)
        finally:
            for group in groups:
                for _, future in group:
                    if not future.done():
                        future.set_result(None)


def _answer_together(group: list[_Waiting]) -> None:
    """If any row draws an error or a warning, answers nobody, and each request is scored alone."""
    first = group[0][0]
    batch = Batch(np.concatenate([question.batch.raw for question, _ in group]), "instances")
    try:
        whole = predict(Question(first.model, batch, first.options, first.probabilities))
    except InvalidInputError:
        return
    if whole.remarks or batch.faults:
        return
    end = 0
    for question, future in group:
        rows = slice(end, end := end + len(question.batch.raw))
        chances = None if whole.probabilities is None else whole.probabilities[rows]
        decision = None if whole.decision is None else whole.decision[rows]
        if not future.done():
            part = Prediction(
                whole.model, question.batch, whole.classes[rows], chances, decision, []
            )
            future.set_result(part)
