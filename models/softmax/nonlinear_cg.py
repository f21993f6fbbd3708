"""Preconditioned nonlinear conjugate gradients.

A sparse model can have millions of coefficients, and then passes over them take most of the time.
This method keeps no history of steps, so it makes far fewer passes than L-BFGS.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from separatrix.models.arrays import Floats
from separatrix.models.softmax.line_search import ROUNDING, STALL_STEPS, wolfe_search
from separatrix.models.softmax.objective import Objective, Point, cross_entropy
from separatrix.models.softmax.products import Products, products_of

MAX_FLAT_STEPS = 100
_MIN_SINGLE_TOL = 1e-6
_MAX_SINGLE_OFFSET = 10
# Floors for the preconditioner, against rounding errors and a class that has no rows.
_MIN_VARIANCE = 1e-3
_MIN_CURVATURE = 1e-12
_MIN_WEIGHT = 1e-300

Coefficients = NDArray[Any]
"""(features + 1, free classes), in float32 or float64."""


def nonlinear_cg(objective: Objective, point: Point, tol: float) -> Iterator[tuple[Point, float]]:
    """Yield each iterate with the last steps' gain, until no step lowers the loss."""
    design = objective.design
    offset = np.abs(design.centre * design.gain).max()
    if tol >= _MIN_SINGLE_TOL and offset <= _MAX_SINGLE_OFFSET:
        for point, gain in _descend(objective, point, np.float32):  # noqa: B020
            yield point, gain
        point = objective.at(point.theta.astype(np.float64))
    for point, gain in _descend(objective, point, np.float64):  # noqa: B020
        yield point, gain
    yield point, 0.0


def _descend(objective: Objective, start: Point, dtype: DTypeLike) -> Iterator[tuple[Point, float]]:
    products = products_of(objective, len(start.theta), dtype)
    theta, gradient = (np.array(each.T, dtype, order="C") for each in (start.theta, start.gradient))
    ridge = objective.ridge.astype(dtype)[:, None]
    scores, losses = products.scores(theta), [start.loss]
    _, residuals = cross_entropy(scores.copy(), objective.y, objective.weights)
    # The penalty is a parabola along each step, so it is carried along in float64.
    penalty = _dot(objective.ridge * start.theta, start.theta) / 2
    direction, before, last_size, flat_steps = np.zeros_like(theta), gradient, 0.0, 0
    for step in count(1):
        if step.bit_count() == 1:  # At steps 1, 2, 4, 8 and so on, as the probabilities settle.
            preconditioner = _Preconditioner(products, ridge, _row_curvatures(objective, residuals))
        steepest = preconditioner.solve(gradient)
        size = _dot(steepest, gradient)
        if last_size:  # Polak and Ribière's share of the last direction.
            direction *= max(size - _dot(steepest, before), 0) / last_size
        direction -= steepest
        if not (slope := _dot(gradient, direction)) < 0:
            direction, slope = -steepest, -size
        score_change = products.scores(direction)
        pull = np.multiply(ridge, direction, out=steepest)
        parabola = penalty, _dot(pull, theta), _dot(pull, direction) / 2
        curvature = _curvature_along(score_change, objective, residuals) + 2 * parabola[2]
        newton = -slope / curvature if curvature > 0 else 1.0
        length, loss, residuals = wolfe_search(
            objective, parabola, scores, score_change, slope, newton
        )
        # Once the loss is too flat to compare, the slope can still guide a few steps in float64.
        is_flat = dtype is np.float64 and abs(loss - losses[-1]) <= ROUNDING * max(loss, 0.01)
        flat_steps += is_flat
        if not (slope < 0 and (flat_steps <= MAX_FLAT_STEPS if is_flat else loss < losses[-1])):
            return
        theta = np.add(theta, np.multiply(direction, length, out=pull), out=pull)
        score_change *= length
        scores += score_change
        penalty += length * (parabola[1] + length * parabola[2])
        before, last_size, gradient = gradient, size, products.add_sums(residuals, ridge * theta)
        losses.append(loss)
        gain = losses[-1 - STALL_STEPS] - loss if len(losses) > STALL_STEPS else np.inf
        yield Point(theta.T, loss, gradient.T, []), gain


class _Preconditioner:
    """The Hessian's diagonal, once each class has centred the features on its own uncertain rows.

    That centring separates a class's coefficients from its intercept, which halves the steps.
    """

    def __init__(self, products: Products, ridge: Coefficients, curvatures: Floats) -> None:
        sums, squares = (
            each.add_sums(curvatures, np.zeros((len(ridge), len(curvatures)), ridge.dtype))
            for each in (products, products.squared)
        )
        totals = sums[-1] + _MIN_CURVATURE
        self._means = sums / totals
        self._means[-1] = 0
        squares -= np.multiply(sums, self._means, out=sums)
        self._diagonal = np.maximum(squares, _MIN_VARIANCE * totals, out=squares)
        self._diagonal += ridge

    def solve(self, gradient: Coefficients) -> Coefficients:
        step: Coefficients = self._means * -gradient[-1]
        step += gradient
        step /= self._diagonal
        step[-1] -= np.einsum("jk,jk->k", self._means, step)
        if step.shape[1] > 1:  # A shift common to all classes changes nothing.
            step -= step @ np.full((step.shape[1], 1), 1 / step.shape[1], step.dtype)
        return step


def _row_curvatures(objective: Objective, residuals: Floats) -> Floats:
    """weight * p (1 - p). A residual's size is the weight times one of those two factors."""
    sizes = np.abs(residuals)
    sizes *= 1 - sizes / np.maximum(objective.weights, _MIN_WEIGHT)
    return sizes


def _curvature_along(score_change: Floats, objective: Objective, residuals: Floats) -> float:
    """The cross-entropy's second derivative: the change's variance under the probabilities."""
    if len(residuals) == 1:
        return _dot(_row_curvatures(objective, residuals), score_change**2)
    weights, own = objective.weights, score_change[objective.y, np.arange(len(objective.y))]
    means = np.einsum("ki,ki->i", residuals, score_change) + weights * own
    squares = np.einsum("ki,ki,ki->", residuals, score_change, score_change) + weights @ own**2
    return float(squares - means @ (means / np.maximum(weights, _MIN_WEIGHT)))


def _dot(first: NDArray[Any], second: NDArray[Any]) -> float:
    return float(np.vdot(first, second))
