import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.engines import PASSWORD
from tests.harness import SETOSA, eventually, ok, refusal
from tests.samples import customers, to_csv

ROW = {"features": SETOSA}
SOME_SECONDS = {"solver": "gd", "tol": 0, "max_iter": 10_000}


def answering(replica):
    return ok(replica.post("/predict", json=ROW))["version"]


def test_what_one_replica_trains_another_serves(cluster):
    a, b = cluster.replica("a"), cluster.replica("b", run_jobs=False)
    ok(a.upload("/datasets", to_csv(customers()), "churn.csv"))
    b.train(dataset="churn", target="churn", algorithm="svm")
    a.train(algorithm="softmax", params={"C": 9})
    eventually(lambda: answering(b) == 2)
    for model, row in (("softmax", SETOSA), ("churn", customers()[1])):
        assert b.probabilities(row, model=model) == a.probabilities(row, model=model)
    eventually(lambda: ok(a.get("/models/churn/drift"))["rows"] == 2)
    ok(b.post("/models/softmax/rollback"))
    eventually(lambda: answering(a) == 1)

    b.stop()
    shutil.rmtree(b.data_dir)
    assert b.start().probabilities(version=2) == a.probabilities(version=2)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
@pytest.mark.exhaustive
def test_another_worker_finishes_a_lost_workers_job_and_publishes_once(cluster, how):
    replica, first = cluster.replica("a", run_jobs=False), cluster.worker("first")
    eventually(lambda: replica.get("/ready").is_success)
    url = replica.start_slow_job(params=SOME_SECONDS)
    replica.job_when(url, lambda job: job["progress"]["phase"] == "validating")
    first.process.send_signal(how)
    cluster.worker("second")
    job = replica.job_when(url, lambda job: job["finished_at"])
    if how == signal.SIGSTOP:
        first.process.send_signal(signal.SIGCONT)
        eventually(lambda: "no longer this worker's" in first.log.read_text())
    assert (job["status"], job["attempts"]) == ("succeeded", 2)
    assert ok(replica.get("/models/slow"))["version_count"] == 1


@pytest.mark.exhaustive
def test_predictions_go_on_while_postgresql_is_down(cluster, postgres):
    replica, done = cluster.replica("a"), threading.Event()

    def load():
        answered = 0
        while not done.is_set():
            answered += answering(replica)
        return answered

    with ThreadPoolExecutor() as threads:
        loads = [threads.submit(load) for _ in range(2)]
        try:
            with postgres.stopped():
                for reply in (replica.get("/models"), replica.post("/train")):
                    assert "database is unavailable" in refusal(reply, 503)
                    assert PASSWORD not in reply.text
                eventually(lambda: "serving what is loaded" in replica.log)
                assert ok(replica.post("/predict", json={"instances": [SETOSA] * 20_000}))
                assert replica.get("/ready").is_success
                assert replica.get("/metrics").is_success
        finally:
            done.set()
        answered = sum(result.result() for result in loads)
    assert ok(replica.get("/models/softmax/drift"))["rows"] == answered + 20_000
    assert replica.train(algorithm="softmax")["version"] == answering(replica) == 2
    assert PASSWORD not in replica.log


@pytest.mark.exhaustive
def test_a_replica_keeps_its_release_while_the_bucket_is_down(cluster, s3):
    a = cluster.replica("a")
    a.train(algorithm="softmax", promote=False)
    b = cluster.replica("b")
    with s3.stopped():
        ok(a.put("/models/softmax/live", json={"version": 2}))
        eventually(lambda: "object store is unavailable" in b.log)
        assert answering(b) == 1
        reply = b.upload("/datasets", "x,y\n1,2\n")
        assert "object store is unavailable" in refusal(reply, 503)
    eventually(lambda: answering(b) == 2)
    assert PASSWORD not in b.log + reply.text


@pytest.mark.exhaustive
def test_an_embedded_folder_moves_into_the_shared_stores(cluster, start_server):
    embedded = start_server()
    for C in (2, 3):
        embedded.train(algorithm="svm", params={"C": C})
    ok(
        embedded.put(
            "/models/svm/live", json={"version": 2, "canary": {"version": 1, "percent": 0}}
        )
    )
    assert "4 versions" in cluster.run("copy", "--data-dir", embedded.data_dir).stdout
    assert "already holds data" in cluster.run("copy", "--data-dir", embedded.data_dir).stderr

    replica = cluster.replica("a")
    assert ok(replica.get("/models/svm")) == ok(embedded.get("/models/svm"))
    assert replica.probabilities(model="svm") == embedded.probabilities(model="svm")
    assert replica.train(name="svm")["version"] == 4
