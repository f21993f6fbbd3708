"""The predictions of one reply, or of the replies to all the parts of a file."""

import csv
import io
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from separatrix.model import values
from separatrix.models import names, wording
from separatrix.models.artifact import prediction
from separatrix.models.rows.ids import asks_for_line

Warnings = list[dict[str, str]]


@dataclass
class Results:
    replies: list[bytes]
    warnings: Warnings = field(default_factory=list)
    """Those from reading a file here, which the service never saw whole."""
    lines: Sequence[int] = ()
    """If `line` was asked for: each row's line in the whole table."""

    @classmethod
    def before_sending(
        cls, columns: Sequence[str], lines: Callable[[], Sequence[int]], options: dict[str, Any]
    ) -> Self:
        """For a table of these columns that may go in parts."""
        if options.get("ids") is None:
            return cls([])
        given = values.plain_options({"ids": options["ids"]})
        asked = wording.validate_options(prediction.IdOptions, given).ids
        return cls([], lines=lines() if asks_for_line(asked or (), columns) else ())

    def as_json(self) -> dict[str, Any]:
        merged: dict[str, Any] = json.loads(self.replies[0])
        for part in map(json.loads, self.replies[1:]):
            for key in merged.keys() - {"model", "version", "classes"}:
                merged[key] += part[key]
        if self.lines:
            for ids, line in zip(merged["ids"], self.lines, strict=True):
                ids[names.LINE] = str(line)
        return merged | {"warnings": self._with_own(merged["warnings"])}

    def as_rows(self) -> tuple[list[list[str]], Warnings]:
        """The heading and the rows of CSV replies that have `all_warnings`, and those warnings."""
        table: list[list[str]] = []
        warnings: Warnings = []
        for reply in self.replies:
            csv.field_size_limit(max(csv.field_size_limit(), len(reply)))
            heading, *rows = csv.reader(io.StringIO(reply.decode(), newline=""))
            warnings += json.loads(rows[0][-1])
            table += (row[:-1] for row in (rows if table else [heading, *rows]))
        if self.lines:
            column = table[0].index(names.LINE)
            for row, line in zip(table[1:], self.lines, strict=True):
                row[column] = str(line)
        return table, self._with_own(warnings)

    def _with_own(self, warnings: Warnings) -> Warnings:
        """What every part repeats is said once."""
        return list({each["message"]: each for each in (*self.warnings, *warnings)}.values())
