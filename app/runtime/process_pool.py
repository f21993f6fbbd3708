"""Helper processes for work that would hold the GIL: started on demand, retired when idle."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from queue import Empty, LifoQueue
from typing import TypeVar

from app.errors import BusyError, UnavailableError
from app.settings import MB, Settings
from models.errors import SeparatrixError
from models.parallel.processes import Child, ChildDiedError

T = TypeVar("T")

LIGHT_BYTES = 256 * 1024
IDLE_SECONDS = 60
NICENESS = 5
# After a file this large, a helper keeps so much memory that it is better replaced.
RETIRE_AFTER_BYTES = 32 * MB
# gzip, zip (xlsx), OLE (xls) and Parquet: a small one may unpack to anything.
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1")


def size_of(content: bytes | Path) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size


def is_heavy(content: bytes | Path) -> bool:
    if size_of(content) > LIGHT_BYTES:
        return True
    return (content if isinstance(content, bytes) else content.read_bytes()).startswith(_PACKED)


class ProcessPool:
    """At most `settings.helpers` child processes, each running one call at a time."""

    def __init__(self, settings: Settings) -> None:
        self._most_admitted = settings.max_heavy_requests
        self._admitted = 0
        self._threads = ThreadPoolExecutor(settings.helpers, "helper")
        self._idle: LifoQueue[Child] = LifoQueue()
        self._last_used = 0.0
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
        if is_heavy(content):
            return await self.run(work, retire=size_of(content) > RETIRE_AFTER_BYTES)
        return await asyncio.to_thread(work)

    async def run(self, work: Callable[[], T], *, retire: bool = False) -> T:
        return await asyncio.wrap_future(self._threads.submit(self._call, work, retire))

    def _call(self, work: Callable[[], T], retire: bool) -> T:
        child = self._take() or Child(NICENESS)
        try:
            return child.call(work, self._watch)
        except (ChildDiedError, MemoryError) as error:
            retire = True
            cause = str(error) if isinstance(error, SeparatrixError) else "it ran out of memory"
            raise UnavailableError(f"the helper for this request failed: {cause}") from None
        finally:
            self._last_used = time.monotonic()
            if retire or self._closing:
                child.close()
            else:
                self._idle.put(child)

    def _watch(self, _note: object) -> None:
        if self._closing:
            raise UnavailableError("the service is stopping")

    def _take(self) -> Child | None:
        try:
            while (child := self._idle.get_nowait()).exit_code is not None:
                child.close()
        except Empty:
            return None
        return child

    def retire_idle(self) -> None:
        if self._closing or time.monotonic() - self._last_used > IDLE_SECONDS:
            while child := self._take():
                child.close()

    def close(self) -> None:
        self._closing = True
        self._threads.shutdown(cancel_futures=True)
        self.retire_idle()
