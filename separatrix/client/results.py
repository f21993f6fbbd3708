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


def counted_from(start: int) -> str:
    """The service takes `first_row` only with a file, and numbers other rows part by part."""
    return f"that counts from row {start + 1} of the whole"


@dataclass
class Results:
    replies: list[bytes]
    warnings: Warnings = field(default_factory=list)
    """Those from reading a file here, which the service never saw whole."""
    lines: Sequence[int] = ()
    """If `line` was asked for: each row's line in the whole table."""
    starts: dict[int, int] = field(default_factory=dict)
    """For each reply whose messages count its own rows from 1: how many rows came before."""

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
        for index, reply in enumerate(self.replies[1:], 1):
            part = json.loads(reply)
            if start := self.starts.get(index):
                hint = f"; {counted_from(start)}"
                part["errors"] = [each and each + hint for each in part.get("errors", ())]
                for warning in part["warnings"]:
                    warning["message"] += hint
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
