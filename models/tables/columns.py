"""Gathers rows of text into typed columns, and reports how their numbers were read."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice
from typing import Any

import numpy as np

from separatrix.models.arrays import Indices
from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import Notice, setting
from separatrix.models.tables.cells import has_meaning_among, tidy
from separatrix.models.tables.inference import Cells, choose_styles, encode_text
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.table import Column, Table
from separatrix.models.tables.times import unknown_zone
from separatrix.models.wording import listed, quoted

Row = tuple[int, list[str]]
"""A row's place in the file, counted from 1, and its cells."""
Rows = Callable[[], Iterator[Row]]
"""Reads the rows from the start, each time that it is called."""

BATCH_CELLS = 50_000
BATCH_ROWS = 200
ZONE_SAMPLE = 10_000


@dataclass(frozen=True)
class SplitRows:
    """Many rows of delimited text that PyArrow has split, with the line of each."""

    lines: Indices
    columns: list[Any]
    empty_lines: list[int]
    last_with_cells: int
    """The last of the empty rows that has separators, or 0."""
    next_line: int


def build_table(
    names: Sequence[str],
    rows: Rows,
    unit: str,
    options: ReadOptions,
    limits: Limits,
    use_arrow: bool,
    parts: Iterator[Row | SplitRows] | None = None,
) -> Table:
    """Every row must have a cell for each name. `unit` is what the rows' places count.

    `parts` gives the same rows faster. With `use_arrow`, a long table is held by PyArrow.
    """
    limits.check_shape(0, len(names))
    notices: list[Notice] = []
    names = distinct_names(names, notices)
    places = array("q")
    chunks: list[list[Any]] = [[] for _ in names]
    for lines, batch in _batches(parts or rows(), len(names)):
        places.frombytes(np.asarray(lines, np.int64).tobytes())
        limits.check_shape(len(places), len(names))
        for column, chunk in zip(chunks, batch, strict=True):
            column.append(chunk)
            if use_arrow and len(column) > 1:
                from separatrix.models.tables.arrow import string_array

                column[-2:] = [string_array(c) if isinstance(c, list) else c for c in column[-2:]]
    if not places:
        raise InvalidInputError("the table has column names but no rows")

    def locate(row: int) -> str:
        return f"{unit} {places[row]}"

    def cells_of(name: str, column: list[Any]) -> Cells:
        if isinstance(column[0], list):
            return Cells(name, *encode_text(list(chain.from_iterable(column))), options)
        from separatrix.models.tables.arrow import read_cells

        return read_cells(name, column, options)

    # Each column's chunks are let go once it is read.
    cells = [cells_of(name, chunks.pop(0)) for name in names]
    guessed = choose_styles(cells, options, locate)
    columns = [each.column() for each in cells]
    numeric = [each for each, column in zip(cells, columns, strict=True) if column.kind == "number"]
    notices += _number_notices(numeric, guessed)
    notices += zone_notices(columns)
    if options.missing_values is None:
        columns = _share_gaps(cells, columns, notices)
    marks = {each.style.decimal for each in cells}
    reading = options.using(decimal=marks.pop()) if len(marks) == 1 else options
    return Table(
        columns,
        len(places),
        reading,
        notices,
        locate,
        lambda: (row for _, row in rows()),
        places=places,
    )


