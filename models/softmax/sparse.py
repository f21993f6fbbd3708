"""Softmax on sparse rows, whose centring stays implicit so that their zeros stay zeros."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..base.arrays import Floats
from ..errors import NumericalError
from ..parallel import thread_map
from .design import Design, Rows
from .hessian import flush_subnormals
from .lbfgs import History, line_search
from .line_search import ROUNDING
from .objective import Objective, Point

MEMORY = 5
STALL_STEPS = 3
MAX_FLAT_STEPS = 100
# Times the mean error, this scales the steps best on text.
_CURVATURE = 0.1
_MIN_SINGLE_TOL = 1e-6
_MAX_SINGLE_OFFSET = 10
# From this many multiplications, a product is split between two threads.
_THREADED_WORK = 1_000_000


@dataclass(frozen=True, eq=False)
class SparseDesign(Design):
    X: Any

    @classmethod
    def standardised(cls, X: Any, weights: Floats, penalty: float) -> Self:
        whole = X.compressed()
        mean = whole.column_sums(weights)
        # By deviations, since the difference of two means would cancel in a constant column.
        own = weights.repeat(whole.counts)
        squares = own * (whole.data - mean[whole.indices]) ** 2
        zeros = np.maximum(1 - np.bincount(whole.indices, own, whole.width), 0)
        variance = (
            np.bincount(whole.indices, squares, whole.width) + mean**2 * (zeros > 1e-12) * zeros
        )
        if not np.isfinite(variance).all():
            feature = np.isfinite(variance).argmin() + 1
            raise NumericalError(f"feature {feature} is so large that it overflows; rescale it")
        gain = (variance + penalty) ** -0.5
        return cls(X, mean, np.where(variance > 1e-24 * mean**2, gain, 0.0))

    def tiles(self, more: int) -> Iterator[slice]:
        """Just one, since each has a gradient as wide as the table."""
        yield slice(None)

    def block(self, rows: Rows) -> Any:
        return self._whole if isinstance(rows, slice) else self._whole[rows]

    @cached_property
    def block_centre(self) -> Floats:
        return self.centre

    def dense(self, rows: Rows) -> Floats:
        return np.asarray(self.X[rows].toarray())

    @cached_property
    def squared_norms(self) -> Floats:
        squares, at_zero = self.gain**2, 1 + np.sum((self.centre * self.gain) ** 2)
        changes = self._whole.power(2) @ squares - 2 * (self._whole @ (self.centre * squares))
        return np.asarray(np.maximum(at_zero + changes, 1))

    @cached_property
    def _whole(self) -> Any:
        return self.X.compressed().sparse_part()


class _Products:
    """Products with Z, for coefficients that are stored as (features + 1, free classes)."""

    def __init__(self, design: Design, n_free: int, dtype: DTypeLike) -> None:
        X: Any = design.X
        self._dtype, self._lead = dtype, X.dense.shape[1]
        lead, gain = self._lead, design.gain
        self._offsets = (design.centre * gain)[lead:].astype(dtype)
        self._dense = ((X.dense - design.centre[:lead]) * gain[:lead]).astype(dtype)
        scaled = X.sparse_part()
        scaled.data = (X.data * gain[lead:][X.indices]).astype(dtype)
        # Always the same halves, so that a sum rounds alike on any number of cores.
        middle = len(X) // 2 if len(X.data) * n_free > _THREADED_WORK else 0
        halves = (slice(0, middle), slice(middle, None)) if middle else (slice(None),)
        # Each part has its rows, their matrix, and the transpose, which is slow to make each step.
        self._parts = [(rows, (part := scaled[rows]), part.T) for rows in halves]

    def scores(self, theta: NDArray[Any]) -> Floats:
        coef = theta[self._lead : -1]
        scores = np.concatenate(thread_map(lambda part: part[1] @ coef, self._parts))
        scores += theta[-1] - self._offsets @ coef
        if self._lead:
            scores += self._dense @ theta[: self._lead]
        return np.asarray(scores.T, np.float64, order="C")

    def add_gradient(self, residuals: Floats, gradient: NDArray[Any]) -> None:
        by_row = np.ascontiguousarray(flush_subnormals(residuals, self._dtype).T)
        totals = residuals.sum(axis=1).astype(self._dtype)
        for sums in thread_map(lambda part: part[2] @ by_row[part[0]], self._parts):
            gradient[self._lead : -1] += sums
        gradient[self._lead : -1] -= np.outer(self._offsets, totals)
        gradient[: self._lead] += self._dense.T @ by_row
        gradient[-1] += totals


def sparse_lbfgs(objective: Objective, point: Point, tol: float) -> Iterator[tuple[Point, float]]:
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
    products = _Products(objective.design, len(start.theta), dtype)
    theta, gradient = (np.array(each.T, dtype, order="C") for each in (start.theta, start.gradient))
    ridge = objective.ridge.astype(dtype)[:, None]
    scores, history, losses = products.scores(theta), History(MEMORY), [start.loss]
    # The penalty is a parabola along each step, so it is carried along in float64.
    penalty = float(np.vdot(objective.ridge * start.theta, start.theta)) / 2
    flat_steps = 0
    errors = float(objective.weights @ (1 - np.exp(-np.concatenate(start.row_losses))))

    def inverse(vector: NDArray[Any]) -> NDArray[Any]:
        """The Hessian's diagonal, roughly. The loss curves less as the errors shrink."""
        curvature = _CURVATURE * max(errors, 1e-6) / objective.n_classes
        return np.ravel(vector.reshape(theta.shape) * (1 / (ridge + curvature * (1 - ridge))))

    while True:
        direction = history.direction(gradient.reshape(1, -1), inverse).reshape(theta.shape)
        score_change = products.scores(direction)
        if len(losses) == 1:  # Nothing is known of the curvature yet, so take a step that is safe.
            bound = objective.weights @ (score_change**2).sum(axis=0) + _dot(
                ridge * direction, direction
            )
            scale = -_dot(gradient, direction) / float(bound or 1)
            direction, score_change = scale * direction, scale * score_change
        pull = ridge * direction
        parabola = penalty, _dot(pull, theta), _dot(pull, direction) / 2
        slope = _dot(gradient, direction)
        length, loss, residuals = line_search(objective, parabola, scores, score_change, slope)
        # Once the loss is too flat to compare, the slope can still guide a few steps in float64.
        is_flat = dtype is np.float64 and abs(loss - losses[-1]) <= ROUNDING * max(loss, 0.01)
        flat_steps += is_flat
        if not (slope < 0 and (flat_steps <= MAX_FLAT_STEPS if is_flat else loss < losses[-1])):
            return
        direction *= length
        theta, before = theta + direction, gradient
        scores += length * score_change
        penalty += length * (parabola[1] + length * parabola[2])
        gradient = ridge * theta
        errors = float(np.abs(residuals).sum()) / min(len(residuals), 2)
        products.add_gradient(residuals, gradient)
        history.add(direction, gradient - before)
        losses.append(loss)
        gain = losses[-1 - STALL_STEPS] - loss if len(losses) > STALL_STEPS else np.inf
        yield Point(theta.T, loss, gradient.T, []), gain


def _dot(first: NDArray[Any], second: NDArray[Any]) -> float:
    return float(np.vdot(first, second))
