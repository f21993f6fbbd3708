"""The columns that a table can be split by: groups of rows, and times."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Floats
from separatrix.models.columns.date_order import settle_orders
from separatrix.models.columns.names import is_id_like
from separatrix.models.columns.roles import Roles
from separatrix.models.columns.survey import ColumnSummary
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.date import DateEncoder
from separatrix.models.features.matching import canonical, find_column
from separatrix.models.messages import Notice
from separatrix.models.splits import Splitter
from separatrix.models.tables.table import Column, Table, Text
from separatrix.models.wording import count_rows, listed, quoted

# A column with this many values, none of them common, may stand for entities such as customers.
MIN_ENTITIES = 50
MIN_NAMED_ENTITIES = 10
MAX_ENTITY_SHARE = 0.1
MIN_ROWS_PER_ENTITY = 1.5
MAX_SUSPECTS = {"group": 2, "time": 3}
# Each suspect costs a validation, so a longer table gets one of each kind.
LONG_TABLE_ROWS = 20_000

Keys = dict[tuple[str, str], Floats]
"""A value for each row, by the option (`group` or `time`) and the column's name."""


def split_keys(
    columns: dict[str, Column], summaries: list[ColumnSummary], roles: Roles
) -> tuple[Keys, list[Notice]]:
    """Those that the options name or, for one that is not given, those that may need it."""
    others = [summary for summary in summaries if summary.name != roles.target]
    groups = (
        [roles.group]
        if roles.group
        else [s.name for s in others if _may_be_entity(s, columns[s.name])]
    )
    groups.sort(key=lambda name: not is_id_like(name))
    dates = [columns[s.name] for s in others if s.role == "date" or s.name in roles.dates]
    orders = settle_orders(dates, roles)
    times = [roles.time] if roles.time else list(orders)
    if roles.time not in orders and roles.time in [column.name for column in dates]:
        message = (
            f"time: {roles.time} may be day-first or month-first; send day_first=true or false"
        )
        raise InvalidInputError.at(["day_first"], message)

    def first(option: str, names: list[str]) -> list[str]:
        is_long = names and len(columns[names[0]].text().codes) > LONG_TABLE_ROWS
        return names[: 1 if is_long else MAX_SUSPECTS[option]]

    keys: Keys = {("group", name): _groups(columns[name]) for name in first("group", groups)}
    for name in first("time", times):
        if name in orders:
            encoder = DateEncoder(DateEncoder.describe(columns[name], orders[name]), ())
            keys["time", name] = encoder.encode_column(columns[name])[0]
        else:
            keys["time", name] = columns[name].numbers()[0]
    return keys, _check_times(roles.time, keys, others) if roles.time else []


def _may_be_entity(summary: ColumnSummary, column: Column) -> bool:
    is_named = is_id_like(summary.name) and summary.role != "date"
    if not (is_named or summary.role in ("category", "code")):
        return False
    if summary.distinct < (MIN_NAMED_ENTITIES if is_named else MIN_ENTITIES):
        return False
    if summary.role == "number" and np.nanmax(column.numbers()[0] % 1):
        return False
    codes = column.text().codes
    counts = np.bincount(codes[codes >= 0])
    repeats = counts.sum() >= MIN_ROWS_PER_ENTITY * summary.distinct
    return bool(repeats and (is_named or counts.max() <= MAX_ENTITY_SHARE * counts.sum()))


def _groups(column: Column) -> Floats:
    """A row with a gap is a group of its own."""
    text, known = column.text(), dict[str, int]()
    by_code = [
        -1 if v in text.missing else known.setdefault(canonical(v), len(known)) for v in text.values
    ]
    groups = np.array([*by_code, -1], np.float64)[text.codes]
    groups[groups < 0] = len(known) + np.arange(np.count_nonzero(groups < 0))
    return groups


def in_groups_of(earlier: Table, table: Table, group: str) -> NDArray[np.bool_]:
    """Whether each row of `table` has a value in the column `group` that `earlier` has too."""
    before, now = (_text_of(each, group) for each in (earlier, table))
    known = {canonical(value) for value in before.values if value not in before.missing}
    return np.array([*(canonical(value) in known for value in now.values), False])[now.codes]


def _text_of(table: Table, name: str) -> Text:
    return table.columns[
        find_column([column.name for column in table.columns], name, "group")
    ].text()


def _check_times(name: str, keys: Keys, summaries: list[ColumnSummary]) -> list[Notice]:
    gaps = np.isnan(keys["time", name])
    if gaps.all():
        examples = next(summary.examples for summary in summaries if summary.name == name)
        message = f"time: {quoted(name)} has no dates or numbers, only {listed(examples)}"
        raise InvalidInputError.at(["time"], message)
    if not gaps.any():
        return []
    message = (
        f"{name} gives no time in {count_rows(np.flatnonzero(gaps))}, which only the final fit uses"
    )
    return [Notice(code="rows_without_time", message=message)]


def splitter_with(splitter: Splitter, option: str, values: np.ndarray) -> Splitter:
    if option == "time":
        return replace(splitter, times=values)
    return replace(splitter, groups=np.unique_inverse(values)[1])
