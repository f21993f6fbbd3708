"""Sending a table that is too large for one request."""

import csv
import io
import math
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
from httpx import Response
from numpy.typing import NDArray

from app.cli.client import Client
from app.cli.failure import CommandError
from app.cli.output import print_warnings
from app.errors import ServiceError
from app.tables import Column, Limits, ReadOptions, Table, read_table

FIRST_PART_ROWS = 50_000
_NO_LIMITS = Limits(sys.maxsize, sys.maxsize, 1_000_000, 2_000_000_000, 100)
_ROW_NUMBERS = re.compile(r"(?<=^row )\d+|(?<=\(row )\d+|(?<=\(rows )\d+(, \d+)*")


def send_in_parts(
    client: Client, route: str, file: Path, options: dict[str, Any], accept: str
) -> list[Response]:
    """The file is read whole, by the service's own readers, so that every part is read alike."""
    reading = {name: value for name, value in options.items() if name in ReadOptions.model_fields}
    try:
        table = read_table(file, ReadOptions.model_validate(reading, strict=False), _NO_LIMITS)
    except (ServiceError, ValueError) as error:
        raise CommandError(str(error)) from None
    print_warnings([notice.model_dump() for notice in table.notices])
    options = {name: value for name, value in options.items() if name not in reading}
    if table.sparse:
        options |= {"format": "libsvm", "zero_based": False}
    else:
        options |= {"separator": ",", "decimal": ".", "header": table.named, "units_row": False}
    cells = [_cells(column) for column in table.columns]

    replies, start, size = [], 0, FIRST_PART_ROWS
    while start < table.n_rows:
        part = _written(table, [column[start : start + size].tolist() for column in cells])
        try:
            reply = client.send("POST", route, options=options, file=("part", part), accept=accept)
        except CommandError as error:
            if error.status != 413 or size == 1:
                raise CommandError(_renumbered(str(error), start), error.status) from None
            size //= 2
            continue
        # The first part settles the version, should a release or a canary come between.
        options["version"] = reply.headers.get("x-model-version") or reply.json()["version"]
        replies.append(_counted_from(start, reply) if accept == "application/json" else reply)
        start += size
    return replies


def _cells(column: Column) -> NDArray[Any]:
    if column.kind == "number":
        numbers = column.numbers()[0]
        # Beyond this a float loses digits, and the column may be an ID.
        if not (np.abs(numbers) >= 2**53).any():
            return numbers
    text = column.text()
    return np.array([*text.values, ""], dtype=object)[text.codes]


def _written(table: Table, columns: list[list[Any]]) -> bytes:
    rows = ([_text(cell) for cell in row] for row in zip(*columns, strict=True))
    file = io.StringIO()
    if table.sparse:
        indices = [
            column.name[1:] + ":" if column.name != table.target else "" for column in table.columns
        ]
        for row in rows:
            entries = sorted(zip(indices, row, strict=True), key=lambda entry: bool(entry[0]))
            print(*(index + cell for index, cell in entries if cell != "0" or not index), file=file)
    else:
        heading = [[column.name for column in table.columns]] if table.named else []
        csv.writer(file).writerows([*heading, *rows])
    return file.getvalue().encode()


def _text(cell: str | float) -> str:
    return (
        cell if isinstance(cell, str) else "" if math.isnan(cell) else repr(cell).removesuffix(".0")
    )


def _counted_from(start: int, reply: Response) -> Response:
    body = reply.json()
    for warning in body["warnings"]:
        warning["message"] = _renumbered(warning["message"], start)
    if "errors" in body:
        body["errors"] = [error and _renumbered(error, start) for error in body["errors"]]
    return Response(reply.status_code, json=body)


def _renumbered(message: str, start: int) -> str:
    """The service counts rows within the part, and the user within the file."""
    message = re.sub(r" \(line \d+\)", "", message)
    return _ROW_NUMBERS.sub(
        lambda m: ", ".join(str(int(n) + start) for n in m[0].split(", ")), message
    )
