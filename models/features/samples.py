"""Labelled rows, in the raw form that both training and serving start from.

Raw rows are one float matrix with a column for each feature. A number stands as itself, a
category as its position in `Feature.categories` (or `UNSEEN`), a date as seconds since 1970, and a
gap as NaN. A text, or a set of sparse columns, has only its size there. Its content is a bag: a
sparse matrix with a column for each of `Feature.terms`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from separatrix.models.arrays import Floats, Indices
from separatrix.models.records import Label, Record
from separatrix.models.sparse_matrix import Sparse

UNSEEN = -1

Kind = Literal["number", "category", "text", "date"]
Bags = Mapping[int, Sparse]
"""By the position of their feature."""
NO_BAGS: Bags = {}


class DateFormat(Record):
    order: Literal["dmy", "mdy", "ymd"] | None = Field(
        description="Of a date such as 03/04/05. Null if training had none in such a form."
    )
    utc_offset: Annotated[int, Field(gt=-1440, lt=1440)] = Field(
        description="In minutes: the zone of its hours and weekdays, and of a value that has none."
    )
    zone: str | None = Field(
        default=None, description="In its place, a zone whose summer time the offsets followed."
    )
    cycles: bool = Field(default=True, description="Whether its hour, weekday and month count.")
    trend: bool = Field(default=False, description="Whether the date itself counts too.")
    lenient: bool = Field(
        default=False,
        description="Whether a value that is no date is a gap, as it is where an earlier version "
        "left the column out and so took anything.",
    )


class Feature(Record):
    """A column that a model learns from."""

    name: str
    type: Literal["number", "category"]
    kind: Kind = Field(default="number", description="A text or a date has the type `category`.")
    categories: list[str] = []
    gap_spellings: list[str] = Field(default=[], description="The text that stood for its gaps.")
    reason: str | None = Field(default=None, description="Why it has this type, if not obvious.")
    date_format: DateFormat | None = None
    columns: int | None = Field(
        default=None, ge=1, description="How many columns of a sparse table it stands for."
    )
    # A description stays small without these, so they are stored beside the learned values.
    terms: SkipJsonSchema[list[str]] = Field(default=[], exclude=True, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _kind_from_type(cls, values: Any) -> Any:
        return {"kind": values.get("type")} | values if isinstance(values, dict) else values

    @property
    def encoding(self) -> str:
        """Its key in `types.ENCODERS`."""
        return "sparse" if self.columns else self.kind

    @property
    def has_bag(self) -> bool:
        return self.encoding in ("text", "sparse")

    @property
    def is_optional(self) -> bool:
        """Whether input may lack it, as that of a caller does who never knew of it."""
        return self.kind in ("text", "date")


@dataclass(frozen=True)
class Samples:
    """Raw rows, and for each the index of its class."""

    features: list[Feature]
    classes: list[Label]
    raw: Floats
    y: Indices
    taken: Indices | None = None
    bags: Bags = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def rows(self) -> Indices:
        """Each row's position in the whole table."""
        return np.arange(len(self)) if self.taken is None else self.taken

    def take(self, rows: Indices) -> Self:
        bags = take_bags(self.bags, rows)
        return replace(self, raw=self.raw[rows], y=self.y[rows], taken=self.rows[rows], bags=bags)

    def with_features(self, kept: list[int]) -> Self:
        bags = {new: self.bags[old] for new, old in enumerate(kept) if old in self.bags}
        features = [self.features[index] for index in kept]
        return replace(self, features=features, raw=self.raw[:, kept], bags=bags)

    def class_counts(self) -> Indices:
        return np.bincount(self.y, minlength=len(self.classes))


def take_bags(bags: Bags, rows: slice | Indices) -> Bags:
    return {index: bag[rows] for index, bag in bags.items()}
