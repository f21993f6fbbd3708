"""Two replicas behind Caddy, with the settings of the cluster's Compose file."""

import os
import shutil
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from tests.engines import Engine, compose, free_ports
from tests.harness import OFFERS_HTTP2, SETOSA, eventually, ok, refusal


@contextmanager
def proxy_of(replicas, folder):
    (port,) = free_ports(1)
    text = compose()["configs"]["proxy"]["content"].replace("$$", "$")
    for name, replica in zip(("replica-a", "replica-b"), replicas, strict=True):
        text = text.replace(f"{name}:8000", replica.url.removeprefix("http://"))
    assert ("admin off" in text, text.count("\n:8000 {")) == (True, 1)
    (folder / "Caddyfile").write_text(text.replace("\n:8000 {", f"\n:{port} {{\nbind 127.0.0.1"))
    log, env = folder / "caddy.log", {"HOME": str(folder), "PATH": os.environ["PATH"]}
    with Engine(["caddy", "run"], log, lambda: "serving" in log.read_text(), cwd=folder, env=env):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def under_load(url):
    """Predictions arrive throughout the block, and all must succeed."""
    statuses, done = [], threading.Event()

    def load():
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
            while not done.is_set():
                statuses.append(client.post("/predict", json={"features": SETOSA}).status_code)

    def wait_for_more():
        before = len(statuses)
        eventually(lambda: len(statuses) > before + 50)

    with ThreadPoolExecutor() as threads:
        loads = [threads.submit(load) for _ in range(4)]
        try:
            wait_for_more()
            yield
            wait_for_more()
        finally:
            done.set()
    for each in loads:
        each.result()
    assert Counter(statuses) == {200: len(statuses)}


@pytest.mark.skipif(not shutil.which("caddy"), reason="install Caddy to run the test that needs it")
@pytest.mark.exhaustive
def test_no_prediction_fails_when_a_replica_stops_or_is_dead(start_server, tmp_path):
    delay = compose()["services"]["replica-a"]["environment"]["SEPARATRIX_STOP_DELAY_SECONDS"]
    settings = {"run_jobs": False, "stop_delay_seconds": delay}
    a, b = (start_server(port=port, **settings) for port in free_ports(2))
    with proxy_of([a, b], tmp_path) as url:
        # Caddy passes the offer on, over connections that other requests have used.
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
            for headers in [{}] * 5 + [OFFERS_HTTP2] * 5:
                ok(client.post("/predict", json={"features": SETOSA}, headers=headers))
        with under_load(url):
            a.process.terminate()
            refusal(eventually(lambda: (reply := a.get("/health")).is_error and reply), 503)
            assert a.probabilities()
            a.process.wait(60)
        a.stop()
        a.start()
        with under_load(url):
            eventually(lambda: "POST /predict" in a.log)
        b.stop(signal.SIGKILL)  # The health check has yet to notice, so this takes a retry.
        with under_load(url):
            pass
    a.stop(signal.SIGKILL)
