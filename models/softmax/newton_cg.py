"""Truncated Newton: conjugate gradients find each step from products with the Hessian alone."""

from collections.abc import Iterator

import numpy as np

from models.classifier import Floats
from models.softmax.hessian import HessianOperator
from models.softmax.line_search import backtrack, predicted_gain
from models.softmax.objective import Objective, Point

MAX_PRODUCTS = 500
# A problem that needs more steps than this is ill-conditioned, and goes on in float64.
FLOAT32_STEPS = 40
FORCING = 0.1


def newton_cg(objective: Objective, point: Point) -> Iterator[tuple[Point, float]]:
    """Yield each iterate with the gain predicted for its step, until no step lowers the loss."""
    steps = 0
    for dtype in (np.float32, np.float64):
        Z = [objective.design.take(rows, dtype) for rows in objective.tiles]
        while dtype is np.float64 or steps < FLOAT32_STEPS:
            direction = _solve(HessianOperator(objective, point.theta, Z), point)
            gain = predicted_gain(point, direction)
            moved = backtrack(objective, point, direction)
            if moved is None:
                break
            point, steps = moved, steps + 1
            yield point, gain
    yield point, gain


def _solve(hessian: HessianOperator, point: Point) -> Floats:
    """Solve H d = -g roughly, by conjugate gradients with a diagonal preconditioner."""
    # Damping bounds the step where the Hessian is singular, and fades near the optimum.
    damping = 1e-3 * point.steepness + 1e-30
    diagonal = hessian.diagonal + damping
    # At unit scale, a tiny gradient cannot underflow in float32.
    residual = -point.gradient / (point.steepness or 1.0)
    direction, search = np.zeros((2, *residual.shape))
    previous, target = np.inf, FORCING**2 * np.vdot(residual, residual / diagonal)
    for _ in range(MAX_PRODUCTS):
        if len(residual) > 1:
            residual -= residual.mean(axis=0)  # A shift common to all classes changes nothing.
        preconditioned = residual / diagonal
        size = np.vdot(residual, preconditioned)
        if size <= target:
            break
        search = preconditioned + size / previous * search
        product = hessian @ search + damping * search
        curvature = np.vdot(search, product)
        if not curvature > 0:
            break
        direction += size / curvature * search
        residual -= size / curvature * product
        previous = size
    return np.asarray(direction * point.steepness)
