"""Background work that is repeated, and that a failure only postpones."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from app.errors import as_service_error

log = logging.getLogger(__name__)


def attempt(chore: Callable[[], None]) -> None:
    try:
        chore()
    except Exception as error:
        log.warning("%s: %s", chore.__qualname__, as_service_error(error))


@asynccontextmanager
async def every(seconds: float, chore: Callable[[], None]) -> AsyncIterator[None]:
    done = asyncio.Event()

    async def repeat() -> None:
        while not done.is_set():
            try:
                await asyncio.wait_for(done.wait(), seconds)
            except TimeoutError:
                await asyncio.to_thread(attempt, chore)

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        done.set()
        await task
