"""Helper processes for work that would hold the GIL: started on demand, retired when idle."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from separatrix.app.errors import BusyError, UnavailableError
from separatrix.app.settings import MB, Settings
from separatrix.app.workers.content import is_heavy
from separatrix.app.workers.idle import IdleChildren
from separatrix.models.errors import SeparatrixError, TooLargeError
from separatrix.models.parallel.processes import Child, ChildDiedError

T = TypeVar("T")

NICENESS = 5
MEMORY_CHECK_SECONDS = 0.2
# A helper that holds more than this after its work is better replaced.
IDLE_BYTES = 400 * MB
# As in the serving process. OMP_NUM_THREADS would hold back PyArrow's reading too.
_ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1"}


class ProcessPool:
    """At most `settings.helpers` child processes, each running one call at a time.

    A call that is cancelled, or that holds more memory than a job may, has its process killed.
    """

    def __init__(self, settings: Settings) -> None:
        self._most_admitted = settings.max_heavy_requests
        self._memory_mb = settings.job_memory_mb
        self._admitted = 0
        self._threads = ThreadPoolExecutor(settings.helpers, "helper")
        self._idle = IdleChildren()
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
        cancelled = threading.Event()
        try:
            call = self._threads.submit(self._call, work, retire, cancelled)
            return await asyncio.wrap_future(call)
        finally:
            cancelled.set()

    def _call(self, work: Callable[[], T], retire: bool, cancelled: threading.Event) -> T:
        child = self._idle.take() or Child(NICENESS, env=_ONE_BLAS_THREAD)
        due = time.monotonic() + MEMORY_CHECK_SECONDS

        def watch(_note: object) -> None:
            nonlocal retire, due
            if self._closing or cancelled.is_set():  # If it is cancelled, nobody sees the error.
                retire = True
                raise UnavailableError("the service is stopping")
            if time.monotonic() > due:
                due = time.monotonic() + MEMORY_CHECK_SECONDS
                if child.resident_bytes() > self._memory_mb * MB:
                    retire = True
                    raise TooLargeError(
                        f"this request needs more than {self._memory_mb:g} MB of memory "
                        "(SEPARATRIX_JOB_MEMORY_MB); send fewer rows"
                    )

        try:
            return child.call(work, watch)
        except (ChildDiedError, MemoryError) as error:
            retire = True
            cause = str(error) if isinstance(error, SeparatrixError) else "it ran out of memory"
            raise UnavailableError(f"the helper for this request failed: {cause}") from None
        finally:
            if retire or self._closing or child.resident_bytes(children=False) > IDLE_BYTES:
                child.close()
            else:
                self._idle.put(child)

    def retire_idle(self) -> None:
        self._idle.close_if_unused()

    def close(self) -> None:
        self._closing = True
        self._threads.shutdown(cancel_futures=True)
        self._idle.close()
