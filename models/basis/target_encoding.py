"""A category as the log-odds of the classes among its rows, for when it has many values.

A training row is encoded from the other folds' rows only. Otherwise a value that occurs once would
carry its own label, and the model would trust the column far too much.
"""

from collections.abc import Sequence

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.splits import Split

MIN_CATEGORIES = 20
# A fit's time grows with the square of its columns, so no category may bring more than this many.
MAX_INDICATORS = 100
# A value's class frequencies are pulled towards the overall ones by this many imaginary rows.
_SMOOTHING = (1, 4, 16, 64)
_MIN_STANDARD_ERRORS = 2


def is_worth_encoding(
    codes: Indices, slots: Indices, y: Indices, n_classes: int, folds: Sequence[Split]
) -> bool:
    """Whether the indicators are too many, or telling all values apart predicts clearly better.

    `slots` has each code's one-hot column, which rare values share.
    """
    if slots.max() >= max(MAX_INDICATORS, n_classes):
        return True
    losses, _ = _held_out_losses(codes, len(slots), y, n_classes, folds)
    one_hot, _ = _held_out_losses(slots[codes] + 1, slots.max() + 2, y, n_classes, folds)
    gains = one_hot - losses
    return bool(gains.mean() > _MIN_STANDARD_ERRORS * gains.std() / np.sqrt(len(y)))


def encode(
    codes: Indices, n_codes: int, y: Indices, n_classes: int, folds: Sequence[Split]
) -> tuple[Floats, Floats]:
    """A table with a row for each code, and the training rows' cross-fitted values."""
    _, smoothing = _held_out_losses(codes, n_codes, y, n_classes, folds)
    table = _log_ratios(codes, n_codes, y, n_classes, smoothing)
    values = _cross_fitted(codes, n_codes, y, n_classes, folds, smoothing)
    return (np.diff(table), np.diff(values)) if n_classes == 2 else (table, values)


def _held_out_losses(
    codes: Indices, n_codes: int, y: Indices, n_classes: int, folds: Sequence[Split]
) -> tuple[Floats, int]:
    """Each row's log loss, less a constant, at the best smoothing; and that smoothing."""
    losses = {
        rows: -_cross_fitted(codes, n_codes, y, n_classes, folds, rows)[np.arange(len(y)), y]
        for rows in _SMOOTHING
    }
    best = min(losses, key=lambda rows: losses[rows].sum())
    return losses[best], best


def _cross_fitted(
    codes: Indices, n_codes: int, y: Indices, n_classes: int, folds: Sequence[Split], smoothing: int
) -> Floats:
    values = np.zeros((len(y), n_classes))
    for fold in folds:
        table = _log_ratios(codes[fold.train], n_codes, y[fold.train], n_classes, smoothing)
        values[fold.test] = table[codes[fold.test]]
    return values


def _log_ratios(codes: Indices, n_codes: int, y: Indices, n_classes: int, smoothing: int) -> Floats:
    """The log of each class's frequency with each code over its overall one. No rows give 0."""
    counts = np.bincount(codes * n_classes + y, minlength=n_codes * n_classes).reshape(n_codes, -1)
    prior = (counts.sum(axis=0) + 1) / (len(y) + n_classes)
    smoothed = (counts + smoothing * prior) / (counts.sum(axis=1, keepdims=True) + smoothing)
    return np.asarray(np.log(smoothed / prior))
