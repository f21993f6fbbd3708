"""Which rows a model would learn most from: those near a boundary, and unlike each other."""

from collections.abc import Iterable

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.pipeline import Cutoff
from separatrix.models.sparse_matrix import Sparse

SHORTLIST = 3
"""How many of the most doubtful rows compete for each place."""
_BUCKETS = 256
# Rows count as alike within this share of the mean squared distance between two rows.
_ALIKE = 0.1


def margins(probabilities: Floats, cutoff: Cutoff | None) -> list[float]:
    """How far each row is from getting another class: 0 on a boundary."""
    if cutoff and cutoff.threshold is not None:
        return [2 * abs(p - cutoff.threshold) for p in probabilities[:, cutoff.positive].tolist()]
    if len(probabilities) == 1:  # Most logged requests, for which NumPy's calls are the cost.
        row = sorted(probabilities.tolist()[0])
        return [float(row[-1] - row[-2])]
    ranked = np.sort(probabilities)
    return list((ranked[:, -1] - ranked[:, -2]).tolist())


def varied(raw: Floats, bags: Iterable[Sparse], count: int) -> Indices:
    """Pick `count` of these rows, which come most doubtful first, and avoid similar ones."""
    if not (count := min(count, len(raw))):
        return np.empty(0, np.intp)
    points = _points(raw, bags)
    squares = (points**2).sum(axis=1)
    scale = _ALIKE * 2 * points.var(axis=0).sum() or 1
    rank, likeness = np.arange(len(raw)) / len(raw), np.zeros(len(raw))
    chosen = []
    for _ in range(count):
        chosen.append(row := int((rank + likeness).argmin()))
        distances = squares + squares[row] - 2 * points @ points[row]
        likeness = np.maximum(likeness, np.exp(-np.maximum(distances, 0) / scale))
        rank[row] = np.inf
    return np.array(chosen)


def _points(raw: Floats, bags: Iterable[Sparse]) -> Floats:
    """Each value as its rank in its column, and each bag hashed to a vector of length 1."""
    parts = [np.searchsorted(np.sort(column), column)[:, None] / len(raw) for column in raw.T]
    for bag in bags:
        hashed = np.zeros((len(raw), _BUCKETS))
        rows = bag.row_of_each_value()
        np.add.at(hashed, (rows, bag.indices % _BUCKETS), np.sign(bag.data))
        parts.append(hashed / np.maximum(np.linalg.norm(hashed, axis=1, keepdims=True), 1))
    return np.hstack(parts)
