"""One two-class dual problem, solved a working set at a time.

With labels y = +-1 and beta = y * alpha:

    maximise    y.beta - beta.K.beta / 2
    subject to  sum(beta) = 0  and  0 <= y * beta <= cost

The gradient is y - K.beta. A point is optimal when no variable that can rise has a larger
gradient than one that can fall; the largest such difference is the gap.
"""

import math

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.errors import NotSeparableError, NumericalError
from separatrix.models.svm.cache import KernelCache
from separatrix.models.svm.newton import newton_steps
from separatrix.models.svm.problem import DualPoint, DualProblem, Solution, overflow
from separatrix.models.svm.smo import Block, barrier

_BLOCK_SIZE = 384
_SMALL_BLOCK_SIZE = 128
_SMALL_PROBLEM = 4000
_STEPS_PER_VARIABLE = 2
# A block is solved only to this fraction of the gap, since later blocks change its gradients.
_BLOCK_REDUCTION = 0.35
_GROW_EVERY = 8
_SHRINK_EVERY = 2
_SHRINK_BELOW = 0.7
_EARLY_GAP = 1.0
_KEPT_FRACTION = 0.25
_MAX_VERIFICATIONS = 30
_ROUNDING_ALLOWANCE = 4
# Classes count as touching when their squared distance is this small beside the kernel's values.
_TOUCHING = 1e-13
_DOUBLE_EPSILON = float(np.finfo(np.float64).eps)


