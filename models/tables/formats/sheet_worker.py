"""Reads one sheet of a workbook, in a child process with capped memory.

calamine allocates a sheet's whole rectangle, and aborts if it cannot, so a few kilobytes with one
far-away cell would otherwise end the server. Importing NumPy here would use up the cap.
"""

import io
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import compress, pairwise
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

SAMPLE_ROWS = 200
CHUNK_BYTES = 1 << 20
# A longer run of empty columns is left out, so that a stray cell costs next to nothing.
MOST_EMPTY_COLUMNS = 100


def cell_text(value: object, decimal: str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds()), 3), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
        return f"-{clock}" if value < timedelta() else clock
    return str(value)


def rank(sheet: CalamineSheet, expected: set[str]) -> tuple[int, bool, int]:
    """Sheets rank by the model's columns that they hold, then by being a table, then by size."""
    rows = sheet.to_python(nrows=SAMPLE_ROWS)
    named = expected.intersection(str(cell).strip().casefold() for row in rows for cell in row)
    full = sum(len(row) - row.count("") > 1 for row in rows)
    cells = sum(len(row) - row.count("") for row in sheet.iter_rows()) if rows else 0
    return len(named), full > 1, cells


def choose_sheet(book: CalamineWorkbook, request: dict[str, Any]) -> tuple[str | None, list[str]]:
    """The sheet to read, and the others that could be meant."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if request["sheet"] is not None:
        known = {str(number): name for number, name in enumerate(names, 1)}
        known |= {name.strip().casefold(): name for name in names}
        # An inherited name may be last month's, and one sheet leaves no doubt.
        only = names[0] if len(names) == 1 and not request["sheet"].isdecimal() else None
        return known.get(request["sheet"].strip().casefold(), only), names
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names
    if len(visible) == 1:
        return visible[0], visible
    expected = {name.casefold() for name in request["expected"]}
    ranks = {name: rank(book.get_sheet_by_name(name), expected) for name in visible}
    used = [name for name in visible if ranks[name][2]]
    return max(visible, key=ranks.__getitem__), used


def long_gaps(sheet: CalamineSheet, n_expected: int) -> list[range]:
    """The long runs of empty columns, apart from any that a model may read by position."""
    empty = list(range(sheet.width))
    for row in sheet.iter_rows() if sheet.width > MOST_EMPTY_COLUMNS else ():
        empty = [column for column in empty if row[column] == ""]
        if len(empty) <= MOST_EMPTY_COLUMNS:
            return []
    used = sorted(set(range(sheet.width)).difference(empty))
    runs = (range(max(left + 1, n_expected), right) for left, right in pairwise(used))
    return [run for run in runs if len(run) > MOST_EMPTY_COLUMNS]


def unmerged_rows(sheet: CalamineSheet) -> Iterator[tuple[int, list[Any]]]:
    """The rows that have cells, with their numbers, starting at the sheet's first used column.

    A merged cell gives its value to each of its rows that has other cells. It is not spread
    sideways, which would make a title look like a header.
    """
    left = sheet.start[1] if sheet.start else 0
    starting: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        if bottom > top and 0 <= column - left < sheet.width:
            starting.setdefault(top, []).append((column - left, bottom))
    merged: dict[int, tuple[Any, int]] = {}
    for number, cells in enumerate(sheet.iter_rows()):
        row: list[Any] = cells
        if row.count("") == len(row):
            continue
        if merged:
            merged = {column: cell for column, cell in merged.items() if cell[1] >= number}
            for column, (value, _) in merged.items():
                if row[column] == "":
                    row[column] = value
        for column, bottom in starting.get(number, ()):
            if column < len(row) and row[column] != "":
                merged[column] = row[column], bottom
        yield number + 1, row


def read_sheet(
    content: bytes, request: dict[str, Any], send: Callable[[bytes], None]
) -> dict[str, Any] | None:
    """Send the rows as JSON lines of `[number, cells]`.

    Returns a summary, or None if the workbook is damaged.
    """
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError, OSError):  # A lower limit is in force, or macOS has none.
            resource.setrlimit(resource.RLIMIT_AS, (request["memory"],) * 2)
    try:
        return _send_rows(CalamineWorkbook.from_filelike(io.BytesIO(content)), request, send)
    except Exception as error:
        if isinstance(error, MemoryError) or "Cell limit exceeded" in str(error):
            raise MemoryError from None
        return None


def _send_rows(
    book: CalamineWorkbook, request: dict[str, Any], send: Callable[[bytes], None]
) -> dict[str, Any]:
    name, others = choose_sheet(book, request)
    if name is None:
        return {"sheet": None, "sheets": others}
    sheet = book.get_sheet_by_name(name)
    gaps = long_gaps(sheet, len(request["expected"]))
    kept = [not any(column in gap for gap in gaps) for column in range(sheet.width)]
    chunk, sent, durations = bytearray(), 0, set[int]()
    for number, row in unmerged_rows(sheet) if sheet.height else ():
        row = list(compress(row, kept))
        cells = [cell_text(value, request["decimal"]) for value in row]
        if timedelta in map(type, row):
            durations.update(i for i, value in enumerate(row) if isinstance(value, timedelta))
        chunk += json.dumps([number, cells]).encode() + b"\n"
        # The parent holds this text, and the table that it makes of it.
        if sent + len(chunk) > request["memory"] // 3:
            raise MemoryError
        if len(chunk) > CHUNK_BYTES:
            send(bytes(chunk))
            chunk, sent = bytearray(), sent + len(chunk)
    send(bytes(chunk))
    return {"sheet": name, "sheets": others, "empty_columns": gaps, "durations": durations}
