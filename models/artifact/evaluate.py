"""Scoring a model on a labelled table."""

import numpy as np

from ..base.arrays import Indices
from ..base.messages import count_rows, listed, quoted
from ..base.records import Notice
from ..errors import InvalidInputError
from ..evaluation.metrics import Metrics, Outcome, measure
from ..features.matching import canonical, find_column, label_matcher
from ..tables import Column, Table
from .prediction import ScoringOptions
from .predictor import Predictor


def evaluate(
    model: Predictor, table: Table, target: str | int | None, options: ScoringOptions
) -> tuple[Metrics, list[Notice]]:
    """The model's metrics on the table, and any warnings. `target` defaults to that of training."""
    encoder = model.table_encoder(table)
    names = list(encoder.columns)
    name = names[find_column(names, model.origin.target if target is None else target, "target")]
    y, warnings = _true_classes(model, table, encoder.columns[name])
    prediction = model.score(encoder.encode(), options)
    scored = y >= 0
    for code, what, rows in (
        ("unlabelled_rows", "no label", np.flatnonzero(y < 0)),
        ("bad_rows", "a bad value", np.array(sorted(prediction.batch.errors), dtype=np.intp)),
    ):
        scored[rows] = False
        if len(rows):
            warnings.append(Notice(code=code, message=f"{count_rows(rows)} with {what} left out"))
    if not scored.any():
        raise InvalidInputError.at(["target"], f"no usable row has a label in {quoted(name)}")
    classes, cutoff = model.card.classes, model.pipeline.cutoff
    positive = cutoff.positive if cutoff else None
    outcome = Outcome(y, prediction.indices, prediction.probabilities, len(classes), positive)
    metrics = measure(outcome.take(np.flatnonzero(scored)), classes, "the given table")
    return metrics, [*prediction.warnings, *warnings]


def _true_classes(model: Predictor, table: Table, column: Column) -> tuple[Indices, list[Notice]]:
    classes, text = model.card.classes, column.text()
    matcher = label_matcher(classes)
    indices, respelt = [], []
    for code, label in enumerate(text.values):
        index = matcher.find(label)
        if index is None and label not in text.missing:
            where = table.locate(int(np.argmax(text.codes == code)))
            message = f"{where}: {quoted(label)} is not a class of {model.title}: {listed(classes)}"
            raise InvalidInputError.at(["target"], message)
        if index is not None and canonical(label) != canonical(str(classes[index])):
            respelt.append(f"{quoted(label)} as {quoted(classes[index])}")
        indices.append(-1 if index is None else index)
    notice = Notice(code="labels_matched", message=f"labels were read: {listed(respelt, 5)}")
    return np.array([*indices, -1])[text.codes], [notice] if respelt else []
