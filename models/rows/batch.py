"""Rows that are ready to score, wherever they came from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Floats, Indices
from separatrix.models.errors import Detail
from separatrix.models.messages import Notice, Remedy
from separatrix.models.sparse_matrix import Sparse


@dataclass(slots=True)
class Batch:
    """Raw rows, as `feature.py` describes them, and what is needed to write messages about them."""

    raw: Floats
    source: str
    """The field that brought the rows, with which an error's `loc` starts."""
    cells: Callable[[int, Indices], Iterable[object]] = lambda feature, rows: ()
    """A feature's cells in some rows, as they were given."""
    errors: dict[int, Detail] = field(default_factory=dict)
    """By row. The raw values of these rows mean nothing."""
    is_table: bool = False
    locate: Callable[[int], str] | None = None
    """Where a row is in its file."""
    first_row: int = 1
    """The number that messages give to the first row."""
    ids: dict[str, list[str]] = field(default_factory=dict)
    nans: NDArray[np.bool_] | None = None
    """Which gaps were sent as NaN. Like a table's empty cells, these are filled by default."""
    notices: list[Notice] = field(default_factory=list)
    bags: dict[int, Sparse] = field(default_factory=dict)
    lacking: dict[int, frozenset[int]] = field(default_factory=dict)
    """By row: the features that it leaves out, if that is its only fault. They have gaps."""
    given: Callable[[str], Sequence[object] | None] = lambda name: None
    """The cells of any column of the input, if it has that column."""
    remedies: dict[int, Remedy] = field(default_factory=dict)
    """By row: what would mend its error."""

    def reject(self, row: int, message: str, feature: str | None = None) -> None:
        """Mark a row as unusable. The first reason given is the one reported."""
        if row in self.errors:
            return
        loc: list[str | int] = [self.source] if self.source == "features" else [self.source, row]
        where = f"row {row + self.first_row}"
        if self.locate and (place := self.locate(row)) != where:
            where += f" ({place})"
        self.errors[row] = Detail(
            loc=[*loc, feature] if feature else loc, message=f"{where}: {message}"
        )
