"""CSV, TSV and columns aligned with spaces."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from ...base.records import Notice
from ...errors import InvalidInputError
from ..columns import Row
from ..grid import read_grid
from ..limits import Limits
from ..numerals import is_number
from ..options import ReadOptions
from ..source import Source
from ..table import Table

SEPARATORS = "\t;|,"  # A tie goes to the earlier, since commas also turn up inside values.
SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
SAMPLE_LINES = 100
SAMPLE_CHARACTERS = 1 << 20


def read_delimited(
    source: Source, options: ReadOptions, limits: Limits, expected: Sequence[str] | None
) -> Table:
    encoding = options.encoding or "utf-8"
    start = source.start(encoding, SAMPLE_CHARACTERS)
    declared = SEP_LINE.match(start)
    skipped = max(options.skip_rows or 0, bool(declared))
    quote = options.quote or '"'
    if options.separator:
        separator = options.separator
    elif declared and declared[1] not in "\"'\0":
        separator = declared[1]
    elif start.partition("\n")[0].strip() in (expected or ()):
        separator = ","  # a lone column, whose name may hold spaces
    else:
        sample = start.split("\n")[skipped : skipped + SAMPLE_LINES]
        separator = guess_separator([line + "\n" for line in sample], quote)

    def rows() -> Iterator[Row]:
        lines = islice(source.lines(encoding), min(skipped, 2**31), None)
        return split_lines(lines, separator, quote, skipped)

    table = read_grid(rows, "line", options.using(separator=separator), limits, expected)
    only_words = all(column.kind == "text" for column in table.columns)
    if separator == " " and only_words and not options.separator:
        message = "the lines were split at spaces; if each is one value, pass separator=tab"
        table.notices.append(Notice(code="separator", message=message))
    return table


def split_lines(
    lines: Iterable[str], separator: str, quote: str, skipped: int = 0
) -> Iterator[Row]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    numbered = enumerate(lines, skipped + 1)
    for number, line in numbered:
        # Splitting is several times faster than the csv module, and the same without quotes.
        if line.isspace() and separator not in line:
            yield number, []
        elif quote == "none" or quote not in line:
            yield number, line.split() if separator == " " else line.rstrip("\n").split(separator)
        else:
            yield number, _quoted_row(number, line, numbered, separator, quote)


def _quoted_row(
    number: int, line: str, following: Iterator[tuple[int, str]], separator: str, quote: str
) -> list[str]:
    used = [line]

    def lines() -> Iterator[str]:
        yield line
        for _, more in following:
            used.append(more)
            yield more
        raise csv.Error("it is never closed")

    def split(text: Iterable[str], strict: bool) -> list[str]:
        return next(
            csv.reader(
                text, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=strict
            )
        )

    try:
        row = split(lines(), strict=False)
        if len(used) > 1:
            # Two stray quotes would swallow the rows between them, so hold this one to the rules.
            split([*used[:-1], re.sub(f"{quote} +", quote, used[-1])], strict=True)
    except csv.Error as error:
        raise InvalidInputError.at(
            ["quote"],
            f"line {number}: a quoted field cannot be read ({error}); close the quote, or pass "
            "quote=none if quotes are ordinary text",
        ) from None
    return row


def guess_separator(lines: list[str], quote: str) -> str:
    """The one that splits the most lines into the same number of fields."""
    lines = [line for line in lines if not line.startswith(("#", "```"))] or lines
    text = "".join(lines)
    shares = {each: _agreement(_sample(lines, each, quote)) for each in SEPARATORS if each in text}
    best = max(shares, key=shares.__getitem__, default=",")
    if shares.get(best, 0) < 0.8 and " " in text:
        rows = _sample(lines, " ", quote)
        share = _agreement(rows)
        # Words alone, evenly spaced, are more likely one column of names.
        aligned = share == 1 or any(is_number(cell) for row in rows for cell in row)
        if aligned and share > max(shares.get(best, 0), 0.5):
            return " "
    return best if shares.get(best, 0) else ","


def _sample(lines: list[str], separator: str, quote: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(InvalidInputError):  # The sample may end inside a quoted field.
        for _, row in split_lines(lines, separator, quote):
            if len(row) > 1 or "".join(row).strip():
                rows.append(row)
    return rows


def _agreement(rows: list[list[str]]) -> float:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values()) / len(rows) if widths else 0
