"""From rows and labels to an `SVMModel`: one dual problem for each pair of classes."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from models.classifier import Floats, Indices, Progress, no_progress
from models.errors import ModelError, NumericalError
from models.svm.calibration import calibrate
from models.svm.dual import Problem, Solution, TrainingSet
from models.svm.kernels import Kernel
from models.svm.model import SVMModel
from models.svm.pairs import Pairs
from models.svm.params import SVMParams
from models.svm.solver import solve

_CURVE_POINTS = 1000
_SHARE_BEFORE_CALIBRATION = 0.3


def fit_svm(
    X: Floats,
    y: Indices,
    n_classes: int,
    params: SVMParams,
    weights: Floats | None = None,
    *,
    progress: Progress = no_progress,
) -> SVMModel:
    """Fit an SVM. A row's weight multiplies its C, and already includes its class's weight."""
    weights = np.ones(len(y)) if weights is None else weights
    members = [np.flatnonzero((y == label) & (weights > 0)) for label in range(n_classes)]
    if n_classes < 2 or not all(map(len, members)):
        raise ModelError("an SVM needs two classes or more, each with a row of positive weight")
    pairs = Pairs(n_classes)
    share = _SHARE_BEFORE_CALIBRATION if params.probability else 1.0
    report = _never_backwards(progress)

    # Overflow is found in the results and named, which says more than NumPy's warnings would.
    # Tiles are too small to share among BLAS's threads, whose number would change the rounding.
    with np.errstate(all="ignore"), _thread_pools().limit(limits=1, user_api="blas"):
        costs = params.C * weights
        if not (costs[weights > 0] > 0).all():
            raise NumericalError("C times a row's weight is too small to represent; raise C")
        kernel = Kernel(params.kernel, _gamma(X, params), params.degree, params.coef0)
        data = TrainingSet(kernel, X, heartbeat=lambda: report(0))
        problems = []
        for positive, negative in zip(pairs.positive, pairs.negative, strict=True):
            rows = np.concatenate((members[positive], members[negative]))
            signs = np.where(y[rows] == positive, 1.0, -1.0)
            problems.append(Problem(data, rows, signs, costs[rows]))
        solutions = solve(problems, params, lambda done: report(share * done))
        converged = all(solution.converged for solution in solutions)

        calibration = None
        if params.probability:
            calibration, folds_converged = calibrate(
                problems, solutions, y, weights, params, lambda f: report(share + (1 - share) * f)
            )
            converged &= folds_converged
            if not np.isfinite(calibration).all():
                raise NumericalError("the decision values overflow; scale the features, or lower C")

        dual_coef = np.zeros((n_classes - 1, len(y)))
        hinge_loss, intercept = np.empty((2, len(pairs)))
        for pair, (problem, solution) in enumerate(zip(problems, solutions, strict=True)):
            rows, signs = problem.rows, problem.signs
            against = np.where(signs > 0, pairs.positive_row[pair], pairs.negative_row[pair])
            dual_coef[against, rows] = solution.beta
            losses = np.maximum(0, 1 - signs * solution.decisions)
            hinge_loss[pair] = np.average(losses, weights=weights[rows])
            intercept[pair] = solution.intercept
            if kernel.name == "linear":  # The solver measured from the mean of the rows.
                intercept[pair] -= solution.beta @ data.left[rows] @ data.gram.origin

    by_class = [rows[dual_coef[:, rows].any(axis=0)] for rows in members]
    support = np.concatenate(by_class)
    return SVMModel(
        kernel=kernel,
        support=support,
        support_vectors=X[support],
        n_support=np.array([len(rows) for rows in by_class]),
        dual_coef=np.ascontiguousarray(dual_coef[:, support]),
        intercept=intercept,
        calibration=calibration,
        one_against_one=params.decision_function_shape == "ovo",
        hinge_loss=hinge_loss,
        dual_objective=np.array([solution.objectives[-1] for solution in solutions]),
        n_iter=np.array([solution.steps for solution in solutions]),
        loss_curve=_summed_curve(solutions),
        converged=converged,
    )


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _gamma(X: Floats, params: SVMParams) -> float:
    if not isinstance(params.gamma, str):
        return params.gamma
    if params.gamma == "auto" or params.kernel == "linear":
        return 1 / int(X.shape[1])
    variance = float(X.var())
    gamma: float = 1 / (X.shape[1] * variance) if variance else 1.0
    if not 0 < gamma < math.inf:
        raise NumericalError('the values are too extreme for gamma="scale"; scale the features')
    return gamma


def _summed_curve(solutions: Sequence[Solution]) -> Floats:
    """The pairs' objectives added round by round, each staying at its last value."""
    length = max(len(solution.objectives) for solution in solutions)
    rounds = np.linspace(0, length - 1, min(length, _CURVE_POINTS)).round().astype(np.intp)
    return np.asarray(sum(s.objectives.take(rounds, mode="clip") for s in solutions))


def _never_backwards(progress: Progress) -> Progress:
    furthest = 0.0

    def report(fraction: float) -> None:
        nonlocal furthest
        furthest = min(1.0, max(furthest, fraction))
        progress(furthest)

    return report
