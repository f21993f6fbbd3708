"""What the service says of predictions, comparisons and learned values."""

from pydantic import BaseModel, Field

from separatrix.models.artifact.explanation import Explanation
from separatrix.models.artifact.parameters import LearnedValues
from separatrix.models.evaluation.comparison import VersionComparison
from separatrix.models.messages import Notice
from separatrix.models.records import Label


class PredictReply(BaseModel):
    model: str
    version: int
    predictions: list[Label | None]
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
