"""Tuning's tasks on a Dask cluster."""

from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from itertools import cycle
from pkgutil import resolve_name
from typing import Any

from distributed import Client, KilledWorker, get_worker, wait
from distributed.worker import thread_state

from separatrix.app.errors import TrainingError, UnavailableError
from separatrix.models.features.samples import Samples
from separatrix.models.progress import Progress
from separatrix.models.tuning.tasks import Key, Result, RunTasks, Task, run_task
from separatrix.version import __version__

CONNECT_SECONDS = 10
POLL_SECONDS = 0.1


@contextmanager
def tasks_on(scheduler: str) -> Iterator[RunTasks]:
    cluster = _Cluster(scheduler)
    try:
        yield cluster.run
    finally:
        cluster.close()


class _Cluster:
    """Connects when first needed, so that training without a search never depends on Dask."""

    def __init__(self, scheduler: str) -> None:
        self._scheduler = scheduler
        self._client: Any = None
        self._sent: tuple[Samples, Any] | None = None

    def run(
        self, samples: Samples, tasks: Sequence[Task], progress: Progress
    ) -> Iterator[dict[Key, Result]]:
        waiting = set()
        try:
            self._connect()
            table = self._upload(samples)
            submit = partial(self._client.submit, _run, table, pure=False)
            # By default, Dask queues every task on the one worker that holds the table.
            waiting = {
                submit(_Opaque(task), workers=[worker], allow_other_workers=True)
                for task, worker in zip(tasks, cycle(self._worker_slots()))
            }
            while waiting:
                progress(1 - len(waiting) / len(tasks))
                with suppress(TimeoutError):
                    done, waiting = wait(waiting, POLL_SECONDS, "FIRST_COMPLETED")
                    yield from (future.result() for future in done)
        except (OSError, CancelledError, KilledWorker) as error:
            raise UnavailableError(f"the Dask cluster failed ({type(error).__name__})") from None
        except ImportError:
            raise _not_installed("worker that joined last") from None
        finally:
            for future in waiting:
                future.release()

    def _connect(self) -> None:
        if self._client is None:
            self._client = Client(self._scheduler, timeout=CONNECT_SECONDS)
            # The scheduler unpickles the tasks too. This function needs nothing of ours to be sent.
            version = partial(resolve_name, "separatrix:__version__")
            try:
                found = {"scheduler": self._client.run_on_scheduler(version)}
            except (ImportError, AttributeError):
                raise _not_installed("scheduler") from None
            for address, answer in self._client.run(version, on_error="return").items():
                found[f"worker at {address}"] = answer
            for where, answer in found.items():
                if isinstance(answer, OSError):  # It has just died, and its tasks go elsewhere.
                    continue
                if answer != __version__:
                    raise _not_installed(where)

    def _upload(self, samples: Samples) -> Any:
        if self._sent is None or self._sent[0] is not samples:
            # The scheduler can recompute a task's lost result, but not scattered data.
            self._sent = samples, self._client.submit(_Opaque.open, _Opaque(samples), pure=False)
        return self._sent[1]

    def _worker_slots(self) -> list[str]:
        """Each worker's address, once for each of its threads, the workers taking turns."""
        while not (threads := self._client.nthreads()):
            self._client.wait_for_workers(1, CONNECT_SECONDS)
        turns = range(max(threads.values()))
        return [worker for turn in turns for worker, count in threads.items() if turn < count]

    def close(self) -> None:
        if self._client is not None:
            self._client.close()


def _not_installed(where: str) -> TrainingError:
    return TrainingError(
        f"the Dask {where} does not have Separatrix {__version__}; install it on the scheduler "
        "and on every worker, or unset SEPARATRIX_DASK_SCHEDULER"
    )


class _Opaque:
    """Keeps Dask from searching a dataclass for tasks, and rebuilding it."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def open(self) -> Any:
        return self._value


def _run(samples: Samples, task: _Opaque) -> dict[Key, Result]:
    state = get_worker().state.tasks.get(thread_state.key)

    def stop_if_unwanted(_fraction: float) -> None:
        # Dask cannot interrupt a thread; it only marks a task that nobody waits for any more.
        if state is not None and state.state == "cancelled":
            raise CancelledError

    return run_task(samples, task.open(), stop_if_unwanted)
