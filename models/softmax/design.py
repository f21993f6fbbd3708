"""The design matrix Z = [(X - centre) * gain, 1], which is never formed in full.

Solving in standardised coordinates makes steps and tolerances independent of the features' units.
It changes only the variables: the objective, and so the optimum, stay those of X.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from separatrix.models.arrays import Floats, Indices
from separatrix.models.errors import NumericalError

Rows = slice | Indices

TILE_VALUES = 2**18
MIN_TILE_ROWS = 256
# Past this many standard deviations, folding the centre into the intercept cancels too many digits.
FAR_OFFSET = 100.0


def tiles(n_rows: int, width: int) -> Iterator[slice]:
    """Runs of rows short enough for `width` values a row to stay in the processor's cache."""
    step = max(MIN_TILE_ROWS, TILE_VALUES // width)
    return (slice(first, first + step) for first in range(0, n_rows, step))


@dataclass(frozen=True, eq=False)
class Design:
    X: Floats
    centre: Floats
    gain: Floats

    @classmethod
    def raw(cls, X: Any) -> Self:
        return cls(X, np.zeros(X.shape[1]), np.ones(X.shape[1]))

    @classmethod
    def standardised(cls, X: Any, weights: Floats, penalty: float) -> Self:
        """Scale each column so that its variance and its penalty add up to 1."""
        # Measured from one of the rows, a constant column has a variance of exactly zero.
        origin = X[weights.argmax()]
        mean, square = np.zeros((2, X.shape[1]))
        for rows in tiles(*X.shape):
            offsets = X[rows] - origin
            mean += weights[rows] @ offsets
            square += weights[rows] @ np.square(offsets, out=offsets)
        if not np.isfinite(square).all():
            feature = np.isfinite(square).argmin() + 1
            raise NumericalError(f"feature {feature} is so large that it overflows; rescale it")
        variance = square - mean**2
        return cls(X, origin + mean, np.where(variance > 0, (variance + penalty) ** -0.5, 0.0))

    def to_raw(self, theta: Floats) -> tuple[Floats, Floats]:
        """The coefficients and intercepts that give on X the scores that theta gives on Z."""
        coef = np.multiply(theta[:, :-1], self.gain, order="C")
        return coef, theta[:, -1] - coef @ self.centre

    def from_raw(self, coef: Floats, intercept: Floats) -> Floats:
        scaled = np.divide(coef, self.gain, out=np.zeros(coef.shape), where=self.gain > 0)
        return np.column_stack((scaled, intercept + coef @ self.centre))

    def tiles(self, more: int) -> Iterator[slice]:
        """For work that needs `more` values a row beside the row's own."""
        return tiles(len(self.X), self.X.shape[1] + more)

    def dense(self, rows: Rows) -> Floats:
        """Rows of X."""
        return self.X[rows]

    def block(self, rows: Rows) -> Floats:
        """Rows of X, less the part of the centre that is too large to fold into an intercept."""
        return self.X[rows] - self.centre if self._far else self.X[rows]

    @cached_property
    def block_centre(self) -> Floats:
        """What is left to subtract from a `block`."""
        return np.zeros_like(self.centre) if self._far else self.centre

    def take(self, rows: Rows, dtype: DTypeLike) -> NDArray[Any]:
        """Rows of Z."""
        block = self.dense(rows) - self.centre
        Z = np.ones((len(block), len(self.gain) + 1), dtype)
        np.multiply(block, self.gain, out=Z[:, :-1], casting="same_kind")
        return Z

    @cached_property
    def squared_norms(self) -> Floats:
        """The squared length of each row of Z."""
        norms = np.ones(len(self.X))
        for rows in tiles(*self.X.shape):
            block = self.X[rows] - self.centre
            norms[rows] += np.square(block, out=block) @ self.gain**2
        return norms

    @cached_property
    def _far(self) -> bool:
        return bool((np.abs(self.centre) * self.gain > FAR_OFFSET).any())


@dataclass(frozen=True, eq=False)
class SparseDesign(Design):
    """The centring stays implicit, so that zeros stay zeros."""

    X: Any

    @classmethod
    def standardised(cls, X: Any, weights: Floats, penalty: float) -> Self:
        whole = X.compressed()
        mean = whole.column_sums(weights)
        # By deviations, since the difference of two means would cancel in a constant column.
        own = weights.repeat(whole.counts)
        squares = own * (whole.data - mean[whole.indices]) ** 2
        zeros = np.maximum(1 - np.bincount(whole.indices, own, whole.width), 0)
        variance = (
            np.bincount(whole.indices, squares, whole.width) + mean**2 * (zeros > 1e-12) * zeros
        )
        if not np.isfinite(variance).all():
            feature = np.isfinite(variance).argmin() + 1
            raise NumericalError(f"feature {feature} is so large that it overflows; rescale it")
        gain = (variance + penalty) ** -0.5
        return cls(X, mean, np.where(variance > 1e-24 * mean**2, gain, 0.0))

    def tiles(self, more: int) -> Iterator[slice]:
        """Just one, since each has a gradient as wide as the table."""
        yield slice(None)

    def block(self, rows: Rows) -> Any:
        return self._whole if isinstance(rows, slice) else self._whole[rows]

    @cached_property
    def block_centre(self) -> Floats:
        return self.centre

    def dense(self, rows: Rows) -> Floats:
        return np.asarray(self.X[rows].toarray())

    @cached_property
    def squared_norms(self) -> Floats:
        squares, at_zero = self.gain**2, 1 + np.sum((self.centre * self.gain) ** 2)
        changes = self._whole.power(2) @ squares - 2 * (self._whole @ (self.centre * squares))
        return np.asarray(np.maximum(at_zero + changes, 1))

    @cached_property
    def _whole(self) -> Any:
        return self.X.compressed().sparse_part()


def flush_subnormals(values: Floats, dtype: DTypeLike) -> NDArray[Any]:
    """Cast, dropping values whose products would be subnormal: those are many times slower."""
    cast = values.astype(dtype)
    cast *= np.abs(cast) > 10 * np.sqrt(np.finfo(cast.dtype).tiny)
    return cast