def _batches(parts: Iterator[Any], width: int) -> Iterator[tuple[Any, list[Any]]]:
    """The places of some rows, and their cells by column."""
    for kind, run in groupby(parts, type):
        if kind is SplitRows:
            yield from ((block.lines, block.columns) for block in run)
        while batch := list(islice(run, max(BATCH_CELLS // width, BATCH_ROWS))):
            flat = list(chain.from_iterable(row for _, row in batch))
            yield [line for line, _ in batch], [flat[index::width] for index in range(width)]


def _share_gaps(cells: list[Cells], columns: list[Column], notices: list[Notice]) -> list[Column]:
    """A file tends to spell its gaps one way, so a column of words follows the other columns."""
    spellings: set[str] = set()
    for each, column in zip(cells, columns, strict=True):
        spellings |= column.text().missing if column.kind in ("text", "empty") else each.gaps
    result = []
    changed: dict[str, list[str]] = {}
    for each, column in zip(cells, columns, strict=True):
        if column.kind == "text" and (doubtful := each.gaps & spellings - column.text().missing):
            text = column.text()
            gaps = {gap for gap in doubtful if not has_meaning_among(gap, text.values)}
            for gap in gaps:
                changed.setdefault(gap, []).append(column.name)
            result.append(column.with_text(replace(text, missing=text.missing | gaps)))
        else:
            result.append(column)
    for gap, names in sorted(changed.items()):
        cause = f"{quoted(gap)} was read as a gap in {listed(names)}, as it is in other columns"
        remedy = setting("missing_values", None, "if it is a value")
        notices.append(Notice.of("shared_gaps", cause, remedy, columns=names))
    return result


def _number_notices(columns: Sequence[Cells], guessed: Sequence[Cells]) -> Iterator[Notice]:
    doubtful = set(guessed)
    for cells in columns:
        if cells in doubtful:
            value = cells.evidence.ambiguous or ""
            other = "comma" if cells.style.decimal == "." else "point"
            yield Notice.of(
                "decimal_guessed",
                f"{quoted(value)} in column {quoted(cells.name)} was read as "
                f"{cells.style.parse(value):.15g}",
                setting("decimal", other, "if that is wrong"),
                column=cells.name,
            )
    forms: dict[str, list[str]] = {}
    for cells in columns:
        for form in _unusual_forms(cells):
            forms.setdefault(form, []).append(cells.name)
    for form, names in forms.items():
        remedies = [setting("decimal", None, "if that is wrong")] if "marks" in form else []
        yield Notice.of("number_format", f"{form} in {listed(names)}", *remedies, columns=names)


def _unusual_forms(cells: Cells) -> Iterator[str]:
    joined = "\n".join(cells.bare) + "\n"
    if cells.is_duration:
        yield "durations were read as seconds"
    elif cells.unit:
        yield f"numbers were read without their {quoted(cells.unit)}"
    if "(" in joined or "-\n" in joined:
        yield "brackets or a trailing minus were read as negative"
    if "-" in cells.gaps and cells.options.missing_values is None and 0 not in cells.parsed:
        yield "a dash was read as a gap, and not as the zero of Excel's Accounting format,"
    if cells.options.decimal is None:
        if cells.style.decimal == "," and "," in joined:
            yield "commas were read as decimal marks"
        if ("," if cells.style.decimal == "." else ".") in joined or " " in joined:
            yield "thousands marks were removed"


def zone_notices(columns: Iterable[Column]) -> Iterator[Notice]:
    for column in columns:
        values = column.text().values if column.kind == "date" else []
        sample = values[:: 1 + len(values) // ZONE_SAMPLE]
        if zones := sorted({zone for value in sample if (zone := unknown_zone(value))}):
            cause = (
                f"{listed(zones)} in column {quoted(column.name)} names no one time zone, so the "
                "times were read as written; an offset such as +05:30 would be obeyed"
            )
            yield Notice.of("unknown_zone", cause, column=column.name)


def distinct_names(names: Iterable[str], notices: list[Notice]) -> list[str]:
    """Names are matched ignoring case, so they must differ in more than that."""
    wanted = [tidy(name) for name in names]
    reserved = {name.casefold() for name in wanted}
    copies: dict[str, int] = {}
    result, renamed = [], []
    for position, given in enumerate(wanted, 1):
        name = stem = given or f"x{position}"
        key = stem.casefold()
        if key in copies or (not given and key in reserved):
            while name.casefold() in reserved:
                copies[key] = copies.get(key, 1) + 1
                name = f"{stem}_{copies[key]}"
            renamed.append(name)
        copies.setdefault(key, 1)
        reserved.add(name.casefold())
        result.append(name)
    if renamed:
        message = f"repeated column names were numbered: {listed(renamed)}"
        notices.append(Notice.of("renamed_columns", message, columns=renamed[:20]))
    return result
