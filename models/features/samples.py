"""Labelled rows, in the raw form that both training and serving start from.

Raw rows are one float matrix with a column for each feature. A number stands as itself, a
category as its position in `Feature.categories` (or `UNSEEN`), and a gap as NaN.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from pydantic import Field

from ..base.arrays import Floats, Indices
from ..base.records import Label, Record

UNSEEN = -1


class Feature(Record):
    """A column that a model learns from."""

    name: str
    type: Literal["number", "category"]
    categories: list[str] = []
    gap_spellings: list[str] = Field(default=[], description="The text that stood for its gaps.")
    reason: str | None = Field(default=None, description="Why it has this type, if not obvious.")


@dataclass(frozen=True)
class Samples:
    """Raw rows, and for each the index of its class."""

    features: list[Feature]
    classes: list[Label]
    raw: Floats
    y: Indices
    taken: Indices | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def rows(self) -> Indices:
        """Each row's position in the whole table."""
        return np.arange(len(self)) if self.taken is None else self.taken

    def take(self, rows: Indices) -> Self:
        return replace(self, raw=self.raw[rows], y=self.y[rows], taken=self.rows[rows])

    def class_counts(self) -> Indices:
        return np.bincount(self.y, minlength=len(self.classes))
