"""The model that the API's examples are about: Iris, or one that the reader names.

People run examples on their real models, so one that changes a model keeps its result out of
service, or leaves the model's name for the reader to type.
"""

import csv
import io
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from separatrix.app.inference.model import ServedModel
from separatrix.models.artifact.held_out import held_out_answers
from separatrix.models.artifact.inspection import effects_of, row_schema
from separatrix.models.evaluation.confidence import cuts_of
from separatrix.models.records import Label

_REASONS = 3
_USUAL_TARGET = 0.9


@dataclass(frozen=True)
class Subject:
    name: str
    version: int
    about_rows: str
    row: list[float] | dict[str, Any]
    """In the simplest form that the model takes."""
    telling_row: dict[str, Any]
    """Away from the typical row, against which reasons are measured and whose own are all zero."""
    reasons: int
    """How many of its reasons are not zero."""
    classes: list[Label]
    labelled_row: dict[str, Any]
    """A training row's number, with the label that it already has."""
    target_accuracy: float
    """One that it can promise."""
    dataset: str | None
    """The stored table that it learned from."""
    options: dict[str, Any] = field(default_factory=dict)
    """What a request for predictions needs besides its rows."""
    row_schema: dict[str, Any] | None = None

    def options_under(self, key: str) -> dict[str, Any]:
        return {key: self.options} if self.options else {}

    def as_csv(self) -> str:
        table = io.StringIO()
        rows = [self.telling_row, self.telling_row.values()]
        csv.writer(table, lineterminator="\n").writerows(rows)
        return table.getvalue()


IRIS = Subject(
    name="softmax",
    version=1,
    about_rows="The models `softmax`, which is the usual default, and `svm` start out trained on "
    "Iris. They take `sepal_length`, `sepal_width`, `petal_length` and `petal_width`, in that "
    "order, in centimetres. For a model of your own, type its name at the top of this page.",
    row=[5.1, 3.5, 1.4, 0.2],
    telling_row={"sepal_length": 6.7, "sepal_width": 3.3, "petal_length": 5.7, "petal_width": 2.5},
    reasons=_REASONS,
    classes=["setosa", "versicolor", "virginica"],
    labelled_row={"row": 84, "label": "versicolor"},
    target_accuracy=_USUAL_TARGET,
    dataset="iris",
)

WITHHELD = replace(
    IRIS,
    name="NAME",
    about_rows="Give a key under Authorize to see the model's features.",
    row={},
    telling_row={},
    reasons=0,
    row_schema={"type": "object"},
)


def subject_of(
    model: ServedModel, dataset: str | None = None, with_categories: bool = True
) -> Subject:
    """Without categories, it shows none of training's text but that of the typical row."""
    schema = row_schema(model, with_categories=with_categories)
    (typical,) = schema["examples"]
    telling = _telling_cells(model, with_categories)
    return Subject(
        name=model.name,
        version=model.version,
        about_rows=f"Rows for `{model.name}`. The examples are made up, so `track` is false.",
        row=typical,
        telling_row=typical | telling,
        reasons=min(len(telling), _REASONS),
        classes=model.card.classes,
        labelled_row=_labelled_row(model),
        target_accuracy=_target_accuracy(model),
        dataset=dataset,
        options={"model": model.name, "track": False},
        row_schema=schema,
    )


def _telling_cells(model: ServedModel, with_text: bool) -> dict[str, Any]:
    """For each main feature, the value from training that moves the score most."""
    cells: dict[str, Any] = {}
    edges = {feature.name: feature.edges for feature in model.card.features}
    for curve in effects_of(model).curves:
        may_show = [
            with_text if isinstance(value, str) else value in edges[curve.feature]
            for value in curve.values
        ]
        sizes = np.abs(curve.effects).max(axis=0) * may_show
        if sizes.any() and len(cells) < _REASONS:
            cells[curve.feature] = curve.values[sizes.argmax()]
    for text in model.card.main_words if with_text else ():
        cells[text.feature] = " ".join(max(text.words, key=len)[:_REASONS])
    for feature in model.card.features:
        if feature.columns:
            cells |= dict.fromkeys(feature.terms[:_REASONS], 1)
    return cells


def _target_accuracy(model: ServedModel) -> float:
    answers = held_out_answers(model)
    best = max(cut.promised for cut in cuts_of(answers)) if answers else 0
    return min(best * 100 // 1 / 100, _USUAL_TARGET) or _USUAL_TARGET


def _labelled_row(model: ServedModel) -> dict[str, Any]:
    answers, rows = held_out_answers(model), model.evidence.held_out_rows
    if answers is None or rows is None:
        return {"row": 1, "label": None}
    return {"row": int(rows[0]) + 1, "label": model.card.classes[answers.y[0]]}
