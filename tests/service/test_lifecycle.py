import json
import shutil
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection

import pytest

from tests.harness import COMMAND, OFFERS_HTTP2, SETOSA, Server, environment, ok
from tests.samples import columns, messages


def test_a_restart_loads_what_was_trained_and_trains_nothing(start_server):
    server = start_server()
    trained = server.job_from(server.post("/train"))["models"]
    assert [(v["name"], v["version"]) for v in trained] == [("softmax", 2), ("svm", 2)]
    server.train(algorithm="svm", params={"C": 7})
    before = [server.probabilities(model=name) for name in ("softmax", "svm")]
    assert server.probabilities(model="svm", version=1) == server.probabilities(
        model="svm", version=2
    )
    assert server.probabilities(model="svm", version=1) != before[1]

    server.restart()

    assert [server.probabilities(model=name) for name in ("softmax", "svm")] == before
    assert [model["version_count"] for model in ok(server.get("/models"))["models"]] == [2, 3]
    assert ok(server.get("/ready")) == {"status": "ready"}


def test_plain_uvicorn_serves_too(first_start, tmp_path):
    shutil.copytree(first_start, tmp_path / "data")
    command = [sys.executable, "-m", "uvicorn", "app.main:app", "--port", "0"]
    with Server(tmp_path / "data", command) as server:
        assert ok(server.post("/predict", json={"features": SETOSA}))["predictions"] == ["setosa"]
        # Only the head: if the body came first, uvicorn would refuse it as a second request.
        with closing(HTTPConnection(server.url.removeprefix("http://"))) as connection:
            connection.request("POST", "/train", headers=OFFERS_HTTP2 | {"Content-Length": "2"})
            lost = connection.getresponse()
            assert (lost.status, b"Upgrade header" in lost.read()) == (422, True)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"port": "eighty"}, "bad setting SEPARATRIX_PORT"),
        ({"port": 0, "data_dir": "/dev/null/data"}, "cannot use the data folder"),
        ({"port": None}, "Address already in use"),
    ],
)
def test_what_stops_the_start_is_said_in_one_line(server, tmp_path, settings, cause):
    if settings["port"] is None:
        settings = {"port": server.url.rpartition(":")[2]}
    result = subprocess.run(
        [*COMMAND, "serve"],
        env=environment(**settings),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    (line,) = (result.stdout + result.stderr).splitlines()
    assert cause in line


REPORT_MODULES = """
import atexit, json, signal, sys
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
atexit.register(lambda: print(json.dumps(sorted(sys.modules))))
from separatrix.app.server.serve import serve
serve()
"""


def test_a_serving_process_never_imports_the_heavy_libraries(tmp_path):
    with Server(tmp_path / "data", [sys.executable, "-c", REPORT_MODULES]) as server:
        server.train(algorithm="svm", test_size=0.2)
        for model in ("softmax", "svm"):
            server.probabilities(model=model, decision=True)
            ok(server.get(f"/models/{model}/versions/1/parameters"))
        texts, topics = messages(60)
        for algorithm in ("softmax", "svm"):
            server.train_on(columns(text=texts, label=topics), name="text", algorithm=algorithm)
            server.probabilities(["where is my card"], model="text")
        ok(server.get("/openapi.json"))
        for form in ("report", "sql?dialect=bigquery", "onnx"):
            assert server.get(f"/models/softmax/versions/1/{form}").is_success
    modules = set(json.loads(server.log.splitlines()[-1]))
    assert "separatrix.app.main" in modules
    assert not {"sklearn", "scipy", "pandas", "pyarrow"} & modules
    assert not {"onnx", "sqlglot", "separatrix.report", "separatrix.models.export"} & modules


def test_the_service_starts_without_the_search():
    script = "import sys, separatrix.app.service; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "separatrix.app.jobs.runner" in modules
    assert (
        not {
            "separatrix.models.training.fit",
            "separatrix.models.tuning.search",
            "separatrix.models.softmax.fit",
        }
        & modules
    )


def test_a_training_process_starts_without_the_database_or_web_libraries():
    script = "import sys, separatrix.app.jobs.training; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "separatrix.models.training.fit" in modules
    assert not {"sqlalchemy", "fastapi", "sklearn"} & modules
