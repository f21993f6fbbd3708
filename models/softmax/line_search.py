"""How far to go along a direction."""

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.softmax.objective import Objective, Point, cross_entropy

SUFFICIENT_DECREASE = 1e-4
MAX_TRIALS = 30
ROUNDING = 1e-14
MIN_SLOPE_RATIO = 0.25
MAX_DOUBLINGS = 3
MAX_WOLFE_TRIALS = 10
WOLFE_CURVATURE = 0.3
# A first-order solver's gain is the fall in the loss over this many steps.
STALL_STEPS = 3


def predicted_gain(point: Point, direction: Floats) -> float:
    """What a full Newton step should take off the loss: half the squared Newton decrement."""
    return -float(np.vdot(point.gradient, direction)) / 2


def backtrack(objective: Objective, point: Point, direction: Floats) -> Point | None:
    """Shorten the step until it meets Armijo's condition. None if no step lowers the loss."""
    slope = float(np.vdot(point.gradient, direction))
    if not slope < 0:
        return None
    length = 1.0
    for _ in range(MAX_TRIALS):
        trial = objective.at(point.theta + length * direction)
        change = trial.loss - point.loss
        if abs(change) <= ROUNDING * max(point.loss, 0.01):
            # The loss can no longer tell the points apart, but the gradient still can.
            return trial if trial.gradient_norm < 0.9 * point.gradient_norm else None
        if change <= SUFFICIENT_DECREASE * length * slope:
            return trial
        parabola_minimum = -slope * length / (2 * (change - slope * length))
        length *= min(0.5, parabola_minimum) if parabola_minimum > 0.1 else 0.1
    return None


def extend(objective: Objective, start: Point, end: Point) -> Point:
    """Double a step while the loss is still falling steeply at its end.

    Newton's steps fall short where classes are nearly separable and the loss decays exponentially.
    """
    for _ in range(MAX_DOUBLINGS):
        step = end.theta - start.theta
        if np.vdot(end.gradient, step) > MIN_SLOPE_RATIO * np.vdot(start.gradient, step):
            break
        trial = objective.at(end.theta + step)
        if not trial.loss < end.loss:
            break
        end = trial
    return end


def wolfe_search(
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
    for _ in range(MAX_WOLFE_TRIALS):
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
