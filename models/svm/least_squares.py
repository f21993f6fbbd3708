"""The least-squares SVM (Suykens and Vandewalle, 1999): the margin's errors are squared.

A pair's dual is then linear: (K + 1/C) beta + intercept = signs, with sum(beta) = 0. Conjugate
gradients solve it for every C and every calibration fold in the same passes over K.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Floats
from separatrix.models.errors import ModelError, NumericalError
from separatrix.models.learning.learner import Chain
from separatrix.models.progress import Progress
from separatrix.models.sparse_matrix import Sparse
from separatrix.models.splits import RANDOM
from separatrix.models.svm.calibration import Folds, fit_line, fold_masks, usable_folds
from separatrix.models.svm.kernels import DISTANCE_KERNELS, Gram, Kernel, even_slices
from separatrix.models.svm.model import SVMModel
from separatrix.models.svm.pairs import Pairs
from separatrix.models.svm.params import SVMParams

# A pair's whole kernel matrix is held, in single precision.
MAX_PAIR_ROWS = 10_000
_MAX_STEPS = 1000
_VALUES_AT_ONCE = 2**19


@dataclass(frozen=True)
class _Solution:
    beta: Floats
    intercept: float
    line: tuple[float, float]
    hinge_loss: float
    objective: float
    steps: int
    converged: bool


def fit_least_squares(
    chain: Chain[SVMParams], kernel: Kernel, n_classes: int, progress: Progress
) -> list[SVMModel]:
    """A model for each of the chain's values of C. Every row is a support vector."""
    X, y, first, pairs = chain.X, chain.y, chain.params[0], Pairs(n_classes)
    weights = np.ones(len(y)) if chain.weights is None else chain.weights
    counts = np.ones(len(y)) if chain.counts is None else chain.counts
    members = [np.flatnonzero((y == c) & (weights > 0)) for c in range(n_classes)]
    sizes, costs = np.array(list(map(len, members))), np.array([p.C for p in chain.params])
    if n_classes < 2 or not sizes.all():
        raise ModelError("an SVM needs two classes or more, each with a row of positive weight")
    if isinstance(X, Sparse) or kernel.name not in DISTANCE_KERNELS or np.isinf(costs).any():
        raise ModelError("the squared loss needs dense rows, a finite C, and rbf or laplacian")
    if np.sort(sizes)[-2:].sum() > MAX_PAIR_ROWS:
        raise ModelError(f"the squared loss takes up to {MAX_PAIR_ROWS:,} rows in two classes")
    splits = (
        RANDOM(np.arange(len(y)), y, first.random_state) if chain.splits is None else chain.splits
    )
    folds, gram = fold_masks(splits if first.probability else [], len(y)), Gram(kernel, X)

    dual_coef, by_pair = np.zeros((len(costs), n_classes - 1, len(y))), []
    for pair, (positive, negative) in enumerate(zip(pairs.positive, pairs.negative, strict=True)):
        rows, step = (
            np.append(members[positive], members[negative]),
            progress.step(pair, len(pairs)),
        )
        signs = np.where(y[rows] == positive, 1.0, -1.0)
        own = usable_folds(signs, folds[..., rows]) if len(folds) else folds[..., rows]
        K = _kernel_matrix(gram, X[rows], step.part(0, 0.3))
        weighed, solving = (weights[rows], counts[rows]), step.part(0.3, 1)
        by_pair.append(_solve_pair(K, signs, *weighed, costs, own, first, solving))
        against = np.where(signs > 0, pairs.positive_row[pair], pairs.negative_row[pair])
        dual_coef[:, against, rows] = [solution.beta for solution in by_pair[-1]]

    support = np.concatenate(members)
    vectors = X[support]
    return [
        SVMModel(
            kernel=kernel,
            support=support,
            support_vectors=vectors,
            n_support=sizes,
            dual_coef=np.ascontiguousarray(coef[:, support]),
            intercept=np.array([each.intercept for each in solutions]),
            calibration=np.array([each.line for each in solutions]).T
            if first.probability
            else None,
            one_against_one=first.decision_function_shape == "ovo",
            hinge_loss=np.array([each.hinge_loss for each in solutions]),
            dual_objective=np.array([each.objective for each in solutions]),
            n_iter=np.array([each.steps for each in solutions]),
            loss_curve=np.array([0, sum(each.objective for each in solutions)]),
            converged=all(each.converged for each in solutions),
        )
        for coef, *solutions in zip(dual_coef, *by_pair, strict=True)
    ]


