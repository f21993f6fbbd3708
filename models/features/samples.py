"""Labelled rows, in the raw form that `feature.py` describes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.features.feature import Feature
from separatrix.models.records import Label
from separatrix.models.sparse_matrix import Sparse

Bags = Mapping[int, Sparse]
"""By the position of their feature."""
NO_BAGS: Bags = {}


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

    def profiled_features(self) -> list[Feature]:
        """The features, each with what its values here look like."""
        return [f.profiled(self.raw[:, i], self.bags.get(i)) for i, f in enumerate(self.features)]

    def class_counts(self) -> Indices:
        return np.bincount(self.y, minlength=len(self.classes))


def take_bags(bags: Bags, rows: slice | Indices) -> Bags:
    return {index: bag[rows] for index, bag in bags.items()}
