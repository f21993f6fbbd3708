"""Temporary files. Each process has a folder of its own, which is removed after it dies."""

import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from separatrix.app.settings import Settings
from separatrix.app.store.locks import locked

# A parsed table is written just before its job is queued, so a new one is never swept.
GRACE_SECONDS = 60


def scratch_root(settings: Settings) -> Path:
    return settings.data_dir.absolute() / "scratch"


class Scratch:
    def __init__(self, settings: Settings) -> None:
        root = scratch_root(settings)
        root.mkdir(exist_ok=True)
        self._root = root
        self.folder = root / uuid.uuid4().hex
        self._ownership = ExitStack()
        with locked(root):
            self.folder.mkdir()
            self._ownership.enter_context(locked(self.folder))

    @contextmanager
    def subfolder(self) -> Iterator[Path]:
        folder = self.folder / uuid.uuid4().hex
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def as_file(self, content: bytes | Path) -> Iterator[Path]:
        if isinstance(content, Path):
            yield content
            return
        with self.subfolder() as folder:
            (folder / "body").write_bytes(content)
            yield folder / "body"

    def name_parsed_table(self) -> str:
        """A new path within the root, for a file that outlasts its request and waits for a job."""
        return f"{self.folder.name}/{uuid.uuid4().hex}.parsed"

    def discard_parsed_table(self, name: str) -> None:
        (self._root / name).unlink(missing_ok=True)

    def sweep(self, awaited: set[str]) -> None:
        """Remove the folders of dead processes, and the parsed tables that no job waits for."""
        for file in self.folder.glob("*.parsed"):
            with suppress(FileNotFoundError):
                is_old = file.stat().st_mtime < time.time() - GRACE_SECONDS
                if is_old and f"{self.folder.name}/{file.name}" not in awaited:
                    file.unlink()
        with locked(self._root):
            for folder in self._root.iterdir():
                with suppress(FileNotFoundError), locked(folder, wait=False) as abandoned:
                    if abandoned:
                        shutil.rmtree(folder, ignore_errors=True)

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self._ownership.close()
