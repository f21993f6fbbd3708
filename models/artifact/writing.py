"""A prediction as the fields of a JSON reply, or as CSV."""

import csv
import io
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from separatrix.models.arrays import Floats
from separatrix.models.artifact.explanation import as_reason
from separatrix.models.artifact.prediction import Prediction
from separatrix.models.names import apart_from, are_booleans
from separatrix.models.tables.cells import escape_formula


@dataclass(frozen=True, slots=True)
class Wanted:
    """What to write besides the classes."""

    probabilities: bool
    errors: bool
    all_warnings: bool = False


def as_fields(prediction: Prediction, wanted: Wanted) -> dict[str, Any]:
    fields: dict[str, Any] = {"predictions": prediction.labels}
    if prediction.confidence:
        fields["confident"] = prediction.confident
    if prediction.top_k:
        fields["top"] = prediction.top
    if wanted.probabilities or are_booleans(prediction.classes):
        fields["classes"] = prediction.classes
    if wanted.probabilities and prediction.probabilities is not None:
        fields["probabilities"] = _listed(prediction, prediction.probabilities)
    if prediction.decision is not None:
        fields["decision"] = _listed(prediction, prediction.decision)
    if prediction.explanations is not None:
        fields["explanations"] = prediction.explanations
    if prediction.batch.is_table or prediction.batch.ids:
        fields["ids"] = prediction.ids
    if prediction.prediction_ids is not None:
        fields["prediction_ids"] = prediction.prediction_ids
    if wanted.errors:
        fields["errors"] = prediction.errors
    fields["warnings"] = prediction.warnings
    return fields


def as_csv(prediction: Prediction, wanted: Wanted) -> str:
    columns: list[tuple[str, list[Any]]] = [("prediction", prediction.labels)]
    if confident := prediction.confident:
        columns.append(("confident", ["true" if each else "false" for each in confident]))
    if top := prediction.top:
        for rank in range(min(prediction.top_k or 0, len(prediction.classes))):
            name, likely = f"top_{rank + 1}", [row[rank] if row else None for row in top]
            columns.append((name, [each and each["class"] for each in likely]))
            columns.append((f"{name}_probability", [e and e["probability"] for e in likely]))
    if wanted.probabilities and prediction.probabilities is not None:
        for label, values in zip(prediction.classes, prediction.probabilities.T, strict=True):
            columns.append((f"probability_{label}", _listed(prediction, values)))
    if prediction.decision is not None:
        decisions = prediction.decision.reshape(len(prediction.indices), -1).T
        for index, values in enumerate(decisions, 1):
            name = "decision" if len(decisions) == 1 else f"decision_{index}"
            columns.append((name, _listed(prediction, values)))
    reasons = [each["contributions"] if each else [] for each in prediction.explanations or []]
    for rank in range(prediction.n_reasons):
        texts = [as_reason(own[rank]) if rank < len(own) else "" for own in reasons]
        columns.append((f"reason_{rank + 1}", texts))
    if prediction.prediction_ids is not None:
        columns.append(("prediction_id", prediction.prediction_ids))
    columns.append(("warnings", _warnings_by_row(prediction)))
    if wanted.errors:
        columns.append(("error", prediction.errors))
    if wanted.all_warnings:  # Not a header, since proxies refuse one of more than a few kilobytes.
        blanks = [""] * (len(prediction.indices) - 1)
        columns.append(("all_warnings", [to_json(prediction.warnings).decode(), *blanks]))
    ids = prediction.batch.ids
    columns[:0] = zip(apart_from(list(ids), dict(columns)), ids.values(), strict=True)
    file = io.StringIO()
    escaped = ([escape_formula(cell) for cell in (name, *cells)] for name, cells in columns)
    csv.writer(file).writerows(zip(*escaped, strict=True))
    return file.getvalue()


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
