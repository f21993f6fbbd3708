"""A row as a cooperative game. A player that is absent has the typical row's value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Floats
from separatrix.models.features.feature import Feature
from separatrix.models.features.samples import Bags
from separatrix.models.sparse_matrix import Sparse

Coalitions = NDArray[np.bool_]
"""A row for each coalition, and a column for each player."""


@dataclass(frozen=True)
class Game:
    """The players are the features, and then each stored value of a sparse feature.

    A sparse feature stands for many of the user's columns, so it does not play itself.
    """

    typical: Floats
    raw: Floats
    bags: Bags
    """Each has this one row."""
    sparse: int | None
    """The position of the sparse feature."""

    @property
    def n_players(self) -> int:
        return len(self.raw) + (0 if self.sparse is None else len(self.bags[self.sparse].data))

    def active(self) -> NDArray[np.bool_]:
        """Which players differ from the typical row. The others can have no effect."""
        active = np.ones(self.n_players, bool)
        both_gaps = np.isnan(self.raw) & np.isnan(self.typical)
        active[: len(self.raw)] = (self.raw != self.typical) & ~both_gaps
        if self.sparse is not None:
            active[self.sparse] = False
        return active

    def rows(self, coalitions: Coalitions) -> tuple[Floats, Bags]:
        """The raw row that each coalition makes."""
        n_features, bags = len(self.raw), {}
        for index, bag in self.bags.items():
            present = (
                coalitions[:, n_features:]
                if index == self.sparse
                else coalitions[:, [index]].repeat(len(bag.data), axis=1)
            )
            values = present.nonzero()[1]
            counts = np.count_nonzero(present, axis=1)
            bags[index] = Sparse.of_rows(counts, bag.indices[values], bag.data[values], bag.width)
            bags[index] = replace(bags[index], dense=bag.dense * coalitions[:, [index]])
        return np.where(coalitions[:, :n_features], self.raw, self.typical), bags


def empty_bags(features: Sequence[Feature], n_rows: int) -> Bags:
    return {
        index: replace(
            Sparse.of_rows([0] * n_rows, [], [], len(feature.terms)),
            dense=np.zeros((n_rows, feature.vector_width)),
        )
        for index, feature in enumerate(features)
        if feature.has_bag
    }
