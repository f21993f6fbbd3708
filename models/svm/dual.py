"""One two-class dual problem, solved a working set at a time.

With labels y = +-1 and beta = y * alpha:

    maximise    y.beta - beta.K.beta / 2
    subject to  sum(beta) = 0  and  0 <= y * beta <= cost

The gradient is y - K.beta. A point is optimal when no variable that can rise has a larger
gradient than one that can fall; the largest such difference is the gap.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.classifier import Floats, Indices
from models.errors import NotSeparableError, NumericalError
from models.svm.cache import KernelCache
from models.svm.kernels import Gram, Kernel, Matrix
from models.svm.newton import polish
from models.svm.smo import Block

_BLOCK_SIZE = 256
_SMALL_BLOCK_SIZE = 128
_SMALL_PROBLEM = 4000
_STEPS_PER_VARIABLE = 2
# A block is solved only until the gap is this much smaller, since its neighbours will move too.
_BLOCK_REDUCTION = 0.1
_SHRINK_EVERY = 4
_SHRINK_BELOW = 0.7
_MAX_CHECKS = 30
_VALUES_PER_HEARTBEAT = 2**25
# Classes count as touching when their squared distance is this small beside the kernel's values.
_TOUCHING = 1e-13
_SINGLE_EPSILON = float(np.finfo(np.float32).eps)
_DOUBLE_EPSILON = float(np.finfo(np.float64).eps)


class TrainingSet:
    """Rows made ready for a kernel, shared by every problem that draws on them.

    `heartbeat` is called throughout a long product, and may raise to abandon it.
    """

    def __init__(self, kernel: Kernel, X: Floats, heartbeat: Callable[[], None]) -> None:
        self._heartbeat = heartbeat
        self.gram = Gram(kernel, X)
        self.left, self.right = self.gram.left(X), self.gram.right(X)
        self.diagonal = np.abs(self.gram.diagonal(self.left, self.right))
        if not (np.isfinite(self.diagonal).all() and np.isfinite(self.right).all()):
            raise _overflow(kernel)

    @cached_property
    def single_precision_error(self) -> float:
        """Roughly how wrong a typical kernel value is in float32."""
        if self.gram.kernel.name == "linear" or self.gram.reach > 1e5 or self.diagonal.max() > 1e20:
            return math.inf
        products = np.vecdot(np.abs(self.left), np.abs(self.right))
        return _SINGLE_EPSILON * float(max(self.diagonal.mean(), products.mean(), 1))

    def product(self, rows: Indices, columns: Indices, weights: Floats) -> Floats:
        """`K[rows, columns] @ weights` in float64."""
        used = np.flatnonzero(weights)
        right, weights = self.right[columns[used]], weights[used]
        if self.gram.kernel.name == "linear" or not len(used):
            return self.gram.product(self.left[rows], right, weights)
        parts = []
        for part in np.array_split(rows, 1 + len(rows) * len(used) // _VALUES_PER_HEARTBEAT):
            parts.append(self.gram.product(self.left[part], right, weights))
            self._heartbeat()
        return np.concatenate(parts)


@dataclass(frozen=True)
class Problem:
    data: TrainingSet
    rows: Indices
    signs: Floats
    costs: Floats
    start: Floats | None = None
    """A feasible beta from which to begin."""


@dataclass(frozen=True)
class Solution:
    beta: Floats
    intercept: float
    decisions: Floats
    """The decision value of each of the problem's rows."""
    objectives: Floats
    """The negated dual objective, at the start and after each working set."""
    steps: int
    converged: bool


