"""Quotes around the fields of delimited text, which must be told from those inside its cells."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice

from separatrix.models.tables.layout import Shape, shape, usual_width

APOSTROPHE = re.compile(r"''|\\?'")
WRAPPED = "\0"
QUOTED_FIELD = re.compile(r'"(?:[^"]|"")*+"')
LINES_FOR_STRAY_QUOTES = 100_000


@cache
def _field(separator: str) -> re.Pattern[str]:
    """A field that opens with a quote. Only a quote at the field's end closes it."""
    mark = r"[ \t]" if separator == " " else re.escape(separator)
    end = rf"(?:{mark}|$)" if separator == " " else rf" *+(?:{mark}|$)"
    start = rf"(?:^|{mark})" if separator == " " else rf"(?:^|{mark}) *+"
    return re.compile(rf"({start})'((?:[^']++|''|'(?!{end}))*+)('?)", re.MULTILINE)


def with_apostrophes_doubled(line: str, separator: str) -> str:
    """Writes 'O'Neil' and 'O\\'Neil' as the csv module expects them."""

    def doubled(found: re.Match[str]) -> str:
        return found[1] + "'" + APOSTROPHE.sub("''", found[2]) + found[3]

    return _field(separator).sub(doubled, line)


def rows_with_bare_words(text: str, separator: str) -> list[int] | None:
    """Which of the table's rows have a word outside single quotes. None if nothing is in them."""
    masked = _field(separator).sub(lambda found: found[1] + WRAPPED if found[3] else found[0], text)
    lines = [line for line in masked.split("\n") if line.strip() and line[0] != "#"]
    rows = [line.split(None if separator == " " else separator) for line in lines]
    width = usual_width(rows or [[]])
    # Titles and notes are shorter than the table's rows, or padded with empty cells.
    rows = [
        row for row in rows if len(row) == width and (width < 3 or any(map(str.strip, row[1:])))
    ]
    if not any(WRAPPED in cell for row in rows for cell in row):
        return None
    return [
        index
        for index, row in enumerate(rows)
        if any(WRAPPED not in cell and shape(cell) is Shape.WORD for cell in row)
    ]


def has_stray_quotes(lines: Callable[[], Iterator[tuple[int, str]]], skipped: int) -> bool:
    """Whether every line has the same tabs, and double quotes are only part of its text.

    Programs that write messages with tabs between the fields often quote nothing.
    """
    widths, proper, stray = set(), 0, 0
    for _, line in islice(lines(), skipped, LINES_FOR_STRAY_QUOTES):
        if line.isspace():
            continue
        widths.add(line.count("\t"))
        if widths != {max(*widths, 1)}:
            return False
        if '"' in line:
            opened = [field for field in map(str.strip, line.split("\t")) if field[:1] == '"']
            closed = sum(bool(QUOTED_FIELD.fullmatch(field)) for field in opened)
            proper, stray = proper + closed, stray + len(opened) - closed
    # A program that quotes fields makes few mistakes, while people leave many quotes open.
    return 10 * stray > proper
