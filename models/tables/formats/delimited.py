"""CSV, TSV and columns aligned with spaces."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, count, dropwhile, islice

from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import Notice, setting
from separatrix.models.tables.columns import Row, SplitRows
from separatrix.models.tables.formats.quotes import (
    has_stray_quotes,
    rows_with_bare_words,
    with_apostrophes_doubled,
)
from separatrix.models.tables.grid import Body, read_grid
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.numerals import is_number
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.source import LONGEST_LINE, Line, Source, checked_lines
from separatrix.models.tables.table import Table

SEPARATORS = "\t;|,"  # A tie goes to the earlier, since commas also turn up inside values.
SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
SAMPLE_LINES = 100
SAMPLE_CHARACTERS = 1 << 20
BLOCK_CHARACTERS = 1 << 22


def read_delimited(
    source: Source, options: ReadOptions, limits: Limits, expected: Sequence[str] | None
) -> Table:
    start = source.start(SAMPLE_CHARACTERS)
    declared = SEP_LINE.match(start)
    skipped = max(options.skip_rows or 0, bool(declared))
    sample = [line + "\n" for line in start.split("\n")[skipped : skipped + SAMPLE_LINES]]
    known = options.separator
    if not known and declared and declared[1] not in "\"'\0":
        known = declared[1]
    elif not known and start.partition("\n")[0].strip() in (expected or ()):
        known = ","  # a lone column, whose name may hold spaces
    if known in (None, "\t") and not options.quote and has_stray_quotes(source.lines, skipped):
        known, options = "\t", options.using(quote="none")
    bare_rows = None
    if _may_guess_quote(options, expected) and "'" in (text := "".join(sample)):
        bare_rows = rows_with_bare_words(text, known or guess_separator(sample, "'"))
    if bare_rows == []:
        options = options.using(quote="'")
    quote = options.quote or '"'
    separator = known or guess_separator(sample, quote)

    def rows() -> Iterator[Row]:
        return split_lines(
            dropwhile(lambda line: line[0] <= skipped, source.lines()), separator, quote
        )

    in_blocks = None
    if source.large and separator != " " and separator.isascii():
        in_blocks = partial(_rows_and_blocks, source, separator, quote, skipped)
    used = options.using(separator=separator)
    table = read_grid(rows, "line", used, limits, expected, source.large, in_blocks)
    only_words = all(column.kind == "text" for column in table.columns)
    if separator == " " and only_words and not options.separator:
        remedy = setting("separator", "tab", "if each is one value")
        table.notices.append(Notice.of("separator", "the lines were split at spaces", remedy))
    if bare_rows == [0] and not expected:
        cause = "the text is in single quotes, but for the first row"
        table.notices.append(Notice.of("quote", cause, setting("quote", "'", "to drop them")))
    return table


def _may_guess_quote(options: ReadOptions, expected: Sequence[str] | None) -> bool:
    """Not if a model's names hold quotes, nor in a `Table.reading`, which has all of the layout."""
    layout = options.separator, options.header, options.skip_rows, options.skip_footer
    settled = options.quote or None not in layout
    return not (settled or any(name.startswith("'") for name in expected or ()))


def _rows_and_blocks(
    source: Source, separator: str, quote: str, skipped: int, body: Body
) -> Iterator[Row | SplitRows]:
    from separatrix.models.tables.formats.blocks import split_block

    # Each column of a block has a fixed cost, so a wide table gets larger blocks.
    size = BLOCK_CHARACTERS * min(1 + body.width // 200, 8)
    with source.text() as file:
        numbers = count(1)
        lines = checked_lines(file, numbers)
        yield from split_lines(islice(lines, skipped, body.first_line), separator, quote, lines)
        while text := file.read(size) + file.readline(LONGEST_LINE):
            first_line = next(numbers)
            block, rest = split_block(text, first_line, separator, quote, body)
            if block:
                yield block
            numbers = count(block.next_line if block else first_line)
            lines = checked_lines(io.StringIO(rest), numbers)
            yield from split_lines(lines, separator, quote, checked_lines(file, numbers))


def split_lines(
    lines: Iterator[Line], separator: str, quote: str, more: Iterable[Line] = ()
) -> Iterator[Row]:
    """Splits row by row. `more` is read only to finish a quoted field."""
    if separator == " ":
        lines = ((number, line.replace("\t", " ").strip() + "\n") for number, line in lines)
    following = chain(lines, more)
    for number, line in lines:
        # Splitting is several times faster than the csv module, and the same without quotes.
        if line.isspace() and separator not in line:
            yield number, []
        elif quote == "none" or quote not in line:
            yield number, line.split() if separator == " " else line.rstrip("\n").split(separator)
        else:
            yield number, _quoted_row(number, line, following, separator, quote)


def _quoted_row(
    number: int, line: str, following: Iterator[Line], separator: str, quote: str
) -> list[str]:
    if quote == "'":
        line = with_apostrophes_doubled(line, separator)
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
            f"line {number}: a quoted field cannot be read ({error}); close the quote",
            setting("quote", "none", "if quotes are ordinary text"),
        ) from None
    return row


def guess_separator(lines: list[str], quote: str) -> str:
    """The one that splits the most lines into the same number of fields."""
    lines = [line for line in lines if not line.startswith(("#", "```"))] or lines
    text = "".join(lines)
    agreement = {
        each: _agreement(_sample(lines, each, quote)) for each in SEPARATORS if each in text
    }
    best = max(agreement, key=agreement.__getitem__, default=",")
    if agreement.get(best, 0) < 0.8 and " " in text:
        rows = _sample(lines, " ", quote)
        spaced = _agreement(rows)
        # Words alone, evenly spaced, are more likely one column of names.
        aligned = spaced == 1 or any(is_number(cell) for row in rows for cell in row)
        if aligned and spaced > max(agreement.get(best, 0), 0.5):
            return " "
    return best if agreement.get(best, 0) else ","


def _sample(lines: list[str], separator: str, quote: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(InvalidInputError):  # The sample may end inside a quoted field.
        for _, row in split_lines(enumerate(lines), separator, quote):
            if len(row) > 1 or "".join(row).strip():
                rows.append(row)
    return rows


def _agreement(rows: list[list[str]]) -> float:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values()) / len(rows) if widths else 0
