"""Columns made from two of the user's: arithmetic on numbers, and crosses of categories.

A tree needs many splits to follow a ratio, or to tell thousands of combinations apart. So each pair
is tried against what shallow trees leave unexplained, and the few that explain it become columns.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import combinations, islice
from typing import NamedTuple, Self

import numpy as np

from separatrix.models.arrays import Arrays, Floats, Indices
from separatrix.models.errors import ArtifactError
from separatrix.models.learning.classifier import stored
from separatrix.models.progress import Progress

# Stored models name an operation by its position here.
OPERATIONS = {"-": np.subtract, "/": np.divide, "*": np.multiply}
_SUBTRACT = list(OPERATIONS).index("-")
MOST_FORMULAS = 8
MOST_CROSS_COLUMNS = 24
# Thousands of pairs are tried, so a gain must be this many standard deviations above chance.
MIN_DEVIATIONS = 5
# The trees cannot tell a target-encoded category's values apart, so only a cross can follow its
# interactions. That needs less proof, and cross-fitting keeps a useless cross from doing harm.
MIN_DEVIATIONS_IF_ENCODED = 1

_BINS = 24
_L2 = 2.0
_FORMULA_ROWS = 6000
_SHORTLIST = 40
# How many values a search may look at. In a wide table, the most useful columns are paired first.
_MAX_VALUES = 30_000_000
_VALUES_AT_ONCE = 2**16
_LARGEST = 1e300
_CODE_BITS = 24


class Formula(NamedTuple):
    operation: int
    first: int
    second: int

    def direction(self, directions: Mapping[int, int]) -> int | None:
        """Its column's direction, given its features', or None if it would break a constraint.

        A ratio or a product turns round where the other number changes its sign.
        """
        ways = {directions.get(self.first, 0), -directions.get(self.second, 0)} - {0}
        is_one_way = not ways or (self.operation == _SUBTRACT and len(ways) == 1)
        return sum(ways) if is_one_way else None


class Cross(NamedTuple):
    """The combinations that training saw, as sorted `cross_cells`, and the log-odds of each."""

    cells: Indices
    odds: Floats


class PairColumns:
    """The columns are the formulas, then the crosses' log-odds. Both name features by position."""

    def __init__(
        self, formulas: Sequence[Formula], crosses: Mapping[tuple[int, int], Cross]
    ) -> None:
        self.formulas, self.crosses = list(formulas), dict(crosses)
        self.sources = [formula[1:] for formula in formulas]
        self.sources += [pair for pair, cross in crosses.items() for _ in cross.odds.T]
        self._formulas = np.array(formulas, np.intp).reshape(-1, 3)
        self._crossed = np.array(list(crosses), np.intp).reshape(-1, 2)
        if crosses:
            # All the crosses are looked up at once, in one table.
            self._offsets = np.arange(len(crosses)) << 2 * _CODE_BITS
            cells, odds = zip(*crosses.values(), strict=True)
            self._cells = np.concatenate(list(map(np.add, cells, self._offsets)))
            self._odds = np.concatenate(odds)

    def transform(self, firsts: Floats, seconds: Floats) -> list[Floats]:
        """Blocks of columns. A pair's two features are read from these two sets of raw rows."""
        blocks = [calculate(self._formulas, firsts, seconds)] if self.formulas else []
        if self.crosses:
            first, second = self._crossed.T
            cells = cross_cells(firsts.take(first, 1), seconds.take(second, 1)) + self._offsets
            places = np.minimum(self._cells.searchsorted(cells), len(self._cells) - 1)
            odds = self._odds[places] * (self._cells[places] == cells)[..., None]
            blocks.append(odds.reshape(len(firsts), len(self.sources) - len(self.formulas)))
        return blocks

    @classmethod
    def union(cls, several: Sequence[Self]) -> Self:
        """Every column of any of them. A cross that several have gets their mean log-odds."""
        crosses = {}
        for pair in sorted({pair for each in several for pair in each.crosses}):
            own = [each.crosses[pair] for each in several if pair in each.crosses]
            cells, places = np.unique_inverse(np.concatenate([cross.cells for cross in own]))
            odds = np.zeros((len(cells), own[0].odds.shape[1]))
            np.add.at(odds, places, np.concatenate([cross.odds for cross in own]))
            crosses[pair] = Cross(cells, odds / len(own))
        return cls(sorted({formula for each in several for formula in each.formulas}), crosses)

    def to_arrays(self) -> Arrays:
        arrays: dict[str, np.ndarray] = {"formulas": self._formulas, "crosses": self._crossed}
        for index, (cells, odds) in enumerate(self.crosses.values()):
            arrays |= {f"cross_cells_{index}": cells, f"cross_odds_{index}": odds}
        return {name: array for name, array in arrays.items() if array.size}

    @classmethod
    def from_arrays(
        cls, arrays: Arrays, numbers: Sequence[int], categories: Sequence[int], width: int
    ) -> Self:
        """`numbers` and `categories` are the features that may be paired."""
        formulas, crossed = (
            stored(arrays, name, np.intp, None, size)
            if name in arrays
            else np.zeros((0, size), int)
            for name, size in (("formulas", 3), ("crosses", 2))
        )
        crosses = {}
        for index, (first, second) in enumerate(crossed.tolist()):
            cells = stored(arrays, f"cross_cells_{index}", np.intp, None)
            if (np.diff(cells, append=1 << 2 * _CODE_BITS) <= 0).any():
                raise ArtifactError("its basis has a cross whose cells are out of order")
            odds = stored(arrays, f"cross_odds_{index}", np.float64, len(cells), width)
            crosses[first, second] = Cross(cells, odds)
        known = np.isin(formulas[:, 1:], numbers).all() and np.isin(crossed, categories).all()
        if not known or (formulas[:, 0] >= len(OPERATIONS)).any():
            raise ArtifactError("its basis has a pair that is out of range")
        return cls([Formula(*each) for each in formulas.tolist()], crosses)


