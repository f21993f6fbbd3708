"""Splits the regular stretches of delimited text with PyArrow, and knows the line of each row."""

import csv
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from separatrix.models.tables.arrow import as_mask, string_array, take
from separatrix.models.tables.columns import SplitRows
from separatrix.models.tables.grid import Body
from separatrix.models.tables.source import LONGEST_LINE
from separatrix.models.tables.table import NO_ROWS

NEWLINE, SPACE = b"\n "


def split_block(
    text: str, first_line: int, separator: str, quote: str, body: Body
) -> tuple[SplitRows | None, str]:
    """The rows at the start of `text`, and the rest of it, which is left to `split_lines`.

    The rest holds enough rows for a footer. It is the whole text if PyArrow might split that
    differently, or if a row in it is to be refused or reported.
    """
    if "\0" in text or "\ufeff" in text:
        return None, text
    encoded = text.encode()
    data = np.frombuffer(encoded, np.uint8)
    line_ends = np.flatnonzero(data == NEWLINE)
    quote = quote if quote != "none" and quote in text else ""
    quotes = np.flatnonzero(data == ord(quote)) if quote else NO_ROWS
    # A row ends at each line end that is outside quotes. Lines are counted from 0 here.
    last_lines = np.flatnonzero(np.searchsorted(quotes, line_ends) % 2 == 0)
    if not len(last_lines):
        return None, text
    lines, ends = np.r_[0, last_lines[:-1] + 1], line_ends[last_lines]
    starts = np.r_[0, ends[:-1] + 1]
    if (ends - starts).max() + 1 >= (csv.field_size_limit() if len(quotes) else LONGEST_LINE):
        return None, text
    regular = _with_regular_quotes(data[: ends[-1] + 1], quotes[quotes < ends[-1]], separator)
    columns = None if regular is None else _split(regular, separator, quote, body.width)
    if not columns:
        return None, text
    suspects = np.flatnonzero(_is_among(columns[0], ["", *(body.header or [])[:1]]))
    if body.header and len(_rows_like(body.header, columns, suspects)):
        return None, text

    parsed = np.flatnonzero(ends > starts)  # PyArrow leaves out blank lines.
    empty = _rows_like([""] * body.width, columns, suspects)
    kept = np.delete(np.arange(len(parsed)), empty)
    if len(kept) <= body.footer_rows + 1:
        return None, text
    kept, cut = kept[: -body.footer_rows - 1], parsed[kept[-body.footer_rows - 1]]
    lines += first_line
    block = SplitRows(
        lines=lines[parsed[kept]],
        columns=[take(column, kept) if len(empty) else column[: len(kept)] for column in columns],
        empty_lines=np.delete(lines[:cut], parsed[kept]).tolist(),
        last_with_cells=int(lines[parsed[empty]].max(initial=0)),
        next_line=int(lines[cut]),
    )
    return block, encoded[starts[cut] :].decode()


def _with_regular_quotes(
    data: NDArray[np.uint8], quotes: NDArray[np.intp], separator: str
) -> NDArray[np.uint8] | None:
    """The text without any space before an opening quote, if quotes only enclose whole fields."""
    if not len(quotes):
        return data
    opening, closing = quotes[::2], quotes[1::2]
    before = data[opening - 1]  # For the first byte, this is the line feed at the end.
    spaces = opening[before == SPACE] - 1
    boundary = [ord(separator), NEWLINE]
    doubled = data[quotes[0]]  # Inside a field, "" looks like a closing and an opening quote.
    regular = (
        np.isin(before, [*boundary, doubled, SPACE]).all()
        and np.isin(data[spaces - 1], boundary).all()
        and np.isin(data[closing + 1], [*boundary, doubled]).all()
    )
    if not regular:
        return None
    return np.delete(data, spaces) if len(spaces) else data


def _split(data: NDArray[np.uint8], separator: str, quote: str, width: int) -> list[Any] | None:
    """The columns as text, if every row has `width` fields."""
    names = [str(index) for index in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)),
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=len(data) + 1, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, quote_char=quote or False, newlines_in_values=bool(quote)
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    return [column.chunk(0) for column in table.columns] if table.num_rows else None


def _rows_like(row: list[str], columns: list[Any], rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Those of `rows` that have these cells."""
    for cell, column in zip(row, columns, strict=False):
        if len(rows):
            rows = rows[_is_among(take(column, rows), [cell])]
    return rows


def _is_among(cells: Any, values: list[str]) -> NDArray[np.bool_]:
    """Whether each cell is one of the values, outer spaces aside."""
    wanted = string_array([value.strip() for value in values])
    return as_mask(pc.is_in(pc.utf8_trim_whitespace(cells), value_set=wanted))