class Dual:
    """A round is `select_working_set`, `block`, then `accept` and `update_gradient`.

    It updates the gradients of only the active variables, perhaps in float32. Before it stops, it
    recomputes in float64 every gradient whose rounding error could hide a violation.
    """

    def __init__(
        self,
        problem: DualProblem,
        tol: float,
        max_steps: int,
        cache_bytes: float,
        largest_block: int,
    ) -> None:
        self._problem, self._data = problem, problem.data
        self._tol, self._max_steps, self._cache_bytes = tol, max_steps, cache_bytes
        n = len(problem.rows)
        self._largest_block = largest_block
        self._block_size = _BLOCK_SIZE if n > _SMALL_PROBLEM else _SMALL_BLOCK_SIZE
        self._fits_one_block = n <= _BLOCK_SIZE
        self._precision = self._data.precision(problem.costs, tol)
        if self._fits_one_block:
            self._precision = np.float64
        self._block_precision = self._precision
        self._hard_margin = bool(np.isinf(problem.costs).all())
        self._lower = np.where(problem.signs > 0, 0, -problem.costs)
        self._upper = np.where(problem.signs > 0, problem.costs, 0)
        start = problem.start or DualPoint(np.zeros(n), np.zeros(n), 0)
        self._beta, self._rounding = start.beta.copy(), start.rounding
        # For each shrinking: the variables removed, their gradients, and all of beta at the time.
        self._shrunk: list[tuple[Indices, Floats, Floats]] = []
        self._cache: KernelCache | None = None
        self._steps = self._verifications = 0
        self._stalled = False
        self._activate(np.arange(n), problem.signs - start.sums, np.empty(0, np.intp))
        self._objectives = [self._objective()]
        self._gap = self._min_gap = 2.0

    @property
    def fraction_done(self) -> float:
        """The gap falls about geometrically, from 2 to the tolerance."""
        return math.log(2 / max(self._min_gap, self._tol)) / math.log(2 / self._tol)

    def select_working_set(self) -> bool:
        """Select the next working set. Returns False if the solver has finished."""
        self._update_gap()
        if self._should_stop:
            self._reconstruct_gradient()
            if self._should_stop:
                self._verify_optimality()
                exhausted = (
                    self._steps >= self._max_steps or self._verifications >= _MAX_VERIFICATIONS
                )
                if self._gap <= self._tol or exhausted:
                    return False
            self._do_shrinking()
        elif len(self._objectives) % _SHRINK_EVERY == 0:
            self._do_shrinking()
        self._min_gap = min(self._min_gap, self._gap)
        if len(self._objectives) % _GROW_EVERY == 0:
            self._grow_working_set()
        self._working = self._most_violating()
        return True

    def block(self) -> Block:
        chosen = self._active[self._working]
        whole = len(chosen) == len(self._active)
        return Block(
            self._data.square(self._problem.rows[chosen], self._block_precision),
            self._beta[chosen],
            self._gradient[self._working],
            self._lower[chosen],
            self._upper[chosen],
            # The margin under `tol` leaves room for rounding, so that verification seldom fails.
            tol=max(0.8 * self._tol, 0 if whole else _BLOCK_REDUCTION * self._gap),
            max_steps=min(_STEPS_PER_VARIABLE * len(chosen) + 20, self._max_steps - self._steps),
        )

    def accept(self, block: Block) -> None:
        """Take back the last block, solved. `update_gradient` must follow."""
        self._steps += block.steps
        if block.steps == block.max_steps and self._steps < self._max_steps:
            if self._block_precision is np.float64:
                newton_steps(block)
            self._block_precision = np.float64  # Newton steps need an accurate kernel.
        working, chosen = self._working, self._active[self._working]
        change = block.beta - self._beta[chosen]
        moved = change.nonzero()[0]
        self._stalled = not len(moved)
        gain = change @ (self._gradient[working] + block.gradient) / 2
        self._objectives.append(self._objectives[-1] - float(gain))
        self._rounding += self._data.rounding(self._problem.rows[chosen], change, self._precision)
        self._beta[chosen] = block.beta
        self._can_rise[working] = barrier(block.beta < block.upper)
        self._can_fall[working] = barrier(block.beta > block.lower)
        self._moves = working[moved], change[moved], block.gradient
        if self._hard_margin:
            self._check_separable()
        elif self._precision is np.float64:
            self._check_precision()

    def update_gradient(self) -> None:
        """This mostly releases the GIL, so several problems can run it in threads."""
        variables, changes, working_gradient = self._moves
        if self._data.uses_matrix(len(self._active), self._precision):
            rows = self._problem.rows[self._active]
            self._gradient -= self._data.product(rows, rows[variables], changes, self._precision)
        elif len(self._working) < len(self._active):
            self._gradient -= self._active_kernel().product(variables, changes)
        self._gradient[self._working] = working_gradient

    def solution(self) -> Solution:
        """The result, once `select_working_set` has returned False."""
        signs, converged = self._problem.signs, self._gap <= self._tol
        free = (self._lower < self._beta) & (self._beta < self._upper)
        middle = (self._max_rising + self._min_falling) / 2
        intercept = float(self._gradient[free].mean() if free.any() else middle)
        sums = signs - self._gradient
        decisions = sums + intercept
        objectives = np.array([*self._objectives[:-1], self._objective()])
        if not (np.isfinite(decisions).all() and np.isfinite(objectives).all()):
            raise overflow(self._data.gram.kernel)
        if self._hard_margin and not converged and (signs * decisions <= 0).any():
            raise NotSeparableError(
                f"a hard margin (C=inf) needs separable classes, and {self._steps:,} steps found "
                "no boundary between them; use a finite C, or raise max_iter"
            )
        return Solution(
            self._beta, sums, self._rounding, intercept, objectives, self._steps, converged
        )

    @property
    def _should_stop(self) -> bool:
        return self._gap <= self._tol or self._stalled or self._steps >= self._max_steps

    def _update_gap(self) -> None:
        """Find the active gradients of the variables that can rise and fall, and their gap."""
        self._rising = self._gradient + self._can_rise
        self._falling = self._gradient - self._can_fall
        self._max_rising, self._min_falling = float(self._rising.max()), float(self._falling.min())
        self._gap = self._max_rising - self._min_falling
        if not self._gap < math.inf:
            raise overflow(self._data.gram.kernel)

    def _most_violating(self) -> Indices:
        """The worst violators each way, with free variables kept from the last set."""
        if self._fits_one_block or len(self._active) <= self._block_size:
            return np.arange(len(self._active))
        rising, falling, last = self._rising, self._falling, self._working
        kept = last[rising[last] == falling[last]][: int(self._block_size * _KEPT_FRACTION)]
        rising[kept], falling[kept] = -np.inf, np.inf
        count = (self._block_size - len(kept)) // 2
        middle = (self._max_rising + self._min_falling) / 2
        up = self._violators(rising - middle, count)
        falling[up] = np.inf
        down = self._violators(middle - falling, count)
        # Newest first, so that the longest-standing members are the ones to leave.
        return np.concatenate((up, down, kept))

    def _violators(self, violations: Floats, count: int) -> Indices:
        """The worst violators, or early on a sample, since the worst are then similar rows."""
        if self._gap > _EARLY_GAP and len(pool := (violations > 0).nonzero()[0]) >= 2 * count:
            offset = len(self._objectives) % (len(pool) // count)
            sample = pool[np.arange(count) * len(pool) // count + offset]
            if (very_worst := violations.argmax()) not in sample:
                sample[0] = very_worst
            return sample
        worst = (-violations).argpartition(count)[:count]
        return worst[violations[worst] > -np.inf]

    def _grow_working_set(self) -> None:
        """Double the block if the free variables do not fit, which would slow convergence."""
        if np.count_nonzero(self._rising == self._falling) > self._block_size:
            self._block_size = max(self._block_size, min(2 * self._block_size, self._largest_block))

    def _do_shrinking(self) -> None:
        """Deactivate the variables at a bound that are part of no violating pair."""
        keep = (self._rising >= self._min_falling) | (self._falling <= self._max_rising)
        if self._fits_one_block or np.count_nonzero(keep) >= _SHRINK_BELOW * len(keep):
            return
        kept, dropped = keep.nonzero()[0], (~keep).nonzero()[0]
        self._shrunk.append((self._active[dropped], self._gradient[dropped], self._beta.copy()))
        working = kept.searchsorted(self._working[keep[self._working]])
        self._activate(self._active[kept], self._gradient[kept], working)
        self._update_gap()

    def _reconstruct_gradient(self) -> None:
        """Make every variable active, adding what has changed since it was shrunk."""
        if not self._shrunk:
            return
        rows = self._problem.rows
        gradient = np.empty(len(rows))
        gradient[self._active] = self._gradient
        while self._shrunk:
            variables, stale, beta = self._shrunk.pop()
            missed = self._data.product(rows[variables], rows, self._beta - beta, self._precision)
            gradient[variables] = stale - missed
        self._activate(np.arange(len(rows)), gradient, self._active[self._working])
        self._update_gap()

    def _verify_optimality(self) -> None:
        """Recompute the gradients that rounding could have carried across the threshold."""
        allowance = _ROUNDING_ALLOWANCE * self._rounding * self._data.sizes[self._problem.rows]
        low, high = sorted((self._max_rising, self._min_falling))
        clear = self._rising + allowance < low - self._tol
        clear &= self._falling - allowance > high + self._tol
        if np.count_nonzero(self._beta) <= self._problem.exact_vectors:
            clear &= self._beta == 0
        error = self._recompute(~clear)
        # Errors larger than expected mean that the other gradients may be wrong too.
        if error.max(initial=0) > self._tol or (error > allowance[~clear]).any():
            self._recompute(clear)
            self._precision = self._block_precision = np.float64
            self._cache = None
        self._verifications += 1
        self._stalled = False
        self._update_gap()

    def _recompute(self, which: np.ndarray) -> Floats:
        """Recompute some gradients in float64, and return their errors."""
        rows, signs = self._problem.rows, self._problem.signs
        exact = signs[which] - self._data.product(rows[which], rows, self._beta, np.float64)
        error: Floats = np.abs(exact - self._gradient[which])
        self._gradient[which] = exact
        return error

    def _activate(self, active: Indices, gradient: Floats, working: Indices) -> None:
        """`gradient` is that of the active variables, and `working` has positions among them."""
        self._active, self._gradient, self._working = active, gradient, working
        beta = self._beta[active]
        self._can_rise = barrier(beta < self._upper[active])
        self._can_fall = barrier(beta > self._lower[active])
        self._cache = None

    def _active_kernel(self) -> KernelCache:
        if self._cache is None:
            data, rows = self._data, self._problem.rows[self._active]
            left, right = data.lefts(rows, self._precision), data.rights(rows, self._precision)
            self._cache = KernelCache(data.gram, left, right, self._cache_bytes)
        return self._cache

    def _objective(self) -> float:
        """Valid while every variable is active."""
        return float(-self._beta @ (self._problem.signs + self._gradient) / 2)

    def _check_precision(self) -> None:
        # A decision value is a sum of terms this large, which must cancel to about 1.
        terms = np.abs(self._beta) @ self._data.diagonal[self._problem.rows]
        if terms * _DOUBLE_EPSILON > 1:
            raise NumericalError(
                f"C times the {self._data.gram.kernel.name} kernel's values is so large that "
                "rounding errors are wider than the margin; scale the features, or lower C"
            )

    def _check_separable(self) -> None:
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
