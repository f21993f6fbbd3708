"""Disk space that is held back, because SQLite needs room even to record a deletion."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from separatrix.app.settings import MB, Settings
from separatrix.app.store.locks import locked

SIZE = 8 * MB


@contextmanager
def using_reserve(settings: Settings) -> Iterator[None]:
    """On a full disk, free the reserve for this block. Afterwards it takes back what is left."""
    path = settings.data_dir / "reserve"
    path.touch()
    with locked(path):
        if shutil.disk_usage(path).free < SIZE:
            os.truncate(path, 0)
        try:
            yield
        finally:
            with suppress(OSError), path.open("ab", buffering=0) as file:
                # Random, since a file system that compresses would give zeros no space.
                file.write(os.urandom(max(0, SIZE - file.tell())))
