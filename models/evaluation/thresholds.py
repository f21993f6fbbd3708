"""Choosing the threshold of a two-class model for a purpose, from held-out predictions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.errors import InvalidInputError
from separatrix.models.evaluation.outcome import Outcome, ratio
from separatrix.models.messages import Notice
from separatrix.models.recipe import ThresholdOptions
from separatrix.models.splits import Splitter


@dataclass(frozen=True)
class Thresholded:
    threshold: float
    outcome: Outcome
    """Each row as it is predicted at a threshold that it had no part in choosing."""
    warnings: list[Notice]

    @classmethod
    def of(cls, outcome: Outcome, options: ThresholdOptions) -> Self:
        assert outcome.probabilities is not None
        assert outcome.positive is not None
        scores, wanted = outcome.probabilities[:, outcome.positive], outcome.y == outcome.positive
        weights = outcome.row_weights
        threshold, warnings = _choose(scores, wanted, weights, options)
        by_row = np.full(len(scores), threshold)
        for split in Splitter(outcome.groups)(np.arange(len(scores)), outcome.y, 0):
            own = split.train
            by_row[split.test] = _choose(scores[own], wanted[own], weights[own], options)[0]
        predicted = np.where(scores >= by_row, outcome.positive, 1 - outcome.positive)
        return cls(threshold, replace(outcome, predicted=predicted), warnings)


def _choose(
    scores: Floats, wanted: np.ndarray, weights: Floats, rule: ThresholdOptions
) -> tuple[float, list[Notice]]:
    if rule.threshold is not None:
        return rule.threshold, []
    if not wanted.any() or wanted.all():
        option = str(rule.threshold_option())
        raise InvalidInputError.at([option], f"{option} needs held-out rows of both classes")
    negated, places = np.unique_inverse(-scores)
    flagged, hits = (np.append(0, np.bincount(places, weights * x).cumsum()) for x in (1, wanted))
    # From flagging no row to flagging all, each threshold halfway between two scores.
    edges = np.array([1, *-negated, 0])
    thresholds, warnings = (edges[:-1] + edges[1:]) / 2, []
    if rule.min_recall is not None:
        best = np.argmax(hits >= rule.min_recall * hits[-1] - 1e-9)
    elif rule.costs is not None:
        missed, false_alarms = hits[-1] - hits, flagged - hits
        best = np.argmin(
            rule.costs.false_negative * missed + rule.costs.false_positive * false_alarms
        )
    else:
        assert rule.min_precision is not None
        precision = ratio(hits, flagged)
        best = np.flatnonzero(precision >= min(rule.min_precision, precision.max()))[-1]
        if precision[best] < rule.min_precision:
            message = (
                f"no threshold reaches a precision of {rule.min_precision:g} on held-out rows, so "
                f"the one with the most, {precision[best]:.3f}, was taken"
            )
            about = {"wanted": rule.min_precision, "reached": float(precision[best])}
            warnings.append(Notice.of("threshold_not_reached", message, **about))
    return float(thresholds[best]), warnings
