"""Where a request's work runs: on the event loop, in a thread, or in a helper process."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from app.inference.cache import Shelf
from app.inference.catalog import Catalog, Models, WouldBlockError
from app.runtime.process_pool import ProcessPool, is_heavy
from app.settings import Settings
from app.store.registry import Release

T = TypeVar("T")


class Dispatcher:
    def __init__(self, catalog: Catalog, helpers: ProcessPool) -> None:
        self._catalog = catalog
        self._helpers = helpers
        # Its own threads, so that slow scoring never queues ahead of a reload.
        self._threads = ThreadPoolExecutor(2, "scoring")

    async def run(self, work: Callable[[Models], T]) -> T:
        """Do `work` at once, or start it again in a thread if it turns out to be slow."""
        try:
            return work(await self._catalog.current())
        except WouldBlockError:
            return await self.run_aside(work)

    async def run_aside(self, work: Callable[[Models], T], content: bytes | Path = b"") -> T:
        """Do `work` in a thread or, if the `content` that it parses is heavy, in a helper."""
        models = await self._catalog.current()
        if is_heavy(content):
            in_helper = partial(_in_helper, work, models.releases, models.settings)
            return await self._helpers.read(content, in_helper)
        return await asyncio.wrap_future(
            self._threads.submit(work, replace(models, may_block=True))
        )

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)


def _in_helper(work: Callable[[Models], T], releases: dict[str, Release], settings: Settings) -> T:
    return work(Models(releases, _helpers_shelf(settings), settings, may_block=True))


@cache
def _helpers_shelf(settings: Settings) -> Shelf:
    return Shelf(settings)
