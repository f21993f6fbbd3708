"""A data set's revision, apart from the queries so that a job need not import SQLAlchemy."""

import hashlib
from dataclasses import dataclass
from typing import Any

from separatrix.app.store.blobs import Blob


@dataclass(frozen=True)
class Part:
    """A file of rows. With a `key`, they replace the earlier rows that have their keys."""

    blob: Blob
    key: str | None = None
    outcomes_at: float | None = None
    """If it holds the labelled rows of a model's log: when they were taken."""
    original_sha256: str | None = None
    """If rows were erased from it: the checksum before that, which the table's is made from."""


@dataclass(frozen=True)
class Revision:
    """Enough to read a revision again: an uploaded file, and the parts appended to it."""

    name: str
    number: int
    blob: Blob
    reading: dict[str, Any]
    appended: tuple[Part, ...] = ()

    @property
    def parts(self) -> tuple[Part, ...]:
        return (Part(self.blob), *self.appended)

    @property
    def sha256(self) -> str:
        """Names the whole table. With nothing appended, it is the uploaded file's."""
        digest = self.blob.sha256
        for part in self.appended:
            link = f"{digest} {part.original_sha256 or part.blob.sha256} {part.key or ''}"
            digest = hashlib.sha256(link.encode()).hexdigest()
        return digest

    def __str__(self) -> str:
        return f"revision {self.number} of the data set {self.name}"
