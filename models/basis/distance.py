"""The SVM's basis: numbers rescaled so that skew and outliers do not decide a distance, and every
column weighted by how much its feature helps to predict.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..base.arrays import Arrays, Floats
from ..base.classifier import stored
from ..errors import ArtifactError
from .boosting import Findings
from .inputs import Columns

KNOTS = 33
# A weight is this power of a feature's gain. A higher one trusts the noisy gains too much.
_GAIN_POWER = 0.25
_MIN_GAIN = 1e-3

Curve = Callable[[Floats], tuple[Floats, Floats]]
"""From a column's training values to the rising points of a line, as their x and y."""


def asinh_curve(values: Floats) -> tuple[Floats, Floats]:
    """Straight near the median, and logarithmic far from it."""
    median = np.median(values)
    deviations = np.abs(values - median)
    spread = 1.5 * np.median(deviations[deviations > 0]) if deviations.any() else 1.0
    low, high = np.arcsinh((np.array([values.min(), values.max()]) - median) / spread)
    y = np.linspace(low, high, KNOTS)
    return median + spread * np.sinh(y), y


def rank_curve(values: Floats) -> tuple[Floats, Floats]:
    """Each value's rank, with equal values at the middle of theirs."""
    distinct, counts = np.unique(values, return_counts=True)
    ranks = np.cumsum(counts) - counts / 2
    # Spaced by rank, so that a value that fills most rows still leaves knots for the others.
    knots = np.linspace(0, len(distinct) - 1, KNOTS).round().astype(np.intp)
    return distinct[knots], ranks[knots]


@dataclass(frozen=True, eq=False)
class Distance:
    curves: Floats
    """For each of the first columns, which are the numbers: the x and the y of its knots."""
    center: Floats
    weights: Floats

    @classmethod
    def fit(cls, inputs: Columns, found: Findings, curve: Curve) -> Self:
        numbers, width = inputs.n_numbers, inputs.values.shape[1]
        curves = np.array([curve(column) for column in inputs.values.T[:numbers]])
        curves = curves.reshape(numbers, 2, KNOTS)
        curved = cls(curves, np.zeros(width), np.ones(width)).transform(inputs.values)
        spread = curved.std(axis=0)
        gains = found.importance / (found.importance.max() or 1)
        weights = np.maximum(gains, _MIN_GAIN) ** _GAIN_POWER
        weights[:numbers] /= np.where(spread[:numbers] > 0, spread[:numbers], 1)
        # The variances add up to 1, so that gamma means the same on every table.
        weights /= np.linalg.norm(weights * spread) or 1
        return cls(curves, curved.mean(axis=0), weights)

    @property
    def width(self) -> int:
        return len(self.weights)

    def transform(self, inputs: Floats) -> Floats:
        X = np.array(inputs, order="C")
        for column, (x, y) in enumerate(self.curves):
            X[:, column] = np.interp(X[:, column], x, y)
        X -= self.center
        X *= self.weights
        return X

    def inverse(self, X: Floats) -> Floats:
        """The inputs that give these rows."""
        inputs = X / self.weights + self.center
        for column, (x, y) in enumerate(self.curves):
            inputs[:, column] = np.interp(inputs[:, column], y, x)
        return inputs

    def to_arrays(self) -> Arrays:
        curves = {"curves": self.curves} if len(self.curves) else {}
        return {"center": self.center, "weights": self.weights} | curves

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_inputs: int) -> Self:
        center, weights = (stored(arrays, n, np.float64, n_inputs) for n in ("center", "weights"))
        curves = np.empty((0, 2, KNOTS))
        if "curves" in arrays:
            curves = stored(arrays, "curves", np.float64, None, 2, None)
        if len(curves) > n_inputs or weights.min() <= 0:
            raise ArtifactError("its basis has a curve or a weight that is out of range")
        return cls(curves, center, weights)
