"""A model's held-out predictions of its training rows, and the labels that look wrong."""

import csv
import io
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from separatrix.models.arrays import Indices
from separatrix.models.artifact.format import Artifact
from separatrix.models.artifact.predictor import Predictor
from separatrix.models.errors import InvalidInputError
from separatrix.models.evaluation.confidence import Answers
from separatrix.models.names import apart_from
from separatrix.models.records import Label, Record
from separatrix.models.splits import NOT_HELD_OUT
from separatrix.models.tables.cells import escape_formula
from separatrix.models.tables.table import Column, Table


class _TrainingRow(Record):
    row: int = Field(description="Its position in the training table, from 1.")
    line: int | None = Field(description="In the file. Null if the table is not at hand.")
    ids: dict[str, str] = Field(description="Its cells in the table's ID columns.")
    label: Label


class HeldOutRow(_TrainingRow):
    prediction: Label
    probability: float = Field(description="Of `prediction`.")
    label_probability: float


class Suspect(_TrainingRow):
    suggested: Label
    probability: float = Field(description="Of `suggested`.")
    label_probability: float
    features: dict[str, float | str | None]
    corrected: Label | None = Field(default=None, description="What a correction has made it.")


def held_out_answers(model: Predictor | Artifact, likeliest: bool = False) -> Answers | None:
    """As the model answers, or the `likeliest` classes whatever its threshold."""
    held, cutoff = model.evidence.held_out, model.pipeline.cutoff
    if model.card.metrics.method == NOT_HELD_OUT:
        return None
    if held is None or held.probabilities is None:
        return model.evidence.answers
    predicted = held.probabilities.argmax(axis=1) if cutoff else held.predicted
    if cutoff and not likeliest:
        predicted = cutoff.apply((predicted, held.probabilities))[0]
    return Answers.of(replace(held, predicted=predicted))


def held_out_rows(
    model: Predictor, table: Table | None, page: slice = slice(None)
) -> tuple[list[HeldOutRow], int]:
    """A page of them in the table's order, and how many there are."""
    answers, rows = _located(model, table, likeliest=False)
    listed = np.argsort(rows)
    listed = listed[~_is_erased(table, rows[listed])]
    chosen = listed[page]
    described = _described(model, table, answers, rows[chosen], chosen, "prediction")
    return [HeldOutRow(**each) for each in described], len(listed)


def suspects(
    model: Predictor, table: Table | None, page: slice = slice(None)
) -> tuple[list[Suspect], int]:
    """Of the rows for which another class was likelier, those with the least likely label first."""
    answers, rows = _located(model, table, likeliest=True)
    doubted = np.flatnonzero((answers.predicted != answers.y) & ~_is_erased(table, rows))
    chosen = doubted[np.argsort(answers.label_probability[doubted], kind="stable")][page]
    described = _described(model, table, answers, rows[chosen], chosen, "suggested")
    columns = {column.name: column for column in table.columns} if table else {}
    cells = {
        feature.name: _values(columns[feature.name], rows[chosen], feature.type == "number")
        for feature in model.card.features
        if feature.name in columns
    }
    found = [
        Suspect(**each, features={name: values[index] for name, values in cells.items()})
        for index, each in enumerate(described)
    ]
    return found, len(doubted)


def rows_as_csv(rows: list[HeldOutRow]) -> str:
    own = [name for name in HeldOutRow.model_fields if name != "ids"]
    heading = [*apart_from(list(rows[0].ids if rows else ()), own), *own]
    lines = ([*row.ids.values(), *(getattr(row, name) for name in own)] for row in rows)
    file = io.StringIO()
    csv.writer(file).writerows(map(escape_formula, line) for line in (heading, *lines))
    return file.getvalue()


def _located(model: Predictor, table: Table | None, likeliest: bool) -> tuple[Answers, Indices]:
    model.require_probabilities()
    answers, rows = held_out_answers(model, likeliest), model.evidence.held_out_rows
    if answers is None or rows is None:
        raise InvalidInputError(f"{model.title} has no held-out predictions; train it again")
    if table and table.n_rows <= rows.max():
        cause = f"the table has {table.n_rows:,} rows, so {model.title} was not trained on it"
        raise InvalidInputError(cause)
    return answers, rows


def _is_erased(table: Table | None, rows: Indices) -> NDArray[np.bool_]:
    return np.isin(rows, table.erased if table else ())


def _described(
    model: Predictor,
    table: Table | None,
    answers: Answers,
    rows: Indices,
    chosen: Indices,
    answer_as: str,
) -> list[Mapping[str, Any]]:
    lines = table.lines() if table else None
    named = [c for c in table.columns if c.name in model.origin.id_columns] if table else []
    ids, classes = {c.name: _values(c, rows, False) for c in named}, model.card.classes
    return [
        {
            "row": row + 1,
            "line": None if lines is None else int(lines[row]),
            "ids": {name: cells[index] or "" for name, cells in ids.items()},
            "label": classes[answers.y[place]],
            answer_as: classes[answers.predicted[place]],
            "probability": answers.probability[place],
            "label_probability": answers.label_probability[place],
        }
        for index, (row, place) in enumerate(zip(rows.tolist(), chosen.tolist(), strict=True))
    ]


def _values(column: Column, rows: Indices, as_numbers: bool) -> list[Any]:
    if as_numbers and column.kind == "number":
        return [n if np.isfinite(n) else None for n in column.numbers()[0][rows].tolist()]
    text = column.text()
    cells = (text.values[code] if code >= 0 else None for code in text.codes[rows].tolist())
    return [None if cell in text.missing else cell for cell in cells]
