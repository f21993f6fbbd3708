"""`separatrix serve --model`: one file, no store, and nowhere to write."""

import asyncio
import gzip
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fastapi.routing import iter_route_contexts
from starlette.requests import Request

import separatrix
from separatrix.app.api.access import AccessControl, Tier, tier_of
from separatrix.app.errors import ForbiddenError, StartupError
from separatrix.app.inference.cache import model_cache
from separatrix.app.inference.model_file import catalog_of, name_of
from separatrix.app.main import Application
from separatrix.app.settings import Settings
from tests.encoders import UNSEEN, as_csv, requests, write_encoder
from tests.engines import ROOT, has_namespaces, require_namespaces
from tests.harness import (
    COMMAND,
    PREDICT_KEY,
    Server,
    environment,
    eventually,
    is_gone,
    ok,
    refusal,
)
from tests.samples import customers, from_csv, to_csv, to_xlsx, without

ROWS = without(customers(50, seed=1), "churn")
FIXTURES = ROOT / "tests/fixtures"
# Permissions would not stop root, and a read-only mount does.
ALL_READ_ONLY = """
findmnt --raw --noheadings --output TARGET | while read -r each; do
    mount -o remount,bind,ro "$each" 2>/dev/null
done
exec "$@"
"""
REPORT_MODULES = """
import atexit, json, signal, sys
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
atexit.register(lambda: print(json.dumps(sorted(sys.modules))))
from separatrix.cli import main
main()
"""


def serving(file, command=COMMAND, **settings):
    """Where Linux allows it, the server sees every file system as read-only."""
    confined = ["unshare", "--map-root-user", "--mount", "sh", "-c", ALL_READ_ONLY, "sh"]
    command = [*(confined if has_namespaces() else ()), *command, "serve", "--model", file]
    return Server(file.with_name("data"), command, **settings)


@pytest.fixture(scope="module")
def model():
    options = {"ignore": ["customer_id", "comment"], "algorithm": "softmax"}
    return separatrix.train(to_csv(customers()), target="churn", **options)


@pytest.fixture(scope="module")
def file(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("saved") / "churn.zip")
    return path


@pytest.fixture(scope="module")
def expected(file):
    return separatrix.Predictor.load(file).predict(ROWS)


@pytest.fixture(scope="module")
def served(file, tmp_path_factory):
    """Its file is overwritten once it runs, as by the next export."""
    copy = Path(shutil.copy(file, tmp_path_factory.mktemp("served")))
    with serving(copy, max_body_mb=4, default_model="svm") as server:
        copy.write_bytes(b"half of the next one")
        yield server


def test_the_server_of_these_tests_can_write_nowhere(served, tmp_path):
    require_namespaces()
    for folder in ("/tmp", "/var/tmp", "/dev/shm", tmp_path, ROOT):
        its_view = f"/proc/{served.pid}/root{folder}"
        assert (os.access(its_view, os.R_OK), os.access(its_view, os.W_OK)) == (True, False), folder


def test_the_file_is_the_default_model_on_every_protocol(served, expected):
    for body in ({"instances": ROWS}, {"instances": ROWS, "model": "churn", "version": 1}):
        reply = ok(served.post("/predict_proba", json=body))
        assert (reply["model"], reply["version"]) == ("churn", 1)
        np.testing.assert_allclose(reply["probabilities"], expected.probabilities, atol=1e-12)
    for path in ("/invocations", "/v1/models/churn:predict"):
        assert ok(served.post(path, json={"instances": ROWS}))["predictions"] == expected.labels
    tensors = [
        each | {"shape": [1], "data": [ROWS[1][each["name"]]]}
        for each in ok(served.get("/v2/models/churn"))["inputs"]
    ]
    (output,) = ok(served.post("/v2/models/churn/infer", json={"inputs": tensors}))["outputs"]
    assert output["data"] == expected.labels[1:2]
    assert ok(served.post("/predict", json={"features": ROWS[1], "explain": 2}))["explanations"]
    assert [each["name"] for each in ok(served.post("/v2/repository/index"))] == ["churn"]
    assert ok(served.get("/ready"))
    assert not served.data_dir.exists()
    assert "key" not in served.log


