"""Truncated Newton: conjugate gradients find each step from products with the Hessian alone."""

from collections.abc import Callable, Iterator

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.softmax.design import SparseDesign
from separatrix.models.softmax.hessian import HessianOperator, SparseHessianOperator, rounding_error
from separatrix.models.softmax.line_search import backtrack, extend, predicted_gain
from separatrix.models.softmax.objective import Objective, Point
from separatrix.models.softmax.products import SparseProducts, products_of

MAX_PRODUCTS = 500
MAX_BLOCK = 1000
# A problem that needs more steps than this is ill-conditioned, and goes on in float64.
FLOAT32_STEPS = 40
FORCING = 0.1

Operator = HessianOperator | SparseHessianOperator


def newton_cg(objective: Objective, point: Point) -> Iterator[tuple[Point, float]]:
    """Yield each iterate with the gain predicted for its step, until no step lowers the loss."""
    steps = 0
    is_sparse = isinstance(objective.design, SparseDesign)
    for dtype in (np.float64,) if is_sparse else (np.float32, np.float64):
        products = products_of(objective, len(point.theta), dtype)
        while dtype is np.float64 or steps < FLOAT32_STEPS:
            hessian = (
                SparseHessianOperator(objective, point.theta, products)
                if isinstance(products, SparseProducts)
                else HessianOperator(objective, point.theta, products.tiles)
            )
            direction = _solve(hessian, point, len(objective.y))
            gain = predicted_gain(point, direction)
            moved = backtrack(objective, point, direction)
            if moved is None:
                break
            point, steps = extend(objective, point, moved), steps + 1
            yield point, gain
    yield point, gain


def _solve(hessian: Operator, point: Point, n_rows: int) -> Floats:
    """Solve H d = -g roughly, by preconditioned conjugate gradients."""
    # Damping bounds the step where the Hessian is singular, and fades near the optimum.
    damping = 1e3 * rounding_error(hessian.dtype) * point.gradient_norm + 1e-30
    precondition = _preconditioner(hessian, damping, n_rows, *point.theta.shape)
    # At unit scale, a tiny gradient cannot underflow in float32.
    residual = -point.gradient / (point.gradient_norm or 1.0)
    direction, search = np.zeros((2, *residual.shape))
    previous, target = np.inf, FORCING**2 * np.vdot(residual, precondition(residual))
    for _ in range(MAX_PRODUCTS):
        if len(residual) > 1:
            residual -= residual.mean(axis=0)  # A shift common to all classes changes nothing.
        preconditioned = precondition(residual)
        size = float(np.vdot(residual, preconditioned))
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
    return np.asarray(direction * point.gradient_norm)


def _preconditioner(
    hessian: Operator, damping: float, n_rows: int, n_free: int, width: int
) -> Callable[[Floats], Floats]:
    """A block preconditioner if it costs only a few Hessian products, or else a diagonal one."""
    is_cheap = width <= min(100 * n_free, MAX_BLOCK) and width**2 <= max(
        10 * n_rows * n_free, 10_000
    )
    if is_cheap and isinstance(hessian, HessianOperator):
        block = hessian.mean_block()
        block += np.diag(rounding_error(hessian.dtype) * block.diagonal() + damping)
        inverse = np.linalg.inv(block)
        return lambda residual: residual @ inverse
    diagonal = hessian.mean_diagonal() + damping
    return lambda residual: residual / diagonal
