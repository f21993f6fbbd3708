"""Immutable files by key. A key is random, so nothing is ever overwritten."""

import asyncio
import errno
import hashlib
import os
import re
import shutil
import time
import uuid
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import (
    AbstractContextManager,
    ExitStack,
    asynccontextmanager,
    contextmanager,
    suppress,
)
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from separatrix.app.errors import DamagedError, StorageFullError, UnavailableError
from separatrix.app.settings import Settings, require_extra
from separatrix.app.store.locks import locked

if TYPE_CHECKING:
    from separatrix.app.store.bucket import Bucket
    from separatrix.app.store.files import FileList

# Another host may have uploaded a file, and be about to record it.
BUCKET_GRACE = timedelta(hours=1)
_KEY = re.compile(r"[0-9a-f]{8}-[0-9a-f]{32}(\.\w+)?")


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


@dataclass(frozen=True)
class VersionBlob(Blob):
    """A version's file, and that of its text encoder, which other versions may share."""

    encoder: Blob | None = None

    @classmethod
    def of(cls, row: Any) -> Self:
        encoder = row.encoder_key and Blob(row.encoder_key, row.encoder_sha256, row.encoder_size)
        return cls(row.blob_key, row.sha256, row.size, encoder)


class Blobs:
    """Reads the files, with no database. With a bucket, the local folder is a cache of it."""

    def __init__(self, settings: Settings) -> None:
        self._bucket = _open_bucket(settings)
        self._folder = settings.data_dir.absolute() / ("cache" if self._bucket else "blobs")
        self._folder.mkdir(exist_ok=True)

    def sweep_paused(self) -> AbstractContextManager[bool]:
        """No sweep runs during this block."""
        return locked(self._folder, shared=True)

    @asynccontextmanager
    async def kept(self) -> AsyncIterator[None]:
        """`sweep_paused` for a coroutine."""
        with ExitStack() as stack:
            await asyncio.to_thread(stack.enter_context, self.sweep_paused())
            yield

    def fetch(self, blob: Blob, what: str) -> Path:
        """The file's path, once its checksum is verified. `what` names it in an error."""
        path = self._folder / blob.key
        if path.exists() and _sha256(path) == blob.sha256:
            return path
        if self._bucket:
            try:
                self._download(self._bucket, blob, path)
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                    raise
                self._empty_cache()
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
        partial = path.with_name(f"{blob.key}.{uuid.uuid4().hex}.partial")
        with self.sweep_paused():
            try:
                with partial.open("wb") as file:
                    found = bucket.download(blob.key, file)
                if found:
                    partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    def _empty_cache(self) -> None:
        for path in self._folder.iterdir():
            if _KEY.fullmatch(path.name):
                path.unlink(missing_ok=True)


class OwnedBlobs(Blobs):
    """Also adds and removes files. It removes only those that `listed` says are its database's."""

    def __init__(self, settings: Settings, prefix: str, listed: "FileList") -> None:
        super().__init__(settings)
        self._prefix = prefix
        self._listed = listed
        if self._bucket:
            self._heartbeats = listed.heartbeats(self._bucket, prefix)
            with suppress(UnavailableError, StorageFullError):  # The next sweep beats too.
                self._heartbeats.beat()

    @contextmanager
    def adding(self, files: Sequence[Path]) -> Iterator[list[Blob]]:
        """Move files in, durably. Record them inside the block, or a sweep removes them."""
        blobs = [
            Blob(f"{self._prefix}-{uuid.uuid4().hex}{f.suffix}", _sha256(f), f.stat().st_size)
            for f in files
        ]
        with self.sweep_paused():
            deadline = time.monotonic() + BUCKET_GRACE.total_seconds() * 0.9
            if blobs:
                self._listed.add([blob.key for blob in blobs])
            for file, blob in zip(files, blobs, strict=True):
                self._put(file, blob.key)
            if time.monotonic() > deadline:  # Another host may be about to sweep them.
                raise UnavailableError("the object store is too slow: an upload took about an hour")
            yield blobs

    def put_copy(self, file: Path, key: str, scratch: Path) -> None:
        """Store a file under a given key. If that key exists already, its owner stays the same."""
        if not (self._bucket.has(key) if self._bucket else (self._folder / key).exists()):
            self._listed.add([key])
        self._put(shutil.copyfile(file, scratch / key), key)

    def _put(self, file: Path, key: str) -> None:
        if self._bucket:
            self._bucket.upload(file, key)
        _sync(file)
        file.rename(self._folder / key)
        _sync(self._folder)

    def sweep_folder(self) -> None:
        """Remove the files that no record points to, unless one is being added right now."""
        with locked(self._folder, wait=False) as idle:
            if idle and self._bucket:
                keep = self._listed.referenced()
                for path in self._folder.glob(f"{self._prefix}-*"):
                    if path.name not in keep:
                        path.unlink(missing_ok=True)
            elif idle:
                keys = self._listed.removable()
                for key in keys:
                    (self._folder / key).unlink(missing_ok=True)
                self._listed.forget(keys)

    def sweep_bucket(self, grace: timedelta = BUCKET_GRACE) -> None:
        if self._bucket and self._heartbeats.is_alone(grace):
            keys = self._listed.removable(grace)
            for key in keys:
                self._bucket.delete(key)
            self._listed.forget(keys)


def _open_bucket(settings: Settings) -> "Bucket | None":
    if settings.storage_url is None:
        return None
    require_extra("s3", "obstore", "STORAGE_URL")
    from separatrix.app.store.bucket import Bucket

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
