"""One running service: the store, the models in memory and the job runner, started together."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from separatrix.app.feedback.log import Logs
from separatrix.app.feedback.outcomes import Outcomes
from separatrix.app.feedback.writer import FLUSH_SECONDS, LogWriter
from separatrix.app.inference.catalog import Catalog
from separatrix.app.inference.executor import Executor
from separatrix.app.inference.model import ServedModel
from separatrix.app.jobs.automatic import retraining_when_due
from separatrix.app.jobs.retrain import Retrainer
from separatrix.app.jobs.runner import Runner
from separatrix.app.jobs.submit import Submitter
from separatrix.app.monitoring.access_log import AccessLog
from separatrix.app.monitoring.drift import DriftCounter
from separatrix.app.monitoring.metrics import ServiceMetrics
from separatrix.app.periodic import every, run_logged
from separatrix.app.releases.promoting import Releases
from separatrix.app.settings import Settings
from separatrix.app.store.store import SWEEP_SECONDS, Store
from separatrix.app.workers.pool import ProcessPool
from separatrix.app.workers.supervisor import Supervisor
from separatrix.models.parallel.threads import one_blas_thread
from separatrix.schemas.records import Job
from separatrix.schemas.requests import TrainRequest

log = logging.getLogger(__name__)

POLL_SECONDS = 1
FIRST_TRAINING_SECONDS = 60


class Service:
    def __init__(self, settings: Settings) -> None:
        settings.require_safe_to_serve()
        self.settings = settings
        self.store = Store(settings)
        self.releases = Releases(self.store.registry)
        self.catalog = Catalog(self.store, settings)
        self.supervisor = Supervisor(settings.job_memory_mb)
        self.helpers = ProcessPool(self.supervisor, settings)
        # Predictions have their own, so that they never wait behind an upload.
        self.scoring_helpers = ProcessPool(self.supervisor, settings)
        self.executor = Executor(settings)
        self.submitter = Submitter(self.store, self.helpers, settings)
        self.retrainer = Retrainer(self.submitter, self.store, self.helpers, settings)
        self.runner = Runner(self.store, self.supervisor, settings)
        self.metrics = ServiceMetrics(settings.data_dir)
        self.access_log = AccessLog(settings)
        self.drift = DriftCounter(self.store.traffic)
        self.logs = Logs(self.store)
        self.log_writer = LogWriter(self.store.database, settings, self.metrics.count_dropped)
        self.outcomes = Outcomes(self.store.database)
        self.stopping = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            # On busy cores, BLAS's threads wait for each other and make scoring many times slower.
            stack.enter_context(one_blas_thread())
            stack.callback(self.store.close)
            stack.callback(self.metrics.close)
            stack.callback(self.access_log.write)
            stack.callback(run_logged, self.drift.flush)
            stack.callback(self.log_writer.flush)
            stack.callback(self.supervisor.close)
            stack.callback(self.helpers.close)
            stack.callback(self.scoring_helpers.close)
            stack.callback(self.executor.close)
            self.store.sweep_local()
            if self.settings.run_jobs:
                stack.enter_context(self.runner.running())
            await self._train_first_models()
            self.catalog.refresh()
            # Polling the catalog covers releases on other hosts, and a crash before the stamp.
            for task in (
                self.catalog.refresh,
                self.drift.flush,
                self.metrics.share,
                self.supervisor.retire_idle,
            ):
                await stack.enter_async_context(every(POLL_SECONDS, task))
            await stack.enter_async_context(every(SWEEP_SECONDS, self.store.sweep))
            await stack.enter_async_context(every(SWEEP_SECONDS, self.logs.expire))
            await stack.enter_async_context(every(FLUSH_SECONDS, self.log_writer.flush))
            await stack.enter_async_context(
                retraining_when_due(self.retrainer, self.store.database)
            )
            yield

    async def _train_first_models(self) -> None:
        if not self.store.jobs.first_is_needed():
            return
        log.info("first start: training softmax and svm on Iris")
        spec = await self.submitter.plan(TrainRequest())
        job_id = self.store.jobs.submit_first(spec.model_dump(mode="json"))
        if job_id and self.settings.run_jobs:
            await self.wait_for(job_id, FIRST_TRAINING_SECONDS)

    async def model(self, name: str, version: int | None) -> ServedModel:
        """A version in memory, by default the live one."""
        routing = await self.catalog.current()
        return await self.executor.load(routing.choose(name, version, canary=False))

    async def wait_for(self, job_id: str, seconds: float) -> Job:
        """The job once it has finished, or as it stands when time is up or the service stops."""
        self.runner.wake()
        started = time.monotonic()
        while True:
            job = await asyncio.to_thread(self.store.jobs.get, job_id)
            waited = time.monotonic() - started
            if job.finished or self.stopping or waited >= seconds:
                break
            await asyncio.sleep(min(0.02 + waited / 20, 0.25, seconds - waited))
        if job.status == "succeeded":
            # The job's worker may not have signalled the release yet.
            self.store.stamp.touch()
        return job
