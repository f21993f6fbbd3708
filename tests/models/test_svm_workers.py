"""Worker processes change no result, and do not outlast their use."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import psutil
import pytest
from numpy.testing import assert_array_equal

from separatrix.models.parallel import workers
from separatrix.models.parallel.workers import process_map
from separatrix.models.svm.params import SVMParams
from tests.models.reference import fit_svm
from tests.models.tables import blobs, rings, trained
from tests.sweeps import sampled

PATIENCE = 60

SCRIPT = """
import os, sys
import numpy as np
from separatrix.models.parallel import threads
from separatrix.models.parallel import workers
from separatrix.models.svm.params import SVMParams
from separatrix.models.svm.fit import fit_chains
from separatrix.models.learning.learner import Chain

print("started", flush=True)
os.chdir(sys.argv[1])
sys.path.insert(0, "")
threads.thread_count = lambda: 2
delegate = workers._Job.delegate
def announce(job, child):
    delegate(job, child)
    if job.helped:
        print("helped", flush=True)
workers._Job.delegate = announce
rng = np.random.default_rng(0)
for _ in range(100):
    fit_chains([Chain(rng.normal(size=(2000, 2)), np.arange(2000) % 8, [SVMParams()])], 8)
"""


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("separatrix.models.parallel.threads.thread_count", lambda: 2)
    monkeypatch.setattr(workers, "START_SECONDS", 0)
    monkeypatch.setattr(workers, "IDLE_SECONDS", 1)
    monkeypatch.setattr(workers, "_worker_pools", {})


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def meet(parent, note, fate, item, progress):
    """The parent holds its item until a worker has one too."""
    if os.getpid() == parent:
        wait_until(lambda: progress(0) or note.exists())
        return item, parent
    note.with_suffix(".new").write_text(str(os.getpid()))
    note.with_suffix(".new").rename(note)
    if fate == "dies":
        os._exit(1)
    if fate == "raises":
        raise MemoryError
    if fate == "hangs":
        time.sleep(2 * PATIENCE)
    return item, os.getpid()


def own_id(item, progress):
    return os.getpid()


@pytest.fixture
def meeting(tmp_path):
    return partial(meet, os.getpid(), tmp_path / "note")


@pytest.fixture
def workers_take_part(monkeypatch):
    """The caller begins no item until a worker has finished one."""
    work_here, helped = workers._work_here, []

    def after_a_worker(job, index, progress):
        outermost = not getattr(workers._inside, "item", False)
        if job.waiting and outermost and workers._spare_cores() and job not in helped:
            wait_until(lambda: progress(0) or not job.finished.empty())
            helped.append(job)
        return work_here(job, index, progress)

    monkeypatch.setattr(workers, "_work_here", after_a_worker)
    return helped


@pytest.mark.parametrize("fate", sampled("dies", "raises"))
def test_the_caller_takes_over_from_a_worker_that_fails(meeting, fate, caplog):
    results = process_map(partial(meeting, fate), "ab", lambda _: None)
    assert results == [("a", os.getpid()), ("b", os.getpid())]
    wait_until(lambda: "a solver's worker failed" in caplog.text)


def test_progress_goes_on_while_waiting_and_can_end_a_busy_worker(meeting, tmp_path):
    seen = []

    def progress(fraction):
        seen.append(fraction)
        if seen.count(0.5) == 3:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        process_map(partial(meeting, "hangs"), "ab", progress)
    wait_until(partial(has_ended, int((tmp_path / "note").read_text())))


def test_an_idle_worker_ends(meeting, monkeypatch):
    monkeypatch.setattr(workers, "IDLE_SECONDS", 0.1)
    (_, here), (_, there) = process_map(partial(meeting, "lives"), "ab", lambda _: None)
    assert here == os.getpid() != there
    wait_until(partial(has_ended, there))


@pytest.mark.parametrize(("start_seconds", "limit"), [(PATIENCE, "2"), (0, "1")])
def test_no_worker_starts_for_short_work_or_under_a_limit(start_seconds, limit, monkeypatch):
    monkeypatch.setattr(workers, "START_SECONDS", start_seconds)
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert process_map(own_id, range(3), lambda _: None) == [os.getpid()] * 3
    assert not workers._worker_pool()._threads


def test_workers_leave_a_model_alone(workers_take_part, monkeypatch):
    samples = blobs([250] * 12, distance=1)
    X, y = samples.raw, samples.y
    shared = fit_svm(X, y, 12, SVMParams())
    assert len(workers_take_part) == 2
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    for name, array in fit_svm(X, y, 12, SVMParams()).to_arrays().items():
        assert_array_equal(shared.to_arrays()[name], array)


def test_workers_leave_a_search_alone(workers_take_part, monkeypatch):
    monkeypatch.setattr("separatrix.models.tuning.tasks._ROWS_TO_FIT_ALONE", 50)
    shared = trained(rings(), {"softmax": {}, "svm": {"C": 4}}, tune=True)
    assert workers_take_part
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert trained(rings(), {"softmax": {}, "svm": {"C": 4}}, tune=True).card == shared.card


def test_an_unguarded_script_beside_other_models_leaves_no_worker_when_killed(tmp_path):
    project = tmp_path / "project"
    (project / "models").mkdir(parents=True)
    (project / "models" / "__init__.py").write_text("raise ImportError")
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "script.py", project]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as script:
        try:
            assert [script.stdout.readline() for _ in range(2)] == ["started\n", "helped\n"]
            (worker,) = psutil.Process(script.pid).children()
        finally:
            script.kill()
    wait_until(partial(has_ended, worker.pid))
