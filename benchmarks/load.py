"""Single-row latency while the service trains and scores a large batch; memory over time."""

import asyncio
import json
import os
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
from sklearn.datasets import make_classification

from benchmarks.measuring import print_heading, print_row, resident_mb
from benchmarks.wrk import requests_per_second
from tests.harness import SETOSA, Server, ok

RATE = 200
SECONDS = 20
BATCH_ROWS = 100_000
REQUESTS = 1_000_000
ROW = json.dumps({"features": SETOSA}).encode()


async def latencies(url: httpx.URL) -> list[float]:
    """Timed from when each request was due, so that a stall counts against all that it delays."""
    request = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s"
    reader, writer = await asyncio.open_connection(url.host, url.port)
    start, measured = time.perf_counter(), []
    for index in range(RATE * SECONDS):
        due = start + index / RATE
        await asyncio.sleep(due - time.perf_counter())
        writer.write(request % (len(ROW), ROW))
        if b'["setosa"]' not in await reader.readuntil(b'"warnings":[]}'):
            raise RuntimeError("a wrong answer")
        measured.append(time.perf_counter() - due)
    writer.close()
    return measured


def training_table() -> tuple[str, bytes]:
    if folder := os.environ.get("SEPARATRIX_TEST_DATA"):
        return "letter-recognition", Path(folder, "bench/letter-recognition.data").read_bytes()
    X, y = make_classification(20_000, 16, n_informative=12, n_classes=26, random_state=0)
    lines = [
        f"c{label},{','.join(map(str, row))}" for label, row in zip(y, X.round(3), strict=True)
    ]
    return "a generated table", "\n".join(lines).encode()


def measure_latency(server: Server) -> None:
    name, table = training_table()
    batch = json.dumps({"model": "svm", "instances": [SETOSA] * BATCH_ROWS}).encode()
    done = threading.Event()

    def repeat(work: Callable[[], httpx.Response]) -> int:
        count = 0
        while not done.is_set():
            work().raise_for_status()
            count += 1
        return count

    idle = asyncio.run(latencies(httpx.URL(server.url)))
    jobs = [ok(server.upload("/train", table, target="first", wait="0"), 202) for _ in range(3)]
    with ThreadPoolExecutor() as threads:
        batches = threads.submit(repeat, lambda: server.post("/predict_proba", content=batch))
        busy = asyncio.run(latencies(httpx.URL(server.url)))
        done.set()
    # The last job can only be cancelled if training went on throughout.
    ok(server.post(f"/jobs/{jobs[-1]['id']}/cancel"))
    for job in jobs:
        server.post(f"/jobs/{job['id']}/cancel")

    print_heading(f"One row, {RATE} times a second", "Median", "p99", "Worst")
    doing = f"Training on {name}, and scoring {batches.result()} batches of {BATCH_ROWS:,} rows"
    for state, seconds in (("Idle", idle), (doing, busy)):
        print_row(state, *(f"{ms:.1f} ms" for ms in np.percentile(seconds, [50, 99, 100]) * 1000))


def measure_memory(server: Server) -> None:
    print_heading("Requests answered", "Resident memory")
    answered, seconds = 0.0, 5
    for mark in (0.05, 0.25, 0.5, 0.75, 1):
        while answered < mark * REQUESTS:
            answered += seconds * requests_per_second(f"{server.url}/predict", ROW, {}, 32, seconds)
        print_row(f"{round(answered, -3):,.0f}", f"{resident_mb(server.pid):.1f} MB")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for measure in (measure_latency, measure_memory):
            with Server(Path(folder, "data"), access_log=False) as server:
                measure(server)


if __name__ == "__main__":
    main()
