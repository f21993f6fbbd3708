"""A data set's revision, apart from the queries so that a job need not import SQLAlchemy."""

from dataclasses import dataclass
from typing import Any

from separatrix.app.store.blobs import Blob


@dataclass(frozen=True)
class Revision:
    """Enough to read a revision again."""

    name: str
    number: int
    blob: Blob
    reading: dict[str, Any]

    def __str__(self) -> str:
        return f"revision {self.number} of the data set {self.name}"
