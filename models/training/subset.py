"""Which of a table's rows a training takes: one for each `key`, and those within the `window`."""

from dataclasses import replace

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.columns.roles import Roles
from separatrix.models.columns.selection import settle_orders
from separatrix.models.columns.survey import ColumnSummary
from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import setting
from separatrix.models.numbers import parse_number
from separatrix.models.tables.durations import parse_duration
from separatrix.models.tables.table import Column, Table, Text
from separatrix.models.training.keys import times_of
from separatrix.models.wording import quoted


def require_distinct_keys(table: Table, column: Column) -> None:
    """Otherwise one appended row would replace all the rows of, say, a customer."""
    text = column.text()
    for code in np.flatnonzero(text.counts() > 1).tolist():
        if text.values[code] not in text.missing:
            one, other = (table.locate(row) for row in np.flatnonzero(text.codes == code)[:2])
            cause = (
                f"key: {column.name} must name one row, but is {quoted(text.values[code])} in "
                f"{one} and in {other}"
            )
            remedy = setting("group", column.name, "instead, if rows belong together by it")
            raise InvalidInputError.at(["key"], cause, remedy)


def rows_in_window(
    columns: dict[str, Column], summaries: list[ColumnSummary], roles: Roles
) -> Indices:
    """Those later than the latest time less the window, and those with no time."""
    assert roles.time
    assert roles.window
    dates = {*roles.dates, *(summary.name for summary in summaries if summary.role == "date")}
    is_date = roles.time in dates
    span = parse_duration(roles.window) if is_date else parse_number(roles.window)
    if not span > 0:
        like = "a span such as 365d, 52w or 12h" if is_date else "a number"
        raise InvalidInputError.at(["window"], f"window: for {roles.time}, give {like}")
    times = times_of(columns[roles.time], settle_orders([columns[name] for name in dates], roles))
    return np.flatnonzero(~(times <= np.fmax.reduce(times) - span))


def rows_not_erased(table: Table) -> Indices:
    return np.setdiff1d(np.arange(table.n_rows), np.array(table.erased, np.intp))


def without_erased(table: Table) -> Table:
    return with_rows(table, rows_not_erased(table)) if table.erased else table


def with_rows(table: Table, rows: Indices) -> Table:
    """The table as if it had only these rows."""
    return replace(
        table,
        columns=[_column_at(column, rows) for column in table.columns],
        n_rows=len(rows),
        locate=lambda row: table.locate(int(rows[row])),
        places=np.asarray(table.lines())[rows].tolist(),
        typed_rows=None,
        erased=(),
        stored=table.stored and replace(table.stored, matrix=table.stored.matrix[rows]),
    )


def _column_at(column: Column, rows: Indices) -> Column:
    def numbers() -> tuple[Floats, Indices]:
        values, strays = column.numbers()
        return values[rows], np.flatnonzero(np.isin(rows, strays))

    def text() -> Text:
        whole = column.text()
        return replace(whole, codes=whole.codes[rows]).without_unused()

    return replace(column, _numbers=numbers, _text=text)
