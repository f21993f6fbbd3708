"""What a model said of some rows, and its score by each metric."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Floats, Indices
from separatrix.models.errors import NumericalError
from separatrix.models.features.samples import Samples, effective_rows
from separatrix.models.fields import Metric
from separatrix.models.learning.classifier import Classified
from separatrix.models.pipeline import Cutoff, Pipeline


@dataclass(frozen=True)
class Outcome:
    """True classes beside what a model said. `positive` is set when there are two classes."""

    y: Indices
    predicted: Indices
    probabilities: Floats | None
    n_classes: int
    positive: int | None = None
    groups: Indices | None = None
    """Rows of one group are not independent, which widens an interval."""
    weights: Floats | None = None
    """How much each row counts in a score. Only their ratios matter."""

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def effective_rows(self) -> float:
        return effective_rows(len(self.y), self.weights)

    def take(self, rows: Indices) -> Self:
        return replace(
            self,
            y=self.y[rows],
            predicted=self.predicted[rows],
            probabilities=None if self.probabilities is None else self.probabilities[rows],
            groups=None if self.groups is None else self.groups[rows],
            weights=None if self.weights is None else self.weights[rows],
        )

    def among(self, classes: Indices) -> Self:
        """The rows of these classes, as if the model knew no others."""
        places = np.full(self.n_classes, -1)
        places[classes] = np.arange(len(classes))
        kept = self.take(np.flatnonzero(places[self.y] >= 0))
        y, probabilities = places[kept.y], None
        if kept.probabilities is None:  # An answer of another class is still a wrong one.
            predicted = places[kept.predicted]
            predicted = np.where(predicted < 0, (y + 1) % len(classes), predicted)
        else:
            chosen = kept.probabilities[:, classes] + np.finfo(np.float64).tiny
            probabilities = chosen / chosen.sum(axis=1, keepdims=True)
            predicted = probabilities.argmax(axis=1)
        kept = replace(kept, y=y, predicted=predicted, probabilities=probabilities)
        return replace(kept, n_classes=len(classes), positive=None)

    def confusion(self) -> Floats:
        """The weight of the rows of each true class, down, and each predicted one, across."""
        k = self.n_classes
        cells = np.bincount(self.y * k + self.predicted, self.weights, k * k)
        return cells.reshape(k, k).astype(np.float64)

    def score(self, metric: Metric, weights: Floats | None = None) -> float | None:
        """None if the metric needs probabilities, or classes, that are not there.

        `weights` replace the rows' own in accuracy and log loss, which are means over rows.
        """
        weights = self.weights if weights is None else weights
        if metric == "accuracy":
            return float(np.average(self.y == self.predicted, weights=weights))
        if metric in ("log_loss", "roc_auc"):
            if self.probabilities is None:
                return None
            if metric == "roc_auc":
                return _mean_roc_auc(self.y, self.probabilities, self.weights)
            return _log_loss(self.y, self.probabilities, weights)
        confusion = self.confusion()
        _, recall, f1 = precision_recall_f1(confusion)
        true, predicted = confusion.sum(axis=1), confusion.sum(axis=0)
        if metric == "balanced_accuracy":
            return float(recall[true > 0].mean())
        if self.positive is not None:
            return float(f1[self.positive])
        return float(f1[true + predicted > 0].mean())


def pooled(outcomes: Sequence[Outcome]) -> Outcome:
    """One outcome of several. It has probabilities only if they all do."""
    probabilities = [o.probabilities for o in outcomes if o.probabilities is not None]
    weights = [o.weights for o in outcomes if o.weights is not None]
    return replace(
        outcomes[0],
        y=np.concatenate([o.y for o in outcomes]),
        predicted=np.concatenate([o.predicted for o in outcomes]),
        probabilities=np.concatenate(probabilities)
        if len(probabilities) == len(outcomes)
        else None,
        weights=np.concatenate(weights) if weights else None,
    )


def as_loss(score: float, metric: Metric) -> float:
    """How far a score is from perfect, so that less is better by every metric."""
    return score if metric == "log_loss" else 1 - score


def ratio(part: Floats, whole: Floats) -> Floats:
    return np.asarray(part / np.where(whole > 0, whole, 1))


def precision_recall_f1(confusion: Floats) -> tuple[Floats, Floats, Floats]:
    hits, true, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    return ratio(hits, predicted), ratio(hits, true), ratio(2 * hits, true + predicted)


def _log_loss(y: Indices, probabilities: Floats, weights: Floats | None) -> float:
    given = probabilities[np.arange(len(y)), y]
    return float(np.average(-np.log(np.maximum(given, np.finfo(np.float64).eps)), weights=weights))


def _mean_roc_auc(y: Indices, scores: Floats, weights: Floats | None) -> float | None:
    present = np.unique(y)
    if len(present) < 2:
        return None
    return float(np.mean([_roc_auc(y == c, scores[:, c], weights) for c in present]))


def _roc_auc(positive: NDArray[np.bool_], scores: Floats, weights: Floats | None) -> float:
    """The chance that a positive row outscores a negative one, a tie counting half."""
    if weights is not None:
        return float(np.average(outscored(scores, ~positive, weights), weights=weights * positive))
    negatives, positives = np.sort(scores[~positive]), np.sort(scores[positive])
    below = np.searchsorted(negatives, positives, "left")
    not_above = np.searchsorted(negatives, positives, "right")
    return float((below + not_above).mean() / (2 * len(negatives)))


def outscored(scores: Floats, among: NDArray[np.bool_], weights: Floats) -> Floats:
    """For each row, the share of the rows `among` that score below it, a tie counting half."""
    places = np.unique_inverse(scores)[1]
    tied = np.bincount(places, weights * among)
    return np.asarray((tied.cumsum() - tied / 2)[places] / tied.sum())


def outcome_of(pipeline: Pipeline, samples: Samples) -> Outcome:
    return to_outcome(pipeline.classify(samples.raw, bags=samples.bags), samples, pipeline.cutoff)


def to_outcome(classified: Classified, samples: Samples, cutoff: Cutoff | None) -> Outcome:
    """A classifier's answers for `samples`, beside their labels."""
    predicted, probabilities = cutoff.apply(classified) if cutoff else classified
    if (predicted < 0).any():
        raise NumericalError("a row is so far from the others that its result overflows")
    positive = cutoff.positive if cutoff else None
    return Outcome(
        samples.y, predicted, probabilities, len(samples.classes), positive, weights=samples.weights
    )
