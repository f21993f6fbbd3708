"""From rows and labels to an `SVMModel`: one dual problem for each pair of classes."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.errors import ModelError, NumericalError
from separatrix.models.learning.learner import Chain
from separatrix.models.parallel.threads import one_blas_thread
from separatrix.models.progress import Progress, ProgressCallback, no_progress
from separatrix.models.sparse_matrix import Matrix, Sparse
from separatrix.models.splits import RANDOM
from separatrix.models.svm.calibration import calibrate
from separatrix.models.svm.kernels import Kernel
from separatrix.models.svm.least_squares import fit_least_squares
from separatrix.models.svm.model import SVMModel
from separatrix.models.svm.pairs import Pairs
from separatrix.models.svm.params import SVMParams
from separatrix.models.svm.problem import (
    LOOKUP_SPEEDUP,
    DualPoint,
    DualProblem,
    Solution,
    TrainingSet,
)
from separatrix.models.svm.solver import solve

_CURVE_POINTS = 1000
_MIN_FITS_FOR_MATRIX = 3
_MATRIX_CACHE_FRACTION = 0.8
_BOUNDED_FRACTION = 0.8
_PROGRESS_BEFORE_CALIBRATION = 0.3
# Up to this many float64 kernel values, over all the pairs, are spent on exact objectives.
_VALUES_FOR_EXACT_OBJECTIVES = 1_000_000


def fit_chains(
    chains: Sequence[Chain[SVMParams]], n_classes: int, progress: ProgressCallback = no_progress
) -> list[list[SVMModel]]:
    """Each chain's models. A fit starts from the one before, and the chains advance in lockstep.

    Chains may differ in rows, kernel and length, but share their other parameters.
    A row's weight multiplies its C, and includes its class's: `class_weight` is not read.
    """
    report, caller = Progress.of(progress), threading.get_ident()

    def heartbeat() -> None:
        if threading.get_ident() == caller:
            report(0)

    models: list[list[SVMModel]] = []
    # The results are checked for overflow, with a clearer error than NumPy's warnings.
    # Tiles are too small to gain from BLAS's threads, whose number would change the rounding.
    with np.errstate(all="ignore"), one_blas_thread():
        if chains[0].params[0].loss == "squared":
            return [
                fit_least_squares(chain, _kernel_of(chain), n_classes, report.step(i, len(chains)))
                for i, chain in enumerate(chains)
            ]
        for group in _groups(chains, n_classes):
            step = report.part(len(models) / len(chains), (len(models) + len(group)) / len(chains))
            models += _fit_together([_Fitter(c, n_classes, heartbeat) for c in group], step)
    return models


def _kernel_of(chain: Chain[SVMParams]) -> Kernel:
    params = chain.params[0]
    return Kernel(
        params.kernel, gamma_of(chain.X, params, chain.counts), params.degree, params.coef0
    )


def _matrix_megabytes(chain: Chain[SVMParams], n_classes: int) -> float:
    """The size of the chain's whole kernel matrix if that is worth holding, and otherwise zero."""
    size, first = 4 * len(chain.y) ** 2 / 2**20, chain.params[0]
    worthwhile = len(chain.params) >= _MIN_FITS_FOR_MATRIX and n_classes <= LOOKUP_SPEEDUP
    fits = size <= _MATRIX_CACHE_FRACTION * first.cache_size
    return size if worthwhile and fits and first.kernel != "linear" else 0


def _groups(chains: Sequence[Chain[SVMParams]], n_classes: int) -> Iterator[list[Chain[SVMParams]]]:
    """Runs of chains whose kernel matrices fit in the cache together."""
    group: list[Chain[SVMParams]] = []
    for chain in chains:
        size = sum(_matrix_megabytes(member, n_classes) for member in (*group, chain))
        if size > _MATRIX_CACHE_FRACTION * chain.params[0].cache_size:
            yield group
            group = []
        group.append(chain)
    yield group


def _fit_together(fitters: Sequence["_Fitter"], progress: Progress) -> list[list[SVMModel]]:
    settings = fitters[0].chain.params[0]
    spare = settings.cache_size - sum(fitter.matrix_megabytes for fitter in fitters)
    settings = settings.model_copy(update={"cache_size": spare})
    length = max(len(fitter.chain.params) for fitter in fitters)
    solving = _PROGRESS_BEFORE_CALIBRATION if settings.probability else 1.0
    for index in range(length):
        at_index = progress.step(index, length)
        running = [fitter for fitter in fitters if index < len(fitter.chain.params)]
        problems = [fitter.next_problems() for fitter in running]
        together = [problem for own in problems for problem in own]
        solutions = iter(solve(together, settings, at_index.part(0, solving)))
        calibrating = at_index.part(solving, 1)
        for done, (fitter, own) in enumerate(zip(running, problems, strict=True)):
            step = calibrating.step(done, len(running))
            fitter.accept(own, list(islice(solutions, len(own))), spare, step)
    return [fitter.models for fitter in fitters]