class Dual:
    """Hands out working sets through `next_block`, and takes them back through `accept`.

    Between checks it follows only the active variables, perhaps in float32. It stops only on
    the word of a check, which computes the gradient of every variable in float64.
    """

    def __init__(self, problem: Problem, tol: float, max_steps: int, cache_bytes: float) -> None:
        self._problem, self._data = problem, problem.data
        self._tol, self._max_steps, self._cache_bytes = tol, max_steps, cache_bytes
        n = len(problem.rows)
        self._block_size = _BLOCK_SIZE if n > _SMALL_PROBLEM else _SMALL_BLOCK_SIZE
        self._fits_one_block = n <= _BLOCK_SIZE
        self._single_precision = (
            not self._fits_one_block
            and self._data.single_precision_error * problem.costs.max() < tol / 4
        )
        self._hard_margin = bool(np.isinf(problem.costs).all())
        self._lower = np.where(problem.signs > 0, 0, -problem.costs)
        self._upper = np.where(problem.signs > 0, problem.costs, 0)
        self._beta = np.zeros(n) if problem.start is None else problem.start.copy()
        self._checked_beta, self._checked_gradient = np.zeros(n), problem.signs
        self._steps = self._checks = 0
        self._stalled = False
        self._check()
        self._objectives = [self._objective()]
        self._gap = self._least_gap = 2.0

    @property
    def fraction_done(self) -> float:
        """The gap falls about geometrically, from 2 to the tolerance."""
        return math.log(2 / max(self._least_gap, self._tol)) / math.log(2 / self._tol)

    def next_block(self) -> Block | None:
        """The next working set, or None when there is no more to do."""
        rising, falling = self._candidates()
        if self._gap <= self._tol or self._stalled or self._steps >= self._max_steps:
            self._check()
            rising, falling = self._candidates()
            exhausted = self._steps >= self._max_steps or self._checks > _MAX_CHECKS
            if self._gap <= self._tol or exhausted:
                return None
            self._stalled = False
            self._shrink(rising, falling)
        elif len(self._objectives) % _SHRINK_EVERY == 0:
            self._shrink(rising, falling)
        self._least_gap = min(self._least_gap, self._gap)

        self._working = self._choose_working_set()
        chosen = self._active[self._working]
        rows = self._problem.rows[chosen]
        kernel = self._data.gram.matrix(self._data.left[rows], self._data.right[rows])
        whole = len(chosen) == len(self._active)
        return Block(
            np.asarray(kernel, np.float64),
            self._beta[chosen],
            self._gradient[self._working],
            self._lower[chosen],
            self._upper[chosen],
            # The margin under `tol` leaves room for rounding, so that the check seldom fails.
            tol=max(0.8 * self._tol, 0 if whole else _BLOCK_REDUCTION * self._gap),
            max_steps=min(_STEPS_PER_VARIABLE * len(chosen) + 20, self._max_steps - self._steps),
        )

    def accept(self, block: Block) -> None:
        """Take back the last block, solved, and bring the gradient up to date."""
        self._steps += block.steps
        if block.steps == block.max_steps and self._steps < self._max_steps:
            polish(block)
        chosen = self._active[self._working]
        change = block.beta - self._beta[chosen]
        moved = np.flatnonzero(change)
        self._stalled = not len(moved)
        gain = change @ (self._gradient[self._working] + block.gradient) / 2
        self._objectives.append(self._objectives[-1] - float(gain))
        self._beta[chosen] = block.beta
        if len(chosen) < len(self._active):
            self._gradient -= self._active_kernel().product(self._working[moved], change[moved])
        self._gradient[self._working] = block.gradient
        if self._hard_margin:
            self._refuse_touching_classes()
        elif not self._single_precision:
            self._refuse_lost_precision()

    def solution(self) -> Solution:
        """The result, once `next_block` has returned None."""
        signs, converged = self._problem.signs, self._gap <= self._tol
        free = (self._lower < self._beta) & (self._beta < self._upper)
        rising, falling = self._candidates()
        middle = (rising.max() + falling.min()) / 2
        intercept = float(self._gradient[free].mean() if free.any() else middle)
        decisions = signs - self._gradient + intercept
        objectives = np.array([*self._objectives[:-1], self._objective()])
        if not (np.isfinite(decisions).all() and np.isfinite(objectives).all()):
            raise _overflow(self._data.gram.kernel)
        if self._hard_margin and not converged and (signs * decisions <= 0).any():
            raise NotSeparableError(
                f"a hard margin (C=inf) needs separable classes, and {self._steps:,} steps found "
                "no boundary between them; use a finite C, or raise max_iter"
            )
        return Solution(self._beta, intercept, decisions, objectives, self._steps, converged)

    def _candidates(self) -> tuple[Floats, Floats]:
        """The active gradients of the variables that can rise and that can fall. Sets the gap."""
        beta = self._beta[self._active]
        rising = np.where(beta < self._active_upper, self._gradient, -np.inf)
        falling = np.where(beta > self._active_lower, self._gradient, np.inf)
        self._gap = float(rising.max() - falling.min())
        if not self._gap < math.inf:
            raise _overflow(self._data.gram.kernel)
        return rising, falling

    def _choose_working_set(self) -> Indices:
        """The worst violators each way, with free variables kept from the last set."""
        if self._fits_one_block or len(self._active) <= self._block_size:
            return np.arange(len(self._active))
        rising, falling = self._candidates()
        last = self._working
        kept = last[np.isfinite(rising[last] - falling[last])][: self._block_size // 2]
        rising[kept], falling[kept] = -np.inf, np.inf
        count = (self._block_size - len(kept)) // 2
        up = np.argpartition(-rising, count)[:count]
        falling[up[rising[up] > -np.inf]] = np.inf
        down = np.argpartition(falling, count)[:count]
        # Newest first, so that the longest-standing members are the ones to leave.
        return np.concatenate((up[rising[up] > -np.inf], down[falling[down] < np.inf], kept))

    def _shrink(self, rising: Floats, falling: Floats) -> None:
        """Set aside the variables at a bound that are part of no violating pair."""
        keep = (rising >= falling.min()) | (falling <= rising.max())
        if not self._fits_one_block and keep.mean() < _SHRINK_BELOW:
            working = (np.cumsum(keep) - 1)[self._working[keep[self._working]]]
            self._activate(self._active[keep], self._gradient[keep], working)

    def _check(self) -> None:
        """Make every variable active, with its gradient in float64."""
        rows = self._problem.rows
        if self._single_precision:
            # Such a problem is well scaled, so the last check is a sound place to start from.
            change = self._beta - self._checked_beta
            gradient = self._checked_gradient - self._data.product(rows, rows, change)
            if self._checks and np.abs(gradient[self._active] - self._gradient).max() > self._tol:
                self._single_precision = False
            self._checked_beta, self._checked_gradient = self._beta.copy(), gradient.copy()
        else:
            gradient = self._problem.signs - self._data.product(rows, rows, self._beta)
        self._checks += 1
        self._activate(np.arange(len(rows)), gradient, np.empty(0, np.intp))

    def _activate(self, active: Indices, gradient: Floats, working: Indices) -> None:
        """`gradient` is that of the active variables, and `working` has positions among them."""
        self._active, self._gradient, self._working = active, gradient, working
        self._active_lower, self._active_upper = self._lower[active], self._upper[active]
        self._cache: KernelCache | None = None

    def _active_kernel(self) -> KernelCache:
        if self._cache is None:
            rows = self._problem.rows[self._active]
            left: Matrix = self._data.left[rows]
            right: Matrix = self._data.right[rows]
            if self._single_precision:
                left, right = left.astype(np.float32), right.astype(np.float32)
            self._cache = KernelCache(self._data.gram, left, right, self._cache_bytes)
        return self._cache

    def _objective(self) -> float:
        """Valid straight after a check."""
        return float(-self._beta @ (self._problem.signs + self._gradient) / 2)

    def _refuse_lost_precision(self) -> None:
        # A decision value is a sum of terms this large, which must cancel to about 1.
        terms = np.abs(self._beta) @ self._data.diagonal[self._problem.rows]
        if terms * _DOUBLE_EPSILON > 1:
            raise NumericalError(
                f"C times the {self._data.gram.kernel.name} kernel's values is so large that "
                "rounding errors are wider than the margin; scale the features, or lower C"
            )

    def _refuse_touching_classes(self) -> None:
        # Any feasible beta names a point in each class's convex hull, 2 |w| / sum(alpha) apart.
        alpha = np.abs(self._beta)
        total = alpha.sum()
        squared_norm = 2 * (self._objectives[-1] + total)
        if squared_norm > _TOUCHING * total * (alpha @ self._data.diagonal[self._problem.rows]):
            return
        if self._data.gram.kernel.name == "sigmoid":
            raise NotSeparableError(
                "the sigmoid kernel is not positive definite on this data, so a hard margin "
                "(C=inf) has no optimum; use a finite C, or another kernel"
            )
        raise NotSeparableError(
            "a hard margin (C=inf) needs separable classes, and with this kernel they overlap "
            "or all but touch; use a finite C, another kernel, or scaled features"
        )


def _overflow(kernel: Kernel) -> NumericalError:
    lower = "degree, gamma or C" if kernel.name == "poly" else "gamma or C"
    return NumericalError(
        f"the {kernel.name} kernel overflows on this data; scale the features, or lower {lower}"
    )
