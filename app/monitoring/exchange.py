"""How the workers of one host see each other's counts: in a folder, or through their parent."""

import hashlib
import json
import os
import shutil
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from separatrix.app.errors import StartupError
from separatrix.app.store.locks import locked

Counts = dict[tuple[Any, ...], float]
"""By a metric's name and then its labels."""

_PORT_VARIABLE = "_SEPARATRIX_EXCHANGE_PORT"


class Exchange:
    """That of a lone worker. Where `publish` fails, the next call catches up."""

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
    """A dict in the memory of the process that started the workers, so that no file is needed.

    They reach it on loopback, with the random key that `multiprocessing` gives to its children.
    """

    def __init__(self, port: int) -> None:
        manager = _manager(port)
        manager.connect()
        self._by_worker: dict[str, Counts] = manager.by_worker()
        self._worker = uuid.uuid4().hex

    @staticmethod
    def host() -> None:
        """Call this in the parent, before it starts the workers."""
        server = _manager(0).get_server()
        os.environ[_PORT_VARIABLE] = str(server.address[1])
        threading.Thread(target=server.serve_forever, daemon=True).start()

    @classmethod
    def if_hosted(cls) -> Exchange:
        return cls(int(port)) if (port := os.environ.get(_PORT_VARIABLE)) else Exchange()

    def publish(self, counts: Counts) -> None:
        with suppress(OSError, EOFError):  # The parent was killed, and this worker is stopping.
            self._by_worker[self._worker] = counts

    def of_others(self) -> list[Counts]:
        return [counts for worker, counts in self._by_worker.items() if worker != self._worker]


def _manager(port: int) -> Any:
    from multiprocessing.managers import BaseManager, DictProxy  # Only several workers need it.

    class Manager(BaseManager):
        pass

    by_worker: dict[str, Counts] = {}
    Manager.register("by_worker", lambda: by_worker, DictProxy)
    return Manager(("127.0.0.1", port))