class _Fitter:
    """Builds the dual problems of a chain's next fit, and makes a model of their solutions."""

    def __init__(
        self, chain: Chain[SVMParams], n_classes: int, heartbeat: Callable[[], None]
    ) -> None:
        self.chain = chain
        self.models: list[SVMModel] = []
        y = chain.y
        self._weights = np.ones(len(y)) if chain.weights is None else chain.weights
        self._members = [np.flatnonzero((y == c) & (self._weights > 0)) for c in range(n_classes)]
        if n_classes < 2 or not all(map(len, self._members)):
            raise ModelError("an SVM needs two classes or more, each with a row of positive weight")
        self._pairs = Pairs(n_classes)
        self._kernel = _kernel_of(chain)
        self._data = TrainingSet(self._kernel, chain.X, heartbeat)
        self.matrix_megabytes = _matrix_megabytes(chain, n_classes)
        if self.matrix_megabytes:
            self._data.precompute_matrix()
        self._solutions: list[Solution] = []

    def next_problems(self) -> list[DualProblem]:
        index, pairs = len(self.models), self._pairs
        C = self.chain.params[index].C
        costs = C * self._weights
        if not (costs[self._weights > 0] > 0).all():
            raise NumericalError("C times a row's weight is too small to represent; raise C")
        problems, exact_vectors = [], math.isqrt(_VALUES_FOR_EXACT_OBJECTIVES // len(pairs))
        for pair, positive in enumerate(pairs.positive):
            rows = np.concatenate((self._members[positive], self._members[pairs.negative[pair]]))
            signs = np.where(self.chain.y[rows] == positive, 1.0, -1.0)
            start = None
            if index and math.isfinite(growth := C / self.chain.params[index - 1].C):
                start = _warm_start(self._solutions[pair], growth, costs[rows])
            problems.append(DualProblem(self._data, rows, signs, costs[rows], start, exact_vectors))
        return problems

    def accept(
        self,
        problems: list[DualProblem],
        solutions: list[Solution],
        cache_size: float,
        progress: Progress,
    ) -> None:
        params, y = self.chain.params[len(self.models)], self.chain.y
        pairs, data, weights = self._pairs, self._data, self._weights
        converged = all(solution.converged for solution in solutions)

        calibration = None
        if params.probability:
            spare = params.model_copy(update={"cache_size": cache_size})
            splits = self.chain.splits
            if splits is None:
                splits = RANDOM(np.arange(len(y)), y, params.random_state)
            calibration, folds_converged = calibrate(
                problems, solutions, splits, weights, spare, progress
            )
            converged &= folds_converged
            if not np.isfinite(calibration).all():
                raise NumericalError("the decision values overflow; scale the features, or lower C")

        dual_coef = np.zeros((pairs.n_classes - 1, len(y)))
        hinge_loss, intercept = np.empty((2, len(pairs)))
        for pair, (problem, solution) in enumerate(zip(problems, solutions, strict=True)):
            rows, signs = problem.rows, problem.signs
            against = np.where(signs > 0, pairs.positive_row[pair], pairs.negative_row[pair])
            dual_coef[against, rows] = solution.beta
            losses = np.maximum(0, 1 - signs * solution.decisions)
            hinge_loss[pair] = np.average(losses, weights=weights[rows])
            intercept[pair] = solution.intercept
            if self._kernel.name == "linear":  # The solver's rows were centred.
                intercept[pair] -= solution.beta @ data.gram.origin_products(data.left[rows])

        by_class = [rows[dual_coef[:, rows].any(axis=0)] for rows in self._members]
        support, X = np.concatenate(by_class), self.chain.X
        model = SVMModel(
            kernel=self._kernel,
            support=support,
            support_vectors=X[support].compressed() if isinstance(X, Sparse) else X[support],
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
        self.models.append(model)
        self._solutions = solutions


def _warm_start(previous: Solution, growth: float, costs: Floats) -> DualPoint:
    """The solution at the last C, scaled with C if nearly all its support vectors were at C."""
    at_bound = np.abs(previous.beta) * growth > costs * (1 - 1e-14)
    if growth >= 1 and at_bound.sum() < _BOUNDED_FRACTION * np.count_nonzero(previous.beta):
        return previous
    beta = np.where(at_bound, np.copysign(costs, previous.beta), previous.beta * growth)
    return DualPoint(beta, previous.sums * growth, previous.rounding * growth)


def gamma_of(X: Matrix, params: SVMParams, counts: Floats | None) -> float:
    """The number that `params.gamma` stands for on these rows."""
    if not isinstance(params.gamma, str):
        return params.gamma
    if params.gamma == "auto" or params.kernel == "linear":
        return 1 / int(X.shape[1])
    variance = _variance(X, counts)
    gamma: float = 1 / (X.shape[1] * variance) if variance else 1.0
    if not 0 < gamma < math.inf:
        raise NumericalError('the values are too extreme for gamma="scale"; scale the features')
    return math.sqrt(gamma) if params.kernel == "laplacian" else gamma


def _variance(X: Matrix, counts: Floats | None) -> float:
    """Of all the cells together."""
    if not isinstance(X, Sparse):
        weights = None if counts is None else np.broadcast_to(counts[:, None], X.shape)
        return float(np.average((X - np.average(X, weights=weights)) ** 2, weights=weights))
    counts = np.ones(len(X)) if counts is None else counts
    cells = counts.sum() * X.shape[1]
    total = (X.dense * counts[:, None]).sum() + (X.data * counts.repeat(X.counts)).sum()
    return max(0, float((X.squared_norms() * counts).sum() / cells - (total / cells) ** 2))


def _summed_curve(solutions: Sequence[Solution]) -> Floats:
    """The pairs' objectives added round by round, each staying at its last value."""
    length = max(len(solution.objectives) for solution in solutions)
    rounds = np.linspace(0, length - 1, min(length, _CURVE_POINTS)).round().astype(np.intp)
    return np.asarray(sum(s.objectives.take(rounds, mode="clip") for s in solutions))
