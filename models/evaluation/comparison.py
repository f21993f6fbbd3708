"""Whether one model is better than another."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from separatrix.models.arrays import Indices
from separatrix.models.evaluation.intervals import Z, jackknife_margin
from separatrix.models.evaluation.metrics import Metrics
from separatrix.models.evaluation.outcome import Outcome, as_loss
from separatrix.models.fields import Metric
from separatrix.models.records import Record

MIN_COMPARED_ROWS = 50
# A difference matters from this share of the first model's loss. For a nearly perfect model that is
# next to nothing, so it must also pass the second share, of the loss of guessing.
MATERIAL, NEGLIGIBLE = 0.05, 0.01

Verdict = Literal["better", "worse", "undecided"]


class VersionComparison(Record):
    """Of the second version against the first."""

    metric: Metric
    scores: dict[str, float] = Field(description="By version.")
    difference: float = Field(description="The second's score less the first's.")
    interval: list[float] = Field(description="The 95% interval of the difference.")
    rows: int = Field(description="Scored by both. 0 if their reported scores were compared.")
    verdict: Verdict
    method: str = Field(description="Which rows were compared.")

    def is_worse_by(self, share: float) -> bool:
        """Whether the second is surely worse, and by over this share of the first's loss."""
        first, second = (as_loss(score, self.metric) for score in self.scores.values())
        low, high = self.interval
        return second - first > max((high - low) / 2, share * first)

    def describe(self) -> str:
        """From the second version's side."""
        (other, theirs), (_, ours) = self.scores.items()
        low, high = self.interval
        return (
            f"its {self.metric} is {ours:.4f} against version {other}'s {theirs:.4f}, a difference "
            f"of {self.difference:+.4f} (95% interval {low:+.4f} to {high:+.4f}), on {self.method}"
        )


def compare_outcomes(
    outcomes: dict[str, Outcome], metric: Metric, method: str
) -> VersionComparison:
    """Two models' answers for the same rows. Accuracy stands in for a metric that one lacks."""
    first, second = outcomes.values()
    if None in (first.score(metric), second.score(metric)):
        metric = "accuracy"

    def difference(rows: Indices) -> float | None:
        before, after = (each.take(rows).score(metric) for each in (first, second))
        return None if before is None or after is None else after - before

    scores = {name: outcome.score(metric) or 0 for name, outcome in outcomes.items()}
    margin = jackknife_margin(second, difference)
    return _comparison(
        metric, scores, margin, np.bincount(first.y, first.weights), len(first.y), method
    )


def compare_reported(reported: dict[str, Metrics], metric: Metric, why: str) -> VersionComparison:
    """Scores of different rows, whose errors are taken to be independent."""
    if any(getattr(metrics, metric) is None for metrics in reported.values()):
        metric = "accuracy"
    scores = {name: getattr(metrics, metric) for name, metrics in reported.items()}
    spreads = {
        name: (interval[1] - interval[0]) / 2 * math.sqrt(metrics.rows)
        for name, metrics in reported.items()
        if (interval := metrics.intervals.get(metric))
    }
    # A score with no interval is taken to vary from row to row as the other does.
    assumed = max(spreads.values(), default=Z / 2)
    margins = [spreads.get(name, assumed) / math.sqrt(m.rows) for name, m in reported.items()]
    counts = np.array([*next(iter(reported.values())).class_shares().values()])
    method = f"the reported scores, since {why}"
    return _comparison(metric, scores, math.hypot(*margins), counts, 0, method)


def deciding(comparisons: Sequence[VersionComparison]) -> VersionComparison:
    """The comparison that decides among several metrics. A `worse` by any of them wins."""
    return min(comparisons, key=lambda each: ("worse", "better", "undecided").index(each.verdict))


def _comparison(
    metric: Metric,
    scores: dict[str, float],
    margin: float,
    counts: np.ndarray,
    rows: int,
    method: str,
) -> VersionComparison:
    """`counts` has the size of each class, in any unit."""
    first, second = scores.values()
    difference = second - first
    gain = -difference if metric == "log_loss" else difference
    least = max(MATERIAL * as_loss(first, metric), NEGLIGIBLE * _loss_of_guessing(metric, counts))
    clear = max(margin, least) + 1e-12
    return VersionComparison(
        metric=metric,
        scores=scores,
        difference=difference,
        interval=[difference - margin, difference + margin],
        rows=rows,
        verdict="better" if gain > clear else "worse" if gain < -clear else "undecided",
        method=method,
    )


def _loss_of_guessing(metric: Metric, counts: np.ndarray) -> float:
    shares = counts[counts > 0] / counts.sum()
    if metric == "log_loss":
        return float(-shares @ np.log(shares))
    return float(1 - shares.max()) if metric == "accuracy" else 0.5