def test_large_and_packed_requests_are_answered_side_by_side(served, expected):
    times = 300
    pq.write_table(pa.Table.from_pylist(ROWS), parquet := io.BytesIO())
    table, as_json = to_csv(ROWS * times), json.dumps({"instances": ROWS * times})
    assert len(table) > 2**20  # From this size, the library that reads forms would use a file.
    calls = [
        (times, {"content": as_json}),
        (times, {"content": table}),
        (times, {"content": gzip.compress(table), "headers": {"Content-Encoding": "gzip"}}),
        (times, {"files": {"file": ("rows.csv", table)}}),
        (1, {"files": {"file": ("rows.xlsx", to_xlsx(ROWS))}}),
        (1, {"content": parquet.getvalue()}),
        *[(1, {"json": {"instances": ROWS}})] * 20,
    ]
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda call: served.post("/predict", **call[1]), calls)
        for (copies, _), reply in zip(calls, replies, strict=True):
            assert ok(reply)["predictions"] == expected.labels * copies
    assert psutil.Process(served.pid).children()


def test_bad_requests_are_refused_and_leave_it_serving(served, expected):
    assert "known ones are churn" in refusal(
        served.post("/predict?model=x", json={"instances": ROWS}), 404
    )
    assert "no version 2" in refusal(served.get("/v2/models/churn/versions/2"), 404)
    assert "spend" in refusal(served.post("/predict", json={"features": ROWS[1] | {"spend": "x"}}))
    assert refusal(served.post("/predict", content=b'{"instances": [' + b"[1]," * 100_000))
    lacking = refusal(served.upload("/predict", to_csv(without(ROWS, "region"))))
    assert "region is missing" in lacking
    assert "set model" not in lacking
    assert refusal(served.upload("/predict", b"PK\x03\x04 no workbook"))
    with closing(HTTPConnection(served.url.removeprefix("http://"))) as connection:
        connection.request("POST", "/predict", headers={"Content-Length": str(5 * 2**20)})
        reply = connection.getresponse()
        assert (reply.status, b"SEPARATRIX_MAX_BODY_MB" in reply.read()) == (413, True)
    scored = served.post("/predict", content=to_csv(ROWS), headers={"Accept": "text/csv"})
    assert [row["prediction"] for row in from_csv(scored.text)] == expected.labels
    assert "Traceback" not in served.log


def test_it_has_no_other_route_and_points_to_none(served):
    routes = list(iter_route_contexts(Application(Settings()).routes))
    others = [r for r in routes if tier_of(r.path) is Tier.ADMIN or r.path.startswith("/ui")]
    assert {"/train", "/models", "/ui"} < {route.path for route in others}
    said = [served.get("/docs").text]
    for route in routes:
        url = re.sub(r"\{.*?\}", "1", route.path.replace("{name}", "churn"))
        for method in route.methods:
            reply = served.request(method, url, headers={"X-Forwarded-For": "192.0.2.7"})
            assert reply.status_code < 500, url
            if route in others:
                assert "there is no route" in refusal(reply, 404)
            else:
                said.append(reply.text)
    pointing = r"(?<!v1)(?<!v2)/models|/train|/retrain|/jobs|/datasets|separatrix key|ADMIN_KEY"
    assert not re.findall(rf".{{0,60}}(?:{pointing}|C-0\d{{4}}|held.out)", "\n".join(said))
    assert served.get("/", headers={"Accept": "text/html"}).headers["location"] == "docs"


