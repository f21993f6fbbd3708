"""Spreads work that needs the interpreter over processes, as `models.parallel.threads` cannot.

The caller always works through the items itself, and workers take what they can from the same
queue. So nothing waits for a worker to start, and whatever one fails at is simply done here.
"""

import os
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

from ..base.progress import Progress
from . import threads

Item = TypeVar("Item")
Result = TypeVar("Result")

# About what a start costs. It is paid once the lack of workers has cost as much.
START_SECONDS = 0.4
IDLE_SECONDS = 30.0
_POLL_SECONDS = 0.05
# Unlike `multiprocessing`, this neither forks our threads nor runs the user's script again.
_BOOTSTRAP = f"import sys; sys.path[:] = sys.argv[3:]; from {__name__} import _work; _work()"

_inside = threading.local()


def spread(
    work: Callable[[Item, Progress], Result], items: Sequence[Item], progress: Progress
) -> Iterator[tuple[int, Result]]:
    """Each item's position and result, in any order. The work, items and results must pickle."""
    job, crew = _Job(work, items), _crew()
    wanted = 0 if getattr(_inside, "item", False) else min(len(items) - 1, _spare_cores())
    done, offered, since = 0, False, time.monotonic()

    def report(fraction: float) -> None:
        nonlocal offered, since
        if wanted and job.waiting and not offered:
            now = time.monotonic()
            offered, since = crew.offer(job, wanted, now - since), now
        progress((done + fraction) / len(items))

    try:
        while done < len(items):
            report(0)
            if job.finished.empty() and (index := job.take()) is not None:
                finished = index, _work_here(job, index, Progress.of(report, throttle=False))
            else:
                try:
                    finished = job.finished.get(timeout=_POLL_SECONDS)
                except Empty:
                    continue
            done += 1
            yield finished
    finally:
        job.close()
    progress(1)


def gather(
    work: Callable[[Item, Progress], Result], items: Sequence[Item], progress: Progress
) -> list[Result]:
    """`spread`'s results, in the order of the items."""
    results = dict(spread(work, items, progress))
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

    def delegate(self, connection: Connection) -> None:
        """Keep one worker busy until no item is left."""
        if not self.waiting:
            return
        connection.send(self.work)
        connection.recv()  # Unpickling may import for a while, and no item should wait on that.
        self.helped = True
        while (index := self.take()) is not None:
            try:
                connection.send((self.items[index],))
                while not connection.poll(_POLL_SECONDS):
                    if self.closed:
                        raise ConnectionAbortedError
                self.finished.put((index, connection.recv()))
            except Exception:
                self.waiting.append(index)
                raise
        connection.send(None)


def _work_here(job: _Job[Any, Result], index: int, progress: Progress) -> Result:
    if len(job.items) == 1:
        return job.work(job.items[index], progress)
    outer, _inside.item = getattr(_inside, "item", False), True
    try:
        with threads.alone_while(lambda: job.helped):
            return job.work(job.items[index], progress)
    finally:
        _inside.item = outer


class _Crew:
    """Each worker belongs to a thread, which ends it when it is idle, fails, or is abandoned."""

    def __init__(self) -> None:
        self._offers: SimpleQueue[_Job[Any, Any]] = SimpleQueue()
        self._keepers: list[threading.Thread] = []
        self._lock, self._seconds_short = threading.Lock(), 0.0

    def offer(self, job: _Job[Any, Any], wanted: int, seconds_alone: float) -> bool:
        with self._lock:
            self._keepers = [keeper for keeper in self._keepers if keeper.is_alive()]
            if not self._keepers:
                self._seconds_short += seconds_alone
                if self._seconds_short < START_SECONDS:
                    return False
                self._seconds_short, self._offers = 0.0, SimpleQueue()
            while len(self._keepers) < wanted:
                self._keepers.append(threading.Thread(target=self._keep, daemon=True))
                self._keepers[-1].start()
            for _ in range(wanted):
                self._offers.put(job)
            return True

    def _keep(self) -> None:
        # An error in the work comes up again when the caller takes the item over.
        with suppress(Exception):
            ours, theirs = Pipe()
            with ours, theirs, _start(theirs) as process:
                try:
                    theirs.close()
                    while True:
                        self._offers.get(timeout=IDLE_SECONDS).delegate(ours)
                finally:
                    process.kill()


_crews: dict[int, _Crew] = {}


def _crew() -> _Crew:
    """One for each process id, since a forked child has none of its parent's threads."""
    return _crews.setdefault(os.getpid(), _Crew())


def _spare_cores() -> int:
    if os.name != "posix" or getattr(sys, "frozen", False):
        return 0
    # joblib and Dask set this in their own workers, which already fill the cores.
    limit = os.environ.get("OMP_NUM_THREADS", "")
    cores = threads.thread_count()
    return (min(cores, max(1, int(limit))) if limit.isdecimal() else cores) - 1


def _start(connection: Connection) -> subprocess.Popen[bytes]:
    # The working folder stays off the path, as it may hold another package named `models`.
    path = [*filter(os.path.isabs, sys.path), str(Path(__file__).parents[2])]
    arguments = [str(connection.fileno()), str(os.getpid()), *path]
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _BOOTSTRAP, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=[connection.fileno()],
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    )


def _work() -> None:
    """A worker's life. Each job is a function, its items in tuples of one, and then None."""
    connection, parent = Connection(int(sys.argv[1])), int(sys.argv[2])
    threading.Thread(target=_exit_when_orphaned, args=[parent], daemon=True).start()
    with threads.alone_while(lambda: True):
        while True:
            work = connection.recv()
            connection.send("ready")
            while item := connection.recv():
                connection.send(work(*item, Progress()))
            del work


def _exit_when_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_POLL_SECONDS)
    os._exit(1)
