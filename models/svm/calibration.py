"""Platt scaling: a pair's log-odds as an increasing line in its held-out decision values.

The targets stop short of 0 and 1, as in Platt (1999), so separable values give a finite slope.
The fit is Newton's method with backtracking.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.progress import Progress
from separatrix.models.splits import FOLDS, Split, has_two_classes
from separatrix.models.svm.kernels import even_slices
from separatrix.models.svm.params import SVMParams
from separatrix.models.svm.problem import DualPoint, DualProblem, Solution
from separatrix.models.svm.solver import in_batches, solve_together

# The folds can be solved loosely: `tol` affects the line far less than the random split does.
_FOLD_TOL_FACTOR = 10
_LOOSEST_FOLD_TOL = 1e-2
# In log-odds per standard deviation of the decision values.
_MIN_SLOPE = 1e-3
_ROWS_AT_ONCE = 1_000_000

Folds = np.ndarray
"""For each split, whether each row is fitted on, and whether it is held out."""


def fold_masks(splits: Sequence[Split], n_rows: int) -> Folds:
    folds = np.zeros((len(splits), 2, n_rows), bool)
    for sides, split in zip(folds, splits, strict=True):
        sides[0, split.train] = sides[1, split.test] = True
    return folds


def calibrate(
    problems: Sequence[DualProblem],
    solutions: Sequence[Solution],
    splits: Sequence[Split],
    weights: Floats,
    params: SVMParams,
    progress: Progress,
) -> tuple[Floats, bool]:
    """Each pair's slope and offset, as two rows, and whether every fold converged."""
    folds = fold_masks(splits, len(weights))
    work = partial(_calibrate_batch, problems, solutions, folds, weights)
    lines, converged = zip(*in_batches(work, problems, FOLDS, params, progress), strict=True)
    return np.array(lines).T, all(converged)


def _calibrate_batch(
    problems: Sequence[DualProblem],
    solutions: Sequence[Solution],
    folds: Folds,
    weights: Floats,
    batch: slice,
    params: SVMParams,
    progress: Progress,
) -> list[tuple[tuple[float, float], bool]]:
    pairs, lines = list(zip(problems[batch], solutions[batch], strict=True)), []
    most = max(1, _ROWS_AT_ONCE // (FOLDS * max(len(problem.rows) for problem, _ in pairs)))
    for part in even_slices(len(pairs), most):
        step = progress.part(part.start / len(pairs), part.stop / len(pairs))
        for problem, used, decisions, converged in _cross_validate(
            pairs[part], folds, params, step
        ):
            line = fit_line(decisions[used], problem.signs[used], weights[problem.rows[used]])
            lines.append((line, converged))
    return lines


def _cross_validate(
    pairs: Sequence[tuple[DualProblem, Solution]],
    folds: Folds,
    params: SVMParams,
    progress: Progress,
) -> Iterator[tuple[DualProblem, Indices, Floats, bool]]:
    """Each pair, its held-out rows, all decision values, and whether its folds converged."""
    held_out = [usable_folds(problem.signs, folds[..., problem.rows]) for problem, _ in pairs]
    refits = []
    for (problem, solution), own in zip(pairs, held_out, strict=True):
        for kept, _ in own:
            refits.append(_fold_problem(problem, solution, kept, params.tol))
            progress(0)
    tol = max(params.tol, min(_FOLD_TOL_FACTOR * params.tol, _LOOSEST_FOLD_TOL))
    results = iter(solve_together(refits, params.model_copy(update={"tol": tol}), progress))
    for (problem, solution), own in zip(pairs, held_out, strict=True):
        decisions, converged = solution.decisions, True
        for (kept, held), result in zip(own, results, strict=False):
            beta = np.zeros(len(held))
            beta[kept] = result.beta
            sums = _update_point(problem, solution, beta, held, params.tol).sums
            decisions[held] = sums + result.intercept
            converged &= result.converged
            progress(1)
        used = np.flatnonzero(own[:, 1].any(axis=0)) if len(own) else np.arange(len(decisions))
        yield problem, used, decisions, converged


def usable_folds(signs: Floats, folds: Folds) -> Folds:
    """The folds that a pair can use. With none, its training values calibrate it."""
    is_positive = (signs > 0).astype(np.intp)
    folds = folds[[held.any() and has_two_classes(is_positive[kept]) for kept, held in folds]]
    is_large = np.bincount(is_positive).min() >= FOLDS
    return (
        folds if is_large and has_two_classes(is_positive[folds[:, 1].any(axis=0)]) else folds[:0]
    )


def fit_line(decisions: Floats, signs: Floats, weights: Floats) -> tuple[float, float]:
    """The slope and offset of the log-odds. The slope is positive, so order is never reversed."""
    positive = signs > 0
    targets = np.where(positive, 1 - 1 / (positive.sum() + 2), 1 / ((~positive).sum() + 2))
    weights = weights / weights.sum()
    centre = float(weights @ decisions)
    # Decision values are in units of the margin, so a far smaller deviation is only rounding.
    deviation = max(float(np.sqrt(weights @ (decisions - centre) ** 2)), 1e-9)
    design = np.stack(((decisions - centre) / deviation, np.ones(len(signs))))

    def loss(line: Floats) -> float:
        log_odds = line @ design
        return float(weights @ (np.logaddexp(0, log_odds) - targets * log_odds))

    base_rate = weights @ targets
    flat = np.array([_MIN_SLOPE, np.log(base_rate / (1 - base_rate))])
    line, current = flat, loss(flat)
    for _ in range(100):
        p = (1 + np.tanh(line @ design / 2)) / 2
        gradient = design @ (weights * (p - targets))
        hessian = (design * (weights * p * (1 - p))) @ design.T + 1e-12 * np.eye(2)
        step = np.linalg.solve(hessian, gradient)
        while (gain := gradient @ step) > 1e-14 and (
            (lower := loss(line - step)) > current - 1e-4 * gain
        ):
            step /= 2
        if not gain > 1e-14:
            break
        line, current = line - step, lower
    slope, offset = line if line[0] > _MIN_SLOPE else flat
    return slope / deviation, offset - slope * centre / deviation


def _fold_problem(
    problem: DualProblem, solution: Solution, kept: np.ndarray, tol: float
) -> DualProblem:
    """The problem on the kept rows, starting from what is left of the solution."""
    beta = np.where(kept, solution.beta, 0)
    # Restore sum(beta) = 0 by emptying variables of the heavier class, which frees at most one.
    excess = beta.sum()
    heavy = np.flatnonzero(np.sign(beta) == np.sign(excess))
    alpha = np.abs(beta[heavy])
    beta[heavy] = np.sign(excess) * np.clip(np.cumsum(alpha) - abs(excess), 0, alpha)
    return replace(
        problem,
        rows=problem.rows[kept],
        signs=problem.signs[kept],
        costs=problem.costs[kept],
        # An unconverged solution is not near the fold's optimum, so the held-out rows would leak.
        start=_update_point(problem, solution, beta, kept, tol) if solution.converged else None,
        exact_vectors=0,
    )


def _update_point(
    problem: DualProblem, old: DualPoint, beta: Floats, wanted: np.ndarray, tol: float
) -> DualPoint:
    """The point `beta` on the wanted rows, updated from `old` by the variables that differ."""
    data, rows, change = problem.data, problem.rows, beta - old.beta
    precision = data.precision(problem.costs, tol)
    sums = old.sums[wanted] + data.product(rows[wanted], rows, change, precision)
    return DualPoint(beta[wanted], sums, old.rounding + data.rounding(rows, change, precision))
