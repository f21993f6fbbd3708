"""Newton's method with a sampled Hessian that is reused for several steps.

Between Hessians, L-BFGS updates correct the last one for its age and its sampling error.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.softmax.bounds import BoundedInverseHessian
from separatrix.models.softmax.hessian import dense_hessian, rounding_error, sample_rows
from separatrix.models.softmax.lbfgs import History
from separatrix.models.softmax.line_search import backtrack, predicted_gain
from separatrix.models.softmax.objective import Objective, Point

MEMORY = 20
ROWS_PER_UNKNOWN = 8
MIN_SAMPLE = 2000
SAMPLE_BUDGET = 25
# A problem that needs more Hessians than this is ill-conditioned, and gets exact ones.
MAX_SAMPLED_HESSIANS = 12
# Keep a Hessian for as long as each step shrinks the predicted gain to this fraction.
GOOD_RATE = 0.25
# If a fresh Hessian's step achieves less than this fraction of its predicted gain, sample more.
MIN_GAIN_RATIO = 0.75
SAMPLE_GROWTH = 4


def newton(
    objective: Objective, point: Point, rng: "np.random.Generator"
) -> Iterator[tuple[Point, float]]:
    """Yield each iterate with its predicted gain, until no step lowers the loss."""
    n_rows, size = len(objective.y), point.theta.size
    # With few unknowns a row is cheap, and a closer Hessian saves whole passes over the data.
    affordable = min(n_rows // 4, SAMPLE_BUDGET * n_rows // size)
    sample = min(n_rows, max(MIN_SAMPLE, ROWS_PER_UNKNOWN * size, affordable))
    # Roughly how many gradients a Hessian costs; it has to serve about that many steps.
    patience = min(MEMORY, 1 + round(size * (sample + 10 * size) / (75 * n_rows)))
    exact = n_rows * size**2 < 10**6
    invert = _InverseHessian if objective.signs is None else BoundedInverseHessian
    for hessians in count(1):
        if exact:
            inverse = invert(objective, point, n_rows, np.float64, rng)
        else:
            inverse = invert(objective, point, sample, np.float32, rng)
        direction = inverse.direction(point)
        for age in count(1):
            gain = predicted_gain(point, direction)
            moved = backtrack(objective, point, direction)
            if moved is None:
                if exact and age == 1:
                    yield point, gain
                    return
                exact = True
                break
            if age == 1 and hessians > 1 and point.loss - moved.loss < MIN_GAIN_RATIO * gain:
                sample = min(n_rows, SAMPLE_GROWTH * sample)
            inverse.update(point, moved)
            point, direction = moved, inverse.direction(moved)
            remaining = predicted_gain(point, direction)
            yield point, remaining
            if age >= patience and remaining > GOOD_RATE * gain:
                break
        exact = exact or hessians >= MAX_SAMPLED_HESSIANS


class _InverseHessian:
    """An inverse Hessian, and the steps taken since it was computed."""

    def __init__(
        self,
        objective: Objective,
        point: Point,
        n_rows: int,
        dtype: type[np.float32 | np.float64],
        rng: "np.random.Generator",
    ) -> None:
        rows, weights = sample_rows(objective, point, n_rows, rng)
        hessian = dense_hessian(objective, point.theta, rows, weights, dtype)
        n_free, width = point.theta.shape
        diagonal = hessian.diagonal().copy()
        if n_free > 1:
            # Adding one vector to every class changes no probability. The gradient has no part
            # along those directions, so giving them curvature only makes the matrix invertible.
            each = np.arange(width)
            typical = diagonal.reshape(n_free, width).min(axis=0) / n_free
            hessian.reshape(point.theta.shape * 2)[:, each, :, each] += typical[:, None, None]
        # Damping outweighs rounding error, and bounds the step along collinear or constant columns.
        damping = rounding_error(dtype) * (diagonal + 1e3 * point.gradient_norm) + 1e-30
        hessian[np.diag_indices_from(hessian)] += damping
        self._matrix = np.linalg.inv(hessian)
        self._history = History(MEMORY)

    def update(self, before: Point, after: Point) -> None:
        self._history.add(after.theta - before.theta, after.gradient - before.gradient)

    def direction(self, point: Point) -> Floats:
        return self._history.direction(point.gradient, self._matrix.dot)
