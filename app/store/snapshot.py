"""What the registry tells a serving process. It needs no database library to hold this."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from separatrix.app.errors import NotFoundError
from separatrix.app.store.blobs import VersionBlob
from separatrix.models.wording import listed

if TYPE_CHECKING:
    from separatrix.schemas.records import Canary


@dataclass(frozen=True)
class LogRule:
    """The `salt` signs the log's IDs, and is new each time that it is turned on."""

    salt: int
    sample: float


@dataclass(frozen=True)
class Deployment:
    """What a worker needs to know to serve one model."""

    live: int | None
    canary: "Canary | None"
    blobs: dict[int, VersionBlob]
    log: LogRule | None = None

    def in_service(self) -> list[int]:
        return [number for number in (self.live, self.canary and self.canary.version) if number]


@dataclass(frozen=True)
class Snapshot:
    changes: int
    models: dict[str, Deployment]


def unknown_version(name: str, number: int, known: list[int]) -> NotFoundError:
    return NotFoundError(f"{name} has no version {number}; it has {listed(sorted(known)[::-1])}")
