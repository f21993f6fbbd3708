"""A category as the log-odds of the classes among its rows, for when it has many values.

A training row is encoded from the other folds' rows only. Otherwise a value that occurs once would
carry its own label, and the model would trust the column far too much.
"""

from collections.abc import Sequence

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.features.samples import Samples
from separatrix.models.splits import Split

MIN_CATEGORIES = 20
# A fit's time grows with the square of its columns, so no category may bring more than this many.
MAX_INDICATORS = 100
# A value's class frequencies are pulled towards the overall ones by this many imaginary rows.
_SMOOTHING = (1, 4, 16, 64)
_MIN_STANDARD_ERRORS = 2


class TargetEncoder:
    """For any category of these rows, given as a code for each."""

    def __init__(self, samples: Samples, folds: Sequence[Split]) -> None:
        self._y, self._n_classes, self._folds = samples.y, len(samples.classes), folds
        weights = np.ones(len(samples)) if samples.weights is None else samples.weights
        self._weights = weights / weights.mean()

    def is_worthwhile(self, codes: Indices, slots: Indices) -> bool:
        """Whether the indicators are too many, or telling all values apart predicts clearly better.

        `slots` has each code's one-hot column, which rare values share.
        """
        if slots.max() >= max(MAX_INDICATORS, self._n_classes):
            return True
        losses, _ = self._held_out_losses(codes, len(slots))
        one_hot, _ = self._held_out_losses(slots[codes] + 1, slots.max() + 2)
        gains = one_hot - losses
        return bool(gains.mean() > _MIN_STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)))

    def encode(self, codes: Indices, n_codes: int) -> tuple[Floats, Floats]:
        """A table with a row for each code, and the training rows' cross-fitted values."""
        _, smoothing = self._held_out_losses(codes, n_codes)
        table = self._log_ratios(slice(None), codes, n_codes, smoothing)
        values = self._cross_fitted(codes, n_codes, smoothing)
        return (np.diff(table), np.diff(values)) if self._n_classes == 2 else (table, values)

    def _held_out_losses(self, codes: Indices, n_codes: int) -> tuple[Floats, int]:
        """Each row's log loss, less a constant, at the best smoothing; and that smoothing."""
        own = np.arange(len(codes)), self._y
        losses = {
            rows: -self._weights * self._cross_fitted(codes, n_codes, rows)[own]
            for rows in _SMOOTHING
        }
        best = min(losses, key=lambda rows: losses[rows].sum())
        return losses[best], best

    def _cross_fitted(self, codes: Indices, n_codes: int, smoothing: int) -> Floats:
        values = np.zeros((len(codes), self._n_classes))
        for fold in self._folds:
            table = self._log_ratios(fold.train, codes, n_codes, smoothing)
            values[fold.test] = table[codes[fold.test]]
        return values

    def _log_ratios(
        self, rows: slice | Indices, codes: Indices, n_codes: int, smoothing: int
    ) -> Floats:
        """The log of each class's frequency with each code over its overall one. No rows give 0."""
        k, weights = self._n_classes, self._weights[rows]
        counts = np.bincount(codes[rows] * k + self._y[rows], weights, n_codes * k).reshape(-1, k)
        prior = (counts.sum(axis=0) + 1) / (weights.sum() + k)
        smoothed = (counts + smoothing * prior) / (counts.sum(axis=1, keepdims=True) + smoothing)
        return np.asarray(np.log(smoothed / prior))
