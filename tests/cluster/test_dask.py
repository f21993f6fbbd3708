import re

import numpy as np
import pytest
from sklearn.datasets import make_classification

from tests.harness import eventually, ok
from tests.samples import columns


def table(rows):
    X, y = make_classification(rows, 6, flip_y=0.1, random_state=0)
    return columns(**{f"x{i}": values for i, values in enumerate(np.transpose(X))}, label=y)


def executing(dask):
    return dask.run(lambda dask_worker: dask_worker.state.executing_count)


@pytest.mark.exhaustive
def test_a_search_survives_a_killed_worker_with_the_scores_of_one_machine(
    dask, start_server, server
):
    request = {"name": "on-dask", "tune_seconds": "600"}
    fanned = start_server(dask_scheduler=dask.scheduler.address)
    url = fanned.upload("/train", table(400), wait="0", **request).headers["location"]
    eventually(lambda: all(dask.run(lambda dask_worker: dask_worker.state.executed_count).values()))
    dask.workers[0].stop()
    assert ok(fanned.get(url))["status"] == "running"
    job = fanned.job_when(url, lambda job: job["finished_at"])
    assert (job["status"], job["attempts"]) == ("succeeded", 1)

    local = server.train_on(table(400), **request)
    for same in ("leaderboard", "params", "metrics"):
        assert job["models"][0][same] == local[same]


@pytest.mark.exhaustive
def test_workers_are_freed_by_cancelling_and_may_use_all_the_memory(dask, start_server):
    server = start_server(dask_scheduler=dask.scheduler.address)
    url = server.start_slow_job(tune=True, tune_seconds=600)
    eventually(lambda: any(executing(dask).values()))
    server.job_when(url, lambda job: job["progress"]["phase"] == "tuning")
    ok(server.post(f"{url}/cancel"))
    eventually(lambda: not any(executing(dask).values()))

    from distributed.system import MEMORY_LIMIT

    limits = dask.run(lambda dask_worker: dask_worker.memory_manager.memory_limit)
    assert set(limits.values()) == {MEMORY_LIMIT}


@pytest.mark.exhaustive
def test_a_part_without_separatrix_is_named(start_dask, start_server, tmp_path):
    (tmp_path / "bare").mkdir()
    (tmp_path / "bare/sitecustomize.py").write_text("import sys; sys.modules['separatrix'] = None")
    bare = {"PYTHONPATH": str(tmp_path / "bare")}
    server = start_server(dask_scheduler=start_dask.address)

    def failure():
        url = server.start_slow_job(tune=True)
        job = server.job_when(url, lambda job: job["finished_at"])
        assert (job["code"], job["attempts"]) == ("training_failed", 1)
        return job["error"]

    scheduler = start_dask("scheduler", **bare)
    assert "the Dask scheduler does not have Separatrix" in failure()
    scheduler.stop()
    start_dask("scheduler")
    start_dask("worker", **bare)
    assert re.match(r"the Dask worker at tcp://\S+ does not have Separatrix", failure())
