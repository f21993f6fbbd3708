import hashlib
import json
import resource
import shutil
import signal
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import psutil
import pytest

from tests.harness import COMMAND, SETOSA, Server, eventually, files_in, is_gone, ok, refusal
from tests.samples import columns
from tests.service.test_releases import rewritten, with_json
from tests.sweeps import sampled


@pytest.fixture
def file(server, start_server, tmp_path):
    """That of svm version 1, in the folder that `start_server` will open."""
    wanted = ok(server.get("/models/svm/versions/1"))["sha256"]
    files = (tmp_path / "data" / "blobs").iterdir()
    return next(f for f in files if hashlib.sha256(f.read_bytes()).hexdigest() == wanted)


@pytest.mark.parametrize("cause", sampled("is damaged", "format 99"))
def test_an_unreadable_version_is_refused_by_name_and_left_alone(start_server, file, cause):
    if cause == "is damaged":
        content = file.read_bytes()[:-100]
    else:
        content = rewritten(file.read_bytes(), "manifest.json", with_json(format=99))
        with closing(sqlite3.connect(file.parents[1] / "separatrix.db")) as db, db:
            checksum = hashlib.sha256(content).hexdigest()
            db.execute("UPDATE versions SET sha256 = ? WHERE name = 'svm'", [checksum])
    file.write_bytes(content)
    server = start_server()

    message = refusal(server.post("/predict?model=svm", json={"features": SETOSA}), 503)
    assert message.startswith("svm version 1")
    assert cause in message
    assert server.probabilities(model="softmax")
    assert ok(server.get("/ready"))
    assert cause in refusal(server.get("/v2/models/svm/ready"), 400)
    assert server.train(name="svm")["version"] == 2
    assert cause in refusal(server.post("/models/svm/rollback"), 503)
    assert server.probabilities(model="svm")
    assert file.read_bytes() == content


@pytest.mark.exhaustive
def test_a_damaged_file_is_read_again_only_once_it_changes(start_server, file):
    whole, size = file.read_bytes(), 20 * 2**20
    file.write_bytes(bytes(size))
    server = start_server()
    process = psutil.Process(server.pid)
    before = process.io_counters().read_chars
    for _ in range(10):
        assert "damaged" in refusal(
            server.post("/predict?model=svm", json={"features": SETOSA}), 503
        )
    assert process.io_counters().read_chars - before < 3 * size
    file.write_bytes(whole)
    assert server.probabilities(model="svm")


@pytest.mark.exhaustive
def test_workers_start_together_train_once_and_end_with_their_supervisor(tmp_path):
    with Server(tmp_path / "data", workers=3) as server:
        eventually(lambda: server.log.count("startup complete") == 3)
        assert [model["version_count"] for model in ok(server.get("/models"))["models"]] == [1, 1]
        assert ok(server.get("/jobs"))["total"] == ok(server.get("/datasets/iris"))["revision"] == 1
        workers = psutil.Process(server.pid).children(recursive=True)
        server.stop(signal.SIGKILL)
        eventually(lambda: all(map(is_gone, workers)))


@pytest.mark.exhaustive
@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_full_disk_fails_the_job_while_serving_goes_on(start_server):
    server, rng = start_server(), np.random.default_rng(0)
    # Noise makes every row a support vector, so the model is far larger than its table.
    noise = {f"x{i}": rng.integers(10, size=800) for i in range(200)}
    table = columns(**noise, label=rng.integers(2, size=800))
    request = {"algorithm": "svm", "params": '{"probability": false}', "test_size": "0.9"}
    unlimited = psutil.Process(server.pid).rlimit(resource.RLIMIT_FSIZE)
    psutil.Process(server.pid).rlimit(resource.RLIMIT_FSIZE, (1_000_000, unlimited[1]))

    assert "disk is full" in refusal(server.upload("/train", table, **request), 507)
    assert ok(server.get("/jobs?status=failed"))["total"] == 1
    assert "disk is full" in refusal(server.upload("/datasets", table * 4), 507)
    assert server.probabilities()
    assert not files_in(server.data_dir / "scratch")

    psutil.Process(server.pid).rlimit(resource.RLIMIT_FSIZE, unlimited)
    assert server.train_on(table, **request)["version"] == 1


def test_sigterm_lets_a_request_finish(start_server):
    server, begun = start_server(), threading.Event()

    def slowly():
        body = json.dumps({"features": SETOSA}).encode()
        yield body[:5]
        begun.set()
        eventually(lambda: "Waiting for connections to close" in server.log)
        yield body[5:]

    with ThreadPoolExecutor() as threads:
        reply = threads.submit(server.post, "/predict", content=slowly())
        begun.wait()
        server.get("/health")
        server.process.terminate()
        assert ok(reply.result())["predictions"] == ["setosa"]


@pytest.mark.exhaustive
def test_a_backup_of_a_running_service_restores_it(start_server, tmp_path):
    server = start_server()
    server.train(algorithm="svm", params={"C": 9})
    server.train(algorithm="svm", promote=False)
    state = ok(server.get("/models/svm")), server.probabilities(model="svm")
    command = [*COMMAND, "backup", tmp_path / "backup", "--data-dir", server.data_dir]
    subprocess.run(command, check=True)
    again = subprocess.run(command, capture_output=True, text=True)
    assert (again.returncode, "already holds data" in again.stderr) == (1, True)

    server.stop()
    shutil.rmtree(server.data_dir)
    shutil.copytree(tmp_path / "backup", server.data_dir)
    server.start()

    assert (ok(server.get("/models/svm")), server.probabilities(model="svm")) == state
    assert server.train(name="svm")["version"] == 4


@pytest.mark.exhaustive
def test_losing_the_database_does_not_cost_the_files(start_server, file):
    (file.parents[1] / "separatrix.db").unlink()
    start_server(run_jobs=False)
    assert file.exists()


@pytest.mark.exhaustive
def test_with_no_model_each_protocol_says_not_ready_in_its_own_way(tmp_path):
    with Server(tmp_path / "data", run_jobs=False) as server:
        for path, status in (("/ready", 503), ("/ping", 503), ("/v2/health/ready", 400)):
            assert "no model is in service" in refusal(server.get(path), status)
        assert ok(server.get("/v2/health/live"))
