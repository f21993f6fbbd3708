"""A prediction written as JSON or as CSV."""

import csv
import io
import math
import re
from typing import Any

from pydantic import BaseModel, Field
from pydantic_core import to_json
from starlette.responses import Response

from app.inference.model import ServedModel
from models.artifact import Prediction
from models.base.arrays import Floats
from models.base.names import apart_from
from models.base.numbers import parse_number
from models.base.records import Label, Notice

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_NEGATIVE_AMOUNT = re.compile(r"-[0-9][0-9.,]*%?")


class PredictReply(BaseModel):
    model: str
    version: int
    predictions: list[Label | None]
    decision: list[float | list[float | None] | None] | None = None
    ids: list[dict[str, str]] | None = Field(
        default=None,
        description="Each row's cells in the columns that `ids` chose, or else in a table's ID "
        "columns. Empty if it has none.",
    )
    errors: list[str | None] | None = Field(
        default=None, description="With on_error=report: each row's error, or null."
    )
    warnings: list[Notice]


class ProbabilitiesReply(PredictReply):
    classes: list[Label]
    probabilities: list[list[float] | None]


def as_json(
    with_probabilities: bool, with_errors: bool, model: ServedModel, prediction: Prediction
) -> Response:
    reply: dict[str, Any] = {"model": model.name, "version": model.version}
    reply["predictions"] = prediction.labels
    if with_probabilities and prediction.probabilities is not None:
        reply["classes"] = prediction.classes
        reply["probabilities"] = _listed(prediction, prediction.probabilities)
    if prediction.decision is not None:
        reply["decision"] = _listed(prediction, prediction.decision)
    if prediction.batch.is_table or prediction.batch.ids:
        reply["ids"] = prediction.ids
    if with_errors:
        reply["errors"] = prediction.errors
    reply["warnings"] = prediction.warnings
    return Response(to_json(reply, inf_nan_mode="null"), media_type="application/json")


def as_csv(
    with_probabilities: bool,
    with_errors: bool,
    all_warnings: bool,
    model: ServedModel,
    prediction: Prediction,
) -> Response:
    columns: list[tuple[str, list[Any]]] = [("prediction", prediction.labels)]
    if with_probabilities and prediction.probabilities is not None:
        for label, values in zip(prediction.classes, prediction.probabilities.T, strict=True):
            columns.append((f"probability_{label}", _listed(prediction, values)))
    if prediction.decision is not None:
        decisions = prediction.decision.reshape(len(prediction.indices), -1).T
        for index, values in enumerate(decisions, 1):
            name = "decision" if len(decisions) == 1 else f"decision_{index}"
            columns.append((name, _listed(prediction, values)))
    columns.append(("warnings", _warnings_by_row(prediction)))
    if with_errors:
        columns.append(("error", prediction.errors))
    if all_warnings:  # Not a header, since proxies refuse one of more than a few kilobytes.
        blanks = [""] * (len(prediction.indices) - 1)
        columns.append(("all_warnings", [to_json(prediction.warnings).decode(), *blanks]))
    ids = prediction.batch.ids
    columns[:0] = zip(apart_from(list(ids), dict(columns)), ids.values(), strict=True)
    file = io.StringIO()
    escaped = ([_escape_formula(cell) for cell in (name, *cells)] for name, cells in columns)
    csv.writer(file).writerows(zip(*escaped, strict=True))
    return Response(file.getvalue(), headers=served_by(model), media_type="text/csv")


def served_by(model: ServedModel) -> dict[str, str]:
    """Headers for the replies whose body has no place to say who answered."""
    return {"X-Model": model.name, "X-Model-Version": str(model.version)}


def _listed(prediction: Prediction, values: Floats) -> list[Any]:
    rows: list[Any] = values.tolist()
    for row in prediction.batch.errors:
        rows[row] = None
    return rows


def _warnings_by_row(prediction: Prediction) -> list[str]:
    """What concerns the whole file stands in the first row."""
    by_row = {0: [notice.message for notice in prediction.batch.notices]}
    for warning in prediction.row_warnings:
        for row in warning.rows.tolist():
            by_row.setdefault(row, []).append(warning.cause)
    return ["; ".join(by_row.get(row, ())) for row in range(len(prediction.indices))]


def _escape_formula(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS):
        is_number = cell == cell.strip() and math.isfinite(parse_number(cell))
        return cell if is_number or _NEGATIVE_AMOUNT.fullmatch(cell) else "'" + cell
    return cell
