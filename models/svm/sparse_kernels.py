"""Kernels on sparse rows.

Two rows meet mostly in the few columns that are often filled, so those are made dense and go
through a fast matrix product. The others stay sparse, and are never centred.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.parallel.threads import thread_map
from separatrix.models.sparse_matrix import Matrix, Sparse
from separatrix.models.svm.kernels import (
    DISTANCE_KERNELS,
    AnyFloats,
    Gram,
    Kernel,
    Lifted,
    even_slices,
)

# A column is made dense if one row in this many has it, which bounds the memory that it takes.
_DENSE_FROM_ONE_IN = 16
_STRIP_VALUES = 2**18


def gram_of(kernel: Kernel, reference: Matrix) -> Gram:
    if not isinstance(reference, Sparse):
        return Gram(kernel, reference)
    if reference.size * _DENSE_FROM_ONE_IN >= np.prod(reference.shape):
        return _NarrowGram(kernel, reference.toarray())
    return SparseGram(kernel, reference.compressed())


class _NarrowGram(Gram):
    """For sparse rows in which so many columns are often filled that all are made dense."""

    def left(self, X: Any) -> Lifted:
        return super().left(X.toarray())


class SparseGram(Gram):
    def __init__(self, kernel: Kernel, reference: Sparse) -> None:
        filled = np.bincount(reference.indices, minlength=reference.width)
        common = filled * _DENSE_FROM_ONE_IN >= max(len(reference), _DENSE_FROM_ONE_IN)
        self._common = np.where(common, common.cumsum() - 1, -1), int(common.sum())
        self._rare = np.where(common, -1, np.arange(reference.width)), reference.width
        super().__init__(kernel, reference.renumbered(*self._common).toarray())
        rare = reference.renumbered(*self._rare)
        self.reach += kernel.distance_factor * float(rare.squared_norms().max(initial=0))
        self.by_differences = False

    def left(self, X: Any) -> Lifted:
        X = X.compressed()
        dense = super().left(X.renumbered(*self._common).toarray())
        rare = X.renumbered(*self._rare)
        if self.kernel.name in DISTANCE_KERNELS:
            rare = replace(rare, data=rare.data * self.kernel.distance_factor**0.5)
            dense[:, -1] += rare.squared_norms()
        return replace(rare, dense=dense)

    def right(self, X: Any) -> Lifted:
        rows = self.left(X)
        if self.kernel.name == "linear":
            return rows
        factor = 2 if self.kernel.name in DISTANCE_KERNELS else self.kernel.gamma
        return replace(rows, dense=self._mirrored(rows.dense), data=factor * rows.data)

    def matrix(self, left: Lifted, right: Lifted) -> AnyFloats:
        return self._finish(left.inner_products(right))

    def row_products(self, left: Lifted, right: Lifted) -> Floats:
        return np.asarray(
            np.vecdot(left.dense, right.dense) + left.row_sums(left.data * right.data)
        )

    def magnitudes(self, left: Lifted, right: Lifted) -> Floats:
        return self.row_products(
            *(replace(x, dense=np.abs(x.dense), data=np.abs(x.data)) for x in (left, right))
        )

    def is_finite(self, lifted: Lifted) -> bool:
        return super().is_finite(lifted.dense) and super().is_finite(lifted.data)

    def origin_products(self, left: Lifted) -> Floats:
        return np.asarray(left.dense @ self.origin)

    def product(self, left: Lifted, right: Lifted, weights: AnyFloats) -> Floats:
        if self.kernel.name == "linear":
            return np.asarray(left @ right.column_sums(weights), np.float64)
        # Whole strips, so that `right` is sorted by column only once.
        height = max(1, _STRIP_VALUES // max(len(right), 1))
        strips = even_slices(len(left), height) or [slice(0, 0)]
        parts = thread_map(lambda rows: self.matrix(left[rows], right) @ weights, strips)
        return np.concatenate(parts, dtype=np.float64)
