"""Softmax on sparse rows, whose centring stays implicit so that their zeros stay zeros."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from separatrix.models.arrays import Floats
from separatrix.models.errors import NumericalError
from separatrix.models.parallel.threads import thread_map
from separatrix.models.softmax.design import Design, Rows
from separatrix.models.softmax.hessian import flush_subnormals

# From this many multiplications, a product is split between two threads.
_THREADED_WORK = 1_000_000


@dataclass(frozen=True, eq=False)
class SparseDesign(Design):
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


class SparseProducts:
    """Products with Z, for coefficients that are stored as (features + 1, free classes).

    Z is the dense columns, then the sparse ones less their `offsets`, and then a column of ones.
    """

    def __init__(self, dense: NDArray[Any], sparse: Any, offsets: NDArray[Any], n_free: int):
        self._dense, self._sparse, self._offsets, self._n_free = dense, sparse, offsets, n_free
        self._columns = slice(dense.shape[1], -1)
        # Always the same halves, so that a sum rounds alike on any number of cores.
        halves = [(slice(None), sparse)]
        if sparse.nnz * n_free > _THREADED_WORK:
            middle = len(dense) // 2
            halves = [(rows, sparse[rows]) for rows in (slice(0, middle), slice(middle, None))]
        # Each part has its rows, their matrix, and the transpose, which is slow to make each step.
        self._parts = [(rows, part, part.T) for rows, part in halves]

    @classmethod
    def of(cls, design: Design, n_free: int, dtype: DTypeLike) -> Self:
        X: Any = design.X
        lead, gain = X.dense.shape[1], design.gain
        sparse = X.sparse_part()
        sparse.data = (X.data * gain[lead:][X.indices]).astype(dtype)
        dense = ((X.dense - design.centre[:lead]) * gain[:lead]).astype(dtype)
        return cls(dense, sparse, (design.centre * gain)[lead:].astype(dtype), n_free)

    @cached_property
    def squared(self) -> Self:
        """For Z with each value squared, since (x - o)^2 = x (x - 2 o) + o^2."""
        sparse = self._sparse.copy()
        sparse.data *= sparse.data - 2 * self._offsets[sparse.indices]
        return type(self)(self._dense**2, sparse, -(self._offsets**2), self._n_free)

    def scores(self, theta: NDArray[Any]) -> Floats:
        """Z theta, as (free classes, rows)."""
        coef, scores = theta[self._columns], np.empty((self._n_free, len(self._dense)))
        intercept = theta[-1] - self._offsets @ coef

        def fill(part: Any) -> None:
            rows, matrix, _ = part
            own = matrix @ coef
            own += intercept
            if self._dense.size:
                own += self._dense[rows] @ theta[: self._columns.start]
            scores[:, rows] = own.T

        thread_map(fill, self._parts)
        return scores

    def add_sums(self, values: Floats, sums: NDArray[Any]) -> NDArray[Any]:
        """Adds `(values @ Z).T` to `sums`, and returns that."""

        def multiply(part: Any) -> tuple[NDArray[Any], NDArray[Any]]:
            rows, _, transposed = part
            by_row = np.ascontiguousarray(flush_subnormals(values[:, rows], sums.dtype).T)
            return self._dense[rows].T @ by_row, transposed @ by_row

        for dense, sparse in thread_map(multiply, self._parts):
            sums[: self._columns.start] += dense
            sums[self._columns] += sparse
        totals = values.sum(axis=1).astype(sums.dtype)
        sums[self._columns] -= np.multiply(self._offsets[:, None], totals, out=sparse)
        sums[-1] += totals
        return sums
