"""What every reader returns."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Floats, Indices
from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import Notice
from separatrix.models.numbers import parse_number
from separatrix.models.sparse_matrix import Sparse
from separatrix.models.tables.cells import is_missing_spelling, numbers_among
from separatrix.models.tables.durations import SECONDS, parse_duration
from separatrix.models.tables.options import ReadOptions

Kind = Literal["number", "text", "boolean", "date", "empty"]
NO_ROWS: Indices = np.empty(0, np.intp)
EXACT_FLOATS = 2.0**53  # From here on, a float stands for several whole numbers.
INTEGER = re.compile(r"[-+]?\d{1,400}")
INDEX_NAME = re.compile(r"__index_level_\d+__|__null_dask_index__|Unnamed: 0(\.\d+)*|\.\.\.1")
"""What pandas, Dask and R's readr call an index that had no name."""


@dataclass(frozen=True)
class Text:
    """A column's cells as text, with each distinct value stored once."""

    codes: NDArray[np.int32]
    """For each row its place in `values`, or -1 for an empty cell."""
    values: list[str]
    """Distinct and as typed, but for outer spaces and Unicode composition."""
    missing: frozenset[str]
    """Those of `values` that mean missing in this column."""

    def is_gap(self) -> NDArray[np.bool_]:
        """For each row, whether its cell is empty or means missing."""
        return np.asarray(np.array([*(v in self.missing for v in self.values), True])[self.codes])

    def counts(self) -> Indices:
        """How many rows have each of `values`."""
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.values))

    def present(self) -> dict[str, int]:
        """The values that occur and are not gaps, each with its number of rows."""
        pairs = zip(self.values, self.counts().tolist(), strict=True)
        return {value: count for value, count in pairs if count and value not in self.missing}

    def without_unused(self) -> "Text":
        """The same cells, with only the values that some row has."""
        used, codes = np.unique_inverse(np.append(self.codes, -1))
        values = [self.values[code] for code in used[1:].tolist()]
        return Text((codes[:-1] - 1).astype(np.int32), values, self.missing.intersection(values))


@dataclass(frozen=True, eq=False)
class SparseColumns:
    """Columns of numbers, as one matrix in which a gap is NaN."""

    names: list[str]
    matrix: Sparse


@dataclass(eq=False)
class Column:
    """One column, which gives its cells as numbers or as text.

    Both views work on any kind, since in prediction the model decides a column's type.

    Attributes:
        name: The header, made distinct from the table's other names.
        kind: What the file declares, or else what all the cells that are not gaps look like.
        unit: What the cells had beside their numbers, such as kg or %. Durations are numbers
            whose unit is "seconds".
        declared: Whether the file itself gives the column's type, as Parquet and ARFF do.
        is_index: Whether it is the index of a pandas data frame, or the row names of R's.
        sparse: Set if it stands for many columns of a sparse table, and has no cells itself.
        zone: The time zone that the file declares, such as Europe/Paris or +02:00.
    """

    name: str
    kind: Kind
    _numbers: Callable[[], tuple[Floats, Indices]]
    _text: Callable[[], Text]
    unit: str = ""
    declared: bool = False
    is_index: bool = False
    sparse: SparseColumns | None = None
    zone: str | None = None

    def __post_init__(self) -> None:
        self.is_index = self.is_index or bool(INDEX_NAME.fullmatch(self.name))

    def numbers(self) -> tuple[Floats, Indices]:
        """Each cell as a number or NaN, and the rows that hold neither a number nor a gap."""
        return self._numbers()

    @property
    def is_duration(self) -> bool:
        """Whether its numbers are lengths of time, in seconds."""
        return self.kind == "number" and self.unit == SECONDS

    def as_duration(self) -> "Column":
        """This column as seconds, though its cells look like times of day or have another unit.

        A bare number counts as seconds.
        """
        if self.is_duration or (self.kind == "number" and not self.unit):
            return replace(self, unit=SECONDS)
        text = self.text()
        seconds = np.full(len(text.values) + 1, np.nan)
        stray = np.zeros(len(seconds), bool)
        for code, value in enumerate(text.values):
            if value not in text.missing and not is_missing_spelling(value):
                found = parse_duration(value)
                seconds[code] = found = parse_number(value) if math.isnan(found) else found
                stray[code] = not math.isfinite(found)
        seconds[stray] = np.nan
        numbers = seconds[text.codes], np.flatnonzero(stray[text.codes])
        return replace(self, kind="number", unit=SECONDS, _numbers=lambda: numbers)

    def with_gaps_at(self, missing_values: list[str] | None) -> "Column":
        """This column with a missing value such as -999 as a gap in any spelling, like -999.0."""
        if not (gap_numbers := numbers_among(missing_values or ())):
            return self

        def numbers() -> tuple[Floats, Indices]:
            values, strays = self.numbers()
            return np.where(np.isin(values, gap_numbers), np.nan, values), strays

        return replace(self, _numbers=numbers, _text=self.text)

    def with_text(self, text: Text) -> "Column":
        """This column with another view of its text, such as one with other gaps."""
        return replace(self, _text=lambda: text)

    def text(self) -> Text:
        """The cells as typed, with every digit of a number that a float would round."""
        text = self._text()
        self._text = lambda: text
        return text

    def n_distinct(self) -> int:
        """How many values there are, gaps aside. Whole numbers are compared exactly."""
        if self.kind != "number":
            return len(self.text().values) - len(self.text().missing)
        numbers, _ = self.numbers()
        count = len(np.unique(numbers[abs(numbers) < EXACT_FLOATS]))
        if len(rows := np.flatnonzero(abs(numbers) >= EXACT_FLOATS)):
            text = self.text()
            typed = [text.values[code] for code in text.codes[rows].tolist()]
            pairs = zip(typed, numbers[rows].tolist(), strict=True)
            count += len({int(cell) if INTEGER.fullmatch(cell) else n for cell, n in pairs})
        return count


@dataclass(frozen=True)
class Table:
    """Typed columns of one length, with how they were read and what was skipped or guessed."""

    columns: list[Column]
    n_rows: int
    reading: ReadOptions
    """What was used; passing it back gives the same table."""
    notices: list[Notice]
    locate: Callable[[int], str]
    """Where the row with this index is in the file, such as "line 12"."""
    typed_rows: Callable[[], Iterator[list[str]]] | None = None
    """Reads the rows again, with their cells as typed. A sparse table has no such rows."""
    named: bool = True
    """False if the file has no header, so that the columns are x1, x2 and so on."""
    sparse: bool = False
    """Whether a column that is absent holds zeros."""
    target: str | None = None
    """The column that the format itself marks as the label."""
    places: Sequence[int] | None = None
    """The number that `locate` gives each row, unless that is its position from 1."""
    stored: SparseColumns | None = None
    """The columns of numbers again, if the file holds only their values that are not zero."""
    sheets: Sequence[str] = ()
    """A workbook's sheets that could have been read."""
    uneven: Mapping[int, InvalidInputError] = field(default_factory=dict)
    """The rows with too few or too many fields, by index. All but their first cell is empty."""
    erased: Sequence[int] = ()
    """The empty rows that stand where erased ones were, so that the others keep their places."""

    def lines(self) -> Sequence[int]:
        """Each row's line in the file, or its row in a sheet, or its record, counted from 1."""
        return self.places or range(1, self.n_rows + 1)

    @property
    def decimal_guessed(self) -> bool:
        """Whether a number such as 1,234 was read with no evidence of the decimal mark."""
        return any(notice.code == "decimal_guessed" for notice in self.notices)
