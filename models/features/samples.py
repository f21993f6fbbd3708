"""Labelled rows, in the raw form that `feature.py` describes, and a hash of each row.

The hashes tell which rows repeat, and which a model was trained on.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Floats, Indices
from separatrix.models.features.feature import Feature
from separatrix.models.records import Label
from separatrix.models.sparse_matrix import Sparse

Bags = Mapping[int, Sparse]
"""By the position of their feature."""
NO_BAGS: Bags = {}
Fingerprints = NDArray[np.uint64]

_CELLS_AT_ONCE = 2**17


@dataclass(frozen=True)
class Samples:
    """Raw rows, and for each the index of its class."""

    features: list[Feature]
    classes: list[Label]
    raw: Floats
    y: Indices
    taken: Indices | None = None
    bags: Bags = field(default_factory=dict)
    weights: Floats | None = None
    """How many rows each one counts as. All are positive, and class weights are not in them."""
    directions: Mapping[str, int] = field(default_factory=dict)
    """By a constrained number's name: 1 if class 1 may only get likelier as it rises, else -1."""

    def __len__(self) -> int:
        return len(self.y)

    @property
    def rows(self) -> Indices:
        """Each row's position in the whole table."""
        return np.arange(len(self)) if self.taken is None else self.taken

    def take(self, rows: Indices) -> Self:
        bags = take_bags(self.bags, rows)
        taken = replace(self, raw=self.raw[rows], y=self.y[rows], taken=self.rows[rows], bags=bags)
        return taken if self.weights is None else replace(taken, weights=self.weights[rows])

    def with_features(self, kept: list[int]) -> Self:
        bags = {new: self.bags[old] for new, old in enumerate(kept) if old in self.bags}
        features = [self.features[index] for index in kept]
        return replace(self, features=features, raw=self.raw[:, kept], bags=bags)

    def profiled_features(self) -> list[Feature]:
        """The features, each with what its values here look like."""
        return [f.profiled(self.raw[:, i], self.bags.get(i)) for i, f in enumerate(self.features)]

    def directions_by_position(self) -> dict[int, int]:
        named = self.directions
        return {i: named[each.name] for i, each in enumerate(self.features) if each.name in named}

    def class_counts(self) -> Indices:
        return np.bincount(self.y, minlength=len(self.classes))


def effective_rows(count: int, weights: Floats | None) -> float:
    """How many equal rows give a mean as precise as `count` rows with these weights do (Kish)."""
    return count if weights is None else float(weights.sum() ** 2 / (weights @ weights))


def evenly_spaced(count: int, weights: Floats | None, most: int) -> slice | Indices:
    """Up to `most` of `count` rows that stand for them all. A heavy row may come several times."""
    if weights is None:
        return slice(None, None, -(-count // most))
    running, size = weights.cumsum(), min(count, most)
    return np.asarray(running.searchsorted((np.arange(size) + 0.5) * running[-1] / size))


def take_bags(bags: Bags, rows: slice | Indices) -> Bags:
    return {index: bag[rows] for index, bag in bags.items()}


def fingerprints(raw: Floats, bags: Bags) -> Fingerprints:
    """Saved models hold these, so the hash must never change."""
    step, columns = max(1, _CELLS_AT_ONCE // raw.shape[1]), np.arange(raw.shape[1])
    parts = [_hashed(raw[i : i + step], columns).sum(axis=1) for i in range(0, len(raw), step)]
    total = np.concatenate(parts)
    for index, bag in bags.items():
        sums = np.append(
            np.uint64(0), _hashed(bag.data, bag.indices + np.int64((index + 1) << 32)).cumsum()
        )
        total += np.diff(sums[bag.indptr])
    return np.asarray(total)


def _hashed(values: Floats, places: NDArray[np.int64]) -> Fingerprints:
    # Every gap gets one bit pattern, and so do 0 and -0.
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    return _mixed(bits ^ _mixed(places.astype(np.uint64) + np.uint64(1)))


def _mixed(bits: Fingerprints) -> Fingerprints:
    """SplitMix64's last step, after which every bit depends on all the others."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(bits ^ (bits >> np.uint64(31)))


def were_seen(given: Fingerprints, trained: Fingerprints) -> NDArray[np.bool_]:
    """Whether each row is among the sorted `trained`. One that is there twice counts for two."""
    order = np.argsort(given, kind="stable")
    ordered = given[order]
    copy_number = np.arange(len(given)) - ordered.searchsorted(ordered)
    seen = np.empty(len(given), bool)
    seen[order] = copy_number < trained.searchsorted(ordered, "right") - trained.searchsorted(
        ordered
    )
    return seen
