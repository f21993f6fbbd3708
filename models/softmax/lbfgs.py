"""L-BFGS: curvature learned from the last few steps."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Floats
from separatrix.models.softmax.hessian import flush_subnormals
from separatrix.models.softmax.objective import Objective, Point, cross_entropy

# With many unknowns, a longer memory costs more than the steps that it saves.
MEMORY = 6
MAX_STEPS = 50
MAX_TRIALS = 10
WOLFE_CURVATURE = 0.3
# The descent ends when its last few steps together lower the loss by less than this fraction.
STALL_TOL = 1e-6
STALL_STEPS = 3


class History:
    """Recent steps and the changes in gradient that they caused."""

    def __init__(self, memory: int) -> None:
        self._pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=memory)

    def add(self, step: Floats, change: Floats) -> None:
        if (curvature := float(np.vdot(step, change))) > 0:
            self._pairs.append((step.ravel(), change.ravel(), curvature))

    def direction(self, gradient: Floats, inverse: Callable[[Floats], Floats]) -> Floats:
        """The step -H^-1 g by the two-loop recursion, from a first guess at the inverse."""
        vector = -gradient.ravel()
        projections = []
        for step, change, curvature in reversed(self._pairs):
            projections.append(step @ vector / curvature)
            vector -= projections[-1] * change
        vector = inverse(vector)
        if self._pairs:
            _, change, curvature = self._pairs[-1]
            vector *= curvature / (change @ inverse(change))  # Scaled to the latest curvature.
        for step, change, curvature in self._pairs:
            vector += (projections.pop() - change @ vector / curvature) * step
        direction = vector.reshape(gradient.shape)
        if len(direction) > 1:
            direction -= direction.mean(axis=0)  # A shift common to all classes changes nothing.
        return direction


def lbfgs(objective: Objective, point: Point, Z: list[NDArray[Any]]) -> tuple[Point, float]:
    """Run L-BFGS with products in Z's type. Returns the last point, and the last steps' gain.

    With many features, products with Z dominate the cost. The scores are therefore updated along
    with theta, so a step takes two products however many lengths its line search tries.
    """

    def scores_of(theta: Floats) -> Floats:
        cast = theta.astype(Z[0].dtype).T
        parts = list(objective.map_tiles(lambda tile: tile @ cast, Z))
        return np.concatenate(parts).T.astype(np.float64, order="C")

    def gradient_of(theta: Floats, residuals: Floats) -> Floats:
        cast = flush_subnormals(residuals, Z[0].dtype)
        parts = objective.map_tiles(lambda i: cast[:, objective.tiles[i]] @ Z[i], range(len(Z)))
        return sum(parts, objective.ridge * theta)

    theta, gradient, losses = point.theta, point.gradient, [point.loss]
    scores, history = scores_of(theta), History(MEMORY)
    for _ in range(MAX_STEPS):
        direction = history.direction(gradient, np.copy)
        score_change = scores_of(direction)
        slope = float(np.vdot(gradient, direction))
        pull = objective.ridge * direction
        penalty = float(np.vdot(objective.ridge * theta, theta)) / 2
        parabola = penalty, float(np.vdot(pull, theta)), float(np.vdot(pull, direction)) / 2
        length, loss, residuals = line_search(objective, parabola, scores, score_change, slope)
        if not loss < losses[-1]:
            break
        theta, scores = theta + length * direction, scores + length * score_change
        losses.append(loss)
        if losses[-1 - STALL_STEPS :][0] - loss <= STALL_TOL * loss:
            break
        before, gradient = gradient, gradient_of(theta, residuals)
        history.add(length * direction, gradient - before)
    reached = objective.at(theta)
    gain = losses[-1 - STALL_STEPS] - losses[-1] if len(losses) > STALL_STEPS else np.inf
    return (reached, gain) if reached.loss < point.loss else (point, np.inf)


def line_search(
    objective: Objective,
    parabola: tuple[float, float, float],
    scores: Floats,
    score_change: Floats,
    first_slope: float,
    guess: float = 1.0,
) -> tuple[float, float, Floats]:
    """A length at which the loss is nearly flat, with the loss and the residuals there.

    The search starts from `guess`. At a length t, the penalty is a + b t + c t^2 for the
    `parabola` (a, b, c).
    """
    a, b, c = parabola
    short, short_slope, long, long_slope = 0.0, first_slope, np.inf, 0.0
    for _ in range(MAX_TRIALS):
        length = guess
        moved = length * score_change
        moved += scores
        losses, residuals = cross_entropy(moved, objective.y, objective.weights)
        slope = float(np.vdot(residuals, score_change)) + b + 2 * c * length
        objective.heartbeat()
        if abs(slope) <= WOLFE_CURVATURE * abs(first_slope):
            break
        if slope < 0:
            short, short_slope = length, slope
        else:
            long, long_slope = length, slope
        if long == np.inf:
            guess = 2 * length
        else:
            root = np.divide(short_slope, short_slope - long_slope)
            guess = short + (long - short) * float(np.clip(root, 0.1, 0.9))
    return length, float(objective.weights @ losses) + a + length * (b + c * length), residuals
