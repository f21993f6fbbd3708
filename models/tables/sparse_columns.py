"""The columns of a file that leaves out its zeros. None is made dense until it is asked for."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.sparse_matrix import Sparse
from separatrix.models.tables.cells import numbers_among
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.table import NO_ROWS, Column, SparseColumns, Table, Text

# Past either size, training keeps the columns together, and sparse.
MAX_SEPARATE_COLUMNS = 1000
MAX_SEPARATE_CELLS = 20_000_000


def sparse_columns(
    names: list[str], matrix: Sparse, text: Callable[[int], Text], options: ReadOptions
) -> tuple[list[Column], SparseColumns]:
    """`matrix` has NaN for a gap. `text` gives a column's cells as typed."""

    def numbers(column: int) -> tuple[Floats, Indices]:
        starts, rows, values = matrix.by_column
        own, dense = slice(*starts[column : column + 2]), np.zeros(len(matrix))
        dense[rows[own]] = values[own]
        return dense, NO_ROWS

    columns = [
        Column(name, "number", partial(numbers, index), partial(text, index))
        for index, name in enumerate(names)
    ]
    is_gap = np.isin(matrix.data, numbers_among(options.missing_values or ()))
    return columns, SparseColumns(
        names, replace(matrix, data=np.where(is_gap, np.nan, matrix.data))
    )


def joined(table: Table, apart: Collection[str] = ()) -> list[Column]:
    """The table's columns, with one in place of the sparse ones, if they are many.

    Those named in `apart` stay columns of their own.
    """
    stored = table.stored
    if stored is None:
        return table.columns
    cells = table.n_rows * len(stored.names)
    is_long = cells > max(MAX_SEPARATE_CELLS, 4 * stored.matrix.size)
    is_joined = np.array([name not in apart for name in stored.names], bool)
    if not (is_long or len(stored.names) > MAX_SEPARATE_COLUMNS) or is_joined.sum() < 2:
        return table.columns
    names = [name for name in stored.names if name not in apart]
    matrix = stored.matrix.renumbered(np.where(is_joined, is_joined.cumsum() - 1, -1), len(names))
    together, inside = as_column(f"{names[0]}..{names[-1]}", SparseColumns(names, matrix)), {*names}
    return [
        together if column.name == names[0] else column
        for column in table.columns
        if column.name == names[0] or column.name not in inside
    ]


def as_column(name: str, sparse: SparseColumns) -> Column:
    """Its numbers are how many values each row has."""
    counts, empty = sparse.matrix.counts, np.full(len(sparse.matrix), -1, np.int32)
    return Column(
        name,
        "number",
        lambda: (counts.astype(np.float64), NO_ROWS),
        lambda: Text(empty, [], frozenset()),
        sparse=sparse,
    )
