"""What the log costs a single row, and how a large one answers. It needs wrk and two cores."""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.measuring import print_heading, print_row
from benchmarks.wrk import SERVER_CORE, requests_per_second
from tests.harness import COMMAND, SETOSA, Server, ok

MODEL = "/models/softmax"
BATCH = 20_000
LABELLED_SHARE = 0.2


def single_rows(folder: Path, rounds: int, seconds: int) -> None:
    body, headers = json.dumps({"features": SETOSA}).encode(), {"Content-Type": "application/json"}
    command = ("taskset", "-c", SERVER_CORE, *COMMAND, "serve")
    print_heading("Connections", "Log off, a second", "Log on", "Share kept", "Rows dropped")
    with Server(folder, command, access_log=False) as server:
        for connections in (32, 1):
            load = f"{server.url}/predict", body, headers, connections, seconds
            off, on, dropped = [], [], 0
            for _ in range(rounds):
                off.append(requests_per_second(*load))
                ok(server.put(f"{MODEL}/log"))
                on.append(requests_per_second(*load))
                dropped += ok(server.get(f"{MODEL}/log"))["dropped"]
                server.delete(f"{MODEL}/log").raise_for_status()
            rates = (f"{statistics.median(each):,.0f}" for each in (off, on))
            print_row(connections, *rates, f"{np.median(np.divide(on, off)):.2f}", dropped)


def add_rows(server: Server, count: int, rng: np.random.Generator) -> None:
    rows = rng.uniform([4.3, 2, 1, 0.1], [7.9, 4.4, 6.9, 2.5], (count, 4)).round(3)
    reply = ok(server.post("/predict", json={"instances": rows.tolist()}))
    pairs = zip(reply["prediction_ids"], reply["predictions"], strict=True)
    known = [{"prediction_id": i, "label": c} for i, c in pairs if rng.random() < LABELLED_SHARE]
    assert not ok(server.post(f"{MODEL}/outcomes", json={"outcomes": known}))["unmatched"]


def seconds_for(server: Server, path: str) -> str:
    times = []
    for _ in range(3):
        started = time.perf_counter()
        server.get(path).raise_for_status()
        times.append(time.perf_counter() - started)
    return f"{statistics.median(times):.2f}"


def large_log(folder: Path, rows: int) -> None:
    routes = ("review", "review?limit=250", "performance", "predictions", "log")
    print_heading("Rows", "Dropped", "Worker, MB", "Database, MB", *(f"{r}, s" for r in routes))
    with Server(folder, access_log=False) as server:
        ok(server.put(f"{MODEL}/log"))
        rng, sent = np.random.default_rng(0), 0
        for size in (rows // 10, rows // 2, rows):
            while sent < size:
                add_rows(server, count := min(BATCH, size - sent), rng)
                sent += count
            times = [seconds_for(server, f"{MODEL}/{route}") for route in routes]
            log, memory = ok(server.get(f"{MODEL}/log")), psutil.Process(server.pid).memory_info()
            sizes = memory.rss >> 20, (folder / "separatrix.db").stat().st_size >> 20
            print_row(f"{log['predictions']:,}", log["dropped"], *sizes, *times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=4)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if options.rounds:
            single_rows(Path(name, "data"), options.rounds, options.seconds)
        if options.rows:
            large_log(Path(name, "data"), options.rows)


if __name__ == "__main__":
    main()
