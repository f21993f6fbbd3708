"""Jobs and helpers share one memory budget. The children are real, and hold real memory."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

import psutil
import pytest

from separatrix.app.errors import BusyError
from separatrix.app.workers.supervisor import HELPER, JOB, Supervisor
from tests.harness import eventually

HOLD = """
import time
from pathlib import Path
from separatrix.models.parallel.child import tell_parent
held = b"x" * {mb} * 2**20
while not Path({release!r}).exists():
    tell_parent("holding")
    time.sleep(0.02)
"""


def ignore(_note):
    pass


def leave_behind(mb):
    return partial(exec, f"import sys; sys.left = b'x' * {mb} * 2**20", {})


@pytest.fixture
def supervisor():
    with closing(Supervisor(budget_mb=240)) as supervisor:
        yield supervisor


@pytest.fixture
def holding(supervisor, tmp_path):
    """A call that holds memory from the start of the block to its end, unless it is ended."""

    @contextmanager
    def hold(role, mb):
        release, begun = tmp_path / f"{role.niceness}-{mb}", threading.Event()
        work = partial(exec, HOLD.format(mb=mb, release=str(release)), {})
        with ThreadPoolExecutor() as threads:
            call = threads.submit(supervisor.call, role, work, lambda note: note and begun.set())
            try:
                eventually(lambda: begun.is_set() or call.done())
                yield call
            finally:
                release.touch()

    return hold


@pytest.mark.parametrize("order", [(JOB, HELPER), (HELPER, JOB)])
def test_a_helper_gives_way_to_a_job_when_both_do_not_fit(holding, order):
    with holding(order[0], 130) as first, holding(order[1], 130) as second:
        job, helper = (first, second) if order[0] is JOB else (second, first)
        with pytest.raises(BusyError, match="SEPARATRIX_JOB_MEMORY_MB"):
            helper.result(60)
    assert job.exception() is None


def test_of_two_helpers_that_do_not_fit_the_larger_gives_way(holding):
    with holding(HELPER, 170) as larger, holding(HELPER, 80) as smaller:
        assert isinstance(larger.exception(60), BusyError)
    assert smaller.exception() is None


def test_an_idle_process_makes_room_for_work(supervisor, holding):
    supervisor.call(HELPER, leave_behind(30), ignore)
    idle = supervisor.call(HELPER, os.getpid, ignore)
    with holding(JOB, 200) as job:
        eventually(lambda: not psutil.pid_exists(idle))
    assert job.exception() is None


def test_work_fails_for_memory_only_in_a_process_of_its_own(supervisor, holding):
    supervisor.call(JOB, leave_behind(35), ignore)
    used = supervisor.call(JOB, os.getpid, ignore)
    with holding(JOB, 205) as fits_alone:
        eventually(lambda: not psutil.pid_exists(used))
    assert fits_alone.exception() is None
    with holding(JOB, 250) as too_large:
        assert isinstance(too_large.exception(60), MemoryError)


def test_a_process_is_reused_until_it_is_large_or_has_been_idle_too_long(supervisor):
    pid = partial(supervisor.call, HELPER, os.getpid, ignore)
    first = pid()
    supervisor.retire_idle()
    assert pid() == first
    supervisor.call(HELPER, leave_behind(60), ignore)
    assert not psutil.pid_exists(first)
    second = pid()
    supervisor.retire_idle(after_seconds=0)
    assert not psutil.pid_exists(second)
