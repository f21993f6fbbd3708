"""The metrics' names and help texts, and their counts in Prometheus' text format."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from separatrix.app.monitoring.exchange import Counts
from separatrix.schemas.feedback import Performance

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


def exposition(
    totals: Counts,
    buckets: Sequence[float],
    jobs: Mapping[str, int] | None,
    logs: Sequence[Performance],
) -> bytes:
    """`jobs` is None where there is no store, and so neither jobs nor logs to report on."""
    stored = () if jobs is None else _of_store(jobs, logs)
    return generate_latest(_Families([*_of_requests(totals, buckets), *stored]))


@dataclass
class _Families(Collector):
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def _of_requests(totals: Counts, buckets: Sequence[float]) -> list[Metric]:
    counters = {
        name: CounterMetricFamily(f"separatrix_{name}", text, labels=labels)
        for name, (text, labels) in _COUNTERS.items()
    }
    seconds = HistogramMetricFamily(
        "separatrix_request_seconds",
        "From a request's arrival to the end of its reply.",
        labels=["route", *_SERVED],
    )
    bounds = [*(str(float(bound)) for bound in buckets), "+Inf"]
    for (name, *labels), total in totals.items():
        if name in counters:
            counters[name].add_metric(list(map(str, labels)), total)
        elif name == "seconds":
            counts = (totals.get(("bucket", *labels, i), 0) for i in range(len(bounds)))
            below = list(zip(bounds, accumulate(counts), strict=True))
            seconds.add_metric(list(map(str, labels)), below, total)
    return [*counters.values(), seconds]


def _of_store(jobs: Mapping[str, int], logs: Sequence[Performance]) -> Iterator[Metric]:
    gauge = GaugeMetricFamily("separatrix_jobs", "Jobs on record.", labels=["status"])
    for status, count in jobs.items():
        gauge.add_metric([status], count)
    yield gauge
    for name, (text, value_of) in _OF_LOGS.items():
        gauge = GaugeMetricFamily(f"separatrix_{name}", text, labels=["model"])
        for each in logs:
            if (value := value_of(each)) is not None:
                gauge.add_metric([each.model], value)
        yield gauge
