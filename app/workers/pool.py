"""Which requests are heavy, and the queue in which they wait for a helper process."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from separatrix.app.errors import BusyError, UnavailableError
from separatrix.app.settings import Settings
from separatrix.app.workers.supervisor import HELPER, Supervisor
from separatrix.models.errors import TooLargeError
from separatrix.models.parallel.processes import ChildDiedError
from separatrix.models.tables.formats.libsvm import looks_like_libsvm
from separatrix.models.tables.sparse_columns import MAX_SEPARATE_COLUMNS

T = TypeVar("T")

LIGHT_BYTES = 256 * 1024
_LIGHT_CELLS = 4_000_000
# gzip, zip (xlsx), OLE (xls) and Parquet: a small one may unpack to anything.
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1")


class ProcessPool:
    """Gives work that would hold the GIL to at most `settings.helpers` processes at a time."""

    def __init__(self, supervisor: Supervisor, settings: Settings) -> None:
        self._supervisor = supervisor
        self._most_admitted = settings.max_heavy_requests
        self._admitted = 0
        self._threads = ThreadPoolExecutor(settings.helpers, "helper")
        self._closing = False

    @contextmanager
    def admission(self) -> Iterator[None]:
        """Count a heavy request against the limit. Enter this before receiving its body."""
        if self._admitted >= self._most_admitted:
            raise BusyError(
                f"{self._admitted} large requests are under way, which is the limit "
                "(SEPARATRIX_MAX_HEAVY_REQUESTS); retry shortly"
            )
        self._admitted += 1
        try:
            yield
        finally:
            self._admitted -= 1

    async def read(self, content: bytes | Path, work: Callable[[], T]) -> T:
        """Do `work` on `content`: in a thread if that is light, and otherwise in a helper."""
        return await (self.run(work) if is_heavy(content) else asyncio.to_thread(work))

    async def run(self, work: Callable[[], T], *, retire: bool = False) -> T:
        """If this is cancelled, the helper is killed. With `retire`, it is not used again."""
        cancelled = threading.Event()
        try:
            call = self._threads.submit(self._call, work, retire, cancelled)
            return await asyncio.wrap_future(call)
        finally:
            cancelled.set()

    def _call(self, work: Callable[[], T], retire: bool, cancelled: threading.Event) -> T:
        def watch(_note: object) -> None:
            if self._closing or cancelled.is_set():  # If it is cancelled, nobody sees the error.
                raise UnavailableError("the service is stopping")

        try:
            return self._supervisor.call(HELPER, work, watch, reuse=not retire)
        except MemoryError:
            raise TooLargeError(
                f"this request needs more than {self._supervisor.budget_mb:g} MB of memory "
                "(SEPARATRIX_JOB_MEMORY_MB); send fewer rows"
            ) from None
        except ChildDiedError as error:
            raise UnavailableError(f"the helper for this request failed: {error}") from None

    def close(self) -> None:
        self._closing = True
        self._threads.shutdown(cancel_futures=True)


def bytes_of(content: bytes | Path) -> bytes:
    return content if isinstance(content, bytes) else content.read_bytes()


def is_large(file: bytes | Path) -> bool:
    return (len(file) if isinstance(file, bytes) else file.stat().st_size) > LIGHT_BYTES


def is_heavy(file: bytes | Path) -> bool:
    if is_large(file):
        return True
    content = bytes_of(file)
    return content.startswith(_PACKED) or _may_fill_many_cells(content)


def _may_fill_many_cells(content: bytes) -> bool:
    """JSON, ARFF and LIBSVM may leave out a row's empty cells, which reading then fills in."""
    # In the first two, a brace starts each such row, and a colon or an @ names each column.
    if content.count(b"{") * (content.count(b":") + content.count(b"@")) > _LIGHT_CELLS:
        return True
    is_long = content.count(b"\n") * MAX_SEPARATE_COLUMNS > _LIGHT_CELLS
    return is_long and b":" in content and looks_like_libsvm(content.decode("latin-1"))
