"""Merging the sparse columns that only one row has, as most of a text's words and pairs are.

At the optimum, the columns that belong to one row alone have coefficients in proportion to their
values, so they can be solved for as one column. This changes neither the scores nor the penalty.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from separatrix.models.softmax.model import SoftmaxModel
from separatrix.models.sparse_matrix import Sparse

_MIN_SHARE_SAVED = 0.2
# Beyond this and its inverse, a square may overflow or vanish.
_MAX_VALUE = 1e100


@dataclass(frozen=True, eq=False)
class Merger:
    """Takes rows and models to the merged columns, and models back again."""

    axes: Any
    """A SciPy array: a row for each sparse column, and a unit column for each merged one."""
    n_dense: int

    @classmethod
    def of(cls, X: Sparse) -> Self | None:
        """None if merging would save too little."""
        from scipy.sparse import csr_array

        sizes, uses = np.abs(X.data), np.bincount(X.indices, minlength=X.width)
        shared = np.flatnonzero(uses > 1)
        is_lone = (uses[X.indices] == 1) & (sizes > 1 / _MAX_VALUE)
        rows, owners = np.unique(X.row_of_each_value()[is_lone], return_inverse=True)
        width = len(shared) + len(rows)
        if not 0 < width <= (1 - _MIN_SHARE_SAVED) * X.width or sizes.max() > _MAX_VALUE:
            return None
        lone = X.data[is_lone]
        values = np.append(np.ones(len(shared)), lone / np.bincount(owners, lone**2)[owners] ** 0.5)
        old = np.append(shared, X.indices[is_lone])
        new = np.append(np.arange(len(shared)), len(shared) + owners)
        return cls(csr_array((values, (old, new)), shape=(X.width, width)), X.dense.shape[1])

    def rows(self, X: Sparse) -> Sparse:
        return replace(Sparse.of_scipy(X.sparse_part() @ self.axes), dense=X.dense)

    def merged(self, model: SoftmaxModel) -> SoftmaxModel:
        return self._projected(model, self.axes)

    def separated(self, model: SoftmaxModel) -> SoftmaxModel:
        return self._projected(model, self.axes.T)

    def _projected(self, model: SoftmaxModel, axes: Any) -> SoftmaxModel:
        dense, sparse = np.hsplit(model.coef, [self.n_dense])
        return replace(model, coef=np.ascontiguousarray(np.hstack((dense, sparse @ axes))))
