"""Takes jobs from the queue, one at a time, and runs each in a child process."""

import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from separatrix.app.errors import (
    Problem,
    StorageFullError,
    TrainingError,
    UnavailableError,
    as_service_error,
)
from separatrix.app.jobs.spec import JobSpec, Trained
from separatrix.app.releases.promoting import NewVersion, publish
from separatrix.app.releases.rivals import StoredRival
from separatrix.app.settings import Settings, require_extra
from separatrix.app.store.encoders import adding_versions
from separatrix.app.store.jobs import Lease, LeaseLostError
from separatrix.app.store.store import Store
from separatrix.app.workers.supervisor import JOB, Supervisor
from separatrix.models.messages import setting
from separatrix.models.parallel.processes import ChildDiedError
from separatrix.schemas.records import JobProgress

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
RENEW_SECONDS = 0.4


class _StoppingError(Exception):
    pass


class Runner:
    def __init__(self, store: Store, supervisor: Supervisor, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._supervisor = supervisor
        self._woken = threading.Event()
        self._stopping = threading.Event()

    @contextmanager
    def running(self) -> Iterator[None]:
        if self._settings.dask_scheduler:
            require_extra("dask", "distributed", "DASK_SCHEDULER")
        thread = threading.Thread(target=self._loop, name="jobs", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            self.wake()
            thread.join()

    def wake(self) -> None:
        """Check the queue now, without waiting for the next poll."""
        self._woken.set()

    def _loop(self) -> None:
        while not self._stopping.is_set():
            self._woken.clear()
            try:
                if lease := self._store.jobs.claim():
                    self._run(lease)
                    continue
            except LeaseLostError as error:
                log.info("%s", error)
            except Exception as error:
                # If a job was running, its lease expires and it is claimed again.
                log.warning("cannot run jobs: %s", as_service_error(error))
            self._woken.wait(POLL_SECONDS)

    def _run(self, lease: Lease) -> None:
        jobs, max_attempts = self._store.jobs, self._settings.max_attempts
        try:
            if lease.attempt > max_attempts:
                raise _gave_up(max_attempts, "the service that was running it died")
            spec = JobSpec.model_validate(lease.spec)
            with self._store.scratch.subfolder() as folder:
                self._publish(lease, spec, self._train(lease, spec, folder))
            log.info("job %s succeeded", lease.job_id)
        except _StoppingError:
            jobs.requeue(lease, attempt_counts=False)
        except LeaseLostError:
            raise
        except (ChildDiedError, UnavailableError) as error:
            log.warning("job %s, attempt %d: %s", lease.job_id, lease.attempt, error)
            if lease.attempt < max_attempts:
                jobs.requeue(lease, attempt_counts=True)
                self._stopping.wait(lease.attempt * POLL_SECONDS)
            else:
                jobs.fail(lease, Problem.of(_gave_up(max_attempts, str(error))))
        except Exception as error:
            cause = _over_memory(self._settings) if isinstance(error, MemoryError) else error
            problem = Problem.of(cause)
            log.warning("job %s failed: %s", lease.job_id, problem.code)
            jobs.fail(lease, problem)

    def _train(self, lease: Lease, spec: JobSpec, folder: Path) -> list[Trained]:
        from separatrix.app.jobs.training import run_job  # Late, so that the service starts sooner.

        rivals = {plan.name: StoredRival.of(self._store, plan.name) for plan in spec.plans}
        work = partial(run_job, spec, rivals, folder, self._settings)
        started = renewed = time.monotonic()
        progress = JobProgress(phase="starting", fraction=0)

        def watch(note: tuple[str, float] | None) -> None:
            nonlocal progress, renewed
            if note:
                progress = JobProgress(phase=note[0], fraction=note[1])
            if self._stopping.is_set():
                raise _StoppingError
            if time.monotonic() - started > spec.time_limit:
                raise _over_time(spec)
            if time.monotonic() - renewed > RENEW_SECONDS:
                self._renew(lease, progress)
                renewed = time.monotonic()

        return self._supervisor.call(JOB, work, watch)

    def _publish(self, lease: Lease, spec: JobSpec, results: list[Trained]) -> None:
        files = [result.file for result in results]
        cards = [result.proposal.card for result in results]
        with self._renewing(lease), adding_versions(self._store, files, cards) as blobs:
            versions = [
                NewVersion(plan.name, blob, result.proposal)
                for plan, result, blob in zip(spec.plans, results, blobs, strict=True)
            ]
            self._store.jobs.succeed(lease, partial(publish, results=versions))

    @contextmanager
    def _renewing(self, lease: Lease) -> Iterator[None]:
        """Keep the lease from another thread while this one waits for the store."""
        done = threading.Event()

        def renew() -> None:
            with suppress(LeaseLostError):  # Publishing finds that out too.
                while not done.wait(RENEW_SECONDS):
                    self._renew(lease, JobProgress(phase="saving", fraction=1))

        with ThreadPoolExecutor(1, "lease") as thread:
            thread.submit(renew)
            try:
                yield
            finally:
                done.set()

    def _renew(self, lease: Lease, progress: JobProgress) -> None:
        # Keep working while the database is down. Publishing checks the lease again.
        with suppress(UnavailableError, StorageFullError):
            self._store.jobs.renew(lease, progress)


def _gave_up(attempts: int, cause: str) -> TrainingError:
    return TrainingError(f"training was tried {attempts} times; the last time, {cause}")


def _over_time(spec: JobSpec) -> TrainingError:
    return TrainingError(
        f"training passed its time limit of {spec.time_limit:g} s",
        remedies=[
            setting("time_limit", None, "higher (at most SEPARATRIX_TIME_LIMIT)"),
            setting("algorithm", "softmax", "or send fewer rows"),
        ],
    )


def _over_memory(settings: Settings) -> TrainingError:
    return TrainingError(
        f"training ran out of memory; its limit is {settings.job_memory_mb:g} MB "
        "(SEPARATRIX_JOB_MEMORY_MB); raise that, or use fewer rows or columns"
    )
