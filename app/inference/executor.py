"""Where each step of a request runs: on the event loop if it is quick, or else in a thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from separatrix.app.inference.batching import Batcher
from separatrix.app.inference.cache import model_cache
from separatrix.app.inference.model import ServedModel, StoredVersion
from separatrix.app.settings import Settings
from separatrix.models.progress import Progress

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

# In multiplications: a few milliseconds.
INLINE_WORK = 10_000_000


class Executor:
    def __init__(self, settings: Settings) -> None:
        self.batcher = Batcher()
        self.cache = model_cache(settings)
        # Its own threads, so that slow scoring never queues ahead of a reload.
        self._threads = ThreadPoolExecutor(2, "scoring")
        self._explaining = ThreadPoolExecutor(1, "explaining")

    async def load(self, stored: StoredVersion) -> ServedModel:
        return self.cache.get(stored) or await self.in_thread(self.cache.load, stored)

    def in_thread(self, work: Callable[[*Arguments], T], *given: *Arguments) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._threads.submit(work, *given))

    async def explaining(self, work: Callable[[Progress], T]) -> T:
        """Explanations queue only behind each other, and stop when they are cancelled."""

        def stop_if_cancelled(*_: object) -> None:
            if cancelled:
                raise CancelledError

        cancelled = False
        try:
            call = self._explaining.submit(work, Progress(stop_if_cancelled))
            return await asyncio.wrap_future(call)
        finally:
            cancelled = True

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._explaining.shutdown(cancel_futures=True)
