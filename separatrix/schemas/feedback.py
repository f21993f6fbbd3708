"""A model's log of predictions, the outcomes that label them, and what is learned from both."""

from datetime import date, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from separatrix.models.messages import Notice
from separatrix.models.records import Label

Period = Literal["day", "week", "month"]
Verdict = Literal["ok", "decayed", "insufficient_data"]
Text = Annotated[str, Field(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")]


class LogOptions(BaseModel, extra="forbid", strict=True):
    keep_days: Annotated[float, Field(gt=0, le=36500)] = Field(
        default=90, description="After this many days a row is erased, with its outcome."
    )
    sample: Annotated[float, Field(gt=0, le=1)] = Field(
        default=1, description="The share of the rows to log, drawn at random."
    )
    retrain_after: Annotated[int, Field(ge=1, lt=2**31)] | None = Field(
        default=None, description="Retrain with `outcomes=true` after this many new outcomes."
    )


class Log(BaseModel):
    model: str
    enabled: bool
    keep_days: float | None = None
    sample: float | None = None
    retrain_after: int | None = None
    key: str | None = Field(default=None, description="The live version's `key` column.")
    predictions: int = Field(default=0, description="The rows that it holds.")
    labelled: int = 0
    new_outcomes: int = Field(default=0, description="Those that no retraining has taken yet.")
    dropped: int = Field(default=0, description="Rows that the database could not take in time.")
    last_job: str | None = Field(default=None, description="The last retraining on outcomes.")
    retrain_error: str | None = Field(
        default=None, description="Why `retrain_after` could not start its last job."
    )


class LoggedPrediction(BaseModel):
    prediction_id: str
    created_at: datetime
    version: int
    key: str | None
    features: dict[str, Any]
    prediction: Label
    probability: float | None = Field(description="Of the predicted class.")
    label: Label | None
    labelled_at: datetime | None


class RowChoice(BaseModel, extra="forbid", strict=True):
    """One prediction, or those of one key."""

    prediction_id: Text | None = Field(default=None, description="From `prediction_ids`.")
    key: Text | int | None = Field(default=None, description="A value of the model's `key`.")


class Outcome(RowChoice):
    label: Text | bool | int | Annotated[float, Field(allow_inf_nan=False)] | None = Field(
        description="The true class, which may be a new one. Null takes an outcome back."
    )

    @model_validator(mode="after")
    def _one_of_the_two(self) -> Self:
        if (self.prediction_id is None) == (self.key is None):
            raise ValueError("give either prediction_id or key")
        return self


class OutcomesRequest(BaseModel, extra="forbid", strict=True):
    outcomes: Annotated[list[Outcome], Field(min_length=1)]


class OutcomesReply(BaseModel):
    matched: int = Field(description="Outcomes that belong to a logged prediction.")
    unmatched: int
    changed: int = Field(description="Predictions whose label was another one before.")
    added: int = Field(description="Predictions that had no label before.")
    pending: int = Field(description="Of `matched`: those kept until their row is written.")
    warnings: list[Notice]


class Erased(BaseModel):
    erased: int = Field(description="Predictions removed, from the log or from stored tables.")


class PeriodScore(BaseModel):
    start: date = Field(description="In UTC. A week starts on Monday.")
    predictions: int
    labelled: int
    share_labelled: float
    score: float | None = Field(description="Null unless the labels stand for all the rows.")
    interval: tuple[float, float] | None = Field(description="95%.")
    estimate: float | None = Field(description="From the probabilities alone, with no labels.")
    expected: float | None = Field(description="The held-out score of the versions that answered.")
    status: Verdict


class Performance(BaseModel):
    model: str
    version: int | None = Field(description="The live one, which `status` is about.")
    metric: Literal["accuracy"] = "accuracy"
    period: Period
    status: Verdict
    message: str
    score: float | None = Field(description="On the live version's latest labelled predictions.")
    expected: float | None = Field(description="What `score` is compared with.")
    estimate_note: str = Field(description="What `estimate` cannot see.")
    periods: list[PeriodScore] = Field(description="The oldest is first.")


class LikelyClass(BaseModel, validate_by_name=True, serialize_by_alias=True):
    label: Label = Field(alias="class")
    probability: float


class ReviewRow(BaseModel):
    prediction_id: str
    key: str | None
    features: dict[str, Any] = Field(description="A row that `/predict` takes.")
    prediction: Label
    probability: float
    top: list[LikelyClass] = Field(description="The likeliest classes, five at most.")
    why: Literal["doubtful", "random"]


class Review(BaseModel):
    model: str
    version: int = Field(description="The live one, which has scored these rows afresh.")
    unlabelled: int = Field(description="In the whole log.")
    rows: list[ReviewRow]