def test_every_example_in_its_document_works_and_no_categories_are_listed(served):
    text, tried = served.get("/openapi.json").text, set()
    assert sum(region in text for region in ('"NA"', '"EU"', '"APAC"')) == 1  # The example's.
    assert not re.findall(r"(?i).{0,60}(?:iris\b|sepal|softmax)", text)
    for path, operations in json.loads(text)["paths"].items():
        url = path.format(name="churn", version=1)
        content = operations.get("post", {}).get("requestBody", {}).get("content", {})
        for kind, described in content.items():
            for example in described.get("examples", {}).values():
                body = example["value"] if kind == "text/csv" else json.dumps(example["value"])
                ok(served.post(url, content=body, headers={"Content-Type": kind}))
                tried.add(url)
    assert tried > {
        "/predict",
        "/invocations",
        "/v1/models/churn:predict",
        "/v2/models/churn/infer",
    }


def test_the_predict_key_guards_it_and_it_loads_no_store(file, tmp_path):
    copy = Path(shutil.copy(file, tmp_path / "Churn modèle (2).zip"))
    command, key = [sys.executable, "-c", REPORT_MODULES], {"X-API-Key": PREDICT_KEY}
    unreachable = "postgresql://127.0.0.1:1/none"
    with serving(copy, command, predict_key=PREDICT_KEY, database_url=unreachable) as server:
        for path in ("/metrics", "/v1/models", "/models"):
            assert "SEPARATRIX_PREDICT_KEY" in refusal(server.get(path), 401)
        refusal(server.post("/predict", json={"instances": ROWS}), 401)
        reply = server.post(
            "/predict", json={"instances": ROWS}, headers=key | {"Host": "ml.example"}
        )
        assert ok(reply)["model"] == "Churn-modele-2"
        assert not re.search("Churn|spend", server.get("/openapi.json").text)
        assert "spend" in server.get("/openapi.json", headers=key).text
    modules = set(json.loads(server.log.splitlines()[-1]))
    assert "separatrix.app.main" in modules
    unused = {"sqlalchemy", "alembic", "httpx", "rich", "prometheus_client", "pyarrow", "sklearn"}
    assert not (unused | {"separatrix.app.jobs", "separatrix.client"}) & modules


def test_the_host_is_checked_only_where_it_listens_on_loopback_or_hosts_are_named(file):
    # A made-up request, since the tests listen on loopback only.
    request = Request({"type": "http", "method": "POST", "headers": [(b"host", b"ml.example")]})
    AccessControl(Settings(model=file, host="0.0.0.0")).check(request, "/predict")
    for settings in ({}, {"host": "0.0.0.0", "allowed_hosts": "other.example"}):
        with pytest.raises(ForbiddenError, match="or set SEPARATRIX_PREDICT_KEY"):
            AccessControl(Settings(model=file, **settings)).check(request, "/predict")


@pytest.mark.exhaustive
def test_workers_add_up_their_metrics_and_finish_a_request_on_sigterm(file, expected, tmp_path):
    with serving(Path(shutil.copy(file, tmp_path)), workers=2) as server, ExitStack() as stack:
        by_worker, body = {}, to_csv(ROWS)

        def reaches_both():
            connection = HTTPConnection(server.url.removeprefix("http://"))
            stack.enter_context(closing(connection)).request("GET", "/health")
            connection.getresponse().read()
            for child in psutil.Process(server.pid).children():
                if connection.sock.getsockname() in (c.raddr for c in child.net_connections()):
                    by_worker[child] = connection
            return len(by_worker) == 2

        eventually(reaches_both)
        for connection in by_worker.values():
            connection.request("POST", "/predict", body)
            assert json.load(connection.getresponse())["predictions"] == expected.labels
        counted = 'separatrix_rows_total{model="churn",version="1"} 100.0'
        eventually(lambda: counted in server.get("/metrics").text)
        sockets = psutil.Process(server.pid).net_connections("all")
        assert sum(each.status == psutil.CONN_LISTEN for each in sockets) == 1

        for connection in by_worker.values():  # A scrape publishes the counts of its own worker.
            connection.request("GET", "/metrics")
            connection.getresponse().read()
        (killed := by_worker.popitem()[0]).kill()
        eventually(lambda: not killed.is_running())
        eventually(reaches_both)
        for connection in by_worker.values():
            connection.request("GET", "/metrics")
            assert counted in connection.getresponse().read().decode()

        headers = {"Content-Length": str(len(body)), "Expect": "100-continue"}
        connection.request("POST", "/predict", headers=headers)
        assert connection.sock.recv(100).startswith(b"HTTP/1.1 100")
        server.process.send_signal(signal.SIGTERM)
        eventually(lambda: server.log.count("Shutting down") == 2)
        connection.send(body)
        assert json.load(connection.getresponse())["predictions"] == expected.labels
        assert server.process.wait(60) == 0
        assert all(map(is_gone, by_worker))
        assert "Traceback" not in server.log


