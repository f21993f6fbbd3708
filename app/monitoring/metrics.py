"""Prometheus metrics. Each worker counts in memory, and shares its counts through a file.

Every label comes from the route table or from a stored model, never from a request.
"""

import hashlib
import json
import os
import shutil
import tempfile
import threading
import uuid
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from separatrix.app.errors import StartupError
from separatrix.app.inference.observation import Observation
from separatrix.app.store.locks import locked
from separatrix.schemas.feedback import Performance

BUCKETS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)
_SERVED = ["model", "version"]
_COUNTERS = {
    "requests": ("Requests answered.", ["route", "status", *_SERVED]),
    "errors": ("Requests refused or failed.", ["route", "code"]),
    "batched_requests": ("Requests scored with others.", _SERVED),
    "rows": ("Rows scored.", _SERVED),
    "predictions": ("Rows by predicted class.", [*_SERVED, "class"]),
    "log_dropped_rows": ("Rows that could not be logged.", ["model"]),
}
_OF_LOGS: dict[str, tuple[str, Callable[[Performance], float | None]]] = {
    "logged_rows": ("Rows in the log.", lambda p: sum(each.predictions for each in p.periods)),
    "labelled_rows": ("Those with a label.", lambda p: sum(each.labelled for each in p.periods)),
    "decayed": ("1 if the live version's accuracy has fallen.", lambda p: p.status == "decayed"),
    "accuracy": ("On its latest labelled predictions.", lambda p: p.score),
    "expected_accuracy": ("What that is compared with.", lambda p: p.expected),
    "estimated_accuracy": (
        "From the probabilities of the latest day, with no labels.",
        lambda p: p.periods[-1].estimate if p.periods else None,
    ),
}

Counts = defaultdict[tuple[Any, ...], float]
"""By a metric's name and then its labels."""


class ServiceMetrics:
    def __init__(self, data_dir: Path) -> None:
        self._cleanup = ExitStack()
        self._folder = self._cleanup.enter_context(_shared_folder(data_dir))
        self._file = self._folder / f"{uuid.uuid4().hex}.json"
        self._counts: Counts = defaultdict(float)
        self._shared: Counts = defaultdict(float)
        self._counting, self._sharing = threading.Lock(), threading.Lock()

    def count(
        self, route: str, status: int, seconds: float, seen: Observation | None, error: str | None
    ) -> None:
        counts, (model, version) = self._counts, (seen.name, seen.version) if seen else ("", "")
        with self._counting:
            counts["requests", route, status, model, version] += 1
            counts["seconds", route, model, version] += seconds
            counts["bucket", route, model, version, bisect_left(BUCKETS, seconds)] += 1
            if error:
                counts["errors", route, error] += 1
            if seen and seen.batched:
                counts["batched_requests", model, version] += 1
            for label, rows in seen.predicted.items() if seen else ():
                counts["predictions", model, version, label] += rows
                counts["rows", model, version] += rows

    def count_dropped(self, model: str, rows: int) -> None:
        with self._counting:
            self._counts["log_dropped_rows", model] += rows

    def share(self) -> Counts:
        """This worker's counts, written for the others. If that fails, the next call catches up."""
        with self._sharing:
            with self._counting:
                counts = self._counts.copy()
            with suppress(OSError):
                if counts != self._shared or not self._file.exists():
                    _make_own(self._folder)  # systemd empties /dev/shm when its user logs out.
                    draft = self._file.with_suffix(".draft")
                    draft.write_text(json.dumps(list(counts.items())))
                    draft.replace(self._file)
                    self._shared = counts
        return counts

    def exposition(self, jobs: Mapping[str, int], logs: Sequence[Performance] = ()) -> bytes:
        """The sums over all workers, those that have ended included, so that none ever falls."""
        totals = self.share().copy()
        for file in set(self._folder.glob("*.json")) - {self._file}:
            with suppress(FileNotFoundError):
                for key, count in json.loads(file.read_text()):
                    totals[tuple(key)] += count
        return generate_latest(_Totals(totals, jobs, logs))

    def close(self) -> None:
        self.share()
        self._cleanup.close()


class _Totals(Collector):
    def __init__(
        self, totals: Counts, jobs: Mapping[str, int], logs: Sequence[Performance]
    ) -> None:
        self._totals, self._jobs, self._logs = totals, jobs, logs

    def collect(self) -> Iterator[Metric]:
        counters = {
            name: CounterMetricFamily(f"separatrix_{name}", text, labels=labels)
            for name, (text, labels) in _COUNTERS.items()
        }
        seconds = HistogramMetricFamily(
            "separatrix_request_seconds",
            "From a request's arrival to the end of its reply.",
            labels=["route", *_SERVED],
        )
        bounds = [*(str(float(bound)) for bound in BUCKETS), "+Inf"]
        for (name, *labels), total in self._totals.items():
            if name in counters:
                counters[name].add_metric(list(map(str, labels)), total)
            elif name == "seconds":
                counts = (self._totals.get(("bucket", *labels, i), 0) for i in range(len(bounds)))
                buckets = list(zip(bounds, accumulate(counts), strict=True))
                seconds.add_metric(list(map(str, labels)), buckets, total)
        jobs = GaugeMetricFamily("separatrix_jobs", "Jobs on record.", labels=["status"])
        for status, count in self._jobs.items():
            jobs.add_metric([status], count)
        yield from (*counters.values(), seconds, jobs)
        for name, (text, value_of) in _OF_LOGS.items():
            gauge = GaugeMetricFamily(f"separatrix_{name}", text, labels=["model"])
            for each in self._logs:
                if (value := value_of(each)) is not None:
                    gauge.add_metric([each.model], value)
            yield gauge


@contextmanager
def _shared_folder(data_dir: Path) -> Iterator[Path]:
    """A service's first worker empties the folder, and its last worker removes it."""
    # In memory if possible, since a container's disk may be read-only.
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
            _make_own(folder)
            use.enter_context(locked(folder, shared=True))
        yield folder
    with suppress(FileNotFoundError), locked(data_dir):
        remove_if_unused()


def _make_own(folder: Path) -> None:
    folder.mkdir(0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise StartupError(f"{folder} belongs to another user; remove it")
