"""The one predict function."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from app.inference.batch import Batch
from app.inference.model import ServedModel
from models.base.arrays import Floats, Indices
from models.base.messages import count_rows, listed, quoted
from models.base.records import Label, Notice
from models.errors import MOST_DETAILS, InvalidInputError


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
    track: bool = Field(default=True, description="`false` keeps made-up rows out of drift.")


@dataclass(slots=True)
class Question:
    model: ServedModel
    batch: Batch
    options: PredictOptions
    probabilities: bool


@dataclass(frozen=True)
class Remark:
    """A warning about one cause in one column, and the rows that it touches."""

    code: str
    brief: str
    rows: Indices
    rest: str

    def notice(self) -> Notice:
        return Notice(code=self.code, message=f"{self.brief} in {count_rows(self.rows)}{self.rest}")


@dataclass(slots=True)
class Prediction:
    """The values for a row in `batch.faults` mean nothing."""

    model: ServedModel
    batch: Batch
    classes: Indices
    probabilities: Floats | None
    decision: Floats | None
    remarks: list[Remark]

    def warnings(self) -> list[Notice]:
        return [*self.batch.notices, *(remark.notice() for remark in self.remarks)]

    def labels(self) -> list[Label | None]:
        labels: list[Label | None] = self.model.labels[self.classes].tolist()
        for row in self.batch.faults:
            labels[row] = None
        return labels


def predict(question: Question) -> Prediction:
    model, batch, options = question.model, question.batch, question.options
    probabilities = question.probabilities
    _check_request(model, options, probabilities)
    raw, remarks = batch.raw, []
    if model.gap_numbers:
        numeric = [feature.type == "number" for feature in model.features]
        raw[np.isin(raw, model.gap_numbers) & numeric] = np.nan
    # One comparison clears the usual batch of gaps, unseen categories and strange values.
    usual = (raw >= model.usual_low) & (raw <= model.usual_high)
    if np.count_nonzero(usual) < usual.size:
        usual[list(batch.faults)] = True
        for column in np.flatnonzero(~usual.all(axis=0)).tolist():
            rows = np.flatnonzero(~usual[:, column])
            remarks += _inspect(model, batch, options, column, rows)
    _refuse_faults(batch, options)
    classes, chances = model.pipeline.classify(raw, options.threshold)
    if classes.min() < 0:
        for row in np.flatnonzero(classes < 0).tolist():
            name = model.feature_names[np.nan_to_num(np.abs(raw[row])).argmax()]
            batch.fault(row, f"{name} is so large that the result overflows", name)
        _refuse_faults(batch, options)
    decision = model.pipeline.decision(raw) if options.decision else None
    return Prediction(model, batch, classes, chances if probabilities else None, decision, remarks)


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
) -> list[Remark]:
    """Warn of, or refuse, the unusual values of one feature."""
    feature, remarks = model.features[column], []
    is_gap = np.isnan(batch.raw[rows, column])
    gaps, strange = rows[is_gap], rows[~is_gap]
    fill = options.missing == "fill" if options.missing else batch.is_table or feature.has_gaps
    if not fill:
        for row in gaps.tolist():
            message = f"{feature.name} is empty; give a value, or send missing=fill"
            batch.fault(row, message, feature.name)
    elif len(gaps):
        brief = f"{feature.name} is empty"
        remarks.append(Remark("missing_filled", brief, gaps, ", and was filled as in training"))
    if len(strange) and feature.type == "category":
        values = listed([quoted(value) for value in batch.unseen.get(column, ())], 5)
        brief = f"{feature.name} has a value that training never saw"
        remarks.append(Remark("unseen_category", brief, strange, f": {values}"))
    elif len(strange):
        brief = f"{feature.name} is far outside its training range"
        advice = f"; that was {feature.min:g} to {feature.max:g}, so check the unit"
        remarks.append(Remark("out_of_range", brief, strange, advice))
    return remarks
