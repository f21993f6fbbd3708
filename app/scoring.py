"""The part of the service that answers predictions. `serve --model` runs this part alone."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from separatrix.app.inference.catalog import Catalog
from separatrix.app.inference.executor import Executor
from separatrix.app.inference.infer import Answer
from separatrix.app.inference.model import ServedModel, StoredVersion
from separatrix.app.monitoring.access_log import AccessLog
from separatrix.app.monitoring.metrics import ServiceMetrics
from separatrix.app.periodic import every
from separatrix.app.settings import Settings
from separatrix.app.store.scratch import Scratch
from separatrix.app.workers.pool import ProcessPool
from separatrix.app.workers.supervisor import Supervisor
from separatrix.models.parallel.threads import one_blas_thread

POLL_SECONDS = 1


class ScoringService:
    """With no `scratch`, large bodies and replies stay in memory, and nothing is written."""

    def __init__(
        self,
        settings: Settings,
        catalog: Catalog,
        metrics: ServiceMetrics,
        scratch: Scratch | None = None,
    ) -> None:
        self.settings = settings
        self.catalog = catalog
        self.metrics = metrics
        self.scratch = scratch
        self.supervisor = Supervisor(settings.job_memory_mb)
        self.scoring_helpers = ProcessPool(self.supervisor, settings)
        self.executor = Executor(settings)
        self.access_log = AccessLog(settings)
        self.stopping = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            # On busy cores, BLAS's threads wait for each other and make scoring many times slower.
            stack.enter_context(one_blas_thread())
            stack.callback(self.metrics.close)
            stack.callback(self.access_log.write)
            stack.callback(self.supervisor.close)
            stack.callback(self.scoring_helpers.close)
            stack.callback(self.executor.close)
            await stack.enter_async_context(every(POLL_SECONDS, self.metrics.share))
            await stack.enter_async_context(every(POLL_SECONDS, self.supervisor.retire_idle))
            yield

    async def stored_version(self, name: str | None, version: int | None) -> StoredVersion:
        """By default the live one, and never the canary in its place."""
        return (await self.catalog.current()).choose(name, version, canary=False)

    async def model(self, name: str | None, version: int | None) -> ServedModel:
        """That version, in memory."""
        return await self.executor.load(await self.stored_version(name, version))

    def record(self, answer: Answer) -> None:
        """Keep what is to be kept of a prediction's rows. Without a store, that is nothing."""

    def exposition(self) -> bytes:
        """The metrics, for Prometheus."""
        return self.metrics.exposition()
