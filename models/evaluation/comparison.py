"""Whether one model is better than another."""

import math
from typing import Literal

from pydantic import Field

from separatrix.models.arrays import Indices
from separatrix.models.evaluation.intervals import jackknife_margin, score_interval, wilson
from separatrix.models.evaluation.metrics import Metrics
from separatrix.models.evaluation.outcome import Metric, Outcome
from separatrix.models.records import Record

MIN_COMPARED_ROWS = 50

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
    return _comparison(metric, scores, jackknife_margin(second, difference), len(first.y), method)


def compare_reported(reported: dict[str, Metrics], metric: Metric, why: str) -> VersionComparison:
    """Scores of different rows, whose errors are taken to be independent."""
    if any(getattr(metrics, metric) is None for metrics in reported.values()):
        metric = "accuracy"
    scores = {name: getattr(metrics, metric) for name, metrics in reported.items()}
    margins = []
    for name, metrics in reported.items():
        # An older version has an interval for its accuracy alone.
        low, high = metrics.intervals.get(metric) or wilson(min(scores[name], 0.5), metrics.rows)
        margins.append((high - low) / 2)
    return _comparison(metric, scores, math.hypot(*margins), 0, f"the reported scores, since {why}")


def fell_to_chance(outcome: Outcome, reported: Metrics) -> bool:
    """Whether these rows score no better than chance, and clearly below what was reported."""
    has_auc = reported.roc_auc is not None and outcome.probabilities is not None
    metric: Metric = "roc_auc" if has_auc else "balanced_accuracy"
    chance = 0.5 if has_auc else 1 / len(set(outcome.y.tolist()))
    score, before = outcome.score(metric), getattr(reported, metric)
    if score is None or not (interval := score_interval(outcome, metric)):
        return False
    is_near_chance = interval[0] <= chance or score - chance < (before - chance) / 4
    return bool(is_near_chance and interval[1] < reported.intervals.get(metric, [before])[0])


def _comparison(
    metric: Metric, scores: dict[str, float], margin: float, rows: int, method: str
) -> VersionComparison:
    first, second = scores.values()
    difference = second - first
    gain = -difference if metric == "log_loss" else difference
    clear = margin + 1e-12
    return VersionComparison(
        metric=metric,
        scores=scores,
        difference=difference,
        interval=[difference - margin, difference + margin],
        rows=rows,
        verdict="better" if gain > clear else "worse" if gain < -clear else "undecided",
        method=method,
    )
