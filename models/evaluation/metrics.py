"""How good a set of predictions is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ..base.arrays import Floats, Indices
from ..base.records import Label, Record

Metric = Literal["accuracy", "balanced_accuracy", "f1", "roc_auc", "log_loss"]

CALIBRATION_BINS = 10
THRESHOLDS = np.arange(1, 100) / 100


class ClassMetrics(Record):
    accuracy: float = Field(description="Of the question: is the row in this class or not?")
    precision: float
    recall: float
    f1: float
    support: int


class ThresholdPoint(Record):
    threshold: float
    precision: float
    recall: float


class CalibrationBin(Record):
    predicted: float
    observed: float
    rows: int


class Metrics(Record):
    method: str = Field(description="Which rows were scored.")
    rows: int
    accuracy: float
    baseline_accuracy: float = Field(description="Of always answering the commonest class.")
    train_accuracy: float | None = Field(default=None, description="Given with a holdout.")
    balanced_accuracy: float
    f1: float = Field(description="Of the positive class, or the mean over more than two.")
    log_loss: float | None
    roc_auc: float | None = Field(description="For more than two classes, the one-vs-rest mean.")
    per_class: dict[str, ClassMetrics]
    confusion_matrix: list[list[int]] = Field(description="True classes down, predicted across.")
    thresholds: list[ThresholdPoint] = []
    calibration: list[CalibrationBin] = []


@dataclass(frozen=True)
class Outcome:
    """True classes beside what a model said. `positive` is set when there are two classes."""

    y: Indices
    predicted: Indices
    probabilities: Floats | None
    n_classes: int
    positive: int | None = None

    def take(self, rows: Indices) -> Self:
        probabilities = None if self.probabilities is None else self.probabilities[rows]
        return replace(
            self, y=self.y[rows], predicted=self.predicted[rows], probabilities=probabilities
        )

    def confusion(self) -> Indices:
        k = self.n_classes
        return np.bincount(self.y * k + self.predicted, minlength=k * k).reshape(k, k)

    def score(self, metric: Metric, weights: Floats | None = None) -> float | None:
        """None if the metric needs probabilities, or classes, that are not there.

        `weights` bear on accuracy and log loss, the two metrics that are means over rows.
        """
        if metric == "accuracy":
            return float(np.average(self.y == self.predicted, weights=weights))
        if metric in ("log_loss", "roc_auc"):
            if self.probabilities is None:
                return None
            if metric == "roc_auc":
                return _mean_roc_auc(self.y, self.probabilities)
            return _log_loss(self.y, self.probabilities, weights)
        confusion = self.confusion()
        _, recall, f1 = _precision_recall_f1(confusion)
        true, predicted = confusion.sum(axis=1), confusion.sum(axis=0)
        if metric == "balanced_accuracy":
            return float(recall[true > 0].mean())
        if self.positive is not None:
            return float(f1[self.positive])
        return float(f1[true + predicted > 0].mean())


def pooled(outcomes: Sequence[Outcome]) -> Outcome:
    """One outcome of several. It has probabilities only if they all do."""
    probabilities = [o.probabilities for o in outcomes if o.probabilities is not None]
    return replace(
        outcomes[0],
        y=np.concatenate([o.y for o in outcomes]),
        predicted=np.concatenate([o.predicted for o in outcomes]),
        probabilities=np.concatenate(probabilities)
        if len(probabilities) == len(outcomes)
        else None,
    )


def as_loss(score: float, metric: Metric) -> float:
    """How far a score is from perfect, so that less is better by every metric."""
    return score if metric == "log_loss" else 1 - score


def measure(outcome: Outcome, classes: Sequence[Label], method: str) -> Metrics:
    confusion = outcome.confusion()
    rows, support = len(outcome.y), confusion.sum(axis=1)
    precision, recall, f1 = _precision_recall_f1(confusion)
    mistakes = support + confusion.sum(axis=0) - 2 * confusion.diagonal()
    return Metrics.model_validate(
        {
            "method": method,
            "rows": rows,
            "baseline_accuracy": support.max() / rows,
            "accuracy": outcome.score("accuracy"),
            "balanced_accuracy": outcome.score("balanced_accuracy"),
            "f1": outcome.score("f1"),
            "log_loss": outcome.score("log_loss"),
            "roc_auc": outcome.score("roc_auc"),
            "per_class": {
                str(label): ClassMetrics(
                    accuracy=1 - mistakes[c] / rows,
                    precision=precision[c],
                    recall=recall[c],
                    f1=f1[c],
                    support=int(support[c]),
                )
                for c, label in enumerate(classes)
            },
            "confusion_matrix": confusion.tolist(),
            "thresholds": _threshold_curve(outcome),
            "calibration": _calibration(outcome),
        }
    )


def _ratio(part: NDArray[np.intp], whole: NDArray[np.intp]) -> Floats:
    return np.asarray(part / np.maximum(whole, 1))


def _precision_recall_f1(confusion: Indices) -> tuple[Floats, Floats, Floats]:
    hits, true, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    return _ratio(hits, predicted), _ratio(hits, true), _ratio(2 * hits, true + predicted)


def _log_loss(y: Indices, probabilities: Floats, weights: Floats | None) -> float:
    given = probabilities[np.arange(len(y)), y]
    return float(np.average(-np.log(np.maximum(given, np.finfo(np.float64).eps)), weights=weights))


def _mean_roc_auc(y: Indices, scores: Floats) -> float | None:
    present = np.unique(y)
    if len(present) < 2:
        return None
    return float(np.mean([_roc_auc(y == c, scores[:, c]) for c in present]))


def _roc_auc(positive: NDArray[np.bool_], scores: Floats) -> float:
    """The chance that a positive row outscores a negative one, a tie counting half."""
    negatives, positives = np.sort(scores[~positive]), np.sort(scores[positive])
    below = np.searchsorted(negatives, positives, "left")
    not_above = np.searchsorted(negatives, positives, "right")
    return float((below + not_above).mean() / (2 * len(negatives)))


def _threshold_curve(outcome: Outcome) -> list[ThresholdPoint]:
    if outcome.probabilities is None or outcome.positive is None:
        return []
    scores = outcome.probabilities[:, outcome.positive]
    wanted = np.sort(scores[outcome.y == outcome.positive])
    flagged = len(scores) - np.searchsorted(np.sort(scores), THRESHOLDS)
    hits = len(wanted) - np.searchsorted(wanted, THRESHOLDS)
    points = zip(THRESHOLDS, _ratio(hits, flagged), hits / max(len(wanted), 1), strict=True)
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
        np.bincount(bins, confidence),
        np.bincount(bins, outcome.y == chosen),
        strict=True,
    )
    return [
        CalibrationBin(predicted=predicted / rows, observed=observed / rows, rows=int(rows))
        for rows, predicted, observed in totals
        if rows
    ]
