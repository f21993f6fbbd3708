"""Excel workbooks, old and new."""

import io
import json
import signal
import time
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from separatrix.models.errors import InvalidInputError, TooLargeError
from separatrix.models.messages import Notice, setting
from separatrix.models.parallel.processes import Child, ChildDiedError, tell_parent
from separatrix.models.tables.columns import Row
from separatrix.models.tables.formats import sheet_worker
from separatrix.models.tables.grid import read_grid
from separatrix.models.tables.inference import given_mark
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.source import UNPACKING_ERRORS, Source
from separatrix.models.tables.table import Table
from separatrix.models.wording import listed, quoted, suggestion

WORKER_SECONDS = 600
WORKER_MEMORY = 256 << 20
MEMORY_PER_FILE_BYTE = 20
MOST_MEMORY = 1 << 30
# A longer run of empty rows is left out, so that a stray cell costs next to nothing.
MOST_EMPTY_ROWS = 1000
DAMAGED = "the workbook is damaged, cut short or password-protected; save it again as xlsx or CSV"


def read_workbook(
    source: Source, options: ReadOptions, limits: Limits, expected: Sequence[str] | None
) -> Table:
    content = source.head()
    size = _unpacked_size(content, limits) if content.startswith(b"PK") else len(content)
    ceiling = max(MOST_MEMORY, int(limits.max_unpacked_mb * 2**20) // 2)
    memory = min(WORKER_MEMORY + MEMORY_PER_FILE_BYTE * size, ceiling)
    request = {
        "sheet": options.sheet,
        "expected": list(expected or ()),
        "decimal": given_mark(options) or ".",
        "memory": memory,
    }
    try:
        about, output = _read_in_child(content, request)
    except MemoryError:
        if memory == ceiling:
            problem = (
                f"the workbook takes more than {memory >> 20:,} MB to open, so delete any stray "
                "cells far from the table, or save it as CSV"
            )
            raise limits.error(problem, "max_unpacked_mb") from None
        raise TooLargeError(
            f"a sheet spans far more cells than it holds (see {limits.setting('max_cells')}); "
            "delete stray cells far from the table, or save it as CSV"
        ) from None
    name, sheets = about["sheet"], about["sheets"]
    if name is None:
        hint = suggestion(options.sheet or "", sheets)
        message = f"no sheet is named {quoted(options.sheet)}{hint}; there are {listed(sheets)}"
        raise InvalidInputError.at(["sheet"], message)
    empty_rows: set[tuple[int, int]] = set()

    def rows() -> Iterator[Row]:
        above = 0
        for number, cells in map(json.loads, io.BytesIO(output)):
            if number - above - 1 <= MOST_EMPTY_ROWS:
                yield from ((empty, [""] * len(cells)) for empty in range(above + 1, number))
            else:
                empty_rows.add((above + 1, number - 1))
            yield number, cells
            above = number

    try:
        table = read_grid(
            rows, "row", options.using(sheet=name), limits, expected, durations=about["durations"]
        )
    except InvalidInputError as error:
        raise InvalidInputError(
            f"sheet {quoted(name)}: {error.cause}", error.details, error.remedies
        ) from None
    for first, last in sorted(empty_rows):
        if table.places and table.places[0] < first < table.places[-1]:
            message = f"skipped empty rows: rows {first} to {last}"
            table.notices.append(Notice.of("skipped_rows", message, rows=last - first + 1))
    for gap in about["empty_columns"]:
        message = f"skipped {len(gap):,} empty columns after column {gap.start}"
        table.notices.append(Notice.of("skipped_columns", message))
    if options.sheet is None and len(sheets) > 1:
        message = f"read the sheet {quoted(name)}; the workbook has {listed(sheets)}"
        remedy = setting("sheet", None, "for another")
        table.notices.insert(0, Notice.of("sheet", message, remedy, sheet=name, sheets=sheets))
    return replace(table, sheets=sheets)


def _unpacked_size(content: bytes, limits: Limits) -> int:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(member.file_size for member in archive.infolist())
            limits.check_unpacked(size)
            # The sizes come from the archive's directory. Unpacking the members verifies them.
            methods = {member.compress_type for member in archive.infolist()}
            if methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED} and not archive.testzip():
                return size
    except UNPACKING_ERRORS:
        pass
    raise InvalidInputError(DAMAGED)


def _read_in_child(content: bytes, request: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
    """A summary of the sheet, and its rows as JSON lines."""
    output, deadline = io.BytesIO(), time.monotonic() + WORKER_SECONDS

    def collect(lines: bytes | None) -> None:
        output.write(lines or b"")
        if time.monotonic() > deadline:
            raise InvalidInputError("the workbook takes too long to open; save it as CSV")

    # glibc would reserve 64 MB of the capped address space for the child's second thread.
    with closing(Child(env={"MALLOC_ARENA_MAX": "1"}, quiet=True)) as child:
        try:
            about = child.call(
                partial(sheet_worker.read_sheet, content, request, tell_parent), collect
            )
        except ChildDiedError:
            if child.exit_code == -signal.SIGABRT:  # calamine could not allocate.
                raise MemoryError from None
            about = None
    if about is None:
        raise InvalidInputError(DAMAGED)
    return about, output.getvalue()