@pytest.mark.exhaustive
def test_plain_uvicorn_serves_a_file_with_an_encoder(tmp_path):
    options = {
        "text": "request",
        "algorithm": "softmax",
        "embedding": str(write_encoder(tmp_path / "tiny")),
    }
    table = as_csv(requests(topics=("animal", "fruit")))
    separatrix.train(table, target="topic", **options).save(file := tmp_path / "topics.zip")
    shutil.rmtree(tmp_path / "tiny")
    server = serving(file, model=file)
    server.command[-4:] = [sys.executable, "-m", "uvicorn", "app.main:app", "--port", "0"]
    with server:
        for copies in (1, 20_000):
            reply = server.post("/predict", json={"instances": UNSEEN[:2] * copies})
            assert ok(reply)["predictions"] == ["animal", "fruit"] * copies


@pytest.mark.parametrize("number", [1, 2])
def test_the_exports_of_earlier_releases_are_served(number):
    files = sorted(FIXTURES.glob(f"format-{number}/blobs/*.zip"))
    assert files
    for file in files:
        settings = Settings(model=file)
        routing = asyncio.run(catalog_of(file, settings).current())
        served = model_cache(settings).load(routing.choose(None, None))
        assert (served.name, served.card) == (file.stem, separatrix.Predictor.load(file).card)


def newer(content):
    with zipfile.ZipFile(changed := io.BytesIO(), "w") as archive:
        archive.writestr("manifest.json", '{"format": 99}')
    return changed.getvalue()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda content: b"", "not a readable model file"),
        (lambda content: content[: len(content) // 2], "not a readable model file"),
        (lambda content: content.replace(b"monthly", b"monthlx"), "not a readable model file"),
        (newer, "format 99 .* upgrade Separatrix"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(file, tmp_path, change, cause):
    (path := tmp_path / "bad.zip").write_bytes(change(file.read_bytes()))
    with pytest.raises(StartupError, match=f"cannot serve '.*bad.zip': .*{cause}"):
        catalog_of(path, Settings(model=path))


def test_what_stops_the_start_is_said_in_one_line(tmp_path):
    variables = environment(model="no\nsuch.zip", port=0, workers=2)
    result = subprocess.run(
        [*COMMAND, "serve"], env=variables, cwd=tmp_path, capture_output=True, text=True
    )
    said = "separatrix: cannot serve 'no\\nsuch.zip': No such file or directory\n"
    assert (result.returncode, result.stdout + result.stderr) == (1, said)
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize(
    ("file_name", "name"),
    [
        ("churn", "churn"),
        ("churn.v2.ZIP", "churn.v2"),
        ('_a"b:predict%.zip', "a-b-predict"),
        ("отток.zip", "model"),
        ("\udcff1.zip", "1"),
        (f"{'x' * 70}.zip", "x" * 64),
    ],
)
def test_any_file_name_gives_a_name_that_fits_a_path(file_name, name):
    assert name_of(Path("folder", file_name)) == name
