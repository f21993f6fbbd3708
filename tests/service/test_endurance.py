"""Short and seeded by default; `scripts/test --long tests/service/test_endurance.py` in full."""

import hashlib
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from tests.harness import SETOSA, eventually, files_in, ok


class Ledger:
    """Trains and releases until the server dies, noting what it was told."""

    def __init__(self):
        self.checksums, self.jobs = {}, set()
        self.may_be_live = {1}

    def work(self, server, artifact, rng):
        with suppress(httpx.TransportError):
            while True:
                action = rng.choice(["train", "queue", "import", *["release"] * 6])
                getattr(self, f"_{action}")(server, artifact, rng)

    def _train(self, server, _, rng):
        version = server.train(name="softmax", params={"C": rng.uniform(1, 9)}, promote=False)
        self.checksums[version["version"]] = version["sha256"]

    def _queue(self, server, *_):
        if ok(server.get("/jobs?status=queued"))["total"] < 2:
            request = {"name": "softmax", "promote": False, "wait": 0}
            self.jobs.add(server.post("/train", json=request).json()["id"])

    def _import(self, server, artifact, _):
        version = ok(server.post("/models/softmax/versions?promote=false", content=artifact))
        self.checksums[version["version"]] = version["sha256"]

    def _release(self, server, _, rng):
        version = rng.choice([1, *self.checksums])
        self.may_be_live.add(version)
        ok(server.put("/models/softmax/live", json={"version": version}))
        self.may_be_live = {version}


@pytest.mark.exhaustive
def test_nothing_acknowledged_is_lost_to_kills(start_server, long):
    server = start_server(lease_seconds=0.6, max_attempts=1000, max_queued_jobs=1000)
    artifact = server.get("/models/softmax/versions/1/artifact").content
    ledger, moments = Ledger(), random.Random(0)
    for kill in range(100 if long else 4):
        with ThreadPoolExecutor() as threads:
            work = threads.submit(ledger.work, server, artifact, random.Random(kill))
            eventually(lambda work=work: ledger.checksums or ledger.jobs or work.done())
            time.sleep(moments.uniform(0, 3))
            server.process.kill()
            work.result()
        server.restart(signal.SIGKILL)
        assert (
            ok(server.post("/predict", json={"features": SETOSA}))["version"] in ledger.may_be_live
        )

    eventually(lambda: all(job["finished_at"] for job in ok(server.get("/jobs"))["jobs"]), 300)
    assert ledger.checksums or ledger.jobs
    for version, checksum in ledger.checksums.items():
        content = server.get(f"/models/softmax/versions/{version}/artifact").content
        assert hashlib.sha256(content).hexdigest() == checksum
    for job in ledger.jobs:
        assert len(ok(server.get(f"/jobs/{job}"))["models"]) == 1
    count = ok(server.get("/models/softmax"))["version_count"]
    for version in range(1, count + 1):
        assert server.probabilities(version=version)[0] > 0.9
    server.restart()
    svm_and_iris = 2
    assert len(list((server.data_dir / "blobs").iterdir())) == count + svm_and_iris
    assert not files_in(server.data_dir / "scratch")


@pytest.mark.exhaustive
def test_swaps_under_load_give_no_failed_or_stale_reply(start_server, long):
    server = start_server(workers=2, access_log=False)
    eventually(lambda: server.log.count("startup complete") == 2)
    for C in (0.1, 10):
        server.train(algorithm="softmax", params={"C": C})
    expected = {version: server.probabilities(version=version) for version in (1, 2, 3)}
    # What may answer, in order: a version from when its release is sent until the next returns.
    releases, returned, done = [3], [0], threading.Event()

    def load():
        answered = 0
        # A new connection each time, so that both workers are reached.
        options = {"headers": {"Connection": "close"}, "timeout": 120, "trust_env": False}
        with httpx.Client(base_url=server.url, **options) as client:
            while not done.is_set():
                oldest = returned[0]
                body = ok(client.post("/predict_proba", json={"features": SETOSA}))
                assert body["version"] in releases[oldest:]
                assert body["probabilities"][0] == pytest.approx(
                    expected[body["version"]], abs=1e-9
                )
                answered += 1
        return answered

    with ThreadPoolExecutor() as threads:
        loads = [threads.submit(load) for _ in range(4)]
        try:
            for swap in range(500 if long else 50):
                releases.append(swap % 3 + 1)
                ok(server.put("/models/softmax/live", json={"version": releases[-1]}))
                returned[0] = len(releases) - 1
                time.sleep(0.03)
        finally:
            done.set()
        assert sum(result.result() for result in loads) > len(releases)
