"""The whole service: scoring, with the store, the jobs and the logs, started together."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from separatrix.app.errors import UnavailableError
from separatrix.app.feedback.erasing import Eraser
from separatrix.app.feedback.log import Logs
from separatrix.app.feedback.outcomes import Outcomes
from separatrix.app.feedback.performance import of_every_log
from separatrix.app.feedback.writer import FLUSH_SECONDS, LogWriter
from separatrix.app.inference.infer import Answer
from separatrix.app.inference.stored_catalog import StoredCatalog
from separatrix.app.jobs.automatic import retraining_when_due
from separatrix.app.jobs.retrain import Retrainer
from separatrix.app.jobs.runner import Runner
from separatrix.app.jobs.submit import Submitter
from separatrix.app.monitoring.drift import DriftCounter
from separatrix.app.monitoring.exchange import FolderExchange
from separatrix.app.monitoring.metrics import ServiceMetrics
from separatrix.app.periodic import every, run_logged
from separatrix.app.releases.promoting import Releases
from separatrix.app.scoring import POLL_SECONDS, ScoringService
from separatrix.app.settings import Settings
from separatrix.app.store.store import SWEEP_SECONDS, Store
from separatrix.app.workers.pool import ProcessPool
from separatrix.schemas.records import Job
from separatrix.schemas.requests import TrainRequest

log = logging.getLogger(__name__)

FIRST_TRAINING_SECONDS = 60


class Service(ScoringService):
    catalog: StoredCatalog

    def __init__(self, settings: Settings) -> None:
        settings.require_safe_to_serve()
        self.store = Store(settings)
        metrics = ServiceMetrics(FolderExchange(settings.data_dir))
        super().__init__(settings, StoredCatalog(self.store, settings), metrics, self.store.scratch)
        self.releases = Releases(self.store.registry)
        # Apart from `scoring_helpers`, so that a prediction never waits behind an upload.
        self.helpers = ProcessPool(self.supervisor, settings)
        self.submitter = Submitter(self.store, self.helpers, settings)
        self.retrainer = Retrainer(self.submitter, self.store, self.helpers, settings)
        self.runner = Runner(self.store, self.supervisor, settings)
        self.drift = DriftCounter(self.store.traffic)
        self.logs = Logs(self.store)
        self.eraser = Eraser(self.store, self.helpers)
        self.log_writer = LogWriter(self.store.database, settings, self.metrics.count_dropped)
        self.outcomes = Outcomes(self.store.database)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            stack.callback(self.store.close)
            await stack.enter_async_context(super().running())
            stack.callback(run_logged, self.drift.flush)
            stack.callback(self.log_writer.flush)
            stack.callback(self.helpers.close)
            self.store.sweep_local()
            if self.settings.run_jobs:
                stack.enter_context(self.runner.running())
            await self._train_first_models()
            self.catalog.refresh()
            for seconds, task in (
                # This covers releases on other hosts, and a crash before the stamp.
                (POLL_SECONDS, self.catalog.refresh),
                (POLL_SECONDS, self.drift.flush),
                (SWEEP_SECONDS, self.store.sweep),
                (SWEEP_SECONDS, self.logs.expire),
                (FLUSH_SECONDS, self.log_writer.flush),
            ):
                await stack.enter_async_context(every(seconds, task))
            await stack.enter_async_context(retraining_when_due(self.retrainer, self.store))
            yield

    def record(self, answer: Answer) -> None:
        if answer.observation.tracked:
            self.drift.record(answer.observation)
        if answer.logged:
            self.log_writer.add(answer.logged)

    def exposition(self) -> bytes:
        jobs, logs = {}, []
        with suppress(UnavailableError):
            jobs = self.store.jobs.counts()
            logs = of_every_log(self.store.database)
        return self.metrics.exposition(jobs, logs)

    async def _train_first_models(self) -> None:
        if not self.store.jobs.first_is_needed():
            return
        log.info("first start: training softmax and svm on Iris")
        spec = await self.submitter.plan(TrainRequest())
        job_id = self.store.jobs.submit_first(spec.model_dump(mode="json"))
        if job_id and self.settings.run_jobs:
            await self.wait_for(job_id, FIRST_TRAINING_SECONDS)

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
