"""Ways to hold rows out. Every class always keeps a row on the training side."""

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


def choose_validation(y: Indices, seed: int, test_size: float | None = None) -> Validation:
    if test_size is not None:
        return Validation(f"holdout of {test_size:.0%}", [_random_holdout(y, test_size, seed)])
    folds = stratified_folds(y, FOLDS, seed)
    if not folds:
        every_row = np.arange(len(y))
        return Validation("training rows (too few to hold out)", [Split(every_row, every_row)])
    if len(y) >= HOLDOUT_FROM_ROWS:
        return Validation(f"stratified holdout of {1 / FOLDS:.0%}", folds[:1])
    return Validation(f"stratified {len(folds)}-fold cross-validation", folds)


def fold_numbers(y: Indices, n_folds: int, seed: int, min_class_rows: int = 1) -> Indices:
    """Each row's fold, with every class spread evenly. Rows of smaller classes get -1."""
    order = _shuffled_by_class(y, np.arange(len(y)), seed)
    order = order[np.bincount(y)[y[order]] >= min_class_rows]
    fold_of = np.full(len(y), -1)
    fold_of[order] = np.arange(len(order)) % n_folds
    return fold_of


def stratified_folds(y: Indices, n_folds: int, seed: int) -> list[Split]:
    """Up to `n_folds` splits. A class's only row is never held out."""
    fold_of = fold_numbers(y, n_folds, seed, min_class_rows=2)
    return [
        Split(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
        for fold in range(fold_of.max(initial=-1) + 1)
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
