"""Room for files in the making. Each process has its own, which is cleared after it dies."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from app.store.locks import locked


class Scratch:
    def __init__(self, root: Path) -> None:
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

    def sweep(self) -> None:
        with locked(self._root):
            for folder in self._root.iterdir():
                with suppress(FileNotFoundError), locked(folder, wait=False) as abandoned:
                    if abandoned:
                        shutil.rmtree(folder, ignore_errors=True)

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self._ownership.close()
