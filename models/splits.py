"""Ways to hold rows out: at random, by group, or by time."""

import math
from dataclasses import dataclass

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.errors import ModelError
from separatrix.models.messages import setting

FOLDS = 5
HOLDOUT_FROM_ROWS = 10_000
# One fold of fewer groups than this would say too little about the others.
HOLDOUT_FROM_GROUPS = 500
NOT_HELD_OUT = "training rows (too few to hold out)"


@dataclass(frozen=True)
class Split:
    train: Indices
    test: Indices


@dataclass(frozen=True)
class Validation:
    method: str
    splits: list[Split]


@dataclass(frozen=True, eq=False)
class Splitter:
    """Makes every split of a training: validation, the search, target encoding and calibration.

    Attributes:
        groups: For each row of the table. No group is on both sides of a split.
        times: For each row of the table. A split fits only rows earlier than those that it scores,
            and leaves out a row whose time is NaN.
    """

    groups: Indices | None = None
    times: Floats | None = None

    @property
    def is_random(self) -> bool:
        return self.groups is None and self.times is None

    def __call__(self, rows: Indices, y: Indices, seed: int) -> list[Split]:
        """Splits of these rows of the table, whose labels are `y`, as positions among them.

        No row is scored twice. The first split is the best to use alone.
        """
        if self.times is None:
            folds = self._folds(rows, y, seed)
            sides = [(folds != fold, folds == fold) for fold in range(FOLDS)]
        elif self.groups is None:
            times, cuts = self.times[rows], _cuts(self.times[rows], np.arange(FOLDS, 0, -1) / FOLDS)
            spans = zip(cuts[1:], cuts, strict=False)
            sides = [(times < start, (times >= start) & (times < end)) for start, end in spans]
        else:
            times, folds = self.times[rows], self._folds(rows, y, seed)
            (cut,) = _cuts(times, np.array([1 - 1 / FOLDS]))
            sides = [
                ((folds != f) & (times < cut), (folds == f) & (times >= cut)) for f in range(FOLDS)
            ]
        return _usable(sides, y)

    def holdout(self, y: Indices, share: float, seed: int) -> list[Split]:
        """One split of the whole table, or none if that leaves too few rows."""
        if self.is_random:
            return _random_holdout(y, share, seed)
        train, test = np.ones((2, len(y)), bool)
        if self.groups is not None:
            order = np.random.default_rng(seed).permutation(self.groups.max() + 1)
            test = order[self.groups] < share * len(order)
            train = ~test
        if self.times is not None:
            (cut,) = _cuts(self.times, np.array([1 - share]))
            train, test = train & (self.times < cut), test & (self.times >= cut)
        return _usable([(train, test)], y)

    def _folds(self, rows: Indices, y: Indices, seed: int) -> Indices:
        """Each row's fold, with the classes spread evenly. A class's only row has none."""
        if self.groups is None:
            folds = np.empty(len(y), np.intp)
            folds[_shuffled_by_class(y, np.arange(len(y)), seed)] = np.arange(len(y)) % FOLDS
            return np.where(np.bincount(y)[y] > 1, folds, -1)
        _, groups, sizes = np.unique(self.groups[rows], return_inverse=True, return_counts=True)
        ties = np.random.default_rng(seed).random(len(sizes))
        labels = (np.bincount(groups, y) / sizes).round()
        places = np.argsort(np.lexsort((ties, -sizes, labels)))
        # Each class's groups are dealt back and forth, so that no fold always gets the larger
        # one, and from where the last class ended, so that its first few go to different folds.
        first = np.sort(labels).searchsorted(labels)
        turns = (places - first) % (2 * FOLDS)
        return np.asarray((first + np.minimum(turns, 2 * FOLDS - 1 - turns))[groups] % FOLDS)


RANDOM = Splitter()


