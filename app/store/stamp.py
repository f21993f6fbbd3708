"""How a worker learns, with no query, that another on this host has changed what is served."""

import mmap
import os
from pathlib import Path

SIZE = 8


class Stamp:
    def __init__(self, path: Path) -> None:
        with path.open("ab+") as file:
            if file.tell() < SIZE:
                # Written rather than truncated to size: on a full disk, touching a mapped hole
                # in a file kills the process.
                file.write(bytes(SIZE))
                file.flush()
            self._memory = mmap.mmap(file.fileno(), SIZE)

    def read(self) -> bytes:
        return self._memory[:]

    def touch(self) -> None:
        # Random rather than counted, so that two writers need no lock.
        self._memory[:] = os.urandom(SIZE)

    def close(self) -> None:
        self._memory.close()
