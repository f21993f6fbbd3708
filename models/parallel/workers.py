"""Python-heavy work on several processes, where threads would wait for the GIL.

The caller works through the items itself, and workers take what they can from the same queue.
So nothing waits for a worker to start, and the caller redoes any item that a worker fails at.
"""

import logging
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

from separatrix.models.errors import SeparatrixError
from separatrix.models.parallel import threads
from separatrix.models.parallel.child import POLL_SECONDS
from separatrix.models.parallel.processes import Child, ChildDiedError
from separatrix.models.progress import Progress, ProgressCallback

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")

# About what starting a worker costs. None starts until the caller has worked this long alone.
START_SECONDS = 0.4
IDLE_SECONDS = 30.0

_inside = threading.local()
# In a worker: the function of its current job, which is sent once and not with every item.
_work: Any = None


def process_map_unordered(
    work: Callable[[Item, Progress], Result], items: Sequence[Item], progress: ProgressCallback
) -> Iterator[tuple[int, Result]]:
    """As `process_map`, but yields each item's position and result as soon as it is ready."""
    job, pool = _Job(work, items), _worker_pool()
    wanted = 0 if getattr(_inside, "item", False) else min(len(items) - 1, _spare_cores())
    done, offered, since = 0, False, time.monotonic()

    def report(fraction: float) -> None:
        nonlocal offered, since
        if wanted and job.waiting and not offered:
            now = time.monotonic()
            offered, since = pool.offer(job, wanted, now - since), now
        progress((done + fraction) / len(items))

    try:
        while done < len(items):
            report(0)
            if job.finished.empty() and (index := job.take()) is not None:
                finished = index, _work_here(job, index, Progress.of(report, throttle=False))
            else:
                try:
                    finished = job.finished.get(timeout=POLL_SECONDS)
                except Empty:
                    continue
            done += 1
            yield finished
    finally:
        job.close()
    progress(1)


def process_map(
    work: Callable[[Item, Progress], Result], items: Sequence[Item], progress: ProgressCallback
) -> list[Result]:
    """`work(item, progress)` of each item, in order. The work, items and results must pickle."""
    results = dict(process_map_unordered(work, items, progress))
    return [results[index] for index in range(len(items))]


class _Job(Generic[Item, Result]):
    def __init__(self, work: Callable[[Item, Progress], Result], items: Sequence[Item]) -> None:
        self.work, self.items = work, items
        self.waiting = deque(range(len(items)))
        self.finished: SimpleQueue[tuple[int, Result]] = SimpleQueue()
        self.helped = self.closed = False

    def take(self) -> int | None:
        try:
            return self.waiting.popleft()
        except IndexError:
            return None

    def close(self) -> None:
        self.closed = True
        self.waiting.clear()

    def delegate(self, child: Child) -> None:
        """Keep one worker busy until no item is left."""
        if not self.waiting:
            return
        # The worker may spend a while on imports, so it takes no item until this returns.
        child.call(partial(_set_work, self.work))
        self.helped = True
        while (index := self.take()) is not None:
            try:
                result = child.call(partial(_work_on, self.items[index]), self._stop_if_closed)
            except Exception:
                self.waiting.append(index)
                raise
            self.finished.put((index, result))
        child.call(partial(_set_work, None))

    def _stop_if_closed(self, _note: object) -> None:
        if self.closed:
            raise ConnectionAbortedError


def _work_here(job: _Job[Any, Result], index: int, progress: Progress) -> Result:
    if len(job.items) == 1:
        return job.work(job.items[index], progress)
    outer, _inside.item = getattr(_inside, "item", False), True
    try:
        with threads.single_threaded_while(lambda: job.helped):
            return job.work(job.items[index], progress)
    finally:
        _inside.item = outer


class _WorkerPool:
    """A thread manages each worker, and ends it when it is idle, fails, or its job is cancelled."""

    def __init__(self) -> None:
        self._offers: SimpleQueue[_Job[Any, Any]] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._lock, self._seconds_without = threading.Lock(), 0.0

    def offer(self, job: _Job[Any, Any], wanted: int, seconds_alone: float) -> bool:
        with self._lock:
            self._threads = [thread for thread in self._threads if thread.is_alive()]
            if not self._threads:
                self._seconds_without += seconds_alone
                if self._seconds_without < START_SECONDS:
                    return False
                self._seconds_without, self._offers = 0.0, SimpleQueue()
            while len(self._threads) < wanted:
                self._threads.append(threading.Thread(target=self._manage_worker, daemon=True))
                self._threads[-1].start()
            for _ in range(wanted):
                self._offers.put(job)
            return True

    def _manage_worker(self) -> None:
        try:
            with closing(Child(env={"OMP_NUM_THREADS": "1"}, quiet=True)) as child:
                while True:
                    self._offers.get(timeout=IDLE_SECONDS).delegate(child)
        except (Empty, ConnectionAbortedError):
            pass  # It was idle, or its job was cancelled.
        except Exception as error:
            # An error of ours comes from the work, and comes up again when the caller redoes it.
            if isinstance(error, ChildDiedError) or not isinstance(error, SeparatrixError):
                log.warning("a solver's worker failed, so its work goes on without it: %s", error)


_worker_pools: dict[int, _WorkerPool] = {}


def _worker_pool() -> _WorkerPool:
    """One for each process id, since a forked child has none of its parent's threads."""
    return _worker_pools.setdefault(os.getpid(), _WorkerPool())


def _spare_cores() -> int:
    if os.name != "posix" or getattr(sys, "frozen", False):
        return 0
    # joblib and Dask set this in their own workers, which already fill the cores.
    limit = os.environ.get("OMP_NUM_THREADS", "")
    cores = threads.thread_count()
    return (min(cores, max(1, int(limit))) if limit.isdecimal() else cores) - 1


def _set_work(work: object) -> None:
    global _work
    _work = work


def _work_on(item: object) -> Any:
    with threads.single_threaded_while(lambda: True):
        return _work(item, Progress())
