"""Prints one sheet of the workbook on standard input as JSON lines: a summary, then the rows.

This runs as a script in a process of its own. calamine allocates a sheet's whole rectangle, and
aborts if it cannot, so a few kilobytes with one far-away cell would otherwise end the server.
"""

import io
import json
import sys
from contextlib import suppress
from datetime import timedelta
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

SAMPLE_ROWS = 200


def cell_text(value: object, decimal: str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def merit(sheet: CalamineSheet, expected: set[str]) -> tuple[int, bool, int]:
    """Sheets rank by the model's columns that they hold, then by being a table, then by size."""
    rows = sheet.to_python(nrows=SAMPLE_ROWS)
    named = expected.intersection(str(cell).strip().casefold() for row in rows for cell in row)
    full = sum(len(row) - row.count("") > 1 for row in rows)
    return len(named), full > 1, sheet.height * sheet.width


def choose(book: CalamineWorkbook, request: dict[str, Any]) -> tuple[str | None, list[str]]:
    """The sheet to read, and the others that could be meant."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if request["sheet"] is not None:
        known = {str(number): name for number, name in enumerate(names, 1)}
        known |= {name.strip().casefold(): name for name in names}
        return known.get(request["sheet"].strip().casefold()), names
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names
    if len(visible) == 1:
        return visible[0], visible
    expected = {name.casefold() for name in request["expected"]}
    merits = {name: merit(book.get_sheet_by_name(name), expected) for name in visible}
    used = [name for name in visible if merits[name][2]]
    return max(visible, key=merits.__getitem__), used


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline())
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError, OSError):  # A lower limit is in force, or macOS has none.
            resource.setrlimit(resource.RLIMIT_AS, (request["memory"],) * 2)
    book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    name, others = choose(book, request)
    if name is None:
        print(json.dumps({"sheet": None, "sheets": others}))
        return
    sheet = book.get_sheet_by_name(name)
    summary = {"sheet": name, "sheets": others, "height": sheet.height, "width": sheet.width}
    print(json.dumps(summary))
    if not sheet.height or (sheet.height - request["spare_rows"]) * sheet.width > request["cells"]:
        return
    size = 0
    for row in sheet.iter_rows():  # from the sheet's first row, and its first used column
        line = json.dumps([cell_text(value, request["decimal"]) for value in row])
        size += len(line)
        if size > request["memory"]:
            raise MemoryError
        sys.stdout.write(line + "\n")


if __name__ == "__main__":
    main()
