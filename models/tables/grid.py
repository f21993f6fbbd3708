"""Turns the rows of a delimited file or a sheet into a table."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import compress, islice
from typing import Any

from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import Notice, setting
from separatrix.models.tables.columns import Row, Rows, SplitRows, build_table
from separatrix.models.tables.layout import Layout, Shape, filled, usual_width
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.numerals import is_number
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.table import Table
from separatrix.models.wording import listed, quoted

SAMPLE_ROWS = 60
MOST_NOTES = 20
MOST_UNEVEN = 10_000
ROW_NAMES = "row"
UNEVEN_REMEDIES = [setting("separator"), setting("skip_rows"), setting("skip_footer")]


class Body:
    """The data rows, all of one width. Each pass over them records what it left out."""

    def __init__(
        self, first_line: int, width: int, unit: str, layout: Layout, limits: Limits
    ) -> None:
        self.first_line, self.width = first_line, width
        self.unit, self.layout, self.limits = unit, layout, limits
        self.least_width = width
        self.header: list[str] | None = None
        """Set if a row like this can only be the header again, as in files joined end to end."""
        given = layout.options.skip_footer
        self.finds_footer = given is None and width > 1
        self.footer_rows = MOST_NOTES if self.finds_footer else given or 0
        """How many rows are held back until the end, in case they are the footer."""
        self.uneven: dict[int, InvalidInputError] | None = None
        """By line, the rows of another width. If None, the first is refused."""
        self.last_line = 0
        self.last_with_cells = 0
        """The last empty row that has separators, and so is more than a blank line."""

    def select(self, parts: Iterator[Any]) -> Iterator[Any]:
        """Filters rows and blocks. At least `footer_rows` rows of data must follow a block."""
        tail: deque[Row] = deque()
        self.empty: list[int] = []
        self.repeats: list[int] = []
        for part in parts:
            if isinstance(part, SplitRows):
                self.empty += part.empty_lines
                self.last_with_cells = max(self.last_with_cells, part.last_with_cells)
                _check_empty_rows(len(self.empty), self.limits)
                yield from map(self._fit_to_width, tail)
                yield part
                tail.clear()
                continue
            line, row = part
            if line < self.first_line:
                continue
            # In a lone column, a cell that is there but empty is a gap, and not an empty row.
            is_gap = self.width == len(row) == 1
            if not (is_gap or (row and row[0].strip()) or filled(row)):
                self.empty.append(line)
                self.last_with_cells = line if len(row) > 1 else self.last_with_cells
                _check_empty_rows(len(self.empty), self.limits)
            elif row == self.header:
                self.repeats.append(line)
                self.limits.check_shape(len(self.repeats), 0)
            else:
                tail.append(part)
                if len(tail) > self.footer_rows:
                    yield self._fit_to_width(tail.popleft())
        rest = list(tail)
        kept = len(rest) - self.layout.count_footer(rest) if self.finds_footer else 0
        self.footer = rest[kept:]
        yield from map(self._fit_to_width, rest[:kept])

    def _fit_to_width(self, numbered: Row) -> Row:
        line, row = numbered
        self.last_line = line
        if len(row) == self.width:
            return numbered
        if len(row) >= self.least_width and not filled(row[self.width :]):
            return line, (row + [""] * self.width)[: self.width]
        error = InvalidInputError(
            f"{self.unit} {line} has {len(row):,} field{'s' * (len(row) != 1)} where the table has "
            f"{self.width:,}; give it one for each column, quoting any that holds the separator",
            remedies=UNEVEN_REMEDIES,
        )
        if self.uneven is None or len(self.uneven) > MOST_UNEVEN:
            raise next(iter((self.uneven or {}).values()), error)
        self.uneven[line] = error
        return line, row[:1] + [""] * (self.width - 1)


def read_grid(
    rows: Rows,
    unit: str,
    options: ReadOptions,
    limits: Limits,
    expected: Sequence[str] | None,
    use_arrow: bool = True,
    in_blocks: Callable[[Body], Iterator[Row | SplitRows]] | None = None,
    durations: Collection[int] = (),
) -> Table:
    """Finds the table in the rows. `in_blocks` reads the same rows, most of them in bulk.

    `durations` are the positions of the columns that the file declares to be such.
    """
    sample = list(islice(_non_empty_rows(rows(), options.skip_rows or 0, limits), SAMPLE_ROWS))
    if not sample:
        below = f" below {unit} {options.skip_rows}" if options.skip_rows else ""
        raise InvalidInputError(f"the file has no rows{below}")
    layout = Layout(sample, options)
    start, named = layout.find_start(expected, unit)
    header, units = layout.rows[start], 0
    if named:
        start, header, units = layout.whole_header(start, expected or ())
    first = start + named + units
    if first >= len(sample):
        raise InvalidInputError(
            "the table has column names but no rows",
            remedies=[setting("header", False, f"if {unit} {sample[start][0]} is data")],
        )
    notices = _skipped(sample[:start], unit, "above the table", "skip_rows")
    notices += _skipped(sample[start + 1 : first], unit, "as units or descriptions", "units_row")
    if named:
        names = _header_names(header, layout.rows[first:], notices)
    else:
        names = [""] * usual_width(layout.rows[first:])
        if options.header is None:
            message = "there is no header, so the columns are x1, x2 and so on"
            notices.append(Notice.of("no_header", message, setting("header", True, "if there is")))

    first_line = sample[first - 1][0] + 1 if first else sample[0][0]
    body = Body(first_line, len(names), unit, layout, limits)
    body.uneven = {} if expected else None
    if named:
        body.least_width = max((i for i, name in enumerate(names, 1) if name), default=len(names))
        if len(names) > 1 and Shape.VALUE not in layout.shapes[start]:
            body.header = sample[start][1]
    parts = body.select(in_blocks(body)) if in_blocks and len(names) > 1 else None
    table = build_table(names, lambda: body.select(rows()), unit, options, limits, use_arrow, parts)
    notices += table.notices
    last = body.last_line
    if expected:  # Excel pads exports with such rows, but here each could be a prediction.
        last = max(last, body.last_with_cells)
    if empty := [line for line in body.empty if line <= last]:
        message = f"skipped empty rows: {unit} {listed(empty, 10)}"
        notices.append(Notice.of("skipped_rows", message, rows=len(empty)))
    if body.repeats:
        message = f"skipped repeats of the header: {unit} {listed(body.repeats, 10)}"
        notices.append(Notice.of("skipped_rows", message, rows=len(body.repeats)))
    notices += _skipped(body.footer, unit, "below the table", "skip_footer")
    reading = table.reading.using(
        header=named,
        skip_rows=sample[start][0] - 1,
        units_row=units > 0,
        skip_footer=len(body.footer),
    )
    if named:
        # pandas and R write no heading above an index.
        row_names = len(names) - len(header)
        levels = row_names or next((i for i, name in enumerate(names) if name), 0)
        for column in table.columns[:levels]:
            column.is_index = True
    for index in durations:
        if not len((column := table.columns[index].as_duration()).numbers()[1]):
            table.columns[index] = column
    uneven = {bisect_left(table.lines(), n): error for n, error in (body.uneven or {}).items()}
    table = replace(table, reading=reading, notices=notices, named=named, uneven=uneven)
    return _without_padding(table, names, len(expected or ()))


def _non_empty_rows(rows: Iterator[Row], skipped: int, limits: Limits) -> Iterator[Row]:
    empty = 0
    for line, row in rows:
        if line > skipped and filled(row):
            limits.check_shape(0, len(row))
            yield line, row
        else:
            empty += 1
            _check_empty_rows(empty, limits)


def _check_empty_rows(count: int, limits: Limits) -> None:
    # Excel can pad an export to its full 1,048,576 rows.
    if count > limits.max_rows + 2**20:
        raise limits.error(f"the file has over {count - 1:,} empty rows", "max_rows")


def _header_names(header: list[str], below: list[list[str]], notices: list[Notice]) -> list[str]:
    if len(header) > 1 and _has_row_names(len(header), below):
        message = f"the header is one field short, so the first column is named {ROW_NAMES!r}"
        notices.append(Notice.of("row_names", message, column=ROW_NAMES))
        return [ROW_NAMES, *header]
    return header


def _has_row_names(n_names: int, rows: list[list[str]]) -> bool:
    """R writes each row's name, and no heading for that column."""
    if any(len(row) != n_names + 1 for row in rows) or not any(row[-1] for row in rows):
        return False
    first = [row[0] for row in rows]
    if len(set(first)) < len(first):
        return False
    # A few distinct numbers could as well be data with unquoted decimal commas.
    if all(name.isdecimal() for name in first):
        return len(first) > 10 or first == [str(n + 1) for n in range(len(first))]
    return len(first) > 2 and not any(map(is_number, first))


