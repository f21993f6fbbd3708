"""From which probability a model's answers can be promised to be right often enough.

This is Learn then Test (Angelopoulos et al., 2021) with Wiens's fallback procedure. Cuts are tried
from the surest rows down, and a run ends at the first cut that fails, so that trying many does not
add to the risk. A run may also start further down, since the first few rows prove little, and the
runs share the risk between them.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from separatrix.models.arrays import Floats, Indices
from separatrix.models.evaluation.outcome import Outcome, ratio
from separatrix.models.records import Record

LEVEL = 0.95
# The percentages of the rows that the cuts leave, and those at which a run starts.
_PERCENTS = np.arange(5, 101)
_STARTS = (5, 20, 50, 80)


@dataclass(frozen=True)
class Answers:
    """Held-out predictions in a size that does not grow with the number of classes."""

    y: Indices
    predicted: Indices
    probability: Floats
    """Of the predicted class."""
    label_probability: Floats
    groups: Indices | None = None
    weights: Floats | None = None

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        assert outcome.probabilities is not None
        rows = np.arange(len(outcome.y))
        predicted, label = (outcome.probabilities[rows, c] for c in (outcome.predicted, outcome.y))
        return cls(outcome.y, outcome.predicted, predicted, label, outcome.groups, outcome.weights)


class Cut(Record):
    threshold: float = Field(description="The probability from which an answer is confident.")
    coverage: float = Field(description="The share of held-out rows that were.")
    accuracy: float = Field(description="Among those.")
    promised: float = Field(description="The highest `target_accuracy` that this cut meets.")


class Confidence(Record):
    threshold: float | None = Field(
        description="The probability from which an answer is confident. Null if the target cannot "
        "be promised, and then none is."
    )
    coverage: float = Field(description="The share of held-out rows that were confident.")
    accuracy: float | None = Field(description="Among those.")
    target: float
    level: float = Field(description="How often such a cut meets its target on new rows.")
    attainable: float = Field(description="The highest target that could be promised.")

    @classmethod
    def of(cls, answers: Answers, target: float) -> Self:
        cuts = cuts_of(answers)
        chosen = next((cut for cut in reversed(cuts) if cut.promised >= target), None)
        return cls(
            threshold=chosen.threshold if chosen else None,
            coverage=chosen.coverage if chosen else 0,
            accuracy=chosen.accuracy if chosen else None,
            target=target,
            level=LEVEL,
            attainable=max(cut.promised for cut in cuts),
        )

    def covers(self, predicted: Indices, probabilities: Floats) -> NDArray[np.bool_]:
        """Whether each answer is confident."""
        least = np.inf if self.threshold is None else self.threshold
        return np.asarray(probabilities[np.arange(len(predicted)), predicted] >= least)

    def describe(self) -> str:
        target = f"{100 * self.target:g}%"
        if self.threshold is None:
            return f"never, since {target} accuracy cannot be promised"
        return (
            f"from a probability of {self.threshold:.4g}, for {target} accuracy; that was "
            f"{self.coverage:.1%} of held-out rows, and {self.accuracy:.1%} of those were right"
        )


def cuts_of(answers: Answers) -> list[Cut]:
    """From the cut that answers the fewest rows to the one that answers all."""
    order = np.argsort(-answers.probability, kind="stable")
    scores, right = answers.probability[order], (answers.y == answers.predicted)[order]
    weights = np.ones(len(order)) if answers.weights is None else answers.weights[order]
    running = weights.cumsum()
    thresholds = scores[np.searchsorted(100 * running, _PERCENTS * running[-1])]
    rows = np.searchsorted(-scores, -thresholds, "right")
    covered = running[rows - 1]
    accuracy, worth = (weights * right).cumsum()[rows - 1] / covered, rows.astype(np.float64)
    if answers.groups is not None:
        worth = _independent_rows(right, np.unique_inverse(answers.groups[order])[1], rows)
    if answers.weights is not None:
        worth /= _cost_of_weights(right, weights)[rows - 1]
    promised, is_start = np.zeros(len(rows)), np.isin(_PERCENTS, _STARTS)
    for start in np.flatnonzero(is_start):
        # A run that reaches the start of another takes over its share of the risk.
        risks = is_start[start:].cumsum() * (1 - LEVEL) / len(_STARTS)
        bounds = _lower_bounds(accuracy[start:], worth[start:], risks)
        promised[start:] = np.maximum(promised[start:], np.minimum.accumulate(bounds))
    points = zip(
        thresholds, covered / running[-1], accuracy, promised * 1e4 // 1 / 1e4, strict=True
    )
    # Rows with one probability give one cut several times, of which the last promises most.
    distinct = {t: Cut(threshold=t, coverage=c, accuracy=a, promised=p) for t, c, a, p in points}
    return list(distinct.values())


def _lower_bounds(shares: Floats, rows: Floats, risks: Floats) -> Floats:
    """Wilson's one-sided bound, with the correction for continuity that keeps it cautious."""
    spread = np.array([NormalDist().inv_cdf(risk) for risk in risks]) ** 2 / rows
    shares = np.maximum(shares - 0.5 / rows, 0)
    half = np.sqrt(spread * shares * (1 - shares) + spread**2 / 4)
    return np.asarray(np.maximum(shares + spread / 2 - half, 0) / (1 + spread))


def _cost_of_weights(right: NDArray[np.bool_], weights: Floats) -> Floats:
    """For each n, how many times the weights raise the variance of the first n rows' accuracy."""
    total, squares = weights.cumsum(), (weights**2).cumsum()
    wrong, wrong_squares = (weights * ~right).cumsum() / total, (weights**2 * ~right).cumsum()
    seen = wrong_squares * (1 - wrong) ** 2 + (squares - wrong_squares) * wrong**2
    # The weight that is worth one row is higher if the heavy rows are those that are wrong. The
    # surest rows have too few errors to show that alone.
    unit = ratio(seen, wrong * (1 - wrong) * total)
    unit = np.maximum(squares / total, np.maximum(unit, unit[-1]))
    return np.asarray(unit * np.arange(1, len(right) + 1) / total)


def _independent_rows(right: NDArray[np.bool_], groups: Indices, counts: Indices) -> Floats:
    """The effective size of the first n rows, for each n in `counts`. A group errs together."""

    def correlation(count: int, otherwise: float) -> float:
        sizes, share = np.bincount(groups[:count]), right[:count].mean()
        spread = (np.bincount(groups[:count], right[:count] - share) ** 2).sum()
        pairs, variance = sizes @ sizes - count, share * (1 - share)
        return min((spread / variance - count) / pairs, 1) if pairs and variance else otherwise

    # The surest rows have too few errors to show it alone.
    overall = max(correlation(len(right), 1), 0)
    sizes = np.array([(np.bincount(groups[:count]) ** 2).sum() / count for count in counts])
    correlations = np.array([max(correlation(count, 0), overall) for count in counts])
    return np.asarray(counts / (1 + (sizes - 1) * correlations))
