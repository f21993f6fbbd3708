"""Rows that are ready to score, whichever protocol brought them."""

from dataclasses import dataclass, field

from app.errors import Detail
from models.classifier import Floats


@dataclass
class Batch:
    """`raw` is as `models.samples` describes it. A row in `faults` holds nothing of use."""

    raw: Floats
    source: str
    faults: dict[int, Detail] = field(default_factory=dict)

    def fault(self, row: int, message: str, feature: str | None = None) -> None:
        """Mark a row as unusable. The first reason given is the one reported."""
        if row not in self.faults:
            loc: list[str | int] = (
                [self.source] if self.source == "features" else [self.source, row]
            )
            loc += [feature] if feature else []
            self.faults[row] = Detail(loc=loc, message=f"row {row + 1}: {message}")