def _skipped(rows: Sequence[Row], unit: str, where: str, option: str) -> list[Notice]:
    if not rows:
        return []
    span = f"{unit} {rows[0][0]}" if len(rows) == 1 else f"{unit}s {rows[0][0]} to {rows[-1][0]}"
    text = quoted(" ".join(filled(rows[0][1])))
    remedy = setting(option, False if option == "units_row" else 0, "to keep such rows")
    return [Notice.of("skipped_rows", f"skipped {span} {where}: {text}", remedy, rows=len(rows))]


def _without_padding(table: Table, names: Sequence[str], n_expected: int) -> Table:
    """Drops columns with neither a name nor a cell, unless their position matters."""
    padding = {
        index
        for index, column in enumerate(table.columns)
        if not names[index] and column.kind == "empty" and not column.text().values
    }
    if not table.named:
        last = max(set(range(len(names))) - padding, default=0)
        padding = {index for index in padding if index > last and index >= n_expected}
    if not padding:
        return table
    message = f"skipped empty columns without a name: {listed([i + 1 for i in sorted(padding)])}"
    kept, rows = [index not in padding for index in range(len(names))], table.typed_rows
    return replace(
        table,
        columns=list(compress(table.columns, kept)),
        typed_rows=rows and (lambda: (list(compress(row, kept)) for row in rows())),
        notices=[*table.notices, Notice.of("skipped_columns", message)],
    )
