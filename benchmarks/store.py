"""What replicas ask of the database, on SQLite and on PostgreSQL; how fast a release spreads."""

import random
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measuring import print_heading, print_row
from separatrix.app.settings import Settings
from separatrix.app.store.store import Store
from tests.engines import running_postgres
from tests.harness import SETOSA, Server, eventually, ok

REPEATS = 500
RELEASES = 20


def per_second(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    for _ in range(REPEATS):
        work()
    return REPEATS / (time.perf_counter() - started)


def measure_queries(name: str, settings: Settings) -> None:
    with closing(Store(settings)) as store:
        counts = {("svm", 1): np.ones(45, np.intp)}  # No request goes to this model.
        rates = map(per_second, (store.registry.changes, partial(store.traffic.add, counts)))
        print_row(name, *(f"{rate:,.0f}" for rate in rates))


def answers_with(replica: Server, version: int) -> bool:
    return ok(replica.post("/predict", json={"features": SETOSA}))["version"] == version


def release_delays(here: Server, there: Server) -> list[float]:
    here.train(algorithm="softmax")
    delays, rng = [], random.Random(0)
    for release in range(RELEASES):
        time.sleep(rng.random())
        ok(here.put("/models/softmax/live", json={"version": release % 2 + 1}))
        started = time.perf_counter()
        eventually(partial(answers_with, there, release % 2 + 1))
        delays.append(time.perf_counter() - started)
    return delays


def main() -> None:
    with tempfile.TemporaryDirectory() as name, running_postgres() as postgres:
        folder = Path(name)
        shared = {"database_url": postgres.new_database(), "open_admin": True}
        # Two folders, so two stamps, as on two hosts; their files are shared in place of a bucket.
        (folder / "a/blobs").mkdir(parents=True)
        (folder / "b").mkdir()
        (folder / "b/blobs").symlink_to(folder / "a/blobs")
        with Server(folder / "a", **shared) as here, Server(folder / "b", **shared) as there:
            delays = release_delays(here, there)
        with Server(folder / "embedded"):
            pass
        print_heading("One connection", "Polls a second", "Drift writes a second")
        measure_queries("SQLite", Settings(data_dir=folder / "embedded"))
        measure_queries("PostgreSQL", Settings(data_dir=folder / "a", **shared))
    print(f"\nA release reached the other replica in at most {max(delays):.2f} s.")


if __name__ == "__main__":
    main()
