"""Gathers rows of text into columns a chunk at a time, so that memory stays near 8 bytes a cell."""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from ..base.arrays import Floats, Indices
from ..base.messages import listed, quoted
from ..base.records import Notice
from ..errors import InvalidInputError
from .cells import MISSING, tidy
from .inference import Cells, settle_styles
from .limits import Limits
from .numerals import LEADING_ZERO, Style
from .options import ReadOptions
from .table import NO_ROWS, Column, Table, Text

Row = tuple[int, list[str]]
"""A row's place in the file, counted from 1, and its cells."""
Rows = Callable[[], Iterator[Row]]
"""Reads the rows from the start, each time that it is called."""

FIRST_CHUNK_CELLS = 200_000
CHUNK_CELLS = 20_000  # small enough to stay in the processor's cache
FEW_VALUES = 100


class TextBuilder:
    def __init__(self) -> None:
        self.codes = array("i")
        self.known = {"": -1}

    def add(self, cells: Sequence[str]) -> None:
        known = self.known
        code = {cell: known.setdefault(tidy(cell), len(known) - 1) for cell in dict.fromkeys(cells)}
        self.codes.extend(map(code.__getitem__, cells))

    def cells(self, name: str, options: ReadOptions) -> Cells:
        return Cells(name, np.array(self.codes, np.int32), list(self.known)[1:], options)


class NumberBuilder:
    """Keeps only the numbers of a column that began as numbers, until a cell says otherwise."""

    def __init__(self, start: Cells) -> None:
        # Without evidence, a later 1,234 must be judged with the whole column in view.
        self.style = start.style if start.evidence.mark else Style(start.style.decimal, "none")
        self.missing = start.options.missing_values
        self.numbers = array("d", start.numbers()[0].tobytes())
        self.failed = False

    def add(self, cells: Sequence[str]) -> None:
        if self.failed:
            return
        numbers = None if self.missing else self.style.parse_plain(cells)
        if numbers is None:
            numbers = np.array([self._parse(tidy(cell)) for cell in cells])
        whole = np.flatnonzero(numbers == np.floor(numbers)).tolist()
        self.failed |= bool(LEADING_ZERO.search("\n".join([cells[row] for row in whole])))
        self.numbers.frombytes(numbers.tobytes())

    def _parse(self, cell: str) -> float:
        if cell.lower() in MISSING if self.missing is None else not cell or cell in self.missing:
            return math.nan
        number = self.style.parse(cell)
        self.failed |= not math.isfinite(number)
        return number

    def agrees_with(self, style: Style) -> bool:
        return not self.failed and style.decimal == self.style.decimal

    def result(self) -> tuple[Floats, Indices]:
        numbers = np.frombuffer(self.numbers)
        numbers.flags.writeable = False
        return numbers, NO_ROWS


