"""Finds the table among the titles, units, totals and notes that people put around it."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise
from statistics import median_high

from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import setting
from separatrix.models.tables.cells import BOOLEANS, MISSING, tidy
from separatrix.models.tables.columns import Row
from separatrix.models.tables.dates import DATE
from separatrix.models.tables.numerals import POINT, is_number
from separatrix.models.tables.options import ReadOptions
from separatrix.models.wording import quoted

MOST_TITLES = 30
SENTENCE_WORDS = 5
MIN_ROWS_BELOW = 2
LONGEST_QUESTION = 300
# Qualtrics ends its header with a row of these.
IMPORT_ID = re.compile(r"""\{["']ImportId["']""")
TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe|gesamt", re.IGNORECASE)
NOTE_START = re.compile(r"#|```|\*|(source|notes?)\b.*:|\(\d+ rows?", re.IGNORECASE)


class Shape(Enum):
    GAP = auto()
    VALUE = auto()
    WORD = auto()


def shape(cell: str) -> Shape:
    cell = cell.strip()
    lower = cell.lower()
    if lower in MISSING:
        return Shape.GAP
    if lower in BOOLEANS or is_number(cell) or DATE.fullmatch(cell):
        return Shape.VALUE
    return Shape.WORD


def filled(row: Sequence[str]) -> list[str]:
    return [text for cell in row if (text := cell.strip())]


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    lengths = Counter(map(len, rows))
    return max(lengths, key=lambda length: (lengths[length] * (length > 1), length))


class Layout:
    """Judges rows against a sample: the first rows of the file that are not empty."""

    def __init__(self, sample: list[Row], options: ReadOptions) -> None:
        self.lines = [line for line, _ in sample]
        self.rows = [[tidy(cell) for cell in row] for _, row in sample]
        self.options = options
        given = options.missing_values or ()
        self.shapes = [[Shape.GAP if c in given else shape(c) for c in row] for row in self.rows]
        self.counts = [len(filled(row)) for row in self.rows]
        self.width = usual_width(self.rows)
        self.usual = median_high([count for count in self.counts if count > 1] or [1])
        balance = [0] * self.width
        for shapes, count in zip(self.shapes[1:], self.counts[1:], strict=True):
            if len(shapes) == self.width and 2 * count > self.usual:
                for column, found in enumerate(shapes):
                    balance[column] += 2 * (found is Shape.VALUE) - (found is Shape.WORD)
        self.typed = {column for column, lead in enumerate(balance) if lead > 0}
        """The columns of numbers, dates or booleans."""

    def find_start(self, expected: Sequence[str] | None, unit: str) -> tuple[int, bool]:
        """The index of the table's first row, and whether that row is a header."""
        header = self.options.header
        searched = range(
            1 if self.options.skip_rows is not None else min(len(self.rows), MOST_TITLES)
        )
        if header is not False:
            found = self._named_row(searched, expected or ())
            if found is None:
                found = self._row_of_words(searched)
            if found is not None:
                return found, True
        start = next((index for index in searched if not self._is_title(index)), 0)
        if header is None and len(searched) > 1 and self._is_counts(start):
            return start + 1, False
        return start, self._is_header(start, expected, unit) if header is None else header

    def _named_row(self, searched: range, expected: Sequence[str]) -> int | None:
        names = {tidy(name).casefold() for name in expected}
        hits = [len(names.intersection(map(str.casefold, self.rows[index]))) for index in searched]
        best = hits.index(max(hits))
        # Half of the names will do in a first row of words.
        lenient = best == 0 and hits[0] > 0 and Shape.VALUE not in self.shapes[0]
        return best if 2 * hits[best] + lenient > min(len(names), self.counts[best]) else None

    def _row_of_words(self, searched: range) -> int | None:
        """The fullest row that has words above values, unless data comes before it."""
        candidates = [
            index
            for index in searched
            if Shape.VALUE not in self.shapes[index]
            and Shape.WORD in self._typed_shapes(index)
            and not self._is_title(index)
        ]
        if not candidates:
            return None
        best = max(candidates, key=self.counts.__getitem__)
        set_apart = 0 < best <= 5 and self.lines[best] > self.lines[best - 1] + 1
        fuller = all(self.counts[i] < self.counts[best] or self._is_title(i) for i in range(best))
        data_above = sum(Shape.VALUE in self._typed_shapes(index) for index in range(best))
        data_below = len(self.rows) - best - 1
        if (fuller and data_above <= data_below) or (set_apart and not self._is_full_header(best)):
            return best
        return candidates[0] if candidates[0] == 0 else None

    def _is_full_header(self, before: int) -> bool:
        return any(
            Shape.VALUE not in self.shapes[index] and self.counts[index] >= self.counts[before]
            for index in range(before)
        )

    def _typed_shapes(self, index: int) -> list[Shape]:
        return [found for column, found in enumerate(self.shapes[index]) if column in self.typed]

    def _is_title(self, index: int) -> bool:
        row, shapes = self.rows[index], self.shapes[index]
        if row[0].startswith("```") or (row[0].startswith("#") and len(row) != self.width):
            return True
        if Shape.WORD not in shapes or (len(row) == self.width and self._fits(index)):
            return False
        if self._heads_indexed_rows(index):
            return False
        return 2 * self.counts[index] <= self.usual or (
            len(row) < self.width - 1 and Shape.VALUE not in shapes and self._gap_after(index)
        )

    def _heads_indexed_rows(self, index: int) -> bool:
        """pandas leaves a blank heading for each level of an index, which may be most of a row."""
        row = self.rows[index]
        return (
            len(row) == self.width
            and all(row[-self.counts[index] :])
            and index + 1 < len(self.rows)
            and self._fits(index + 1)
        )

    def _gap_after(self, index: int) -> bool:
        return self.lines[index + 1 : index + 2] > [self.lines[index] + 1]

    def _fits(self, index: int) -> bool:
        typed = self._typed_shapes(index)
        return Shape.VALUE in typed and Shape.WORD not in typed

    def _is_counts(self, index: int) -> bool:
        """scikit-learn and TensorFlow start their samples with: rows, features, class names."""
        row, shapes = self.rows[index], self.shapes[index]
        return (
            len(row) > 2
            and index + 1 < len(self.rows)
            and row[0].isdecimal()
            and row[1] == str(self.width - 1)
            and set(shapes[2:]) == {Shape.WORD}
            and Shape.WORD in self._typed_shapes(index)
        )

    def _is_header(self, index: int, expected: Sequence[str] | None, unit: str) -> bool:
        row, shapes = self.rows[index], self.shapes[index]
        below = self.rows[index + 1 :]
        words = [column for column, found in enumerate(shapes) if found is Shape.WORD]
        recurring = [c for c in words if any(other[c : c + 1] == [row[c]] for other in below)]
        values = [cell for cell, found in zip(row, shapes, strict=True) if found is Shape.VALUE]
        if not values:
            if self.typed:
                return bool(self.typed.intersection(words))
            if self._is_labelled_message(index):
                return False
            by_position = expected and len(row) <= len(expected) + 1
            return not by_position and 2 * len(recurring) < len(words)
        if not below or recurring:
            return False
        # Numbers can be names too: pandas' 0, 1, 2, or years, or wavelengths.
        if len(values) > 2 and values == [str(n) for n in range(len(values))]:
            return not all(cell.isdecimal() for other in below for cell in other[: len(values)])
        numbers = [POINT.parse(value) for value in values]
        steps = [b - a for a, b in pairwise(numbers)]
        ordered = all(step > 0 for step in steps) or (set(steps) == {-1} and numbers[0] > 1900)
        if self.typed.intersection(words):
            if (ordered and len(values) > 1) or len(self.typed.intersection(words)) > len(values):
                return True
            raise InvalidInputError.at(
                ["header"],
                f"{unit} {self.lines[index]} could be column names or data: it has numbers, but "
                f"{quoted(row[min(self.typed.intersection(words))])} above a column of values",
                setting("header", True),
                setting("header", False),
            )
        above_classes = any(
            4 * len({tuple(r[c : c + 1]) for r in below}) <= len(below) for c in words
        )
        return ordered and len(values) > 1 and above_classes

    def _is_labelled_message(self, index: int) -> bool:
        """A label and a sentence with a tab between, above more of the same."""
        rows = [row for row in self.rows[index:] if len(row) == 2]
        if self.options.separator != "\t" or rows[:1] != [self.rows[index]]:
            return False
        lengths = [[len(row[column].split()) for row in rows] for column in (0, 1)]
        return any(min(each[0], median_high(each)) >= SENTENCE_WORDS for each in lengths)

    def whole_header(self, start: int, expected: Sequence[str]) -> tuple[int, list[str], int]:
        """The header's first row, the names that it gives, and how many more rows it takes up.

        `start` is the row that looked most like the header.
        """
        given, known = self.options.units_row, set(expected)
        tops = [start - 1, start] if start and self.options.skip_rows is None else [start]
        for top in tops if given is not False else ():
            names = self._questions_and_choices(top)
            if names and len(known.intersection(names)) >= len(
                known.intersection(self.rows[start])
            ):
                return top, names, 1
        if given is False:
            return start, self.rows[start], 0
        for index in (start + 1, start + 2):
            if index < len(self.rows) and IMPORT_ID.match(self.rows[index][0]):
                return start, self.rows[start], index - start
        below = given or self._is_units(start + 1) or self._describes_columns(start + 1)
        return start, self.rows[start], int(below)

    def _questions_and_choices(self, top: int) -> list[str] | None:
        """The names in a header of two rows, each of which fills the other's blanks.

        SurveyMonkey writes a question once, above the first of its choices.
        """
        if top + 2 >= len(self.rows):
            return None
        upper, lower = self.rows[top : top + 2]
        if (
            len(upper) != len(lower)
            or not 1 < self.counts[top] < len(upper)
            or Shape.VALUE in self.shapes[top] + self.shapes[top + 1]
            or not all(a or b for a, b in zip(upper, lower, strict=True))
            or lower[0]
            or not all(row[0] for row in self.rows[top + 2 :])
        ):
            return None
        names, question = [], ""
        for above, below, following in zip(upper, lower, [*upper[1:], "end"], strict=True):
            question = above[:LONGEST_QUESTION] or question
            is_alone = above and (following or not below)
            names.append(above if is_alone else f"{question} - {below}")
        return names

    def _describes_columns(self, index: int) -> bool:
        """Whether this row, just below the header, has a survey's questions or kinds of answer."""
        if index + MIN_ROWS_BELOW >= len(self.rows) or Shape.VALUE in self.shapes[index]:
            return False
        row, below = self.rows[index], self.rows[index + 1 :]
        words = [column for column, found in enumerate(self.shapes[index]) if found is Shape.WORD]
        if any(other[c : c + 1] == [row[c]] for other in below for c in words):
            return False
        above_values = len(self.typed.intersection(words))
        if len(words) == len(row) == self.width:
            return above_values > 1
        repeats = len({row[column] for column in words}) < len(words)
        return not row[0] and all(other[0] for other in below) and repeats

    def _is_units(self, index: int) -> bool:
        """Whether this row, just below the header, gives units such as kg."""
        if index + 1 >= len(self.rows) or Shape.VALUE in self.shapes[index]:
            return False
        cells = filled(self.rows[index])
        above_values = self.width > 1 and any(
            self.rows[index][c : c + 1] == cells for c in self.typed
        )
        # Dashes alone are a rule, or say "no unit".
        if (len(cells) > 1 or above_values) and not "".join(cells).strip("-"):
            return True
        words = [c for c, found in enumerate(self.shapes[index]) if found is Shape.WORD]
        # A name in a cell that is merged over both rows comes twice.
        above = self.rows[index - 1]
        words = [c for c in words if [self.rows[index][c]] != above[c : c + 1]] or words
        bare = [column for column in words if self.rows[index][column][0] not in "(["]
        if bare and self.width == 1:
            return False
        return bool(self.typed.intersection(words)) and self.typed.issuperset(bare)

    def count_footer(self, tail: Sequence[Row]) -> int:
        """How many of the last rows are notes or totals. The first of `tail` is never one."""
        count = 0
        for taken, ((above, _), (line, row)) in enumerate(reversed(list(pairwise(tail))), 1):
            if self._is_total(row) or self._is_note(row, line > above + 1):
                count = taken
            elif not self._may_be_note(row):
                break
            elif count == taken - 1 > 0 and tail[-count][0] == line + 1:
                count += bool(row[0].strip()) or " " in filled(row)[0]  # The note starts here.
        return count

    def _may_be_note(self, row: list[str]) -> bool:
        return 2 * len(filled(row)) <= self.usual and Shape.VALUE not in self._shapes_under(row)

    def _is_note(self, row: list[str], set_apart: bool) -> bool:
        """Whether the row is surely not data with many gaps."""
        cells, typed = filled(row), self._shapes_under(row)
        if NOTE_START.match(cells[0]) and len(cells) < self.usual and Shape.VALUE not in typed:
            return True
        short, sentence = len(row) < self.width, " " in cells[0]
        prose = sentence or set_apart or row[0].strip()
        misplaced = prose and Shape.WORD in typed and 2 * len(cells) < self.usual
        return self._may_be_note(row) and bool(misplaced or short + sentence + set_apart > 1)

    def _shapes_under(self, row: list[str]) -> list[Shape]:
        return [shape(cell) for column, cell in enumerate(row) if column in self.typed]

    def _is_total(self, row: list[str]) -> bool:
        first = filled(row)[0]
        if not self.typed or not TOTAL.fullmatch(first):
            return False
        others_are_words = any(shape(cell) is Shape.WORD for cell in filled(row)[1:])
        return not others_are_words and sum(first in other for other in self.rows) <= 1
