"""Rows that are ready to score, whichever protocol brought them."""

from collections.abc import Callable
from dataclasses import dataclass, field

from models.base.arrays import Floats
from models.base.records import Notice
from models.errors import Detail


@dataclass(slots=True)
class Batch:
    """A row in `faults` holds nothing of use."""

    raw: Floats
    source: str
    faults: dict[int, Detail] = field(default_factory=dict)
    unseen: dict[int, dict[str, None]] = field(default_factory=dict)
    """For each column, the categories that training never met, in order of appearance."""
    locate: Callable[[int], str] | None = None
    """Set for a table: where a row is in the file."""
    ids: dict[str, list[str]] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)

    @property
    def is_table(self) -> bool:
        return self.locate is not None

    def fault(self, row: int, message: str, feature: str | None = None) -> None:
        """Mark a row as unusable. The first reason given is the one reported."""
        if row in self.faults:
            return
        loc: list[str | int] = [self.source] if self.source == "features" else [self.source, row]
        where = f"row {row + 1} ({self.locate(row)})" if self.locate else f"row {row + 1}"
        self.faults[row] = Detail(
            loc=[*loc, feature] if feature else loc, message=f"{where}: {message}"
        )
