"""Cutting a file of any format into parts that the service reads as it would read the whole."""

import csv
import io
import sys
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from separatrix.client.results import Results
from separatrix.models import errors
from separatrix.models.tables import append
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.read import read_table
from separatrix.models.tables.table import Table

_NO_LIMITS = Limits(sys.maxsize, sys.maxsize, 1_000_000, 2_000_000_000, 100)
_ABOUT_CELLS = ("missing_values", "thousands", "zero_based")
# Warnings about what cells mean, which is for the model to decide.
_LEFT_TO_THE_SERVICE = ("number_format", "decimal_guessed", "shared_gaps", "quote")


class FileParts:
    """The service's own readers find the table. Its cells go as typed, for the model to read.

    Attributes:
        options: What to send with each part.
        results: What is known before any part is sent.
    """

    def __init__(self, file: Path | bytes, options: dict[str, Any]) -> None:
        reading = {k: v for k, v in options.items() if k in ReadOptions.model_fields}
        try:
            read_options = ReadOptions.model_validate(reading, strict=False)
        except ValidationError as error:
            raise errors.InvalidInputError(str(error)) from None
        table = read_table(file, read_options, _NO_LIMITS)
        names = [column.name for column in table.columns]
        self.n_rows = table.n_rows
        self.results = Results.before_sending(names, table.lines, options)
        self.results.warnings = [
            each.model_dump() for each in table.notices if each.code not in _LEFT_TO_THE_SERVICE
        ]
        self.options = {k: v for k, v in options.items() if k not in reading or k in _ABOUT_CELLS}
        self.options |= _reading_of_parts(table)
        rows = (
            table.typed_rows()
            if table.typed_rows
            else map(str.split, append.libsvm_lines(table, bool(table.reading.zero_based)))
        )
        # Parquet and JSON keep a row of nothing but gaps, which in CSV would be skipped as empty.
        gap = (table.reading.missing_values or ["?"])[0]
        self._rows = (row if any(map(str.strip, row)) else [gap, *row[1:]] for row in rows)
        self._heading = [names] if self.options.get("header") else []
        self._waiting: list[list[str]] = []
        self._start = 0

    def part(self, start: int, size: int) -> dict[str, Any]:
        """`start` may not go back, since the file is read only once."""
        del self._waiting[: start - self._start]
        self._start = start
        self._waiting += islice(self._rows, max(0, size - len(self._waiting)))
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self.options.get("separator", " "))
        writer.writerows(self._heading + self._waiting[:size])
        return {"file": ("part", text.getvalue().encode())}


def _reading_of_parts(table: Table) -> dict[str, Any]:
    """What the whole file showed, so that every part is read alike."""
    if table.sparse:
        return {"format": "libsvm"} | ({"zero_based": True} if table.reading.zero_based else {})
    separator = table.reading.separator or ","
    return {
        "separator": "\t" if separator == " " else separator,
        "decimal": None if table.decimal_guessed else table.reading.decimal,
        "header": table.named,
        "units_row": False,
        "skip_rows": 0,
        "skip_footer": 0,
    }