def choose_validation(
    y: Indices,
    seed: int,
    test_size: float | None = None,
    splitter: Splitter = RANDOM,
    *,
    all_folds: bool = False,
) -> Validation:
    """`all_folds` cross-validates a long table too. Raises `ModelError` if no split is possible."""
    groups, every_row, share = splitter.groups, np.arange(len(y)), test_size or 1 / FOLDS
    splits = splitter.holdout(y, test_size, seed) if test_size else splitter(every_row, y, seed)
    is_long = len(y) >= HOLDOUT_FROM_ROWS and (
        groups is None or groups.max() >= HOLDOUT_FROM_GROUPS
    )
    if splitter.times is not None:
        method = f"the latest {share:.0%}" + ("" if groups is None else ", of held-out groups")
        splits = splits[:1] if groups is None else splits
    elif test_size or (is_long and not all_folds):
        method, splits = f"holdout of {share:.0%}", splits[:1]
    else:
        method = f"{len(splits)}-fold cross-validation"
    if splits:
        if splitter.times is None and groups is not None:
            method += " by group"
        return Validation(
            f"stratified {method}" if splitter.is_random and not test_size else method, splits
        )
    if splitter.is_random and not test_size:
        return Validation(NOT_HELD_OUT, [Split(every_row, every_row)])
    if splitter.is_random:
        cause = f"holding out {test_size} of the {len(y)} rows leaves too few"
        raise ModelError(cause, remedies=[setting("test_size", None, "to another share")])
    keys = {"group": groups, "time": splitter.times}
    by = " and ".join(name for name, values in keys.items() if values is not None)
    raise ModelError(
        f"no split by {by} leaves rows to score, and two classes to learn from; the column needs "
        "more different values, with both classes among them"
    )


def stratified_sample(y: Indices, rows: Indices, size: int, seed: int) -> Indices:
    """`size` of `rows`, each class in proportion but none left out. Larger samples nest."""
    if size >= len(rows):
        return rows
    rows = _shuffled_by_class(y, rows, seed)
    labels, counts = y[rows], np.bincount(y[rows])
    place_in_class = np.arange(len(rows)) - (np.cumsum(counts) - counts)[labels]
    order = np.argsort(place_in_class / counts[labels], kind="stable")
    return np.sort(rows[order[: max(size, np.count_nonzero(counts))]])


def has_two_classes(y: Indices) -> bool:
    return bool(len(y) and y.min() < y.max())


def _usable(sides: list[tuple[np.ndarray, np.ndarray]], y: Indices) -> list[Split]:
    return [
        Split(np.flatnonzero(train), np.flatnonzero(test))
        for train, test in sides
        if test.any() and has_two_classes(y[train])
    ]


def _cuts(times: Floats, shares: Floats) -> Floats:
    """For each share, the time that about so many rows are before. A share of 1 is after all."""
    known = np.append(np.sort(times[~np.isnan(times)]), np.inf)
    cuts = known[(shares * (len(known) - 1)).round().astype(np.intp)]
    # If most rows have the first time, the rows after it are still worth scoring.
    return np.asarray(
        np.maximum(cuts, known[min(known.searchsorted(known[0], "right"), len(known) - 1)])
    )


def _shuffled_by_class(y: Indices, rows: Indices, seed: int) -> Indices:
    rows = np.random.default_rng(seed).permutation(rows)
    return rows[np.argsort(y[rows], kind="stable")]


def _random_holdout(y: Indices, test_size: float, seed: int) -> list[Split]:
    """Every class keeps a row on the training side."""
    # The split of scikit-learn's `train_test_split`, so that users can compare figures. Importing
    # that would take longer than most fits.
    order = np.random.RandomState(seed).permutation(len(y))
    test, train = np.split(order, [math.ceil(test_size * len(y))])
    untrained = ~np.isin(y[test], y[train])
    if untrained.all():
        return []
    return [Split(np.concatenate([train, test[untrained]]), test[~untrained])]
