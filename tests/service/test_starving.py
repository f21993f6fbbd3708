"""A caller that is slow, or has left, takes nothing from the others."""

import json
import shutil
import socket
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import psutil
import pytest

from tests.harness import SETOSA, Server, eventually, files_in, ok, refusal
from tests.samples import columns

LARGE_BATCH = json.dumps({"instances": [SETOSA] * 20_000}).encode()
REPORT_BLAS_THREADS = """
from fastapi import Request
from threadpoolctl import threadpool_info
from separatrix.app.api.context import service_of
from separatrix.app.main import app
from separatrix.app.server.serve import serve

@app.get("/blas")
async def blas(request: Request):
    from numpy import get_include  # Unpickling it loads BLAS in the helper.

    helpers = service_of(request).scoring_helpers
    await helpers.run(get_include)
    found = {"serving": threadpool_info(), "helper": await helpers.run(threadpool_info)}
    return {where: [each["num_threads"] for each in info] for where, info in found.items()}

serve()
"""


@contextmanager
def connection(server, sending=b""):
    with socket.create_connection(("127.0.0.1", server.base_url.port), timeout=60) as opened:
        opened.sendall(sending)
        yield opened


def post(path, body, length=None, headers=""):
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(body)}\r\n"
    return f"{head}{headers}\r\n".encode() + body


def last_words(opened):
    """What the server sends before it closes the connection."""
    with opened.makefile("rb") as stream:
        return stream.read().decode()


def spooled(server):
    return files_in(server.data_dir / "scratch", "body")


@pytest.fixture(scope="module")
def impatient(new_server):
    with new_server(receive_seconds=1, keep_alive_seconds=3) as server:
        yield server


@pytest.fixture(scope="module")
def narrow(new_server):
    with new_server(max_heavy_requests=1, helpers=1) as server:
        yield server


def test_a_request_that_stops_arriving_is_ended(impatient):
    upgrade = "Connection: Upgrade\r\nUpgrade: h2c\r\n"
    stalled = [
        b"POST /predict HTTP/1.1\r\nHost: loc",
        post("/predict", b"", 50),
        post("/predict", b"{", 50, upgrade),
        post("/datasets", b"1,2\n" * 100_000, 10**6),
    ]
    with ExitStack() as stack:
        silent, *others = (stack.enter_context(connection(impatient, b)) for b in [b"", *stalled])
        for opened in others:
            head, body = last_words(opened).split("\r\n\r\n")
            assert head.startswith("HTTP/1.1 408")
            assert "SEPARATRIX_RECEIVE_SECONDS" in json.loads(body)["error"]
        assert last_words(silent) == ""
    eventually(lambda: not spooled(impatient))


def test_a_request_that_trickles_is_ended(impatient):
    with connection(impatient, post("/predict", b"{", 10**6)) as opened:

        def trickle():
            for _ in range(1000):
                opened.sendall(b" ")
                time.sleep(0.05)

        with pytest.raises(ConnectionError):
            trickle()


@pytest.mark.exhaustive
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has this time limit")
def test_a_reply_that_is_not_read_is_dropped(impatient):
    def is_held():
        return any(c.raddr == address for c in psutil.Process(impatient.pid).net_connections())

    body = json.dumps({"instances": [SETOSA] * 150_000}).encode()  # More than the kernel buffers.
    with connection(impatient, post("/predict_proba", body)) as opened:
        address = opened.getsockname()
        assert opened.recv(12) == b"HTTP/1.1 200"
        eventually(lambda: not is_held())
        with pytest.raises(ConnectionResetError):
            last_words(opened)


def test_a_connection_is_kept_alive_after_an_early_refusal(start_server):
    server = start_server(receive_seconds=1, run_jobs=False)
    with connection(server, post("/nowhere", b"", 2)) as opened:
        assert opened.recv(1000).startswith(b"HTTP/1.1 404")
        opened.sendall(b"{}")
        with connection(server, b"GET /") as stalled:
            assert "408" in last_words(stalled)
        opened.sendall(b"GET /health HTTP/1.0\r\n\r\n")
        assert "200 OK" in last_words(opened)


