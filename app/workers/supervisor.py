"""Every child process of the service: started on demand, kept for reuse, and held to one budget."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from separatrix.app.errors import BusyError
from separatrix.app.settings import MB
from separatrix.models.errors import SeparatrixError
from separatrix.models.parallel.processes import Child, ChildDiedError

log = logging.getLogger(__name__)

T = TypeVar("T")
Watch = Callable[[Any], None]

MEASURE_SECONDS = 0.2
ANSWER_SECONDS = 2
# Starting a process takes half a second, so one that has done its work waits this long for more.
IDLE_SECONDS = 60


@dataclass(frozen=True)
class Role:
    niceness: int
    kept_below_mb: float
    """A process that holds more than this after its work is not reused."""
    env: Mapping[str, str] = field(default_factory=dict)


JOB = Role(niceness=10, kept_below_mb=200)
# One BLAS thread, as in the serving process. OMP_NUM_THREADS would slow PyArrow's reading too.
HELPER = Role(niceness=5, kept_below_mb=400, env={"OPENBLAS_NUM_THREADS": "1"})


@dataclass(eq=False)
class _Process:
    child: Child
    role: Role
    held: int = 0
    """Its resident bytes, when they were last measured."""
    idle_since: float | None = None


class Supervisor:
    """Runs functions in child processes, which together may hold `budget_mb` of memory.

    Over the budget, idle processes end first, and then the largest helper. A job ends only if it
    passes the budget alone, since a request is cheaper to repeat.
    """

    def __init__(self, budget_mb: float) -> None:
        self.budget_mb = budget_mb
        self._processes: list[_Process] = []
        self._lock = threading.RLock()

    def call(self, role: Role, work: Callable[[], T], watch: Watch, *, reuse: bool = True) -> T:
        """Run a picklable function, as `Child.call` does. If `watch` raises, the process is killed.

        Raises:
            MemoryError: The work needs more than the whole budget.
            BusyError: It is a helper's, and needs more than other work has left.
            ChildDiedError: Its process died.
        """
        if used := self._take_idle(role):
            try:
                return self._call_in(used, work, watch, reuse)
            except MemoryError:  # What earlier work left behind may have made the difference.
                log.info("a used process ran out of memory, so a new process tries it")
        process = _Process(Child(role.niceness, env=role.env), role)
        with self._lock:
            self._processes.append(process)
        return self._call_in(process, work, watch, reuse)

    def retire_idle(self, after_seconds: float = IDLE_SECONDS) -> None:
        with self._lock:
            for process in self._processes[:]:
                if process.idle_since and time.monotonic() - process.idle_since >= after_seconds:
                    self._end(process)

    def close(self) -> None:
        """Call it when no work is left."""
        self.retire_idle(0)

    def _call_in(self, process: _Process, work: Callable[[], T], watch: Watch, reuse: bool) -> T:
        due, is_interrupted = time.monotonic() + MEASURE_SECONDS, False

        def supervise(note: object) -> None:
            nonlocal due, is_interrupted
            is_interrupted = True  # This stays true only if one of the checks raises.
            watch(note)
            if time.monotonic() > due:
                process.held = process.child.resident_bytes()
                self._enforce_budget(process)
                due = time.monotonic() + MEASURE_SECONDS
            is_interrupted = False

        try:
            return process.child.call(work, supervise)
        except BaseException as error:
            is_refusal = isinstance(error, SeparatrixError) and not is_interrupted
            reuse = reuse and is_refusal and not isinstance(error, ChildDiedError)
            raise
        finally:
            (self._keep_if_small if reuse else self._end)(process)

    def _enforce_budget(self, process: _Process) -> None:
        with self._lock:
            if self._is_over_budget():
                self.retire_idle(0)
            if process.held > self.budget_mb * MB:
                self._end(process)
                raise MemoryError
            helpers = (each for each in self._processes if each.role is HELPER)
            largest = max(helpers, key=lambda each: each.held, default=None)
            if process is largest and self._is_over_budget():
                self._end(process)
                raise BusyError(
                    f"other work holds too much of the {self.budget_mb:g} MB that jobs and large "
                    "requests share (SEPARATRIX_JOB_MEMORY_MB); retry shortly"
                )

    def _is_over_budget(self) -> bool:
        return sum(process.held for process in self._processes) > self.budget_mb * MB

    def _keep_if_small(self, process: _Process) -> None:
        # Looking for children takes milliseconds, and only a job's outlive its work.
        process.held = process.child.resident_bytes(children=process.role is JOB)
        most_mb = min(process.role.kept_below_mb, self.budget_mb / 4)
        with self._lock:
            if process.held < most_mb * MB and not self._is_over_budget():
                process.idle_since = time.monotonic()
            else:
                self._end(process)

    def _take_idle(self, role: Role) -> _Process | None:
        """The one that was used last, of those that still answer."""
        while True:
            with self._lock:
                idle = [each for each in self._processes if each.idle_since and each.role is role]
                if not idle:
                    return None
                process = max(idle, key=lambda each: each.idle_since or 0)
                process.idle_since = None
            if _answers(process.child):
                return process
            self._end(process)

    def _end(self, process: _Process) -> None:
        with self._lock:
            self._processes = [each for each in self._processes if each is not process]
        process.child.close()


def _answers(child: Child) -> bool:
    deadline = time.monotonic() + ANSWER_SECONDS

    def watch(_note: object) -> None:
        if time.monotonic() > deadline:
            raise TimeoutError

    try:
        child.call(bool, watch)
    except (ChildDiedError, TimeoutError):
        return False
    return True
