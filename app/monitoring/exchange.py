"""How the workers of one host see each other's counts.

A folder works whatever started them, plain uvicorn too. `serve --model` may write nothing, so its
workers go through their parent.
"""

import hashlib
import json
import os
import shutil
import socket
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

from separatrix.app.errors import StartupError
from separatrix.app.store.locks import locked

Counts = dict[tuple[Any, ...], float]
"""By a metric's name and then its labels."""


class Exchange:
    """A lone worker's, which does nothing. In a subclass, a failed `publish` is made up later."""

    def publish(self, counts: Counts) -> None: ...

    def of_others(self) -> list[Counts]:
        return []

    def close(self) -> None: ...


class FolderExchange(Exchange):
    """A file for each of the workers that use one data folder, whoever started them."""

    def __init__(self, data_dir: Path) -> None:
        self._cleanup = ExitStack()
        self._folder = self._cleanup.enter_context(_shared_folder(data_dir))
        self._file = self._folder / f"{uuid.uuid4().hex}.json"
        self._published: Counts = {}

    def publish(self, counts: Counts) -> None:
        with suppress(OSError):
            if counts != self._published or not self._file.exists():
                _make_own(self._folder)  # systemd empties /dev/shm when its user logs out.
                draft = self._file.with_suffix(".draft")
                draft.write_text(json.dumps(list(counts.items())))
                draft.replace(self._file)
                self._published = counts

    def of_others(self) -> list[Counts]:
        found = []
        for file in set(self._folder.glob("*.json")) - {self._file}:
            with suppress(FileNotFoundError):
                found.append({tuple(key): count for key, count in json.loads(file.read_text())})
        return found

    def close(self) -> None:
        self._cleanup.close()


@contextmanager
def _shared_folder(data_dir: Path) -> Iterator[Path]:
    """A service's first worker empties the folder, and its last worker removes it."""
    # In memory if possible, since a container's disk may be read-only.
    root = Path("/dev/shm" if os.access("/dev/shm", os.W_OK) else tempfile.gettempdir())
    service = hashlib.sha256(os.fsencode(data_dir.resolve())).hexdigest()[:16]
    folder = root / f"separatrix-{os.getuid()}-{service}"

    def remove_if_unused() -> None:
        with suppress(FileNotFoundError), locked(folder, wait=False) as unused:
            if unused:
                shutil.rmtree(folder)

    with ExitStack() as use:
        with locked(data_dir):
            remove_if_unused()
            _make_own(folder)
            use.enter_context(locked(folder, shared=True))
        yield folder
    with suppress(FileNotFoundError), locked(data_dir):
        remove_if_unused()


def _make_own(folder: Path) -> None:
    folder.mkdir(0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise StartupError(f"{folder} belongs to another user; remove it")


class ParentExchange(Exchange):
    """The process that started the workers keeps their counts, so that no file is needed.

    They all inherit one socket, through which each hands it a connection of its own.
    """

    def __init__(self, inherited: socket.socket) -> None:
        self._parent, far_end = Pipe()
        with inherited, far_end:
            socket.send_fds(inherited, [b"."], [far_end.fileno()])
        self._of_others: list[Counts] = []

    def publish(self, counts: Counts) -> None:
        with suppress(OSError, EOFError):  # The parent was killed, and this worker is stopping.
            self._parent.send(counts)
            self._of_others = self._parent.recv()

    def of_others(self) -> list[Counts]:
        return self._of_others

    def close(self) -> None:
        self._parent.close()


def keep_counts_of_workers() -> socket.socket:
    """Starts the parent's side of `ParentExchange`, and gives the socket for workers to inherit."""
    ours, theirs = socket.socketpair()
    latest: dict[Connection, Counts] = {}

    def answer(worker: Connection) -> None:
        with worker, suppress(OSError, EOFError):
            while True:
                latest[worker] = worker.recv()
                worker.send([counts for of, counts in latest.copy().items() if of is not worker])

    def accept() -> None:
        with ours:
            while received := socket.recv_fds(ours, 1, 1)[1]:
                threading.Thread(target=answer, args=[Connection(received[0])], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return theirs
