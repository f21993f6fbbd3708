"""A table that grows. Each appended file is stored once, typed, and joined on when it is read.

A part is Parquet with the first table's columns, in no file's dialect: numbers are numbers, and
anything else is text with decimal points, ISO dates and nulls for gaps. A part of a LIBSVM table is
LIBSVM. A part may instead hold corrected labels. PyArrow is imported late, since most tables have
no parts.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Floats
from separatrix.models.numbers import parse_number
from separatrix.models.tables.corrections import (
    MAGIC,
    Correction,
    Corrections,
    outcome_row_name,
    relabelled,
)
from separatrix.models.tables.formats.parquet import UNTYPED, read_arrow
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.read import read_table
from separatrix.models.tables.table import EXACT_FLOATS, Column, Table
from separatrix.models.tables.times import Order, parse_time, possible_orders

# The column of a part of outcomes that says which prediction each row was. Tables never show it.
OUTCOME_ID = "__prediction_id__"
# An erased row has only this cell, a hash of its key. By that it still replaces the same rows, and
# is replaced by the same, so that every row stays where the versions that learned from it saw it.
ERASED = "__erased__"


@dataclass(frozen=True)
class PartFile:
    """With a `key`, only the last row that has each value of that column stays."""

    path: Path
    key: str | None = None

    @cached_property
    def corrections(self) -> list[Correction]:
        """Empty for a part of rows."""
        with self.path.open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                return []
        return Corrections.model_validate_json(self.path.read_bytes()).corrections

    def cells(self) -> Any:
        import pyarrow.parquet

        with pyarrow.parquet.ParquetFile(self.path) as file:
            return file.read(use_threads=False)


def with_parts(first: Table, parts: Sequence[PartFile], limits: Limits) -> Table:
    """The rows of `first` and of each part, but for those that a later one replaces."""
    table = _joined(first, of_rows(parts), limits)
    if not (corrections := [each for part in parts for each in part.corrections]):
        return table
    labels = defaultdict[str, dict[int, str]](dict)
    rows = {name: row for row, name in enumerate(row_names(first, parts))}
    for each in corrections:
        if each.row in rows:  # A later row with its key may have replaced it.
            labels[each.column][rows[each.row]] = each.label
    columns = [relabelled(c, labels[c.name]) if c.name in labels else c for c in table.columns]
    return replace(table, columns=columns, typed_rows=None)


def of_rows(parts: Sequence[PartFile]) -> list[PartFile]:
    return [part for part in parts if not part.corrections]


def row_names(first: Table, parts: Sequence[PartFile]) -> list[str]:
    """For each row of the joined table, a name that it keeps as other rows come and go."""
    names, added = list(map(str, range(first.n_rows))), of_rows(parts)
    for part in added:
        content, cells = part.path.read_bytes(), None if first.sparse else part.cells()
        if cells is not None and OUTCOME_ID in cells.column_names:  # It is rewritten each time.
            names += map(outcome_row_name, cells.column(OUTCOME_ID).to_pylist())
        else:
            count = content.count(b"\n") if cells is None else cells.num_rows
            digest = hashlib.sha256(content).hexdigest()
            names += (f"{digest}:{row}" for row in range(count))
    if any(part.key for part in added):
        return list(compress(names, _stacked(first, added)[1]))
    return names


def erase_rows(part: PartFile, ids: Collection[str], save_as: Path) -> set[str]:
    """Save a part of outcomes with these predictions' rows emptied, if it has any. Returns them."""
    import pyarrow as pa
    import pyarrow.parquet

    cells = part.cells()
    own, marks = cells.column(OUTCOME_ID).to_pylist(), _erased_marks(cells)
    if not (rows := [row for row, each in enumerate(own) if each in ids]):
        return set()
    sources = np.arange(cells.num_rows, dtype=float)
    for row in rows:
        key = cells.column(part.key)[row].as_py() if part.key else None
        sources[row], marks[row] = np.nan, _mark_of(key)
    emptied = cells.select([n for n in cells.column_names if n != ERASED])
    emptied = emptied.take(number_array(sources))
    emptied = emptied.append_column(ERASED, pa.array(marks, pa.large_string()))
    pyarrow.parquet.write_table(emptied, save_as, compression="zstd")
    return {own[row] for row in rows}


def _erased_marks(cells: Any) -> list[str | None]:
    has_any = ERASED in cells.column_names
    return cells.column(ERASED).to_pylist() if has_any else [None] * cells.num_rows


def _mark_of(key: object) -> str:
    """The same whether the joined column holds integers, floats or text. No key gives no hash."""
    text = str(int(key) if isinstance(key, float) and key.is_integer() else key)
    return "" if key is None else hashlib.blake2s(text.encode(), digest_size=8).hexdigest()


def _joined(first: Table, parts: Sequence[PartFile], limits: Limits) -> Table:
    if not parts:
        return first
    if first.sparse:
        content = libsvm_of(first, first) + b"".join(part.path.read_bytes() for part in parts)
        reading = ReadOptions(format="libsvm", zero_based=bool(first.reading.zero_based))
        return read_table(content, reading, limits)
    from separatrix.models.tables.arrow import take

    whole, is_kept, erased = _stacked(first, parts)
    if not is_kept.all():
        whole = take(whole, np.flatnonzero(is_kept))
    table = read_arrow(whole, ReadOptions(missing_values=first.reading.missing_values), limits)
    columns = [
        replace(old, kind=new.kind, _numbers=new.numbers, _text=new.text, unit=old.unit or new.unit)
        for old, new in zip(first.columns, table.columns, strict=True)
    ]
    return replace(
        table,
        columns=columns,
        reading=first.reading,
        named=first.named,
        target=first.target,
        erased=np.flatnonzero(np.isin(np.flatnonzero(is_kept), erased)).tolist(),
    )


