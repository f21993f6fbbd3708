"""Immutable files by key. A key is random, so nothing is ever overwritten."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from app.errors import DamagedError
from app.runtime.extras import require_extra
from app.settings import Settings
from app.store.locks import locked

if TYPE_CHECKING:
    from app.store.bucket import Bucket

# Another host may have uploaded a file, and be about to record it.
BUCKET_GRACE = timedelta(hours=1)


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
    """Keys start with `owner`, the database's own id, and a sweep touches no others.

    A new or wrong database therefore never deletes the files of another. With a bucket, the local
    folder is a cache of it.
    """

    def __init__(self, settings: Settings, owner: str = "") -> None:
        self._bucket = _open_bucket(settings)
        self._folder = settings.data_dir.absolute() / ("cache" if self._bucket else "blobs")
        self._folder.mkdir(exist_ok=True)
        self._owner = owner

    def sweep_paused(self) -> AbstractContextManager[bool]:
        """No sweep runs during this block."""
        return locked(self._folder, shared=True)

    @contextmanager
    def adding(self, files: Sequence[Path]) -> Iterator[list[Blob]]:
        """Move files in, durably. Record them inside the block, or the next sweep removes them."""
        with self.sweep_paused():
            blobs = []
            for file in files:
                key = f"{self._owner}-{uuid.uuid4().hex}{file.suffix}"
                blobs.append(Blob(key, _sha256(file), file.stat().st_size))
                self._put(file, key)
            yield blobs

    def put_copy(self, file: Path, key: str, scratch: Path) -> None:
        self._put(shutil.copyfile(file, scratch / key), key)

    def _put(self, file: Path, key: str) -> None:
        if self._bucket:
            self._bucket.upload(file, key)
        _sync(file)
        file.rename(self._folder / key)
        _sync(self._folder)

    def fetch(self, blob: Blob, what: str) -> Path:
        """The file's path, once its checksum is verified. `what` names it in an error."""
        path = self._folder / blob.key
        if path.exists() and _sha256(path) == blob.sha256:
            return path
        if self._bucket:
            self._download(self._bucket, blob, path)
        if not path.exists():
            raise DamagedError(f"{what} cannot be used: its file {blob.key} is missing")
        if _sha256(path) != blob.sha256:
            raise DamagedError(f"{what} is damaged: the checksum of {blob.key} does not match")
        return path

    def changed_at(self, blob: Blob) -> int | None:
        """When the local file last changed, if there is one."""
        path = self._folder / blob.key
        return path.stat().st_ctime_ns if path.exists() else None

    def _download(self, bucket: "Bucket", blob: Blob, path: Path) -> None:
        # Named like a blob that nothing points to, so that a sweep removes it after a crash.
        partial = path.with_name(f"{blob.key}.{uuid.uuid4().hex}")
        with self.sweep_paused():
            try:
                with partial.open("wb") as file:
                    found = bucket.download(blob.key, file)
                if found:
                    partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    def sweep(self, referenced: Callable[[], set[str]]) -> None:
        """Remove the files that no record points to, unless one is being added right now."""
        with locked(self._folder, wait=False) as idle:
            if idle:
                keep = referenced()
                for path in self._folder.glob(f"{self._owner}-*"):
                    if path.name not in keep:
                        path.unlink(missing_ok=True)

    def sweep_bucket(
        self, referenced: Callable[[], set[str]], grace: timedelta = BUCKET_GRACE
    ) -> None:
        if self._bucket:
            old = [
                key for key in self._bucket.older_than(grace) if key.startswith(f"{self._owner}-")
            ]
            for key in set(old) - referenced():
                self._bucket.delete(key)


def _open_bucket(settings: Settings) -> "Bucket | None":
    if settings.storage_url is None:
        return None
    require_extra("s3", "obstore", "STORAGE_URL")
    from app.store.bucket import Bucket

    return Bucket(settings.storage_url.get_secret_value())


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
