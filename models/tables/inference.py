"""Works out each column's kind, gaps and way of writing numbers from its distinct values."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Floats, Indices
from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import setting
from separatrix.models.tables.cells import BOOLEANS, MISSING, missing_among_words, tidy
from separatrix.models.tables.dates import words_among_dates
from separatrix.models.tables.durations import SECONDS, are_durations, parse_duration
from separatrix.models.tables.numerals import (
    COMMA,
    LEADING_ZERO,
    POINT,
    Style,
    are_plain_numbers,
    is_number,
    shared_unit,
    split_unit,
    without_unit,
)
from separatrix.models.tables.options import Mark, ReadOptions
from separatrix.models.tables.table import NO_ROWS, Column, Kind, Text
from separatrix.models.wording import quoted

POINT_OR_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
PADDED_FRACTION = 0.1


@dataclass(frozen=True)
class MarkEvidence:
    """What a column says about the decimal mark."""

    mark: Mark | None = None
    ambiguous: str | None = None
    """A value such as 1,234, whose meaning depends on which mark is decimal."""


def encode_text(cells: Sequence[str]) -> tuple[NDArray[np.int32], list[str]]:
    """Each cell's code, or -1 if it is empty, and the distinct values that the codes index."""
    known = {"": -1}
    code_of = {cell: known.setdefault(tidy(cell), len(known) - 1) for cell in dict.fromkeys(cells)}
    return np.fromiter(map(code_of.__getitem__, cells), np.int32, len(cells)), list(known)[1:]


class Cells:
    """One column as codes into its distinct values. This alone decides what cells mean."""

    def __init__(
        self,
        name: str,
        codes: NDArray[np.int32],
        values: list[str],
        options: ReadOptions,
        may_be_gaps: list[str] | None = None,
    ) -> None:
        self.name, self.codes, self.values, self.options = name, codes, values, options
        if options.missing_values is None:
            suspects = values if may_be_gaps is None else may_be_gaps
            self.gaps = frozenset(value for value in suspects if value.lower() in MISSING)
        else:
            self.gaps = frozenset(options.missing_values).intersection(values)
        self.present = [v for v in values if v not in self.gaps] if self.gaps else values
        self.unit = shared_unit(self.present)
        self.bare = self.present
        if self.unit:
            self.bare = [without_unit(value, self.unit) for value in self.present]
        self.style = POINT
        # With one unit throughout, as in "3 days", the numbers stay in that unit.
        self.is_duration = not (self.unit and all(self.bare)) and are_durations(self.present)
        if self.is_duration:
            self.unit, self.bare = SECONDS, []

    @cached_property
    def evidence(self) -> MarkEvidence:
        joined = "".join(self.bare)
        if "." not in joined and "," not in joined:
            return MarkEvidence()
        if are_plain_numbers(self.bare):
            pointed = [value for value in self.bare if "." in value]
            ambiguous = next(filter(POINT_OR_THOUSANDS.fullmatch, pointed), None)
            sure = not all(map(POINT_OR_THOUSANDS.fullmatch, pointed))
            return MarkEvidence("." if sure else None, ambiguous)
        votes = {".": 0, ",": 0}
        ambiguous = None
        words = 0
        for value in self.bare:
            if not is_number(value):
                words += 1
                if 2 * words > len(self.bare):
                    return MarkEvidence()
            elif "." in value or "," in value:
                as_point, as_comma = POINT.parse(value), COMMA.parse(value)
                if math.isnan(as_point) != math.isnan(as_comma):
                    votes["," if math.isnan(as_point) else "."] += 1
                elif not math.isnan(as_point) and (ambiguous is None or "." in value):
                    ambiguous = value
        if not any(votes.values()):
            return MarkEvidence(None, ambiguous)
        return MarkEvidence("," if votes[","] > votes["."] else ".", ambiguous)

    @cached_property
    def parsed(self) -> list[float]:
        if self.is_duration:
            return list(map(parse_duration, self.present))
        return [self.style.parse(value) for value in self.bare]

    @cached_property
    def kind(self) -> Kind:
        if not self.present:
            return "empty"
        if self.is_duration:
            return "number"
        if is_number(self.bare[0]) and not any(map(math.isnan, self.parsed)):
            return "text" if are_codes(self.present) else "number"
        if all(value.lower() in BOOLEANS for value in self.present):
            return "boolean"
        words = words_among_dates(self.present)
        if words is None or len(words) == len(self.present):
            return "text"
        return "text" if words and 2 * self._count(words) >= self._count(self.present) else "date"

    def _count(self, values: Sequence[str]) -> int:
        """How many rows hold one of these values."""
        wanted = set(values)
        return int(np.array([*(value in wanted for value in self.values), False])[self.codes].sum())

    def numbers(self) -> tuple[Floats, Indices]:
        parsed = iter(self.parsed)
        gap = [value in self.gaps for value in self.values]
        # The extra last entry is what code -1 picks.
        by_code = np.array([*(math.nan if is_gap else next(parsed) for is_gap in gap), math.nan])
        stray = ~(np.isfinite(by_code) | [*gap, True])
        by_code[stray] = math.nan
        return by_code[self.codes], np.flatnonzero(stray[self.codes]) if stray.any() else NO_ROWS

    def text(self) -> Text:
        return self.text_of(self.kind)

    def text_of(self, kind: Kind) -> Text:
        """The text of a column of this kind, on which the spellings of a gap depend."""
        missing = self.gaps
        if missing and kind in ("text", "empty") and self.options.missing_values is None:
            missing = missing_among_words(self.values)
        return Text(self.codes, self.values, missing)

    def column(self) -> Column:
        return Column(self.name, self.kind, self.numbers, self.text, self.unit)

    def first_row(self, value: str) -> int:
        code = next(
            i for i, known in enumerate(self.values) if value in (known, split_unit(known)[0])
        )
        return int(np.argmax(self.codes == code))


