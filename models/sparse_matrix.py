"""A sparse matrix in plain NumPy, so that serving a model needs no SciPy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from separatrix.models.arrays import Floats, Indices

# The most values in a temporary array of a product.
_VALUES_AT_ONCE = 2**20
# A row with this many multiplications is worth a matrix product of its own.
_VALUES_FOR_A_CALL = 1000


@dataclass(frozen=True, eq=False)
class Sparse:
    """Rows whose first columns are `dense`, and whose other `width` columns are mostly zero.

    Those are in compressed sparse row form: row i has the values `data[indptr[i]:indptr[i + 1]]`,
    in the columns at the same places of `indices`. A row names no column twice.
    """

    dense: NDArray[Any]
    indptr: Indices
    indices: NDArray[np.int32]
    data: NDArray[Any]
    width: int

    @classmethod
    def of_rows(cls, counts: Any, indices: Any, data: Any, width: int) -> Self:
        """From each row's number of values, and all the values row by row."""
        indptr = np.zeros(len(counts) + 1, np.intp)
        np.cumsum(counts, out=indptr[1:])
        values = np.asarray(indices, np.int32), np.asarray(data, np.float64)
        return cls(np.empty((len(counts), 0)), indptr, *values, width)

    @classmethod
    def of_array(cls, X: Floats) -> Self:
        rows, columns = np.nonzero(X)
        return cls.of_rows(np.count_nonzero(X, axis=1), columns, X[rows, columns], X.shape[1])

    @classmethod
    def of_scipy(cls, matrix: Any) -> Self:
        matrix = matrix.tocsr()
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return cls.of_rows(np.diff(matrix.indptr), matrix.indices, matrix.data, matrix.shape[1])

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.dense.shape[1] + self.width

    @property
    def size(self) -> int:
        """The number of stored values."""
        return int(self.dense.size + self.data.size)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data.dtype

    @property
    def itemsize(self) -> int:
        return self.data.itemsize

    @property
    def nbytes(self) -> int:
        return self.dense.nbytes + self.indptr.nbytes + self.indices.nbytes + self.data.nbytes

    @cached_property
    def counts(self) -> Indices:
        """How many sparse values each row has."""
        return self.indptr[1:] - self.indptr[:-1]

    def row_of_each_value(self) -> Indices:
        return np.arange(len(self)).repeat(self.counts)

    def row_sums(self, values: NDArray[Any]) -> Floats:
        """Adds up, by row, an array that has an entry for each sparse value."""
        return np.asarray(np.bincount(self.row_of_each_value(), values, len(self)), np.float64)

    def astype(self, dtype: DTypeLike) -> Self:
        return replace(self, dense=self.dense.astype(dtype), data=self.data.astype(dtype))

    def __getitem__(self, rows: slice | Indices) -> Self:
        counts = self.counts[rows]
        indptr = np.append(0, counts.cumsum())
        places: slice | Indices
        if isinstance(rows, slice) and rows.step is None:
            first = self.indptr[rows.indices(len(self))[0]]
            places = slice(first, first + indptr[-1])
        else:
            places = ranges(self.indptr[:-1][rows], counts)
        values = self.indices[places], self.data[places]
        return type(self)(self.dense[rows], indptr, *values, self.width)

    def renumbered(self, columns: NDArray[Any], width: int, wanted: Any = True) -> Self:
        """With each sparse column j moved to `columns[j]`, or dropped where that is -1.

        `wanted` may say of each value whether to keep it.
        """
        moved = columns[self.indices].astype(np.int32, copy=False)
        kept = ((moved >= 0) & wanted).nonzero()[0]
        indptr = kept.searchsorted(self.indptr)
        return type(self)(self.dense, indptr, moved[kept], self.data[kept], width)

    def toarray(self) -> NDArray[Any]:
        X = np.zeros(self.shape, self.dtype)
        X[:, : self.dense.shape[1]] = self.dense
        X[self.row_of_each_value(), self.dense.shape[1] + self.indices] = self.data
        return X

    def compressed(self) -> "Sparse":
        """The same matrix with no dense columns."""
        if not self.dense.shape[1]:
            return self
        rest = replace(self, dense=self.dense[:, :0])
        return hstack(rest.dense, [Sparse.of_array(self.dense), rest])

    def sparse_part(self) -> Any:
        """The sparse columns as SciPy's array, which shares their memory."""
        from scipy.sparse import csr_array

        indptr = self.indptr.astype(np.int32) if len(self.data) < 2**31 else self.indptr
        return csr_array((self.data, self.indices, indptr), shape=(len(self), self.width))

    def squared_norms(self) -> Floats:
        return np.asarray(np.vecdot(self.dense, self.dense) + self.row_sums(self.data**2))

    def __matmul__(self, other: NDArray[Any]) -> NDArray[Any]:
        """The product with a vector, or with a matrix that is best stored by rows."""
        lead = self.dense.shape[1]
        result = np.asarray(self.dense @ other[:lead])
        if other.ndim == 1:
            return np.asarray(result + self.row_sums(self.data * other[lead:][self.indices]))
        if len(self) == 1 or len(self.data) * other.shape[1] > _VALUES_FOR_A_CALL * len(self):
            for row, (first, last) in enumerate(pairwise(self.indptr.tolist())):
                result[row] += self.data[first:last] @ other[lead:].take(
                    self.indices[first:last], 0
                )
            return result
        for rows in runs(self.counts, _VALUES_AT_ONCE // other.shape[1]):
            first, last = self.indptr[rows.start], self.indptr[rows.stop]
            terms = other[lead:][self.indices[first:last]] * self.data[first:last, None]
            filled = rows.start + self.counts[rows].nonzero()[0]
            result[filled] += np.add.reduceat(terms, self.indptr[filled] - first)
        return result

    def column_sums(self, weights: NDArray[Any]) -> NDArray[Any]:
        """`X.T @ weights`, for a vector or a matrix of weights."""
        if weights.ndim == 2:
            return np.stack([self.column_sums(each) for each in weights.T], axis=1)
        sums = np.bincount(self.indices, self.data * weights.repeat(self.counts), self.width)
        return np.concatenate((weights @ self.dense, sums))

    def inner_products(self, other: "Sparse") -> NDArray[Any]:
        """`X @ other.T` as a dense matrix. Its cost is that of the values that share a column."""
        products = np.asarray(self.dense @ other.dense.T)
        columns, owners, values = other.by_column
        starts, ends = columns[self.indices], columns[self.indices + 1]
        rows, matches = self.row_of_each_value(), ends - starts
        for part in runs(matches, _VALUES_AT_ONCE):
            theirs, repeats = ranges(starts[part], matches[part]), matches[part]
            block = products[rows[part.start] : rows[part.stop - 1] + 1]
            cells = ((rows[part] - rows[part.start]) * len(other)).repeat(repeats) + owners[theirs]
            terms = self.data[part].repeat(repeats) * values[theirs]
            block += np.bincount(cells, terms, block.size).reshape(block.shape)
        return products

    @cached_property
    def by_column(self) -> tuple[Indices, Indices, NDArray[Any]]:
        """The compressed sparse column form: the columns' starts, the rows and the values."""
        order = np.argsort(self.indices)
        starts = np.append(0, np.bincount(self.indices, minlength=self.width).cumsum())
        return starts, self.row_of_each_value()[order], self.data[order]


Matrix = Floats | Sparse
"""A classifier's input."""


def hstack(dense: Floats, parts: Sequence[Sparse]) -> Sparse:
    """The dense columns, and then the sparse columns of each part."""
    if len(parts) == 1:
        return Sparse(dense, parts[0].indptr, parts[0].indices, parts[0].data, parts[0].width)
    indptr = np.sum([part.indptr for part in parts], axis=0)
    indices, data = np.empty(indptr[-1], np.int32), np.empty(indptr[-1])
    starts, width = indptr[:-1].copy(), 0
    for part in parts:
        places = ranges(starts, part.counts)
        indices[places], data[places] = part.indices + width, part.data
        starts += part.counts
        width += part.width
    return Sparse(dense, indptr, indices, data, width)


def vstack(parts: Sequence[Sparse]) -> Sparse:
    counts, indices, data, dense = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("counts", "indices", "data", "dense")
    )
    return Sparse(dense, np.append(0, counts.cumsum()), indices, data, parts[0].width)


def ranges(starts: Indices, lengths: Indices) -> Indices:
    """Each `range(start, start + length)`, end to end."""
    offsets = starts - (lengths.cumsum() - lengths)
    return np.asarray(offsets.repeat(lengths) + np.arange(lengths.sum()))


def runs(sizes: Indices, most: int) -> Iterator[slice]:
    """Cuts a sequence into runs whose sizes add up to about `most`."""
    totals = sizes.cumsum()
    marks = np.arange(most, totals[-1] if len(sizes) else 0, max(most, 1))
    cuts = sorted({0, *totals.searchsorted(marks).tolist(), len(sizes)})
    return (slice(*pair) for pair in pairwise(cuts))
