"""Immutable files by key. A key is random, so nothing is ever overwritten."""

import hashlib
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from app.errors import DamagedError
from app.settings import Settings
from app.store.locks import locked


@dataclass(frozen=True)
class Blob:
    key: str
    sha256: str
    size: int

    @classmethod
    def of(cls, row: Any) -> Self:
        return cls(row.blob_key, row.sha256, row.size)

    def columns(self) -> dict[str, str | int]:
        return {"blob_key": self.key, "sha256": self.sha256, "size": self.size}


class Blobs:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder

    @contextmanager
    def adding(self, files: Sequence[Path]) -> Iterator[list[Blob]]:
        """Move files in, durably. Record them inside the block, or the next sweep removes them."""
        with locked(self._folder, shared=True):
            blobs = [self._add(file) for file in files]
            _sync(self._folder)
            yield blobs

    def _add(self, file: Path) -> Blob:
        blob = Blob(uuid.uuid4().hex + file.suffix, _sha256(file), file.stat().st_size)
        _sync(file)
        file.rename(self._folder / blob.key)
        return blob

    def fetch(self, blob: Blob, what: str) -> Path:
        """The file's path, once its checksum is verified. `what` names it in an error."""
        path = self._folder / blob.key
        if not path.exists():
            raise DamagedError(f"{what} cannot be used: its file {blob.key} is missing")
        if _sha256(path) != blob.sha256:
            raise DamagedError(f"{what} is damaged: the checksum of {blob.key} does not match")
        return path

    def sweep(self, referenced: Callable[[], set[str]]) -> None:
        """Remove the files that no record points to, unless one is being added right now."""
        with locked(self._folder, wait=False) as quiet:
            if quiet:
                keep = referenced()
                for path in self._folder.iterdir():
                    if path.name not in keep:
                        path.unlink(missing_ok=True)


def open_blobs(settings: Settings) -> Blobs:
    return Blobs(settings.data_dir.absolute() / "blobs")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