def are_codes(numerals: Sequence[str]) -> bool:
    """Whether leading zeros matter here, as in postcodes. One 05 among numbers is not enough."""
    padded = len(LEADING_ZERO.findall("\n".join(numerals)))
    one_width = padded > 0 and len(set(map(len, numerals))) == 1
    return one_width or padded >= PADDED_FRACTION * len(numerals)


def given_mark(options: ReadOptions) -> Mark | None:
    if options.decimal and options.decimal == options.thousands:
        raise InvalidInputError.at(["thousands"], "decimal and thousands must be different marks")
    implied: dict[str | None, Mark] = {",": ".", ".": ","}
    return options.decimal or implied.get(options.thousands)


def choose_styles(
    columns: Sequence[Cells], options: ReadOptions, locate: Callable[[int], str]
) -> list[Cells]:
    """Gives each column its style. Returns the columns whose guess should be reported."""
    given = given_mark(options)
    shown = set() if given else {cells.evidence.mark for cells in columns} - {None}
    guessed = []
    for cells in columns:
        mark = given or _shown_mark(cells.evidence, shown, options)
        if mark is None:
            mark = _customary_mark(cells, shown, options, locate)
            if (
                options.separator not in (None, ",")
                or "," in shown
                or "," in (cells.evidence.ambiguous or "")
            ):
                guessed.append(cells)
        cells.style = Style(mark, options.thousands)
    return guessed


def _shown_mark(
    evidence: MarkEvidence, shown: set[Mark | None], options: ReadOptions
) -> Mark | None:
    """The mark that the column's own values show, or else that all other columns agree on."""
    if evidence.ambiguous is None:
        return evidence.mark or ("," if shown == {","} else ".")
    mark = evidence.mark or (next(iter(shown)) if len(shown) == 1 else None)
    # In a workbook, JSON or comma-separated text, 1.234 may well be plain, whatever is beside it.
    if mark == "," and "." in evidence.ambiguous and options.separator in (None, ","):
        return None
    return mark


def _customary_mark(
    cells: Cells, shown: set[Mark | None], options: ReadOptions, locate: Callable[[int], str]
) -> Mark:
    value = cells.evidence.ambiguous or ""
    if cells.evidence.mark is None and shown != {","}:
        if "." in value or options.separator == ",":
            return "."
        if options.separator == ";":
            return ","
    raise InvalidInputError.at(
        ["decimal"],
        f"{locate(cells.first_row(value))}, column {quoted(cells.name)}: {quoted(value)} could "
        "have decimals or thousands",
        setting("decimal", "point"),
        setting("decimal", "comma"),
    )
