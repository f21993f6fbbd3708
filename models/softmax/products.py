"""Products with the design matrix Z, which are all that the matrix-free solvers need of it.

Coefficients are laid out as (features + 1, free classes) here.
"""

from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from separatrix.models.arrays import Floats
from separatrix.models.parallel.threads import thread_map
from separatrix.models.softmax.design import Design, SparseDesign, flush_subnormals
from separatrix.models.softmax.objective import Objective

# From this many multiplications, a sparse product is split between two threads.
_THREADED_WORK = 1_000_000


class DenseProducts:
    """Z is held in the objective's tiles."""

    def __init__(self, objective: Objective, tiles: list[NDArray[Any]]) -> None:
        self._objective, self.tiles = objective, tiles

    @cached_property
    def squared(self) -> Self:
        return type(self)(self._objective, [tile**2 for tile in self.tiles])

    def scores(self, theta: NDArray[Any]) -> Floats:
        """Z theta, as (free classes, rows)."""
        parts = list(self._objective.map_tiles(lambda tile: tile @ theta, self.tiles))
        return np.concatenate(parts).T.astype(np.float64, order="C")

    def add_sums(self, values: Floats, sums: NDArray[Any]) -> NDArray[Any]:
        """Adds `(values @ Z).T` to `sums`, and returns that."""
        cast = flush_subnormals(values, self.tiles[0].dtype)
        pairs = list(zip(self._objective.tiles, self.tiles, strict=True))
        for part in self._objective.map_tiles(lambda pair: cast[:, pair[0]] @ pair[1], pairs):
            sums += part.T
        return sums


class SparseProducts:
    """Z is the dense columns, the sparse ones less their `offsets`, and a column of ones."""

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
            by_row = np.ascontiguousarray(flush_subnormals(values[:, rows], self._offsets.dtype).T)
            return self._dense[rows].T @ by_row, transposed @ by_row

        for dense, sparse in thread_map(multiply, self._parts):
            sums[: self._columns.start] += dense
            sums[self._columns] += sparse
        totals = values.sum(axis=1).astype(self._offsets.dtype)
        sums[self._columns] -= np.multiply(self._offsets[:, None], totals, out=sparse)
        sums[-1] += totals
        return sums


Products = DenseProducts | SparseProducts


def products_of(objective: Objective, n_free: int, dtype: DTypeLike) -> Products:
    design = objective.design
    if isinstance(design, SparseDesign):
        return SparseProducts.of(design, n_free, dtype)
    tiles = objective.map_tiles(partial(design.take, dtype=dtype), objective.tiles)
    return DenseProducts(objective, list(tiles))
