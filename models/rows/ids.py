"""The input columns that come back beside the predictions."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from separatrix.models.errors import InvalidInputError
from separatrix.models.features.matching import column_matcher
from separatrix.models.names import ALL, LINE, apart_from
from separatrix.models.tables.limits import Limits
from separatrix.models.wording import listed, quoted, suggestion

Ids = dict[str, list[str]]
"""Each row's cell as text, by column."""


def select_ids(
    wanted: Sequence[str],
    columns: Collection[str],
    cells: Callable[[str], list[str]],
    lines: Iterable[int],
) -> Ids:
    """The wanted columns, in the order asked for. `cells` gives those of one column."""
    chosen = _choose(wanted, columns)
    names = [name for name in chosen if name is not None]
    keys = dict(zip(names, apart_from(names, [LINE] if None in chosen else []), strict=True))
    return {
        LINE if name is None else keys[name]: list(map(str, lines)) if name is None else cells(name)
        for name in chosen
    }


def ids_of_rows(
    wanted: Sequence[str], rows: Sequence[Any], features: Sequence[str], limits: Limits
) -> Ids:
    """An object's columns are its keys, and an array's are the model's features."""
    records = [as_record(row, features) for row in rows]
    columns = dict.fromkeys(name for record in records for name in record)
    # Rows that each have keys of their own would make a table far larger than the request.
    limits.check_shape(0, 0, cells=len(rows) * len(_choose(wanted, columns)))

    def cells(name: str) -> list[str]:
        return [_as_text(record.get(name)) for record in records]

    return select_ids(wanted, columns, cells, range(1, len(rows) + 1))


def asks_for_line(wanted: Sequence[str], columns: Collection[str]) -> bool:
    return LINE in _split(wanted, columns)


def _split(wanted: Sequence[str], columns: Collection[str]) -> Collection[str]:
    """At the commas, unless the whole entry is a column's name."""
    entries = ([entry] if entry in columns else entry.split(",") for entry in wanted)
    return dict.fromkeys(part.strip() for parts in entries for part in parts)


def _choose(wanted: Sequence[str], columns: Collection[str]) -> list[str | None]:
    """None stands for the line. A column that is itself called `line` comes along with it."""
    names, matcher = list(columns), column_matcher(columns)
    chosen: list[str | None] = []
    for part in _split(wanted, columns):
        if part == ALL:
            chosen += names
        elif part == LINE:
            chosen += [None, LINE] if LINE in columns else [None]
        elif (index := matcher.find(part)) is not None:
            chosen.append(names[index])
        elif part:
            raise InvalidInputError.at(
                ["ids"],
                f"ids: there is no column {quoted(part)}{suggestion(part, names)}; "
                f"give {ALL}, {LINE}, or some of {listed(names)}",
            )
    return list(dict.fromkeys(chosen))


def as_record(row: Any, features: Sequence[str]) -> dict[str, Any]:
    if isinstance(row, Mapping):
        return {str(name): cell for name, cell in row.items()}
    return dict(zip(features, row if isinstance(row, list | tuple) else (), strict=False))


def _as_text(cell: object) -> str:
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return "" if cell is None else str(cell)
