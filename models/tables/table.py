"""What every reader returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..base.arrays import Floats, Indices
from ..base.records import Notice
from .options import ReadOptions

Kind = Literal["number", "text", "boolean", "date", "empty"]
NO_ROWS: Indices = np.empty(0, np.intp)


@dataclass(frozen=True)
class Text:
    codes: NDArray[np.int32]
    """For each row its place in `values`, or -1 for an empty cell."""
    values: list[str]
    """Distinct and as typed, but for outer spaces and Unicode composition."""
    missing: frozenset[str]
    """Those of `values` that mean missing in this column."""


class Column:
    """Either view works on any kind, since in prediction the model decides the type."""

    def __init__(
        self,
        name: str,
        kind: Kind,
        numbers: Callable[[], tuple[Floats, Indices]],
        text: Callable[[], Text],
        unit: str = "",
    ) -> None:
        self.name = name
        self.kind = kind
        self.unit = unit
        """What the cells had beside their numbers, such as kg or %."""
        self._numbers = numbers
        self._text = text

    def numbers(self) -> tuple[Floats, Indices]:
        """Each cell as a number or NaN, and the rows that hold neither a number nor a gap."""
        return self._numbers()

    def with_gaps_at(self, stand_ins: list[float]) -> "Column":
        """So that -999 means a gap however it is spelt, as it does in a JSON row."""

        def numbers() -> tuple[Floats, Indices]:
            values, strays = self.numbers()
            return np.where(np.isin(values, stand_ins), np.nan, values), strays

        return Column(self.name, self.kind, numbers, self.text, self.unit)

    def text(self) -> Text:
        """The cells as typed. A long column of numbers is read from the file again for this."""
        text = self._text()
        self._text = lambda: text
        return text


@dataclass(frozen=True)
class Table:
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

    @property
    def decimal_guessed(self) -> bool:
        return any(notice.code == "decimal_guessed" for notice in self.notices)
