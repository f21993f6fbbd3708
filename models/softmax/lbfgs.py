"""L-BFGS: curvature learned from the last few steps."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from numpy.typing import DTypeLike

from separatrix.models.arrays import Floats
from separatrix.models.softmax.line_search import STALL_STEPS, wolfe_search
from separatrix.models.softmax.objective import Objective, Point
from separatrix.models.softmax.products import products_of

# With many unknowns, a longer memory costs more than the steps that it saves.
MEMORY = 6
FLOAT32_STEPS = 50
# The descent ends when its last few steps together lower the loss by less than this fraction.
STALL_TOL = 1e-6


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


def lbfgs(objective: Objective, point: Point) -> Iterator[tuple[Point, float]]:
    """Yield each iterate with the last steps' gain, until no step lowers the loss."""
    for point, gain in first_steps(objective, point):  # noqa: B020
        yield point, gain
    losses = deque([point.loss], maxlen=STALL_STEPS + 1)
    for reached in _steps(objective, point, np.float64):
        losses.append(reached.loss)
        yield reached, losses[0] - reached.loss


def first_steps(objective: Objective, start: Point) -> Iterator[tuple[Point, float]]:
    """The steps in float32. Only the last point is exact, so only that one has a finite gain."""
    point, losses = start, [start.loss]
    for point in islice(_steps(objective, start, np.float32), FLOAT32_STEPS):
        losses.append(point.loss)
        if losses[-1 - STALL_STEPS :][0] - point.loss <= STALL_TOL * point.loss:
            break
        yield point, np.inf
    reached = objective.at(point.theta)
    gain = losses[-1 - STALL_STEPS :][0] - losses[-1]
    yield (reached if reached.loss < start.loss else start), gain


def _steps(objective: Objective, start: Point, dtype: DTypeLike) -> Iterator[Point]:
    """Scores are updated along with theta, so a step takes two products with Z, however many
    lengths its line search tries."""
    theta, gradient, loss = start.theta, start.gradient, start.loss
    products = products_of(objective, len(theta), dtype)
    scores, history = products.scores(theta.T.astype(dtype)), History(MEMORY)
    while True:
        direction = history.direction(gradient, np.copy)
        score_change = products.scores(direction.T.astype(dtype))
        slope = float(np.vdot(gradient, direction))
        pull = objective.ridge * direction
        penalty = float(np.vdot(objective.ridge * theta, theta)) / 2
        parabola = penalty, float(np.vdot(pull, theta)), float(np.vdot(pull, direction)) / 2
        length, lower, residuals = wolfe_search(objective, parabola, scores, score_change, slope)
        if not lower < loss:
            return
        theta, scores, loss = theta + length * direction, scores + length * score_change, lower
        before, gradient = gradient, objective.ridge * theta
        products.add_sums(residuals, gradient.T)
        history.add(length * direction, gradient - before)
        yield Point(theta, loss, gradient, [])
