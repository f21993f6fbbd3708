"""What the service says of predictions, comparisons, learned values and drift."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from separatrix.models.artifact.explanation import Explanation
from separatrix.models.artifact.held_out import HeldOutRow, Suspect
from separatrix.models.artifact.inspection import LearnedValues
from separatrix.models.artifact.prediction import TopClass
from separatrix.models.evaluation.comparison import VersionComparison
from separatrix.models.evaluation.confidence import Cut
from separatrix.models.messages import Notice
from separatrix.models.records import Label

FEWEST_ROWS = 100


class PredictReply(BaseModel):
    model: str
    version: int
    predictions: list[Label | None]
    confident: list[bool] | None = Field(
        default=None, description="If the version has a `target_accuracy`: for each row."
    )
    top: list[list[TopClass] | None] | None = Field(
        default=None, description="With `top_k`: each row's likeliest classes."
    )
    classes: list[Label] | None = Field(
        default=None, description="Given if they are false and true, for a client to convert."
    )
    decision: list[float | list[float | None] | None] | None = None
    explanations: list[Explanation | None] | None = Field(
        default=None, description="With `explain`: each row's reasons."
    )
    ids: list[dict[str, str]] | None = Field(
        default=None,
        description="Each row's cells in the columns that `ids` chose, or else in a table's ID "
        "columns. Empty if it has none.",
    )
    prediction_ids: list[str | None] | None = Field(
        default=None, description="While the model's log is on. Null for a row that is not logged."
    )
    errors: list[str | None] | None = Field(
        default=None, description="With on_error=report: each row's error, or null."
    )
    warnings: list[Notice]


class ProbabilitiesReply(PredictReply):
    classes: list[Label]
    probabilities: list[list[float] | None]


class ComparisonReply(VersionComparison):
    warnings: list[Notice]


class Parameters(LearnedValues):
    name: str
    version: int


class Cuts(BaseModel):
    level: float = Field(description="How often a promise holds on new rows.")
    cuts: list[Cut] = Field(description="Empty if the version has no held-out probabilities.")


class HeldOutRows(BaseModel):
    total: int
    rows: list[HeldOutRow]


class Suspects(BaseModel):
    total: int = Field(description="The held-out rows for which another class was likelier.")
    rows: list[Suspect]


class Corrected(BaseModel):
    corrections: int = Field(description="How many of this version's rows now have one.")
    new_classes: list[str] = Field(description="Those of the labels that the version lacks.")


class FeatureDrift(BaseModel):
    name: str
    drifted: bool = Field(description="In the whole period, or in its latest batch alone.")
    psi: float = Field(description="Population stability index; 0 is no difference.")
    p_value: float
    bins: list[str]
    training: list[int]
    recent: list[int]


class Drift(BaseModel):
    rows: int
    status: Literal["insufficient_data", "ok", "drift"]
    message: str
    drifted: list[str] = Field(description="The features that have moved, the furthest first.")
    features: list[FeatureDrift]
    predictions: FeatureDrift


class BatchDrift(Drift):
    received_at: datetime


class DriftReport(Drift):
    model: str
    version: int
    minutes: int
    latest_batch: BatchDrift | None = Field(
        description=f"The last request of {FEWEST_ROWS} rows or more alone, however long ago."
    )
