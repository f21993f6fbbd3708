"""Takes jobs from the queue, one at a time, and runs each in a child process."""

import logging
import threading
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from app.errors import ServiceError, TrainingError, UnavailableError, as_service_error
from app.processes import Child
from app.settings import Settings
from app.store import Store
from app.store.jobs import Lease, LeaseLostError
from app.store.records import JobProgress
from app.store.registry import NewVersion
from app.training.spec import JobSpec, Plan
from app.training.work import Trained, run_job
from models.card import Card, Notice

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.5
RENEW_SECONDS = 0.4
NICENESS = 10


class _StoppingError(Exception):
    pass


class Runner:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._nudged = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._loop, name="jobs", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def nudge(self) -> None:
        """Look at the queue now."""
        self._nudged.set()

    def stop(self) -> None:
        self._stopping.set()
        self._nudged.set()
        self._thread.join()

    def _loop(self) -> None:
        while not self._stopping.is_set():
            self._nudged.clear()
            try:
                if lease := self._store.jobs.claim():
                    self._run(lease)
                    continue
            except LeaseLostError as error:
                log.info("%s", error)
            except ServiceError as error:
                # If a job was in hand, its lease runs out and it is claimed again.
                log.warning("cannot run jobs: %s", error)
            self._nudged.wait(IDLE_SECONDS)

    def _run(self, lease: Lease) -> None:
        jobs = self._store.jobs
        try:
            spec = JobSpec.model_validate(lease.spec)
            with self._store.scratch.subfolder() as folder:
                self._publish(lease, spec, self._train(lease, spec, folder))
            log.info("job %s succeeded", lease.job_id)
        except _StoppingError:
            jobs.hand_back(lease)
        except (LeaseLostError, UnavailableError):
            raise
        except Exception as error:
            problem = as_service_error(error).problem
            log.warning("job %s failed: %s", lease.job_id, problem.code)
            jobs.fail(lease, problem)

    def _train(self, lease: Lease, spec: JobSpec, folder: Path) -> list[Trained]:
        started = renewed = time.monotonic()
        progress = JobProgress(phase="starting", fraction=0)

        def watch(note: tuple[str, float] | None) -> None:
            nonlocal progress, renewed
            if note:
                progress = JobProgress(phase=note[0], fraction=note[1])
            if self._stopping.is_set():
                raise _StoppingError
            if time.monotonic() - started > spec.time_limit:
                raise TrainingError(
                    f"training passed its time limit of {spec.time_limit:g} s; raise time_limit "
                    "(at most SEPARATRIX_TIME_LIMIT), or use algorithm=softmax or fewer rows"
                )
            if time.monotonic() - renewed > RENEW_SECONDS:
                self._store.jobs.renew(lease, progress)
                renewed = time.monotonic()

        with closing(Child(NICENESS)) as child:
            return child.call(partial(run_job, spec, folder, self._settings), watch)

    def _publish(self, lease: Lease, spec: JobSpec, results: list[Trained]) -> None:
        with self._store.blobs.adding([result.file for result in results]) as blobs:
            versions = [
                NewVersion(
                    plan.name,
                    result.card,
                    blob,
                    plan.request.promote,
                    _shortfall(plan, result.card),
                )
                for plan, result, blob in zip(spec.plans, results, blobs, strict=True)
            ]
            self._store.jobs.succeed(lease, versions)


def _shortfall(plan: Plan, card: Card) -> Notice | None:
    bar, score = plan.request.min_score, getattr(card.metrics, card.metric)
    if bar is None or (
        score is not None and (score <= bar if card.metric == "log_loss" else score >= bar)
    ):
        return None
    result = (
        "could not be measured" if score is None else f"of {score:.4f} misses min_score={bar:g}"
    )
    return Notice(
        code="below_min_score", message=f"kept out of service: its {card.metric} {result}"
    )
