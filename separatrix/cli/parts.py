"""Sending a table that is too large for one request."""

import csv
import io
import sys
from itertools import islice
from pathlib import Path
from typing import Any

from models.artifact.prediction import IdOptions
from models.errors import SeparatrixError
from models.features.ids import asks_for_line
from models.tables import Limits, ReadOptions, Table, read_table
from models.tables.append import libsvm_lines
from separatrix.cli.client import Client
from separatrix.cli.failure import CommandError
from separatrix.cli.results import Results

FIRST_PART_ROWS = 50_000
_NO_LIMITS = Limits(sys.maxsize, sys.maxsize, 1_000_000, 2_000_000_000, 100)
_ABOUT_CELLS = ("missing_values", "thousands", "zero_based")
# Warnings about what cells mean, which is for the model to decide.
_LEFT_TO_THE_SERVICE = ("number_format", "decimal_guessed", "shared_gaps", "quote")


def send_in_parts(
    client: Client, route: str, file: Path, options: dict[str, Any], accept: str
) -> Results:
    """The service's own readers find the table. Its cells go as typed, for the model to read."""
    reading = {name: value for name, value in options.items() if name in ReadOptions.model_fields}
    try:
        table = read_table(file, ReadOptions.model_validate(reading, strict=False), _NO_LIMITS)
    except (SeparatrixError, ValueError) as error:
        raise CommandError(str(error)) from None
    results = Results(
        [], [n.model_dump() for n in table.notices if n.code not in _LEFT_TO_THE_SERVICE]
    )
    if asks_for_line(IdOptions(ids=options.get("ids")).ids or (), [c.name for c in table.columns]):
        results.lines = table.lines()
    options = {k: v for k, v in options.items() if k not in reading or k in _ABOUT_CELLS}
    options |= _reading_of_parts(table)
    rows = (
        table.typed_rows()
        if table.typed_rows
        else map(str.split, libsvm_lines(table, bool(table.reading.zero_based)))
    )
    # Parquet and JSON keep a row of nothing but gaps, which in CSV would be skipped as empty.
    gap = (table.reading.missing_values or ["?"])[0]
    rows = (row if any(map(str.strip, row)) else [gap, *row[1:]] for row in rows)
    heading = [[column.name for column in table.columns]] if options.get("header") else []

    start, size = 0, FIRST_PART_ROWS
    waiting: list[list[str]] = []
    while start < table.n_rows:
        waiting += islice(rows, max(0, size - len(waiting)))
        text = io.StringIO()
        csv.writer(text, delimiter=options.get("separator", " ")).writerows(
            heading + waiting[:size]
        )
        options["first_row"] = start + 1
        part = "part", text.getvalue().encode()
        try:
            reply = client.send("POST", route, options=options, file=part, accept=accept)
        except CommandError as error:
            if error.status != 413 or size == 1:
                raise
            size //= 2
            continue
        # The first part settles the version, should a release or a canary come between.
        options["version"] = reply.headers.get("x-model-version") or reply.json()["version"]
        results.replies.append(reply)
        start += size
        del waiting[:size]
    return results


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