def test_endless_headers_are_refused(impatient):
    with connection(impatient, b"GET / HTTP/1.1\r\nX: " + b"x" * 2**20) as opened:
        assert last_words(opened).startswith("HTTP/1.1 431")


def test_the_time_limit_is_not_on_our_own_work(impatient):
    def in_two_packets():
        yield b'{"name": "slow", "algorithm": "softmax", "wait": 2, '
        yield b'"params": {"solver": "gd", "tol": 0, "max_iter": 1000000000}}'

    job = ok(impatient.post("/train", content=in_two_packets()), 202)
    ok(impatient.post(f"/jobs/{job['id']}/cancel"))


@pytest.mark.parametrize(("busy", "free"), [("/predict", "/datasets"), ("/datasets", "/predict")])
def test_uploads_and_predictions_each_have_their_own_capacity(narrow, busy, free):
    table = b"a,b,c,d\n" + b"5.1,3.5,1.4,0.2\n" * 20_000
    bodies = {"/predict": LARGE_BATCH, "/datasets": table}
    with connection(narrow, post(busy, bodies[busy], 10**6)):
        eventually(lambda: spooled(narrow))
        refused = narrow.post(busy, content=bodies[busy])
        assert "SEPARATRIX_MAX_HEAVY_REQUESTS" in refusal(refused, 429)
        assert refused.headers["retry-after"]
        ok(narrow.post(free, content=bodies[free]))
        assert narrow.probabilities()
    eventually(lambda: not spooled(narrow))


@pytest.mark.exhaustive
def test_a_helper_is_ended_when_its_caller_leaves(start_server):
    server = start_server()
    table = b"a,b,c,d\n" + b"5.1,3.5,1.4,0.2\n" * 20_000

    def leave(path):
        with connection(server, post(path, table)):
            (helper,) = eventually(psutil.Process(server.pid).children)
            # Wait for its `python -c`: suspending it between fork and exec would block the server.
            eventually(lambda: "-c" in helper.cmdline())
            helper.suspend()  # So that its work cannot end by itself.
        eventually(lambda: not psutil.Process(server.pid).children())
        eventually(lambda: f"POST {path} 499" in server.log)

    for path in ("/predict", "/datasets", "/train", "/models/a/versions"):
        leave(path)
    assert ok(server.get("/jobs"))["total"] == 1


def test_the_wait_for_a_job_ends_when_its_caller_leaves_but_the_job_does_not(narrow):
    params = {"solver": "gd", "tol": 0, "max_iter": 10**9, "learning_rate": 1e-6}
    request = {"name": "slow", "algorithm": "softmax", "params": params, "wait": 10**6}
    with connection(narrow, post("/train", json.dumps(request).encode())):
        (job,) = eventually(lambda: ok(narrow.get("/jobs?status=running"))["jobs"])
    eventually(lambda: "POST /train 499" in narrow.log)
    assert ok(narrow.get(f"/jobs/{job['id']}"))["status"] == "running"
    ok(narrow.post(f"/jobs/{job['id']}/cancel"))


@pytest.mark.exhaustive
def test_scoring_does_not_wait_for_the_threads_of_blas(first_start, tmp_path):
    folder = shutil.copytree(first_start, tmp_path / "data")
    with Server(folder, [sys.executable, "-c", REPORT_BLAS_THREADS]) as server:
        assert ok(server.get("/blas")) == {"serving": [1], "helper": [1]}


@pytest.mark.exhaustive
def test_explaining_ends_when_its_caller_leaves(server):
    X = np.random.default_rng(0).normal(size=(30, 600)).round(1)
    table = columns(**{f"x{i}": x for i, x in enumerate(X)}, y=X[0] * X[1] > 0)
    server.train_on(table, name="slow-reasons", algorithm="svm")
    request = {"model": "slow-reasons", "explain": 1, "instances": X.T[:500].tolist()}
    left = server.log.count("POST /predict 499")
    with ExitStack() as stack:
        for _ in range(20):  # Together, over a minute of work.
            stack.enter_context(connection(server, post("/predict", json.dumps(request).encode())))
        assert server.probabilities()
    eventually(lambda: server.log.count("POST /predict 499") >= left + 15)
    assert ok(server.post("/predict", json=request | {"instances": [[0] * 30]}))["explanations"]
