"""95% intervals for scores, from how much they move when a block of rows is left out."""

import math
from collections.abc import Callable

import numpy as np

from separatrix.models.arrays import Indices
from separatrix.models.evaluation.outcome import Outcome
from separatrix.models.fields import Metric

Z = 1.96
_BLOCKS = 100
_FEWEST_BLOCKS = 20
_WORK = 5_000_000
# Of more rows, a sample is used, and its standard error is scaled down.
_MAX_ROWS = 50_000

Interval = tuple[float, float]


def score_interval(outcome: Outcome, metric: Metric) -> Interval | None:
    if (score := outcome.score(metric)) is None:
        return None
    if metric == "accuracy" and outcome.groups is None and outcome.weights is None:
        return wilson(score, len(outcome.y))
    margin = jackknife_margin(outcome, lambda rows: outcome.take(rows).score(metric))
    if metric == "log_loss":
        return max(0, score - margin), score + margin
    # As a share of as many rows as would vary this much, which keeps it between 0 and 1.
    variance = score * (1 - score)
    rarest = np.unique_counts(outcome.y).counts.min()
    rows = variance * (Z / margin) ** 2 if margin and variance else 2 * int(rarest)
    if outcome.weights is not None and (metric == "accuracy" or not (margin and variance)):
        # If the heavy rows happen to be right, no block shows how much one of them could move it.
        rows = min(rows, outcome.effective_rows)
    return wilson(score, rows)


def wilson(share: float, rows: float) -> Interval:
    spread = Z * Z / rows
    middle = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * share * (1 - share) + spread * spread / 4) / (1 + spread)
    return min(share, max(0, middle - half)), max(share, min(1, middle + half))


def jackknife_margin(outcome: Outcome, statistic: Callable[[Indices], float | None]) -> float:
    """Half the width of the interval of a statistic of some rows. A group stays in one block."""
    total = len(outcome.y)
    units = np.arange(total) if outcome.groups is None else np.unique_inverse(outcome.groups)[1]
    places = np.random.default_rng(0).permutation(units.max() + 1)[units]
    rows = np.flatnonzero(places <= max(places.max() * _MAX_ROWS / total, _BLOCKS))
    affordable = max(_FEWEST_BLOCKS, _WORK // (len(rows) * outcome.n_classes))
    count = min(_BLOCKS, affordable, int(places[rows].max()) + 1)
    blocks = places[rows] % count
    found = [statistic(rows[blocks != block]) for block in range(count) if count > 1]
    values = [value for value in found if value is not None]
    if len(values) < 2:
        return 0.0
    degrees = len(values) - 1
    # Student's quantile, by the first terms of its expansion.
    quantile = Z + 2.37 / degrees + 2.82 / degrees**2 + 2.6 / degrees**3
    return quantile * math.sqrt(degrees * float(np.var(values)) * len(rows) / total)
