"""What may be asked of a prediction, and what it gives back."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ..base.arrays import Floats, Indices
from ..base.messages import count_rows
from ..base.records import Label, Notice
from ..features.batch import Batch


class ScoringOptions(BaseModel):
    """How rows are to be scored."""

    model_config = ConfigDict(extra="forbid", strict=True)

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
class RowWarning:
    """One cause in one column, and the rows that it concerns."""

    code: str
    cause: str
    rows: Indices
    advice: str


@dataclass(slots=True)
class Prediction:
    """The answers for a batch of rows. Those for a row in `errors` mean nothing.

    Attributes:
        classes: The model's class labels.
        indices: Each row's predicted class, as a position in `classes`.
        probabilities: Rows by classes, or None for a model that was trained without them.
        decision: The decision values, if they were asked for.
        batch: The encoded rows, with a table's ID columns in `batch.ids`.
    """

    classes: list[Label]
    indices: Indices
    probabilities: Floats | None
    decision: Floats | None
    batch: Batch
    row_warnings: list[RowWarning]

    @property
    def labels(self) -> list[Label | None]:
        """Each row's predicted class, or None for a row with an error."""
        labels: list[Label | None] = np.array(self.classes, object)[self.indices].tolist()
        for row in self.batch.errors:
            labels[row] = None
        return labels

    @property
    def errors(self) -> list[str | None]:
        """Each row's error, or None. Only `on_error="report"` lets a row have one."""
        errors = self.batch.errors
        return [errors[row].message if row in errors else None for row in range(len(self.indices))]

    @property
    def warnings(self) -> list[Notice]:
        """Those about the input as a whole, then one for each cause and column."""
        warnings = list(self.batch.notices)
        for each in self.row_warnings:
            rows = count_rows(each.rows + self.batch.first_row - 1)
            warnings.append(Notice(code=each.code, message=f"{each.cause} in {rows}{each.advice}"))
        return warnings
