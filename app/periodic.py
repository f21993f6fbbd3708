"""Background work that is repeated. A failure is logged, and the next turn tries again."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from separatrix.app.errors import as_service_error

log = logging.getLogger(__name__)


def run_logged(work: Callable[[], object]) -> None:
    try:
        work()
    except Exception as error:
        log.warning("%s: %s", work.__qualname__, as_service_error(error))


@asynccontextmanager
async def every(seconds: float, work: Callable[[], object]) -> AsyncIterator[None]:
    done = asyncio.Event()

    async def repeat() -> None:
        while not done.is_set():
            try:
                await asyncio.wait_for(done.wait(), seconds)
            except TimeoutError:
                await asyncio.to_thread(run_logged, work)

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        done.set()
        await task
