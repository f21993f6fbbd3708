"""What may be asked of a prediction, and what it gives back."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator
from typing_extensions import TypedDict

from separatrix.models.arrays import Floats, Indices
from separatrix.models.artifact.explanation import Explanation
from separatrix.models.errors import InvalidInputError
from separatrix.models.evaluation.confidence import Confidence
from separatrix.models.fields import ClassName
from separatrix.models.messages import Notice, WarningCode, sentence, setting
from separatrix.models.records import Label
from separatrix.models.rows.batch import Batch
from separatrix.models.wording import count_rows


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
        "training data had gaps. `fill` also fills a feature that is left out.",
    )
    on_error: Literal["refuse", "report"] = Field(
        default="refuse", description="`report` scores the good rows and gives the others' errors."
    )


class ExplainOptions(BaseModel):
    """Whether each prediction comes with reasons, or with the next likeliest classes."""

    explain: Annotated[int, Field(ge=0, lt=2**31)] | None = Field(
        default=None, description="Add each row's reasons: this many of the largest effects."
    )
    explain_class: ClassName = Field(
        default=None,
        description="The class that the reasons are about. Default: the predicted one.",
    )
    explain_sign: Literal["positive", "negative"] | None = Field(
        default=None,
        description="Only the reasons for that class, or only those against it. A row may then "
        "have fewer than `explain`.",
    )
    top_k: Annotated[int, Field(ge=1, lt=2**31)] | None = Field(
        default=None, description="Add `top`: this many of each row's likeliest classes."
    )

    def wants_reasons(self) -> bool:
        """Raises `InvalidInputError` if it says which reasons to give, and asks for none."""
        if not self.explain and (self.explain_sign or self.explain_class is not None):
            name = "explain_sign" if self.explain_sign else "explain_class"
            cause = f"{name} chooses among a row's reasons, and none were asked for"
            raise InvalidInputError.at([name], cause, setting("explain", 3, "for three of them"))
        return bool(self.explain)


TopClass = TypedDict("TopClass", {"class": Label, "probability": float})


class IdOptions(BaseModel):
    """Which of the input's columns come back."""

    ids: list[str] | None = Field(
        default=None,
        description="The input columns to return, comma-separated: names, `all`, or `line` for "
        "the row's line in the file. Default: a table's ID columns.",
    )

    @field_validator("ids", mode="before", json_schema_input_type=list[str] | str | None)
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        """Commas are left for later, when it is known whether a column's name has one."""
        if isinstance(value, str) and value.startswith('["'):
            with suppress(ValueError, RecursionError):
                return json.loads(value)
        return [value] if isinstance(value, str) else value


@dataclass(frozen=True)
class RowWarning:
    """One cause in one column, and the rows that it concerns."""

    code: WarningCode
    column: str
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
        batch: The encoded rows.
        confidence: The model's, if it has a `target_accuracy`.
        top_k: How many classes `top` has for each row.
        explanations: If they were asked for: each row's reasons, or None for a row with an error.
        n_reasons: The most that any row of this model could have been given.
        prediction_ids: In a service that logs them: each row's ID, or None if it is not logged.
    """

    classes: list[Label]
    indices: Indices
    probabilities: Floats | None
    decision: Floats | None
    batch: Batch
    row_warnings: list[RowWarning]
    confidence: Confidence | None = None
    top_k: int | None = None
    explanations: list[Explanation | None] | None = None
    n_reasons: int = 0
    prediction_ids: list[str | None] | None = None

    @property
    def labels(self) -> list[Label | None]:
        """Each row's predicted class, or None for a row with an error."""
        labels: list[Label | None] = list(map(self.classes.__getitem__, self.indices.tolist()))
        for row in self.batch.errors:
            labels[row] = None
        return labels

    @property
    def confident(self) -> list[bool] | None:
        """With a `target_accuracy`: whether each answer is sure enough. A bad row's is not."""
        if self.confidence is None or self.probabilities is None:
            return None
        covered = self.confidence.covers(self.indices, self.probabilities)
        covered[list(self.batch.errors)] = False
        return list(covered.tolist())

    @property
    def top(self) -> list[list[TopClass] | None] | None:
        """With `top_k`: each row's likeliest classes, or None for a row with an error."""
        if self.top_k is None or self.probabilities is None:
            return None
        order = np.argsort(-self.probabilities, axis=1, kind="stable")[:, : self.top_k]
        shares = np.take_along_axis(self.probabilities, order, axis=1).tolist()
        top: list[list[TopClass] | None] = [
            [{"class": self.classes[c], "probability": p} for c, p in zip(*row, strict=True)]
            for row in zip(order.tolist(), shares, strict=True)
        ]
        for row in self.batch.errors:
            top[row] = None
        return top

    @property
    def ids(self) -> list[dict[str, str]]:
        """Each row's cells in the columns that `ids` chose, or else in a table's ID columns."""
        ids = self.batch.ids
        return [dict(zip(ids, row, strict=True)) for row in zip(*ids.values(), strict=True)]

    @property
    def errors(self) -> list[str | None]:
        """Each row's error, or None. Only `on_error="report"` lets a row have one."""
        errors = {row: detail.message for row, detail in self.batch.errors.items()}
        errors |= {row: sentence(errors[row], [each]) for row, each in self.batch.remedies.items()}
        return list(map(errors.get, range(len(self.indices))))

    @property
    def warnings(self) -> list[Notice]:
        """Those about the input as a whole, then one for each cause and column."""
        warnings = list(self.batch.notices)
        for each in self.row_warnings:
            cause = f"{each.cause} in {count_rows(each.rows + self.batch.first_row - 1)}"
            about = {"column": each.column, "rows": len(each.rows)}
            warnings.append(Notice.of(each.code, cause + each.advice, **about))
        return warnings
