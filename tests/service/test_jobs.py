import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.harness import eventually, is_gone, ok, refusal


def test_the_queue_is_bounded_and_cancelling_ends_the_process(start_server):
    server = start_server(max_queued_jobs=1, kept_jobs=2)
    running = server.start_slow_job()
    trainer = server.trainer(running)
    assert trainer.nice() > psutil.Process(server.pid).nice()
    queued = server.start_slow_job()
    full = server.post("/train")
    assert "SEPARATRIX_MAX_QUEUED_JOBS" in refusal(full, 429)
    assert full.headers["retry-after"]
    assert ok(server.get("/jobs?status=queued"))["total"] == 1
    assert "is using iris" in refusal(server.delete("/datasets/iris"), 409)

    for job in (queued, running):
        assert ok(server.post(f"{job}/cancel"))["status"] == "cancelled"
    eventually(lambda: is_gone(trainer))
    assert server.get("/models/slow").status_code == 404

    done = server.job_from(server.post("/train", json={"algorithm": "softmax"}))
    assert "already succeeded" in refusal(server.post(f"/jobs/{done['id']}/cancel"), 409)
    statuses = [job["status"] for job in ok(server.get("/jobs"))["jobs"]]
    assert statuses == ["succeeded", "cancelled", "cancelled"], "the first start's job is pruned"


@pytest.mark.exhaustive
def test_the_next_job_takes_over_the_process_or_replaces_it_if_it_is_silent(start_server):
    server = start_server()
    children = psutil.Process(server.pid).children
    fresh = server.train(name="again", algorithm="svm")
    (trainer,) = children()
    server.train(name="other", algorithm="softmax", seed=3)
    assert server.train(name="again", algorithm="svm")["metrics"] == fresh["metrics"]
    assert children() == [trainer]

    for fate in (signal.SIGKILL, signal.SIGSTOP):
        trainer.send_signal(fate)
        assert (
            server.job_from(server.post("/train", json={"algorithm": "softmax"}))["attempts"] == 1
        )
        assert is_gone(trainer)
        (trainer,) = children()
    server.stop()
    assert is_gone(trainer)


def test_a_job_past_its_time_limit_fails_with_the_cause(server):
    job = server.job_when(
        server.start_slow_job("overdue", time_limit=1), lambda job: job["finished_at"]
    )
    assert (job["status"], job["code"]) == ("failed", "training_failed")
    assert "time limit of 1 s" in job["error"]


@pytest.mark.exhaustive
def test_a_job_whose_process_dies_is_retried_and_then_fails(start_server):
    server = start_server(max_attempts=2)
    url = server.start_slow_job()
    for attempt in (1, 2):
        server.job_when(url, lambda job, attempt=attempt: job["attempts"] == attempt)
        server.trainer(url).kill()
    job = server.job_when(url, lambda job: job["finished_at"])
    assert "tried 2 times; the last time, the process was killed by SIGKILL" in job["error"]


@pytest.mark.exhaustive
def test_no_child_outlives_a_killed_service_and_its_job_is_not_lost(start_server):
    server = start_server(max_attempts=1, lease_seconds=1)
    url = server.start_slow_job()
    trainer = server.trainer(url)
    server.restart(signal.SIGKILL)
    eventually(lambda: is_gone(trainer))
    assert "service that was running it died" in server.job_when(url, lambda j: j["error"])["error"]


@pytest.mark.exhaustive
def test_sigterm_answers_waiting_callers_and_requeues_the_job(start_server):
    server = start_server()
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(server.start_slow_job, wait=100)
        (job,) = eventually(lambda: ok(server.get("/jobs?status=running"))["jobs"])
        trainer = server.trainer(f"/jobs/{job['id']}")
        server.process.terminate()
        url = waiting.result(30)
    server.restart()
    assert is_gone(trainer)
    assert server.job_when(url, lambda job: job["status"] == "running")["attempts"] == 1
