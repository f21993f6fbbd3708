"""Prometheus metrics, summed over the workers through memory-mapped files.

Every label comes from the route table or from a stored model, never from a request.
"""

import asyncio
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, values
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from separatrix.app.errors import StartupError
from separatrix.app.inference.observation import Observation
from separatrix.app.store.locks import locked

WRITE_SECONDS = 0.02
BUCKETS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class Metrics:
    def __init__(self, data_dir: Path) -> None:
        self._cleanup = ExitStack()
        self._folder = self._cleanup.enter_context(_shared_folder(data_dir))
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(self._folder)
        # The library chooses this when it is imported, which is before we know the folder.
        # The process's ID is cached, since the library asks for it at every write.
        values.ValueClass = values.MultiProcessValue(cache(os.getpid))  # type: ignore[no-untyped-call]
        self._unwritten: dict[tuple[object, ...], list[tuple[float, Observation | None]]] = {}
        served = ["model", "version"]
        self._requests = _counter("requests", "Requests answered.", ["route", "status", *served])
        self._errors = _counter("errors", "Requests refused or failed.", ["route", "code"])
        self._batched = _counter("batched_requests", "Requests scored with others.", served)
        self._rows = _counter("rows", "Rows scored.", served)
        self._predictions = _counter("predictions", "Rows by predicted class.", [*served, "class"])
        self._seconds = Histogram(
            "separatrix_request_seconds",
            "From a request's arrival to the end of its reply.",
            ["route", *served],
            buckets=BUCKETS,
            registry=None,
        )

    def count_request(
        self, route: str, status: int, seconds: float, seen: Observation | None
    ) -> None:
        """Buffered briefly, so that many requests cost one write to each series."""
        if not self._unwritten:
            asyncio.get_running_loop().call_later(WRITE_SECONDS, self.write)
        key = (route, status, seen.name, seen.version) if seen else (route, status, "", "")
        self._unwritten.setdefault(key, []).append((seconds, seen))

    def write(self) -> None:
        unwritten, self._unwritten = self._unwritten, {}
        for (route, status, *served), requests in unwritten.items():
            _series(self._requests, route, status, *served).inc(len(requests))
            observe_all(_series(self._seconds, route, *served), [time for time, _ in requests])
            if batched := sum(seen.batched for _, seen in requests if seen):
                _series(self._batched, *served).inc(batched)
            predicted: dict[str, int] = {}
            for _, seen in requests:
                for label, rows in seen.predicted.items() if seen else ():
                    predicted[label] = predicted.get(label, 0) + rows
            for label, rows in predicted.items():
                _series(self._predictions, *served, label).inc(rows)
                _series(self._rows, *served).inc(rows)

    def count_error(self, route: str, code: str) -> None:
        _series(self._errors, route, code).inc()

    def exposition(self, jobs: Mapping[str, int]) -> bytes:
        registry = CollectorRegistry()
        MultiProcessCollector(registry, str(self._folder))  # type: ignore[no-untyped-call]
        registry.register(_JobCounts(jobs))
        return generate_latest(registry)

    def close(self) -> None:
        self.write()
        self._cleanup.close()


class _JobCounts(Collector):
    def __init__(self, jobs: Mapping[str, int]) -> None:
        self._jobs = jobs

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily("separatrix_jobs", "Jobs on record.", labels=["status"])
        for status, count in self._jobs.items():
            family.add_metric([status], count)
        yield family


def observe_all(histogram: Histogram, times: list[float]) -> None:
    """Like `observe` for each time, with one write for each bucket and not two for each time."""
    histogram._sum.inc(sum(times))
    counts = np.bincount(np.searchsorted(BUCKETS, times)).tolist()
    for bucket, count in zip(histogram._buckets, counts, strict=False):
        if count:
            bucket.inc(count)


def _counter(name: str, description: str, labels: list[str]) -> Counter:
    return Counter(f"separatrix_{name}", description, labels, registry=None)


@lru_cache(maxsize=4096)
def _series(metric: Counter | Histogram, *labels: object) -> Any:
    return metric.labels(*labels)


@contextmanager
def _shared_folder(data_dir: Path) -> Iterator[Path]:
    """A service's first worker empties the folder, and its last worker removes it."""
    # In memory if possible: on a full disk, writing to a mapped file kills the process.
    root = Path("/dev/shm" if os.access("/dev/shm", os.W_OK) else tempfile.gettempdir())
    service = hashlib.sha256(os.fsencode(data_dir.resolve())).hexdigest()[:16]
    folder = root / f"separatrix-{os.getuid()}-{service}"

    def remove_if_unused() -> None:
        with suppress(FileNotFoundError), locked(folder, wait=False) as unused:
            if unused:
                shutil.rmtree(folder)

    with ExitStack() as use:
        with locked(data_dir):
            remove_if_unused()
            folder.mkdir(0o700, exist_ok=True)
            if folder.lstat().st_uid != os.getuid():
                raise StartupError(f"{folder} belongs to another user; remove it")
            use.enter_context(locked(folder, shared=True))
        yield folder
    with suppress(FileNotFoundError), locked(data_dir):
        remove_if_unused()