def build_table(
    names: Sequence[str], rows: Rows, unit: str, options: ReadOptions, limits: Limits
) -> Table:
    """Every row must have a cell for each name. `unit` is what the rows' places count."""
    limits.check_shape(0, len(names))
    notices: list[Notice] = []
    names = distinct_names(names, notices)
    places = array("q")

    def locate(row: int) -> str:
        return f"{unit} {places[row]}"

    def reread(indices: Sequence[int]) -> list[Cells]:
        builders = {index: TextBuilder() for index in indices}
        for _, chunk in _chunks(rows(), len(names)):
            for index, builder in builders.items():
                builder.add(chunk[index])
        return [builder.cells(names[index], options) for index, builder in builders.items()]

    def text_of(index: int) -> Text:
        [again] = reread([index])
        return Text(again.codes, again.values, again.gaps)

    texts = {index: TextBuilder() for index in range(len(names))}
    numeric: dict[int, NumberBuilder] = {}
    cells: dict[int, Cells] = {}
    for number, (lines, chunk) in enumerate(_chunks(rows(), len(names))):
        if number == 1:
            cells = {index: text.cells(names[index], options) for index, text in texts.items()}
            numeric = _number_builders(cells, options, locate)
            texts = {index: text for index, text in texts.items() if index not in numeric}
        places.extend(lines)
        limits.check_shape(len(places), len(names))
        for index, column in enumerate(chunk):
            (numeric.get(index) or texts[index]).add(column)
    if not places:
        raise InvalidInputError("the table has column names but no rows")

    cells.update({index: text.cells(names[index], options) for index, text in texts.items()})
    while True:
        guessed = settle_styles(list(cells.values()), options, locate)
        failed = [i for i, builder in numeric.items() if not builder.agrees_with(cells[i].style)]
        if not failed:
            break
        cells.update(zip(failed, reread(failed), strict=True))
        numeric = {index: builder for index, builder in numeric.items() if index not in failed}
    columns = [
        Column(name, "number", numeric[index].result, partial(text_of, index))
        if index in numeric
        else cells[index].column()
        for index, name in enumerate(names)
    ]
    notices += _number_notices([c for c in cells.values() if c.kind == "number"], guessed)
    marks = {each.style.decimal for each in cells.values()}
    reading = options.using(decimal=marks.pop()) if len(marks) == 1 else options
    return Table(columns, len(places), reading, notices, locate, lambda: (row for _, row in rows()))


def _chunks(rows: Iterator[Row], width: int) -> Iterator[tuple[list[int], list[list[str]]]]:
    size = FIRST_CHUNK_CELLS
    while True:
        lines: list[int] = []
        flat: list[str] = []
        for line, row in islice(rows, max(size // width, 200)):
            lines.append(line)
            flat += row
        if not lines:
            return
        yield lines, [flat[index::width] for index in range(width)]
        size = CHUNK_CELLS


def _number_builders(
    start: dict[int, Cells], options: ReadOptions, locate: Callable[[int], str]
) -> dict[int, NumberBuilder]:
    """For the columns whose first chunk is varied numbers that can be read without refusal."""
    sure = {
        index: cells
        for index, cells in start.items()
        if len(cells.values) > FEW_VALUES
        and not cells.unit
        and (cells.evidence.mark or "," not in (cells.evidence.doubtful or ""))
    }
    settle_styles(list(sure.values()), options, locate)
    return {
        index: NumberBuilder(cells)
        for index, cells in sure.items()
        if cells.kind == "number" and not len(cells.numbers()[1])
    }


def _number_notices(columns: Sequence[Cells], guessed: Sequence[Cells]) -> Iterator[Notice]:
    for cells in columns:
        if cells in guessed:
            value = cells.evidence.doubtful or ""
            yield Notice(
                code="decimal_guessed",
                message=f"{quoted(value)} in column {quoted(cells.name)} was read as "
                f"{cells.style.parse(value):.15g}; if that is wrong, set decimal=point or comma",
            )
    forms: dict[str, list[str]] = {}
    for cells in columns:
        for form in _unusual_forms(cells):
            forms.setdefault(form, []).append(cells.name)
    for form, names in forms.items():
        yield Notice(code="number_format", message=f"{form} in {listed(names)}")


def _unusual_forms(cells: Cells) -> Iterator[str]:
    joined = "\n".join(cells.bare) + "\n"
    if cells.unit:
        yield f"numbers were read without their {quoted(cells.unit)}"
    if "(" in joined or "-\n" in joined:
        yield "brackets or a trailing minus were read as negative"
    if "-" in cells.gaps and cells.options.missing_values is None and 0 not in cells.parsed:
        yield "a dash was read as a gap, and not as the zero of Excel's Accounting format,"
    if cells.options.decimal is None:
        if cells.style.decimal == "," and "," in joined:
            yield "commas were read as decimal marks (option decimal)"
        if ("," if cells.style.decimal == "." else ".") in joined or " " in joined:
            yield "thousands marks were removed (options decimal and thousands)"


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
        notices.append(Notice(code="renamed_columns", message=message))
    return result
