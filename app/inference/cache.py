"""The versions that this process has in memory, within a budget."""

import io
import threading
import time
from dataclasses import dataclass, field
from functools import cache, cached_property

from separatrix.app.errors import DamagedError
from separatrix.app.inference.model import ServedModel, StoredVersion
from separatrix.app.settings import MB, Settings
from separatrix.app.store.blobs import Blob, Blobs, VersionBlob
from separatrix.models.artifact.format import read_artifact
from separatrix.models.errors import ArtifactError
from separatrix.models.features.encoder import Encoder, in_memory, unpack

# A loaded model holds its arrays, and a second form of them made for fast scoring.
BYTES_IN_MEMORY_PER_BYTE = 3
RECHECK_DAMAGED_SECONDS = 300


@dataclass(frozen=True)
class CarriedBlob(VersionBlob):
    """A file that no store holds. Its content travels with it, to helper processes too."""

    content: bytes = field(default=b"", repr=False)


@dataclass
class _Entry:
    model: ServedModel
    size: int
    used: float


class ModelCache:
    """Over the budget, the least recently used version goes, unless it is pinned."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._budget = settings.model_memory_mb * MB
        self._entries: dict[str, _Entry] = {}
        self._pinned: set[str] = set()
        self._damaged: dict[str, tuple[object, str]] = {}
        self._changing = threading.Lock()

    @cached_property
    def _blobs(self) -> Blobs:
        """Opened on first use, since that needs a data folder."""
        return Blobs(self._settings)

    def get(self, stored: StoredVersion) -> ServedModel | None:
        """The version, if it is already in memory."""
        entry = self._entries.get(stored.blob.key)
        if entry is None:
            return None
        entry.used = time.monotonic()
        return entry.model

    def load(self, stored: StoredVersion) -> ServedModel:
        if model := self.get(stored):
            return model
        if isinstance(stored.blob, CarriedBlob):
            artifact = read_artifact(io.BytesIO(stored.blob.content))
            model = ServedModel(stored.name, stored.version, artifact, self._settings)
        else:
            model = self._read_unless_damaged(stored)
        size = stored.blob.size * BYTES_IN_MEMORY_PER_BYTE
        with self._changing:
            self._entries[stored.blob.key] = _Entry(model, size, time.monotonic())
            self._trim()
        return model

    def pin(self, keys: set[str]) -> None:
        with self._changing:
            self._pinned |= keys

    def keep_only(self, pinned: set[str], existing: set[str]) -> None:
        with self._changing:
            self._pinned = pinned
            self._entries = {key: entry for key, entry in self._entries.items() if key in existing}
            self._trim()

    def _trim(self) -> None:
        excess = sum(entry.size for entry in self._entries.values()) - self._budget
        for key in sorted(self._entries.keys() - self._pinned, key=lambda k: self._entries[k].used):
            if excess <= 0:
                break
            excess -= self._entries.pop(key).size

    def _read_unless_damaged(self, stored: StoredVersion) -> ServedModel:
        """A damaged file is read again only when it changes, or in case its bucket's copy has."""
        key = stored.blob.key
        state, message = self._damaged.get(key, (None, ""))
        if state != self._state(stored):
            try:
                return self._read(stored)
            except DamagedError as error:
                _, message = self._damaged[key] = self._state(stored), str(error)
        raise DamagedError(message)

    def _state(self, stored: StoredVersion) -> object:
        files = filter(None, (stored.blob, stored.blob.encoder))
        return [*map(self._blobs.changed_at, files)], time.monotonic() // RECHECK_DAMAGED_SECONDS

    def _read(self, stored: StoredVersion) -> ServedModel:
        what = f"{stored.name} version {stored.version}"
        encoder = self._encoder(stored.blob.encoder, what) if stored.blob.encoder else None
        with self._blobs.fetch(stored.blob, what).open("rb") as file:
            try:
                artifact = read_artifact(file, encoder=encoder)
                return ServedModel(stored.name, stored.version, artifact, self._settings)
            except ArtifactError as error:
                raise DamagedError(f"{what} cannot be loaded: {error}") from None

    def _encoder(self, blob: Blob, what: str) -> Encoder:
        """The file is checked even if it is in memory, so that a bucket's is in the cache too."""
        path = self._blobs.fetch(blob, f"the encoder of {what}")
        return in_memory(blob.sha256) or unpack(path.read_bytes())


@cache
def model_cache(settings: Settings) -> ModelCache:
    """The one cache of this process."""
    return ModelCache(settings)
