"""Ways to hold rows out. Every class always keeps a row on the training side."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..errors import ModelError
from .arrays import Indices

FOLDS = 5
HOLDOUT_FROM_ROWS = 10_000


@dataclass(frozen=True)
class Split:
    train: Indices
    test: Indices


@dataclass(frozen=True)
class Validation:
    method: str
    splits: list[Split]


Splitter = Callable[[Indices, Indices, int], Indices]
"""From rows, as their positions in the table, their labels and a seed, to a fold for each row.

Every split of a training comes from one of these: validation, the search, target encoding and an
SVM's calibration.
"""


def stratified(rows: Indices, y: Indices, seed: int) -> Indices:
    """The usual `Splitter`, which spreads every class evenly."""
    folds = np.empty(len(y), np.intp)
    folds[_shuffled_by_class(y, np.arange(len(y)), seed)] = np.arange(len(y)) % FOLDS
    return folds


def choose_validation(
    y: Indices, seed: int, test_size: float | None = None, splitter: Splitter = stratified
) -> Validation:
    if test_size is not None:
        return Validation(f"holdout of {test_size:.0%}", [_random_holdout(y, test_size, seed)])
    folds = split_rows(np.arange(len(y)), y, seed, splitter)
    if not folds:
        every_row = np.arange(len(y))
        return Validation("training rows (too few to hold out)", [Split(every_row, every_row)])
    if len(y) >= HOLDOUT_FROM_ROWS:
        return Validation(f"stratified holdout of {1 / FOLDS:.0%}", folds[:1])
    return Validation(f"stratified {len(folds)}-fold cross-validation", folds)


def split_rows(rows: Indices, y: Indices, seed: int, splitter: Splitter) -> list[Split]:
    """A split for each fold, as positions in `rows`. A class's only row is never held out."""
    folds = np.where(np.bincount(y)[y] > 1, splitter(rows, y, seed), -1)
    return [
        Split(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        for fold in np.unique(folds[folds >= 0])
    ]


def stratified_sample(y: Indices, rows: Indices, size: int, seed: int) -> Indices:
    """`size` of `rows`, each class in proportion but none left out. Larger samples nest."""
    if size >= len(rows):
        return rows
    rows = _shuffled_by_class(y, rows, seed)
    labels, counts = y[rows], np.bincount(y[rows])
    place_in_class = np.arange(len(rows)) - (np.cumsum(counts) - counts)[labels]
    order = np.argsort(place_in_class / counts[labels], kind="stable")
    return np.sort(rows[order[: max(size, np.count_nonzero(counts))]])


def _shuffled_by_class(y: Indices, rows: Indices, seed: int) -> Indices:
    rows = np.random.default_rng(seed).permutation(rows)
    return rows[np.argsort(y[rows], kind="stable")]


def _random_holdout(y: Indices, test_size: float, seed: int) -> Split:
    # The same split that users get from scikit-learn, so that they can compare figures.
    from sklearn.model_selection import train_test_split

    refusal = ModelError(f"test_size={test_size} leaves too few of the {len(y)} rows; change it")
    try:
        train, test = train_test_split(np.arange(len(y)), test_size=test_size, random_state=seed)
    except ValueError:
        raise refusal from None
    untrained = ~np.isin(y[test], y[train])
    if untrained.all():
        raise refusal
    return Split(np.concatenate([train, test[untrained]]), test[~untrained])