def _stacked(first: Table, parts: Sequence[PartFile]) -> tuple[Any, NDArray[np.bool_], list[int]]:
    """The rows of all the files, whether each stays, and which have been erased."""
    import pyarrow as pa

    added = [part.cells() for part in parts]
    ends = np.cumsum([first.n_rows, *(each.num_rows for each in added)])
    arrays = [
        _one_type(first, column, [each.column(column.name) for each in added])
        for column in first.columns
    ]
    fields = [
        pa.field(column.name, array.type, metadata=None if _is_typed(column, array) else UNTYPED)
        for column, array in zip(first.columns, arrays, strict=True)
    ]
    whole = pa.Table.from_arrays(arrays, schema=pa.schema(fields))
    every = enumerate(chain.from_iterable(map(_erased_marks, added)), first.n_rows)
    marks = {row: mark for row, mark in every if mark is not None}
    is_kept = np.ones(whole.num_rows, bool)
    for key, end in {part.key: end for part, end in zip(parts, ends[1:], strict=True)}.items():
        if key:
            keys = whole.column(key).to_pylist()
            if marks:
                keys = [marks.get(row, _mark_of(each)) or None for row, each in enumerate(keys)]
            is_kept[:end] &= _is_last(keys[:end])
    return whole, is_kept, list(marks)


def _one_type(first: Table, column: Column, added: list[Any]) -> Any:
    """Numbers if every part has only numbers, and otherwise text."""
    import pyarrow as pa

    text = pa.large_string()
    own = cells_of(first, column, as_numbers=all(each.type != text for each in added))
    chunks = [own, *(chunk for each in added for chunk in each.chunks)]
    types = {chunk.type for chunk in chunks}
    common = next(each for each in (text, pa.float64(), pa.int64()) if each in types)
    return pa.chunked_array([chunk.cast(common) for chunk in chunks], common)


def _is_typed(column: Column, array: Any) -> bool:
    """Digits that the first file declares to be text stay text."""
    return str(array.type) != "large_string" or (column.declared and column.kind == "text")


def _is_last(values: list[Any]) -> NDArray[np.bool_]:
    """Whether no later row has this row's key. A gap is no key."""
    last = {value: row for row, value in enumerate(values)}
    return np.array([value is None or last[value] == row for row, value in enumerate(values)])


def cells_of(table: Table, column: Column, as_numbers: bool, order: Order | None = None) -> Any:
    """A column as an Arrow array, in no dialect. Dates that depend on `order` become ISO dates."""
    from separatrix.models.tables.arrow import string_array

    if as_numbers and column.kind in ("number", "empty"):
        numbers, strays = column.numbers()
        if not (len(strays) or (abs(numbers) >= EXACT_FLOATS).any()):
            return number_array(numbers)
    text = column.text()
    values = _with_decimal_points(column) if table.reading.decimal != "." else text.values
    if order:
        values = [_in_iso(value, order) for value in values]
    return string_array(values).take(number_array(np.where(text.is_gap(), np.nan, text.codes)))


def number_array(numbers: Floats) -> Any:
    """Integers if they are all whole, with nulls for gaps."""
    import pyarrow as pa

    filled = np.nan_to_num(numbers)
    is_whole = not (filled % 1).any()
    is_valid = np.packbits(~np.isnan(numbers), bitorder="little")
    buffers = [pa.py_buffer(is_valid), pa.py_buffer(filled.astype(np.int64 if is_whole else float))]
    return pa.Array.from_buffers(pa.int64() if is_whole else pa.float64(), len(numbers), buffers)


def _with_decimal_points(column: Column) -> list[str]:
    text = column.text()
    if not any("," in value or "." in value for value in text.values):
        return text.values
    by_code = np.full(len(text.values) + 1, np.nan)
    by_code[text.codes] = column.numbers()[0]
    return [
        f"{number!r} {column.unit}".rstrip()
        if ("," in value or "." in value)
        and not math.isnan(number)
        and number != parse_number(value)
        else value
        for value, number in zip(text.values, by_code[:-1].tolist(), strict=True)
    ]


def _in_iso(value: str, order: Order) -> str:
    if not (possible_orders([value]) and (moment := parse_time(value, order))):
        return value
    return moment.isoformat(" ").removesuffix(" 00:00:00")


def libsvm_of(table: Table, like: Table) -> bytes:
    """A LIBSVM table's rows, with indices that start where those of `like` do."""
    lines = libsvm_lines(table, bool(like.reading.zero_based))
    return "".join(f"{line}\n" for line in lines).encode()


def libsvm_lines(table: Table, zero_based: bool) -> Iterator[str]:
    """A LIBSVM table's rows. One without a label gets 0, or a row of zeros would be lost."""
    assert table.stored
    matrix, labels = table.stored.matrix, ["0"] * table.n_rows
    if table.target:
        text = table.columns[-1].text()
        labels = [text.values[code] for code in text.codes.tolist()]
    indices = [int(name[1:]) - zero_based for name in table.stored.names]
    for row, label in enumerate(labels):
        own = slice(*matrix.indptr[row : row + 2])
        pairs = zip(matrix.indices[own].tolist(), matrix.data[own].tolist(), strict=True)
        yield " ".join([label, *(f"{indices[column]}:{value}" for column, value in pairs)])
