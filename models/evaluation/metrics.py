"""The report on a set of predictions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, get_args

import numpy as np
from pydantic import Field

from separatrix.models.evaluation.intervals import score_interval
from separatrix.models.evaluation.outcome import Outcome, precision_recall_f1, ratio
from separatrix.models.fields import Metric
from separatrix.models.records import Label, Record

CALIBRATION_BINS = 10
THRESHOLDS = np.arange(1, 100) / 100


class ClassMetrics(Record):
    accuracy: float = Field(description="Of the question: is the row in this class or not?")
    precision: float
    recall: float
    f1: float
    support: int = Field(description="Its rows, whatever their weights.")
    share: float | None = Field(default=None, description="With `weight`: its part of the total.")


class ThresholdPoint(Record):
    threshold: float
    precision: float
    recall: float


class CalibrationBin(Record):
    predicted: float
    observed: float
    rows: int


SegmentMeasure = Literal[
    "score", "error_rate", "positive_rate", "false_positive_rate", "false_negative_rate"
]


class Segment(Record):
    """The rows that have one value of a column. All rates but the first are for two classes."""

    value: str | None = Field(description="Such as `north` or `30 to 41`. Null for the gaps.")
    rows: int
    score: float | None = Field(description="Null if it needs a class that these rows lack.")
    interval: list[float] | None = Field(description="The 95% interval of the score.")
    error_rate: float
    actual_rate: float | None = Field(default=None, description="The share that is `positive`.")
    positive_rate: float | None = Field(default=None, description="The share predicted `positive`.")
    false_positive_rate: float | None = Field(default=None, description="Among the other class.")
    false_negative_rate: float | None = Field(default=None, description="Among `positive` rows.")
    differs: list[SegmentMeasure] = Field(
        default=[], description="Where it differs from the other rows by more than chance."
    )


class Breakdown(Record):
    column: str
    metric: Metric = Field(description="What `score` is.")
    values: list[Segment]


class Metrics(Record):
    method: str = Field(description="Which rows were scored.")
    rows: int
    weight: str | None = Field(default=None, description="The column that weighs the scores.")
    effective_rows: float | None = Field(
        default=None, description="With `weight`: how many equal rows would be as informative."
    )
    accuracy: float
    baseline_accuracy: float = Field(description="Of always answering the commonest class.")
    train_accuracy: float | None = Field(default=None, description="Given with a holdout.")
    balanced_accuracy: float
    f1: float = Field(description="Of the positive class, or the mean over more than two.")
    log_loss: float | None
    roc_auc: float | None = Field(description="For more than two classes, the one-vs-rest mean.")
    per_class: dict[str, ClassMetrics]
    confusion_matrix: list[list[int]] = Field(
        description="Counts of rows: true classes down, predicted across."
    )
    thresholds: list[ThresholdPoint] = []
    calibration: list[CalibrationBin] = []
    intervals: dict[str, list[float]] = Field(
        description="The 95% interval of each score, by name."
    )
    segments: list[Breakdown] = Field(default=[], description="For each column in `segments`.")

    def class_shares(self) -> dict[str, float]:
        """Of the rows, or of their weight."""
        return {label: it.share or it.support / self.rows for label, it in self.per_class.items()}


def measure(
    outcome: Outcome, classes: Sequence[Label], method: str, weight: str | None = None
) -> Metrics:
    """`weight` names the column that the outcome's weights are from."""
    confusion, is_weighted = outcome.confusion(), outcome.weights is not None
    counts = replace(outcome, weights=None).confusion().astype(np.intp)
    total, support = confusion.sum(), confusion.sum(axis=1)
    precision, recall, f1 = precision_recall_f1(confusion)
    mistakes = support + confusion.sum(axis=0) - 2 * confusion.diagonal()
    return Metrics.model_validate(
        {
            "method": method,
            "rows": len(outcome.y),
            "weight": weight,
            "effective_rows": outcome.effective_rows if is_weighted else None,
            "baseline_accuracy": support.max() / total,
            "accuracy": outcome.score("accuracy"),
            "balanced_accuracy": outcome.score("balanced_accuracy"),
            "f1": outcome.score("f1"),
            "log_loss": outcome.score("log_loss"),
            "roc_auc": outcome.score("roc_auc"),
            "per_class": {
                str(label): ClassMetrics(
                    accuracy=1 - mistakes[c] / total,
                    precision=precision[c],
                    recall=recall[c],
                    f1=f1[c],
                    support=int(counts[c].sum()),
                    share=support[c] / total if is_weighted else None,
                )
                for c, label in enumerate(classes)
            },
            "confusion_matrix": counts.tolist(),
            "thresholds": _threshold_curve(outcome),
            "calibration": _calibration(outcome),
            "intervals": {
                metric: interval
                for metric in get_args(Metric)
                if (interval := score_interval(outcome, metric))
            },
        }
    )


def _threshold_curve(outcome: Outcome) -> list[ThresholdPoint]:
    if outcome.probabilities is None or outcome.positive is None:
        return []
    passed = np.searchsorted(THRESHOLDS, outcome.probabilities[:, outcome.positive], "right")
    # The weight of the rows that pass at least no threshold, one, two, and so on.
    flagged, hits = (
        np.bincount(passed, weights, len(THRESHOLDS) + 1)[::-1].cumsum()[::-1]
        for weights in (outcome.row_weights, outcome.row_weights * (outcome.y == outcome.positive))
    )
    points = zip(THRESHOLDS, ratio(hits, flagged)[1:], ratio(hits, hits[:1])[1:], strict=True)
    return [ThresholdPoint(threshold=t, precision=p, recall=r) for t, p, r in points]


def _calibration(outcome: Outcome) -> list[CalibrationBin]:
    """Of the positive class's probability, or with more classes of the likeliest one's."""
    if outcome.probabilities is None:
        return []
    chosen = outcome.probabilities.argmax(axis=1) if outcome.positive is None else outcome.positive
    confidence = outcome.probabilities[np.arange(len(outcome.y)), chosen]
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.intp)
    totals = zip(
        np.bincount(bins),
        *(np.bincount(bins, outcome.row_weights * x) for x in (1, confidence, outcome.y == chosen)),
        strict=True,
    )
    return [
        CalibrationBin(predicted=predicted / weight, observed=observed / weight, rows=int(rows))
        for rows, weight, predicted, observed in totals
        if rows
    ]
