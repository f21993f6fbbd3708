"""Counts of the logged rows by day, changed with the rows so that no report has to read them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select

from separatrix.app.store.schema import predictions, tallies

DAY = 86_400
COUNTED = predictions.c["created_at", "version", "stratum", "prediction", "probability", "label"]
"""The columns that decide where a row is counted."""
_PLACE = ("day", "version", "stratum", "state")
_SUMS = ("rows", "probability", "squares")


class Tally:
    """The changes of one transaction to one model's counts."""

    def __init__(self) -> None:
        self._changes: dict[tuple[Any, ...], list[float]] = defaultdict(lambda: [0, 0.0, 0.0])

    def add(self, row: Any, label: str | None, stratum: str | None = None, sign: int = 1) -> None:
        state = "unlabelled" if label is None else "right" if label == row.prediction else "wrong"
        sums = self._changes[int(row.created_at // DAY), row.version, stratum or row.stratum, state]
        probability = row.probability or 0
        sums[0] += sign
        sums[1] += sign * probability
        sums[2] += sign * probability**2

    def remove(self, rows: Iterable[Any]) -> None:
        for row in rows:
            self.add(row, row.label, sign=-1)

    def save(self, connection: Connection, name: str) -> None:
        for place, changes in self._changes.items():
            where = dict(zip(_PLACE, place, strict=True), name=name)
            taken = delete(tallies).filter_by(**where).returning(*tallies.c[_SUMS])
            before = connection.execute(taken).first() or (0, 0, 0)
            sums = {sum_: a + b for sum_, a, b in zip(_SUMS, before, changes, strict=True)}
            if sums["rows"]:
                connection.execute(insert(tallies), where | sums)


def counts(connection: Connection, name: str) -> tuple[int, int]:
    """How many rows the log holds, and how many of them have a label."""
    query = select(tallies.c.state, func.sum(tallies.c.rows)).filter_by(name=name)
    found = {
        state: int(rows) for state, rows in connection.execute(query.group_by(tallies.c.state))
    }
    return sum(found.values()), found.get("right", 0) + found.get("wrong", 0)
