"""Excel workbooks, old and new."""

import io
import json
import subprocess
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...base.messages import listed, quoted, suggestion
from ...base.records import Notice
from ...errors import InvalidInputError, TooLargeError
from ..columns import Row
from ..grid import MOST_NOTES, read_grid
from ..inference import given_mark
from ..layout import MOST_TITLES
from ..limits import Limits
from ..options import ReadOptions
from ..source import Source
from ..table import Table

WORKER = Path(__file__).with_name("sheet_worker.py")
WORKER_SECONDS = 600
WORKER_MEMORY = 256 << 20
MEMORY_PER_FILE_BYTE = 20
SPARE_ROWS = MOST_TITLES + MOST_NOTES
OUT_OF_MEMORY = (b"memory allocation", b"MemoryError", b"Cell limit exceeded")
DAMAGED = "the workbook is damaged, cut short or password-protected; save it again as xlsx or CSV"


def read_workbook(
    source: Source, options: ReadOptions, limits: Limits, expected: Sequence[str] | None
) -> Table:
    content = source.head()
    size = _unpacked_size(content, limits) if content.startswith(b"PK") else len(content)
    request = {
        "sheet": options.sheet,
        "expected": list(expected or ()),
        "decimal": given_mark(options) or ".",
        "cells": limits.max_cells,
        "spare_rows": SPARE_ROWS,
        "memory": WORKER_MEMORY + MEMORY_PER_FILE_BYTE * size,
    }
    output = _run_worker(request, content)
    about = json.loads(io.BytesIO(output).readline())
    name, sheets = about["sheet"], about["sheets"]
    if name is None:
        hint = suggestion(options.sheet or "", sheets)
        message = f"no sheet is named {quoted(options.sheet)}{hint}; there are {listed(sheets)}"
        raise InvalidInputError.at(["sheet"], message)
    limits.check_shape(about["height"] - SPARE_ROWS, about["width"])

    def rows() -> Iterator[Row]:
        lines = io.BytesIO(output)
        lines.readline()
        return enumerate(map(json.loads, lines), 1)

    try:
        table = read_grid(rows, "row", options.using(sheet=name), limits, expected)
    except InvalidInputError as error:
        raise InvalidInputError(f"sheet {quoted(name)}: {error}", error.details) from None
    if options.sheet is None and len(sheets) > 1:
        message = f"read the sheet {quoted(name)}, of {listed(sheets)} (option sheet)"
        table.notices.insert(0, Notice(code="sheet", message=message))
    return table


def _unpacked_size(content: bytes, limits: Limits) -> int:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(member.file_size for member in archive.infolist())
            limits.check_unpacked(size)
            if not any(n.startswith(("xl/", "xl\\", "content.xml")) for n in archive.namelist()):
                raise InvalidInputError("the file is a zip archive, not a workbook; unzip it first")
            # The sizes above are only claims until the members have been unpacked against them.
            methods = {member.compress_type for member in archive.infolist()}
            if methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED} and not archive.testzip():
                return size
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError):
        pass
    raise InvalidInputError(DAMAGED)


def _run_worker(request: dict[str, Any], content: bytes) -> bytes:
    try:
        done = subprocess.run(
            [sys.executable, "-P", WORKER],
            input=json.dumps(request).encode() + b"\n" + content,
            capture_output=True,
            timeout=WORKER_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise InvalidInputError("the workbook takes too long to open; save it as CSV") from None
    if done.returncode == 0:
        return done.stdout
    if any(sign in done.stderr for sign in OUT_OF_MEMORY):
        raise TooLargeError(
            "a sheet spans far more cells than it holds (see SEPARATRIX_MAX_CELLS); "
            "delete stray cells far from the table, or save it as CSV"
        )
    raise InvalidInputError(DAMAGED)
