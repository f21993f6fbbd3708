"""Prometheus metrics. Each worker counts in memory, and shares its counts with the others.

Every label comes from the route table or from a stored model, never from a request.
"""

import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from separatrix.app.inference.observation import Observation
from separatrix.app.monitoring.exchange import Counts, Exchange

if TYPE_CHECKING:
    from separatrix.schemas.feedback import Performance

BUCKETS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class ServiceMetrics:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._counts: Counts = defaultdict(float)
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
        """This worker's counts, which the others get too."""
        with self._sharing:
            with self._counting:
                counts = self._counts.copy()
            self._exchange.publish(counts)
        return counts

    def exposition(
        self, jobs: Mapping[str, int] | None = None, logs: "Sequence[Performance]" = ()
    ) -> bytes:
        """The sums over all workers, those that have ended included, so that none ever falls."""
        # Late, since Prometheus' library would slow every start.
        from separatrix.app.monitoring.exposition import exposition

        totals = self.share().copy()
        for counts in self._exchange.of_others():
            for key, count in counts.items():
                totals[key] += count
        return exposition(totals, BUCKETS, jobs, logs)

    def close(self) -> None:
        self.share()
        self._exchange.close()
