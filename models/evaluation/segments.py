"""The scores of each segment of the rows, and which differ from the rest by more than chance.

A rate is compared with that of the other rows by a likelihood-ratio test, on as many independent
rows as each side is worth (Rao and Scott, 1984). Holm's method then holds the chance of any false
alarm, over all columns, values and measures, to `FALSE_ALARMS`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Floats
from separatrix.models.columns.segmenting import Segmentation
from separatrix.models.evaluation.intervals import Interval, Z, score_interval
from separatrix.models.evaluation.metrics import Breakdown, Segment, SegmentMeasure
from separatrix.models.evaluation.outcome import Outcome, ratio
from separatrix.models.fields import Metric

FALSE_ALARMS = 0.05
# The score of fewer independent rows than this is too far from normal to be tested.
MIN_ROWS_TO_TEST_SCORE = 20

Mask = NDArray[np.bool_]


def break_down(
    outcome: Outcome, segmentations: Sequence[Segmentation], metric: Metric
) -> list[Breakdown]:
    """Accuracy stands in for a metric that cannot be measured on all the rows."""
    if not segmentations:
        return []
    judge = _Judge(outcome, "accuracy" if outcome.score(metric) is None else metric)
    found = [
        [judge.segment(value, each.codes == code) for code, value in enumerate(each.values)]
        for each in segmentations
    ]
    # Two values give the same comparisons twice.
    distinct = [own for column in found for own in (column[:1] if len(column) == 2 else column)]
    level = _holm_level([p for own in distinct for p in own.p_values.values()])
    return [
        Breakdown(
            column=each.column,
            metric=judge.metric,
            values=[own.at_level(level, judge.metric) for own in column],
        )
        for each, column in zip(segmentations, found, strict=True)
    ]


@dataclass(frozen=True)
class _Tested:
    segment: Segment
    p_values: dict[SegmentMeasure, float]

    def at_level(self, level: float, metric: Metric) -> Segment:
        differs = [name for name, p in self.p_values.items() if p < level]
        if metric == "accuracy" and "error_rate" in differs:
            differs.insert(0, "score")
        return self.segment.model_copy(update={"differs": differs})


def _holm_level(p_values: list[float]) -> float:
    """The level of the first comparison that fails, which those that pass are below."""
    levels = FALSE_ALARMS / np.arange(len(p_values), 0, -1)
    return float(next(iter(levels[np.sort(p_values) >= levels]), FALSE_ALARMS))


class _Judge:
    """Measures some of an outcome's rows, and compares them with the others."""

    def __init__(self, outcome: Outcome, metric: Metric) -> None:
        self._outcome, self.metric = outcome, metric
        every, wrong = np.ones(len(outcome.y), bool), outcome.y != outcome.predicted
        self._rates: dict[SegmentMeasure, _Rate] = {"error_rate": _Rate(outcome, wrong, every)}
        if outcome.positive is not None:
            actual = outcome.y == outcome.positive
            self._rates["positive_rate"] = _Rate(outcome, actual != wrong, every)
            self._rates["false_positive_rate"] = _Rate(outcome, wrong, ~actual)
            self._rates["false_negative_rate"] = _Rate(outcome, wrong, actual)
        self._whole = score_interval(outcome, metric)

    def segment(self, value: str | None, inside: Mask) -> _Tested:
        own = self._outcome.take(np.flatnonzero(inside))
        actual = None
        if own.positive is not None:
            actual = float(np.average(own.y == own.positive, weights=own.weights))
        score = None if self.metric == "f1" and actual == 0 else own.score(self.metric)
        # An interval comes from how rows, or groups, differ from each other.
        units = len(own.y if own.groups is None else np.unique(own.groups))
        interval = score_interval(own, self.metric) if score is not None and units > 1 else None
        p_values = {name: rate.p_value(inside) for name, rate in self._rates.items()}
        if self.metric != "accuracy" and score is not None and interval:
            p_values["score"] = self._p_value_of_score(inside, score, interval)
        segment = Segment.model_validate(
            {
                "value": value,
                "rows": len(own.y),
                "score": score,
                "interval": interval and list(interval),
                "actual_rate": actual,
                **{str(name): rate.of(inside) for name, rate in self._rates.items()},
            }
        )
        return _Tested(segment, {name: p for name, p in p_values.items() if p is not None})

    def _p_value_of_score(self, inside: Mask, score: float, interval: Interval) -> float | None:
        """A normal test, by the larger of the segment's own error and that of any such rows."""
        errors = self._rates["error_rate"]
        if min(errors.worth(inside), errors.worth(~inside)) < MIN_ROWS_TO_TEST_SCORE:
            return None
        others = self._outcome.take(np.flatnonzero(~inside)).score(self.metric)
        if others is None or self._whole is None:
            return None
        of_one_row = np.ptp(self._whole) / (2 * Z) * math.sqrt(errors.worth(inside | ~inside))
        usual, theirs = (of_one_row / math.sqrt(errors.worth(side)) for side in (inside, ~inside))
        own = abs(interval[1 if others > score else 0] - score) / Z
        error = math.hypot(max(own, usual), theirs)
        return math.erfc(abs(score - others) / error / math.sqrt(2)) if error else None


class _Rate:
    """How often an event happens among some of an outcome's rows."""

    def __init__(self, outcome: Outcome, event: Mask, among: Mask) -> None:
        self._event, self._groups = event.astype(np.intp), outcome.groups
        self._weights = weights = outcome.row_weights * among
        # Rows with the event may be far heavier than those without. Giving each kind a unit of its
        # own makes both vary as counts do, and two rates that were equal stay equal.
        totals, squares = (
            np.array([each @ ~event, each @ event]) for each in (weights, weights**2)
        )
        self._counts = weights * ratio(totals, squares)[self._event]
        # It is estimated on all the rows, since a segment may have too few groups to show it.
        self._correlation, rate = 0.0, np.average(event, weights=self._counts) if among.any() else 0
        if 0 < rate < 1 and (pairs := self._pairs(self._counts)) > 0:
            together = self._pairs(self._counts * (event - rate)) / (rate * (1 - rate))
            self._correlation = float(np.clip(together / pairs, 0, 1))

    def of(self, side: Mask) -> float | None:
        weights = self._weights[side]
        return float(np.average(self._event[side], weights=weights)) if weights.any() else None

    def worth(self, side: Mask) -> float:
        """How many independent rows of one weight would give a rate as precise as these do."""
        counts = self._counts * side
        spread = counts @ counts + self._correlation * self._pairs(counts)
        return float(counts.sum() ** 2 / spread) if spread else 0

    def p_value(self, inside: Mask) -> float | None:
        """None if a side has no rows, or no row differs from another."""
        seen = np.bincount(2 * inside + self._event, self._counts, 4).reshape(2, 2)
        if not (seen.any(axis=0).all() and seen.any(axis=1).all()):
            return None
        sizes = np.array([self.worth(~inside), self.worth(inside)])
        seen = seen * (sizes / seen.sum(axis=1))[:, None]
        expected = np.outer(sizes, seen.sum(axis=0)) / sizes.sum()
        # Yates's correction, without which a few events would count for too much.
        seen -= np.clip(seen - expected, -0.5, 0.5)
        used = seen > 0
        g = 2 * seen[used] @ np.log(seen[used] / expected[used])
        return math.erfc(math.sqrt(max(0, g) / 2))

    def _pairs(self, values: Floats) -> float:
        """The sum of the products of each two rows of one group."""
        if self._groups is None:
            return 0
        sums = np.bincount(self._groups, values)
        return float(sums @ sums - values @ values)