def _kernel_matrix(gram: Gram, X: Floats, progress: Progress) -> NDArray[np.float32]:
    left, right, K = gram.left(X), gram.right(X), np.empty((len(X), len(X)), np.float32)
    for rows in even_slices(len(X), max(1, _VALUES_AT_ONCE // len(X))):
        progress(rows.start / len(X))
        K[rows, : rows.stop] = gram.matrix(left[rows], right[: rows.stop])
        K[: rows.start, rows] = K[rows, : rows.start].T
    return K


def _solve_pair(
    K: NDArray[np.float32],
    signs: Floats,
    weights: Floats,
    counts: Floats,
    costs: Floats,
    folds: Folds,
    params: SVMParams,
    progress: Progress,
) -> list[_Solution]:
    # The arrays are by C, then by fit (all the rows, and each fold's training side), then by row.
    masks = np.concatenate((np.ones((1, len(signs))), folds[:, 0]))
    ridges = 1 / (costs[:, None, None] * weights)
    # A light row has a huge ridge. Unless its steps are scaled down by that (Jacobi's
    # preconditioner), weights of many sizes take thousands of steps.
    diagonal = 1 + 1 / (costs[:, None, None] * counts)
    scales = masks * (diagonal.min(axis=-1, keepdims=True) / diagonal)

    def mean(values: Floats) -> Floats:
        return np.asarray(np.vecdot(values, scales) / scales.sum(axis=-1))

    def centred(values: Floats) -> Floats:
        return np.asarray(masks * (values - mean(values)[..., None]))

    def times_kernel(values: Floats) -> Floats:
        flat = values.reshape(-1, len(signs)).astype(np.float32)
        return np.asarray(flat @ K, np.float64).reshape(values.shape)

    beta = np.zeros((len(costs), *masks.shape))
    residual = centred(beta + signs)
    direction = scales * residual
    size, steps = np.vecdot(residual, direction), 0
    most = _MAX_STEPS if params.max_iter < 0 else min(params.max_iter, _MAX_STEPS)
    # A fit that is done stays as it is, so that it does not depend on the others beside it.
    while (is_open := np.abs(residual).max(axis=-1) > params.tol).any() and steps < most:
        progress(steps / most)
        product = centred(times_kernel(direction) + ridges * direction)
        length = np.where(is_open, size / np.vecdot(direction, product), 0)[..., None]
        beta, residual = beta + length * direction, residual - length * product
        scaled = scales * residual
        size, before = np.vecdot(residual, scaled), size
        direction = scaled + np.where(is_open, size / before, 0)[..., None] * direction
        steps += 1

    sums = times_kernel(beta)
    intercepts = mean(signs - sums - ridges * beta)
    if not np.isfinite(decisions := sums + intercepts[..., None]).all():
        raise NumericalError("the decision values overflow; scale the features, or lower C")
    # With no fold to hold out, the training values calibrate.
    fit, row = np.nonzero(np.concatenate((masks[:1] * (not len(folds)), folds[:, 1])))
    return [
        _Solution(
            beta=beta[c, 0],
            intercept=intercepts[c, 0],
            line=fit_line(decisions[c, fit, row], signs[row], weights[row]),
            hinge_loss=float(
                np.average(np.maximum(0, 1 - signs * decisions[c, 0]), weights=weights)
            ),
            objective=-float(beta[c, 0] @ signs) / 2,
            steps=steps,
            converged=not is_open[c].any(),
        )
        for c in range(len(costs))
    ]
