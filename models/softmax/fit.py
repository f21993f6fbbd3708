"""From data to a model: set up the objective, choose a solver, and decide when to stop."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.errors import ModelError, NumericalError
from separatrix.models.parallel.threads import one_blas_thread
from separatrix.models.progress import Progress, ProgressCallback, no_progress
from separatrix.models.softmax.design import Design, SparseDesign
from separatrix.models.softmax.gradient_descent import gradient_descent
from separatrix.models.softmax.lbfgs import first_steps, lbfgs
from separatrix.models.softmax.merging import Merger
from separatrix.models.softmax.model import SoftmaxModel
from separatrix.models.softmax.newton import newton
from separatrix.models.softmax.newton_cg import MAX_BLOCK, newton_cg
from separatrix.models.softmax.nonlinear_cg import nonlinear_cg
from separatrix.models.softmax.objective import Objective, Point
from separatrix.models.softmax.params import SoftmaxParams
from separatrix.models.sparse_matrix import Matrix, Sparse

# Counts of unknowns. A dense Hessian takes their square in memory and their cube in time.
ALWAYS_DENSE = 250
SOMETIMES_DENSE = 1000
MAX_DENSE = 4000
# On separable classes with no penalty the loss tends to 0, so no relative accuracy is ever reached.
LOSS_FLOOR = 1e-3
SUBSAMPLE_STRIDE = 16
MIN_SUBSAMPLE_ROWS = 2000
SUBSAMPLE_ROWS_PER_UNKNOWN = 25


@np.errstate(all="ignore")  # A trial step may overflow; every result that is kept is checked.
def fit_softmax(
    X: Matrix,
    y: Indices,
    n_classes: int,
    params: SoftmaxParams,
    weights: Floats | None = None,
    *,
    start: SoftmaxModel | None = None,
    signs: Indices | None = None,
    progress: ProgressCallback = no_progress,
) -> SoftmaxModel:
    """Minimise the penalised cross-entropy, from `start` if there is one.

    `y` holds class indices below `n_classes`. `weights` has one weight a row, class weights
    included: `params.class_weight` is not read. With two classes, `signs` may give the first
    columns, which must be dense, the sign that their coefficients keep, or 0 for either. `progress`
    receives the fraction done, and may raise to cancel. Raises `ModelError` if the data or the
    parameters allow no model.
    """
    if start and (start.n_classes, start.n_features) != (n_classes, X.shape[1]):
        raise ModelError("a warm start must have the same features and classes as the data")
    progress, merger = Progress.of(progress), None
    # With two classes, the coefficients are too few to repay the merging.
    may_merge = params.solver == "auto" and n_classes > 2
    if may_merge and isinstance(X, Sparse) and (merger := Merger.of(X)):
        X, start = merger.rows(X), merger.merged(start) if start else None
    with one_blas_thread():
        objective = _objective(X, y, n_classes, params, weights, progress)
        if signs is not None and signs.any():
            assert n_classes == 2
            objective = replace(objective, signs=np.pad(signs, (0, X.shape[1] + 1 - len(signs))))
        if start is None and params.solver != "gd":
            start = _fit_subsample(objective, params, weights, progress.part(0, 0))
        model = _minimise(objective, params, start, progress)
    progress(1.0)
    return merger.separated(model) if merger else model


def _minimise(
    objective: Objective, params: SoftmaxParams, start: SoftmaxModel | None, progress: Progress
) -> SoftmaxModel:
    point = _initial_point(objective, params, start)
    first_norm = point.gradient_norm
    losses, converged = [point.loss], False
    for reached, gain in islice(_solver(objective, point, params), params.max_iter):
        point = reached
        losses.append(point.loss)
        if point.gradient_norm <= params.tol and gain <= params.tol * (point.loss + LOSS_FLOOR):
            converged = True
            break
        done = len(losses) / (params.max_iter + 1)
        if 0 < params.tol < point.gradient_norm < first_norm:
            reduction = math.log(first_norm / point.gradient_norm)
            done = max(done, reduction / math.log(first_norm / params.tol))
        progress(done)

    coef, intercept = objective.design.to_raw(point.theta)
    if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
        raise NumericalError("the coefficients overflow; rescale the features or lower C")
    return SoftmaxModel(coef, intercept, converged, np.array(losses))


def _objective(
    X: Matrix,
    y: Indices,
    n_classes: int,
    params: SoftmaxParams,
    weights: Floats | None,
    progress: Progress,
) -> Objective:
    if n_classes < 2:
        raise ModelError("training needs two classes or more")
    total = float(len(y) if weights is None else weights.sum())
    if not 0 < total < math.inf:
        raise NumericalError("the weights must add up to a positive, finite number")
    penalty = 1 / params.C / total
    if penalty == math.inf:
        raise NumericalError(f"C={params.C:g} is so small that the penalty overflows; raise it")
    weights = np.full(len(y), 1 / total) if weights is None else weights / total
    kind = SparseDesign if isinstance(X, Sparse) else Design
    design = kind.raw(X) if params.solver == "gd" else kind.standardised(X, weights, penalty)
    return Objective(design, y, n_classes, weights, penalty, progress)


def _fit_subsample(
    objective: Objective, params: SoftmaxParams, weights: Floats | None, progress: Progress
) -> SoftmaxModel | None:
    """A warm start for a long table, fitted on a sample, where the early steps are cheap."""
    X, y, n_classes = objective.design.X, objective.y, objective.n_classes
    size = len(y) // SUBSAMPLE_STRIDE
    if size < max(MIN_SUBSAMPLE_ROWS, SUBSAMPLE_ROWS_PER_UNKNOWN * n_classes * X.shape[1]):
        return None
    rng = np.random.default_rng(params.random_state)
    rows = SUBSAMPLE_STRIDE * np.arange(size) + rng.integers(SUBSAMPLE_STRIDE, size=size)
    weights = None if weights is None else weights[rows]
    if not np.bincount(y[rows], weights, n_classes).all():
        return None
    loose = params.model_copy(update={"tol": 1e-3, "max_iter": 15})
    return fit_softmax(
        X[rows], y[rows], n_classes, loose, weights, signs=objective.signs, progress=progress
    )


def _initial_point(
    objective: Objective, params: SoftmaxParams, start: SoftmaxModel | None
) -> Point:
    n_classes, n_features = objective.n_classes, objective.design.X.shape[1]
    theta = np.zeros((1 if n_classes == 2 else n_classes, n_features + 1))
    if params.solver != "gd":
        # The best model that ignores the features.
        priors = np.log(np.maximum(np.bincount(objective.y, objective.weights, n_classes), 1e-12))
        theta[:, -1] = priors[1] - priors[0] if n_classes == 2 else priors - priors.mean()
    cold = objective.at(theta)
    if start is None:
        return cold
    theta = objective.clipped(objective.design.from_raw(start.coef, start.intercept))
    warm = objective.at(theta - theta.mean(axis=0) if n_classes > 2 else theta)
    return warm if warm.loss < cold.loss else cold


def _solver(
    objective: Objective, point: Point, params: SoftmaxParams
) -> Iterator[tuple[Point, float]]:
    rng = np.random.default_rng(params.random_state)
    unknowns, width = point.theta.size, point.theta.shape[1]
    match params.solver:
        case "gd":
            return gradient_descent(objective, point, params, rng)
        case _ if objective.signs is not None:  # The other solvers cannot keep to bounds.
            return newton(objective, point, rng)
        case "newton" if unknowns > MAX_DENSE:
            raise ModelError(
                f'solver="newton" takes up to {MAX_DENSE} coefficients, but this model has '
                f'{unknowns}; use solver="auto"'
            )
        case "newton":
            return newton(objective, point, rng)
        case "newton-cg":
            return newton_cg(objective, point)
        case "lbfgs":
            return lbfgs(objective, point)
        case "cg":
            return nonlinear_cg(objective, point, params.tol)
    # A dense Hessian saves passes over the data, so a large one is worth it only with many rows.
    if unknowns <= max(ALWAYS_DENSE, min(SOMETIMES_DENSE, len(objective.y) / 20)):
        return newton(objective, point, rng)
    if isinstance(objective.design, SparseDesign):
        return nonlinear_cg(objective, point, params.tol)
    return newton_cg(objective, point) if width <= MAX_BLOCK else _wide(objective, point)


def _wide(objective: Objective, point: Point) -> Iterator[tuple[Point, float]]:
    """L-BFGS is usually done in a few dozen steps. Where it is not, Newton's steps are faster."""
    for point, gain in first_steps(objective, point):  # noqa: B020
        yield point, gain
    yield from newton_cg(objective, point)
