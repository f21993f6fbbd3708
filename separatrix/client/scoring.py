"""Sending rows to be scored: all at once if the service takes that many, or else in parts."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from separatrix.client.results import Results
from separatrix.client.transport import JSON, Transport
from separatrix.client.uploads import as_parquet, as_upload
from separatrix.model import frames
from separatrix.models import errors

FIRST_PART_ROWS = 50_000

Part = Callable[[int, int], dict[str, Any]]
"""What to send for the rows from a position, and at most so many."""


def score(
    transport: Transport, route: str, data: Any, options: dict[str, Any], accept: str = JSON
) -> Results:
    def in_parts(results: Results, n_rows: int, part: Part, options: dict[str, Any]) -> Results:
        start, size, options = 0, min(n_rows, FIRST_PART_ROWS), dict(options)
        while start < n_rows:
            content = part(start, size)
            if size < n_rows:
                options["first_row"] = start + 1
            try:
                reply = transport.send("POST", route, options=options, accept=accept, **content)
            except errors.TooLargeError:
                if size == 1:
                    raise
                size //= 2
                continue
            # The first part settles the version, should a release or a canary come between.
            options["version"] = reply.headers.get("x-model-version") or reply.json()["version"]
            results.replies.append(reply.content)
            start += size
        return results

    if isinstance(data, str | PathLike | bytes):
        try:
            with as_upload(data) as file:
                reply = transport.send("POST", route, options=options, file=file, accept=accept)
            return Results([reply.content])
        except errors.TooLargeError:
            from separatrix.client.file_parts import FileParts

            parts = FileParts(data if isinstance(data, bytes) else Path(data), options)
        return in_parts(parts.results, parts.n_rows, parts.part, parts.options)

    if frames.library_of(data):
        table = frames.to_arrow(data)
        if not len(table):
            raise errors.InvalidInputError("the table has column names but no rows")
        results = Results.before_sending(
            table.column_names, lambda: range(1, len(table) + 1), options
        )
        return in_parts(
            results, len(table), lambda *span: {"file": as_parquet(table.slice(*span))}, options
        )
    rows = frames.rows_for_any_model(data)
    if type(data).__name__ == "Series" and isinstance(rows[0], list):
        # Its gaps are filled as a frame's are, though they travel as JSON's null.
        options["missing"] = options.get("missing") or "fill"

    def as_json(start: int, size: int) -> dict[str, Any]:
        return {"body": {"instances": rows[start : start + size]}}

    results = Results.before_sending((), lambda: range(1, len(rows) + 1), options)
    return in_parts(results, len(rows), as_json, options)
