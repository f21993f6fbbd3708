"""Scoring a served model on a labelled table."""

import numpy as np
from pydantic import BaseModel

from app.inference.model import ServedModel
from app.inference.predict import PredictOptions, Question, predict
from app.inference.table_rows import Columns, batch_of_table
from models.base.arrays import Indices
from models.base.messages import count_rows, listed, quoted
from models.base.records import Notice
from models.errors import InvalidInputError
from models.evaluation.metrics import Metrics, Outcome, measure
from models.features.matching import canonical, find_column, label_matcher
from models.tables import Column, Table


class Evaluation(BaseModel):
    model: str
    version: int
    metrics: Metrics
    warnings: list[Notice]


def evaluate(
    model: ServedModel,
    table: Table,
    columns: Columns,
    target: str | int | None,
    options: PredictOptions,
) -> Evaluation:
    names = list(columns)
    name = names[find_column(names, model.origin.target if target is None else target, "target")]
    y, warnings = _true_classes(model, table, columns[name])
    batch = batch_of_table(model, table, columns)
    has_probabilities = model.pipeline.classifier.has_probabilities
    prediction = predict(Question(model, batch, options, has_probabilities))

    scored = y >= 0
    for code, what, rows in (
        ("unlabelled_rows", "no label", np.flatnonzero(y < 0)),
        ("bad_rows", "a bad value", np.array(sorted(batch.faults), dtype=np.intp)),
    ):
        scored[rows] = False
        if len(rows):
            warnings.append(Notice(code=code, message=f"{count_rows(rows)} with {what} left out"))
    if not scored.any():
        raise InvalidInputError.at(["target"], f"no usable row has a label in {quoted(name)}")
    chances, cutoff = prediction.probabilities, model.pipeline.cutoff
    outcome = Outcome(
        y[scored],
        prediction.classes[scored],
        None if chances is None else chances[scored],
        len(model.labels),
        cutoff.positive if cutoff else None,
    )
    return Evaluation(
        model=model.name,
        version=model.version,
        metrics=measure(outcome, model.card.classes, "the given table"),
        warnings=[*prediction.warnings(), *warnings],
    )


def _true_classes(model: ServedModel, table: Table, column: Column) -> tuple[Indices, list[Notice]]:
    classes, text = model.card.classes, column.text()
    matcher = label_matcher(classes)
    indices, respelt = [], []
    for code, label in enumerate(text.values):
        index = matcher.find(label)
        if index is None and label not in text.missing:
            where = table.locate(int(np.argmax(text.codes == code)))
            message = f"{where}: {quoted(label)} is not a class of {model}: {listed(classes)}"
            raise InvalidInputError.at(["target"], message)
        if index is not None and canonical(label) != canonical(str(classes[index])):
            respelt.append(f"{quoted(label)} as {quoted(classes[index])}")
        indices.append(-1 if index is None else index)
    notice = Notice(code="labels_matched", message=f"labels were read: {listed(respelt, 5)}")
    return np.array([*indices, -1])[text.codes], [notice] if respelt else []