NO_PAIRS = PairColumns([], {})


@np.errstate(all="ignore")
def calculate(formulas: Indices, firsts: Floats, seconds: Floats) -> Floats:
    """A column for each row of `formulas`. A gap, or a division by zero, gives 0."""
    operations, first, second = formulas.T
    values, others = firsts.T[first], seconds.T[second]
    for index, operation in enumerate(OPERATIONS.values()):
        operation(values, others, out=values, where=(operations == index)[:, None])
    # However large, a difference must not fall back to 0, since a constraint may rest on it.
    is_difference = (operations == _SUBTRACT)[:, None]
    np.clip(values, -_LARGEST / 2, _LARGEST / 2, out=values, where=is_difference)
    return np.where(np.abs(values) < _LARGEST, values, 0).T


def cross_cells(first: Floats, second: Floats) -> Indices:
    """One number for each combination of two categories' raw values, gaps and unseen included."""
    high, low = (np.fmax(codes + 2, 0).astype(np.intp) for codes in (first, second))
    return np.asarray(high << _CODE_BITS | low)


@dataclass(frozen=True)
class Residuals:
    """Raw rows in a random order, with the loss's derivatives there: a row for each class tried."""

    raw: Floats
    gradients: Floats
    hessians: Floats


def find_formulas(
    left: Residuals, numbers: Sequence[int], directions: Mapping[int, int], progress: Progress
) -> list[Formula]:
    """`numbers` are the features to pair, the most useful first. Some may have `directions`."""
    size = min(len(left.raw), _FORMULA_ROWS) // _BINS * _BINS
    raw = np.asfortranarray(left.raw[:size])
    g, h = left.gradients[:, :size].copy(), left.hessians[:, :size]
    numbers = [index for index in numbers if len(np.unique(raw[:, index])) > 2]
    pairs = list(_pairs(numbers, _MAX_VALUES // (size * len(g) * len(OPERATIONS))))
    every = (Formula(each, *pair) for pair in pairs for each in range(len(OPERATIONS)))
    tried = np.array([each for each in every if each.direction(directions) is not None])
    if not len(tried):
        return []

    def bins_of(values: Floats) -> Indices:
        return np.argsort(np.ascontiguousarray(values.T)).reshape(-1, _BINS, size // _BINS)

    def merits(formulas: Indices) -> Floats:
        """In standard deviations: how far each formula's gain passes those of its two numbers."""
        own, places = np.unique_inverse(formulas[:, 1:])
        alone = np.maximum(deviations(raw[:, own]), 0)[places].max(axis=1)
        parts = np.array_split(formulas, 1 + len(formulas) * size // _VALUES_AT_ONCE)
        found = np.concatenate([deviations(calculate(part, raw, raw)) for part in parts])
        return np.asarray(found - alone)

    def deviations(values: Floats) -> Floats:
        progress()
        bins = bins_of(values)
        sums, variances = g.take(bins, axis=1).sum(axis=-1), h.take(bins, axis=1).sum(axis=-1)
        return _deviations(sums, variances, variances)

    first = merits(tried)
    best = np.argsort(-first, kind="stable")[:_SHORTLIST]
    shortlist, found = tried[best[first[best] > MIN_DEVIATIONS]], list[Formula]()
    # What a chosen formula explains is taken out, so that the next is not the same in other words.
    while len(shortlist) and len(found) < MOST_FORMULAS:
        if (now := merits(shortlist)).max() <= MIN_DEVIATIONS:
            break
        chosen = shortlist[now.argmax()]
        found.append(Formula(*chosen.tolist()))
        for rows in bins_of(calculate(chosen[None], raw, raw))[0]:
            g[:, rows] -= h[:, rows] * (g[:, rows].sum(1) / (h[:, rows].sum(1) + _L2))[:, None]
        shortlist = np.delete(shortlist, now.argmax(), axis=0)
    return found


def find_crosses(
    left: Residuals, categories: Sequence[int], encoded: Set[int], width: int, progress: Progress
) -> list[tuple[int, int]]:
    """`categories` are the features to pair, the most useful first. A cross has `width` columns."""
    raw, g, h = left.raw, left.gradients, left.hessians

    def deviations(first: int, second: int) -> float:
        progress()
        cells = np.unique_inverse(cross_cells(raw[:, first], raw[:, second]))[1]
        sums = [[[np.bincount(cells, each)] for each in of] for of in (g, g * g, h)]
        return float(_deviations(*np.array(sums, np.float64))[0])

    # A cross costs about four times a formula for each row.
    pairs = list(_pairs(categories, _MAX_VALUES // (4 * g.size)))
    alone = {index: deviations(index, index) for index in {i for p in pairs for i in p}}
    merits = {(a, b): deviations(a, b) - max(alone[a], alone[b]) for a, b in pairs}
    passed = [
        pair
        for pair in sorted(merits, key=merits.__getitem__, reverse=True)
        if merits[pair]
        > (MIN_DEVIATIONS if encoded.isdisjoint(pair) else MIN_DEVIATIONS_IF_ENCODED)
    ]
    return passed[: max(1, MOST_CROSS_COLUMNS // width)]


def _pairs(features: Sequence[int], most: int) -> Iterator[tuple[int, int]]:
    """Every pair of the first features, as many of them as make at most so many pairs."""
    count = int((1 + (1 + 8 * most) ** 0.5) / 2)
    return islice(combinations(sorted(features[:count]), 2), most)


def _deviations(sums: Floats, squares: Floats, variances: Floats) -> Floats:
    """How well each row's residual is foretold by the others in its bin, in standard deviations.

    The arguments are by class, candidate and bin: the gradients' sums, the part of their squares
    that comes from each row with itself, and the hessians' sums.
    """
    gains = ((sums**2 - squares) / (variances + _L2)).sum(axis=(0, 2))
    spread = 2 * ((variances / (variances + _L2)) ** 2).sum(axis=(0, 2))
    return np.asarray(gains / np.sqrt(spread + 1))
