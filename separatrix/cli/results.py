"""The predictions of one reply, or of the replies to all the parts of a file."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from models.base.names import LINE, apart_from

if TYPE_CHECKING:
    from httpx import Response

Warnings = list[dict[str, str]]


@dataclass
class Results:
    replies: list["Response"]
    warnings: Warnings = field(default_factory=list)
    """Those from reading a file here, which the service never saw whole."""
    lines: Sequence[int] = ()
    """If `line` was asked of a file in parts: each row's line in the whole file."""

    def as_json(self) -> dict[str, Any]:
        merged: dict[str, Any] = self.replies[0].json()
        for reply in self.replies[1:]:
            part = reply.json()
            for key in merged.keys() - {"model", "version", "classes"}:
                merged[key] += part[key]
        if self.lines:
            for ids, line in zip(merged["ids"], self.lines, strict=True):
                ids[LINE] = str(line)
        return merged | {"warnings": self._with_own(merged["warnings"])}

    def as_rows(self) -> tuple[list[list[str]], Warnings]:
        """The heading and the rows of CSV replies that have `all_warnings`, and those warnings."""
        table: list[list[str]] = []
        warnings: Warnings = []
        for reply in self.replies:
            csv.field_size_limit(max(csv.field_size_limit(), len(reply.content)))
            heading, *rows = csv.reader(io.StringIO(reply.text, newline=""))
            warnings += json.loads(rows[0][-1])
            table += (row[:-1] for row in (rows if table else [heading, *rows]))
        if self.lines:
            column = table[0].index(LINE)
            for row, line in zip(table[1:], self.lines, strict=True):
                row[column] = str(line)
        return table, self._with_own(warnings)

    def _with_own(self, warnings: Warnings) -> Warnings:
        """What every part repeats is said once."""
        return list({each["message"]: each for each in (*self.warnings, *warnings)}.values())


def with_prediction_as(name: str, table: list[list[str]]) -> list[list[str]]:
    """The table with its prediction column renamed, and without its warnings column."""
    at, dropped = table[0].index("prediction"), table[0].index("warnings")
    heading, *rows = (row[:dropped] + row[dropped + 1 :] for row in table)
    outputs = [name, *heading[at + 1 :]]
    return [[*apart_from(heading[:at], outputs), *outputs], *rows]
