"""The one predict function."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from app.errors import MOST_DETAILS, InvalidInputError, listed
from app.serving.batch import Batch
from app.serving.model import ServedModel
from models.card import Notice
from models.classifier import Floats, Indices
from models.samples import Label


class PredictOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    model: str | None = Field(default=None, description="Default: softmax, or as set.")
    version: Annotated[int, Field(ge=1, lt=2**31)] | None = Field(
        default=None, description="Default: the live one."
    )
    decision: bool = Field(default=False, description="Add the decision values.")
    threshold: Annotated[float, Field(ge=0, le=1)] | None = Field(
        default=None, description="Two classes: the probability from which `positive` is predicted."
    )
    missing: Literal["fill", "refuse"] | None = Field(
        default=None,
        description="Default: fill a table's empty cells, and a JSON null only where the "
        "training data had gaps.",
    )
    on_error: Literal["refuse", "report"] = Field(
        default="refuse", description="`report` scores the good rows and gives the others' errors."
    )


@dataclass(frozen=True)
class Prediction:
    """The values for a row in `batch.faults` mean nothing."""

    model: ServedModel
    batch: Batch
    classes: Indices
    probabilities: Floats | None
    decision: Floats | None
    warnings: list[Notice]

    def labels(self) -> list[Label | None]:
        labels: list[Label | None] = self.model.labels[self.classes].tolist()
        for row in self.batch.faults:
            labels[row] = None
        return labels


def predict(
    model: ServedModel, batch: Batch, options: PredictOptions, *, probabilities: bool
) -> Prediction:
    _check_request(model, options, probabilities)
    raw, warnings = batch.raw, []
    # One comparison clears the usual batch of gaps, unseen categories and strange values.
    usual = (raw >= model.usual_low) & (raw <= model.usual_high)
    if not usual.all():
        usual[list(batch.faults)] = True
        for column in np.flatnonzero(~usual.all(axis=0)).tolist():
            rows = np.flatnonzero(~usual[:, column])
            warnings += _inspect(model, batch, options, column, rows)
    _refuse_faults(batch, options)
    classes, chances = model.pipeline.classify(raw, options.threshold)
    if classes.min() < 0:
        for row in np.flatnonzero(classes < 0).tolist():
            name = model.feature_names[np.nan_to_num(np.abs(raw[row])).argmax()]
            batch.fault(row, f"{name} is so large that the result overflows", name)
        _refuse_faults(batch, options)
    decision = model.pipeline.decision(raw) if options.decision else None
    return Prediction(model, batch, classes, chances if probabilities else None, decision, warnings)


def _check_request(model: ServedModel, options: PredictOptions, probabilities: bool) -> None:
    with_threshold = options.threshold is not None
    if with_threshold and model.card.positive is None:
        message = f"threshold is for two classes, and {model} has {len(model.labels)}"
        raise InvalidInputError.at(["threshold"], message)
    if (probabilities or with_threshold) and not model.pipeline.classifier.has_probabilities:
        raise InvalidInputError.at(
            ["model"],
            f"{model} was trained without probabilities; "
            'train it again with "params": {"probability": true}',
        )


def _refuse_faults(batch: Batch, options: PredictOptions) -> None:
    if batch.faults and options.on_error == "refuse":
        first = [batch.faults[row] for row in sorted(batch.faults)[:MOST_DETAILS]]
        raise InvalidInputError.of(first, len(batch.faults))


def _inspect(
    model: ServedModel, batch: Batch, options: PredictOptions, column: int, rows: Indices
) -> list[Notice]:
    """Warn of, or refuse, the unusual values of one feature."""
    feature, warnings = model.features[column], []
    is_gap = np.isnan(batch.raw[rows, column])
    gaps, strange = rows[is_gap], rows[~is_gap]
    fill = options.missing == "fill" if options.missing else feature.has_gaps
    if len(gaps) and fill:
        message = f"{feature.name} is empty in {_rows(gaps)}, and was filled as in training"
        warnings.append(Notice(code="missing_filled", message=message))
    elif len(gaps):
        for row in gaps.tolist():
            message = f"{feature.name} is empty; give a value, or send missing=fill"
            batch.fault(row, message, feature.name)
    if len(strange):
        message = (
            f"{feature.name} is far outside its training range of {feature.min:g} to "
            f"{feature.max:g} in {_rows(strange)}; check its unit"
        )
        warnings.append(Notice(code="out_of_range", message=message))
    return warnings


def _rows(rows: Indices) -> str:
    if len(rows) == 1:
        return f"1 row (row {rows[0] + 1})"
    return f"{len(rows):,} rows (rows {listed((rows + 1).tolist(), 5)})"
