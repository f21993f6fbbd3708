"""A prediction written as JSON or as CSV."""

import csv
import io
import re
from typing import Any

from pydantic import BaseModel, Field
from pydantic_core import to_json
from starlette.responses import Response

from app.api.answering import served_by
from app.inference.predict import Prediction
from models.base.arrays import Floats
from models.base.records import Label, Notice

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


class PredictReply(BaseModel):
    model: str
    version: int
    predictions: list[Label | None]
    decision: list[float | list[float | None] | None] | None = None
    ids: list[dict[str, str]] | None = Field(
        default=None, description="For a table: each row's ID columns. Empty if it has none."
    )
    errors: list[str | None] | None = Field(
        default=None, description="With on_error=report: each row's error, or null."
    )
    warnings: list[Notice]


class ProbabilitiesReply(PredictReply):
    classes: list[Label]
    probabilities: list[list[float] | None]


def as_json(with_errors: bool, prediction: Prediction) -> Response:
    model, batch = prediction.model, prediction.batch
    reply: dict[str, Any] = {"model": model.name, "version": model.version}
    reply["predictions"] = prediction.labels()
    if prediction.probabilities is not None:
        reply["classes"] = model.card.classes
        reply["probabilities"] = _listed(prediction, prediction.probabilities)
    if prediction.decision is not None:
        reply["decision"] = _listed(prediction, prediction.decision)
    if batch.is_table:
        rows = zip(*batch.ids.values(), strict=True)
        reply["ids"] = [dict(zip(batch.ids, row, strict=True)) for row in rows]
    if with_errors:
        reply["errors"] = _errors(prediction)
    reply["warnings"] = prediction.warnings()
    return Response(to_json(reply, inf_nan_mode="null"), media_type="application/json")


def as_csv(with_errors: bool, prediction: Prediction) -> Response:
    columns: list[tuple[str, list[Any]]] = [*prediction.batch.ids.items()]
    columns.append(("prediction", prediction.labels()))
    if prediction.probabilities is not None:
        for label, values in zip(prediction.model.labels, prediction.probabilities.T, strict=True):
            columns.append((f"probability_{label}", _listed(prediction, values)))
    if prediction.decision is not None:
        decisions = prediction.decision.reshape(len(prediction.classes), -1).T
        for index, values in enumerate(decisions, 1):
            name = "decision" if len(decisions) == 1 else f"decision_{index}"
            columns.append((name, _listed(prediction, values)))
    columns.append(("warnings", _warnings_by_row(prediction)))
    if with_errors:
        columns.append(("error", _errors(prediction)))
    file = io.StringIO()
    inert = ([_inert(cell) for cell in (name, *cells)] for name, cells in columns)
    csv.writer(file).writerows(zip(*inert, strict=True))
    return Response(file.getvalue(), headers=served_by(prediction), media_type="text/csv")


def _listed(prediction: Prediction, values: Floats) -> list[Any]:
    rows: list[Any] = values.tolist()
    for row in prediction.batch.faults:
        rows[row] = None
    return rows


def _errors(prediction: Prediction) -> list[str | None]:
    faults = prediction.batch.faults
    return [
        faults[row].message if row in faults else None for row in range(len(prediction.classes))
    ]


def _warnings_by_row(prediction: Prediction) -> list[str]:
    """What concerns the whole file stands in the first row."""
    by_row = {0: [notice.message for notice in prediction.batch.notices]}
    for remark in prediction.remarks:
        for row in remark.rows.tolist():
            by_row.setdefault(row, []).append(remark.brief)
    return ["; ".join(by_row.get(row, ())) for row in range(len(prediction.classes))]


def _inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(cell):
        return "'" + cell
    return cell
