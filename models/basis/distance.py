"""The SVM's basis, in which two rows are as far apart as the splits between them matter.

Each number becomes a few ramps, so that its squared distance is the share of the ramps between two
values. Skew and outliers cannot decide that. Every column is weighted by its feature's use.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.basis.boosting import Findings
from separatrix.models.basis.inputs import Columns
from separatrix.models.basis.terms import Condition, Rule, Terms

PIECES = 8
# In a wide table only this many numbers, the most useful, have more than one ramp.
MAX_DIVIDED_NUMBERS = 40
# Ramps are spaced this much by the trees' thresholds, and for the rest by rank.
_BY_THRESHOLDS = 0.6
# A weight is this power of a feature's gain. A higher one trusts the noisy gains too much.
_GAIN_POWER = 0.25
_MIN_GAIN = 1e-3
_INDICATOR_WEIGHT = 0.42
_SAMPLE_ROWS = 10_000


def distance_terms(inputs: Columns, found: Findings) -> Terms:
    sample = inputs.sample(_SAMPLE_ROWS)
    use = np.maximum(found.importance / (found.importance.max() or 1), _MIN_GAIN) ** _GAIN_POWER
    thresholds = defaultdict(list)
    for rule, gain in found.gains.items():
        for column, start, end in rule:
            thresholds[column].append((min(start, end), gain**0.5))
    divided = np.argsort(-use[: inputs.n_numbers], kind="stable")[:MAX_DIVIDED_NUMBERS]

    weights: dict[Rule, float] = {}
    for column, values in enumerate(sample.T):
        if column >= inputs.n_numbers:
            weights[(Condition(column, 0, 1),)] = _INDICATOR_WEIGHT * use[column]
            continue
        for start, end, share in _ramps(values, thresholds[column], column in divided):
            weights[(Condition(column, start, end),)] = share**0.5 * use[column]
    terms = Terms.of(weights)
    # The variances add up to 1, so that gamma means the same on every table.
    spread = float(np.linalg.norm(terms.transform(sample).std(axis=0)))
    return replace(terms, weights=terms.weights / (spread or 1))


def _ramps(
    values: Floats, thresholds: list[tuple[float, float]], is_divided: bool
) -> Iterator[tuple[float, float, float]]:
    """A number's ramps, each with its share of the distance from one end to the other."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) == 1:
        yield distinct[0], distinct[0] + max(1, abs(distinct[0])), 1
        return
    # A share for the interval between each two values. One common value cannot take it all.
    shares = np.minimum(counts[1:] + counts[:-1], len(values) / 4)
    shares /= shares.sum()
    if thresholds:
        places, gains = np.array(thresholds).T
        intervals = np.searchsorted(distinct[1:-1], places, "right")
        by_gain = np.bincount(intervals, gains, len(shares)) / (gains.sum() or 1)
        shares += _BY_THRESHOLDS * (by_gain - shares)
    running, pieces = np.append(0, shares.cumsum()), PIECES if is_divided else 1
    marks = np.linspace(0.02, 0.98, pieces + 1) * running[-1]
    marked = np.searchsorted(running, marks, "right") - 1
    # An interval with a large share is a sharp threshold, and gets a ramp of its own.
    sharp = marked[shares[marked] > 0.5 / pieces]
    for low, high in pairwise(np.unique([*marked[:-1], *sharp, *sharp + 1, marked[-1] + 1])):
        yield distinct[low], distinct[high], running[high] - running[low]
