"""What the solver is given and what it gives back. `dual.py` states the problem."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.errors import NumericalError
from separatrix.models.parallel.threads import thread_map
from separatrix.models.sparse_matrix import Matrix
from separatrix.models.svm.kernels import AnyFloats, Kernel, Lifted, even_slices, take
from separatrix.models.svm.sparse_kernels import gram_of

Precision = type[np.float32] | type[np.float64]

# Reading a precomputed kernel value is about this many times faster than computing it.
LOOKUP_SPEEDUP = 8

_VALUES_PER_CHUNK = 2**17
_ROWS_PER_STRIP = 96
_VALUES_PER_HEARTBEAT = 2**25
# Float32 resolves a gradient of about 1 no better than this, with room to spare.
_MIN_SINGLE_TOL = 1e-5
# The Laplacian kernel's square root magnifies the error between nearly equal rows.
_MIN_LAPLACIAN_TOL = 1e-2


class TrainingSet:
    """Rows prepared for a kernel, shared by every problem on them.

    `heartbeat` is called throughout a long product, and may raise to cancel it.
    """

    def __init__(self, kernel: Kernel, X: Matrix, heartbeat: Callable[[], None]) -> None:
        self._heartbeat = heartbeat
        self._matrix: AnyFloats | None = None
        self.gram = gram_of(kernel, X)
        self.left, self.right = self.gram.left(X), self.gram.right(X)
        self.diagonal = np.abs(self.gram.diagonal(self.left, self.right))
        terms = self.gram.magnitudes(self.left, self.right)
        if not np.isfinite(self.diagonal).all() or not self.gram.is_finite(self.right):
            raise overflow(kernel)
        if kernel.name == "poly":
            terms = kernel.degree * terms**kernel.degree
        self.sizes: Floats = np.sqrt(1 + terms)
        """Rounding moves K[i, j] by about `sizes[i] * sizes[j]` times the precision's epsilon."""

    def __getstate__(self) -> dict[str, object]:
        """Leave out the heartbeat, which cannot be pickled, and the float32 copies."""
        state = vars(self) | {"_heartbeat": _no_heartbeat}
        state.pop("_single", None)
        return state

    @property
    def nbytes(self) -> int:
        return 2 * int(self.left.nbytes) + (0 if self._matrix is None else self._matrix.nbytes)

    def precision(self, costs: Floats, tol: float) -> Precision:
        """Float32, if the rounding error of one row's term in a gradient is under `tol`."""
        least = _MIN_LAPLACIAN_TOL if self.gram.kernel.name == "laplacian" else _MIN_SINGLE_TOL
        fine = tol >= least and self._single_error * costs.max() < tol
        return np.float32 if fine else np.float64

    def precompute_matrix(self) -> None:
        """Keep the whole kernel matrix in float32, for many fits. It is symmetric."""
        if self._single_error == np.inf:
            return
        left, right = self._single
        matrix = np.empty((len(left), len(left)), np.float32)

        def fill(part: slice) -> None:
            strip = self.gram.matrix(left[: part.stop], right[part])
            matrix[: part.stop, part], matrix[part, : part.stop] = strip, strip.T
            self._heartbeat()

        thread_map(fill, even_slices(len(left), _ROWS_PER_STRIP))
        self._matrix = matrix

    def square(self, rows: Indices, precision: Precision) -> AnyFloats:
        """`K[rows, rows]`."""
        left, right = self.lefts(rows, precision), self.rights(rows, precision)
        if len(rows) ** 2 <= _VALUES_PER_CHUNK // 2:
            return self.gram.matrix(left, right)
        held = self._matrix if self.uses_matrix(len(rows), precision) else None
        square = np.empty((len(rows), len(rows)), left.dtype)

        def fill(part: slice) -> None:
            if held is None:
                square[part] = self.gram.matrix(left[part], right)
            else:
                square[part] = held.take(rows[part], axis=0).take(rows, axis=1)
            self._heartbeat()

        thread_map(fill, even_slices(len(rows), _ROWS_PER_STRIP))
        return square

    def uses_matrix(self, n_rows: int, precision: Precision) -> bool:
        """Whether to read the precomputed matrix, which can only be done by whole rows."""
        held = self._matrix is not None and precision is np.float32
        return held and n_rows * LOOKUP_SPEEDUP > len(self.left)

    def lefts(self, rows: Indices, precision: Precision) -> Lifted:
        return take(self._single[0] if precision is np.float32 else self.left, rows)

    def rights(self, rows: Indices, precision: Precision) -> Lifted:
        return take(self._single[1] if precision is np.float32 else self.right, rows)

    def product(
        self, rows: Indices, columns: Indices, weights: Floats, precision: Precision
    ) -> Floats:
        """`K[rows, columns] @ weights`."""
        used = np.flatnonzero(weights != 0)
        if not len(used):
            return np.zeros(len(rows))
        if self.uses_matrix(len(rows), precision):
            return self._matrix_product(columns[used], weights[used].astype(np.float32))[rows]
        right = self.rights(columns[used], precision)
        factors = weights[used].astype(right.dtype)
        height = max(1, _VALUES_PER_HEARTBEAT // len(used))
        if self.gram.kernel.name == "linear" or len(rows) <= height:
            return self.gram.product(self.lefts(rows, precision), right, factors)
        parts = []
        for part in np.array_split(rows, 1 + len(rows) // height):
            parts.append(self.gram.product(self.lefts(part, precision), right, factors))
            self._heartbeat()
        return np.concatenate(parts)

    def rounding(self, columns: Indices, weights: Floats, precision: Precision) -> float:
        """Times a row's size, the error of `product` if every term were rounded the same way."""
        return float(np.finfo(precision).eps) * float(np.abs(weights) @ self.sizes[columns])

    def _matrix_product(self, columns: Indices, weights: AnyFloats) -> Floats:
        assert self._matrix is not None
        sums = np.zeros(len(self._matrix))
        for part in even_slices(len(columns), max(1, _VALUES_PER_CHUNK // len(sums))):
            sums += weights[part] @ self._matrix.take(columns[part], axis=0)
        return sums

    @cached_property
    def _single(self) -> tuple[Lifted, Lifted]:
        return self.left.astype(np.float32), self.right.astype(np.float32)

    @cached_property
    def _single_error(self) -> float:
        """Roughly how wrong a typical kernel value is in float32."""
        if self.gram.kernel.name == "linear" or self.gram.reach > 1e5 or self.sizes.max() > 1e10:
            return np.inf
        return float(np.finfo(np.float32).eps) * float(np.mean(self.sizes**2))


@dataclass(frozen=True)
class DualPoint:
    """A feasible beta."""

    beta: Floats
    sums: Floats
    """`K @ beta`."""
    rounding: float
    """`TrainingSet.rounding`, added up over the products that went into `sums`."""


@dataclass(frozen=True)
class DualProblem:
    data: TrainingSet
    rows: Indices
    signs: Floats
    costs: Floats
    start: DualPoint | None = None
    exact_vectors: int = 0
    """With up to this many support vectors, all are checked, which makes the objective exact."""


@dataclass(frozen=True)
class Solution(DualPoint):
    intercept: float
    objectives: Floats
    """The negated dual objective, at the start and after each working set."""
    steps: int
    converged: bool

    @property
    def decisions(self) -> Floats:
        return self.sums + self.intercept


def _no_heartbeat() -> None:
    pass


def overflow(kernel: Kernel) -> NumericalError:
    lower = "degree, gamma or C" if kernel.name == "poly" else "gamma or C"
    return NumericalError(
        f"the {kernel.name} kernel overflows on this data; scale the features, or lower {lower}"
    )
