"""The kernels, each written as one matrix product and one elementwise function.

    linear    x.z                      rbf       exp(-gamma |x - z|^2)
    poly      (gamma x.z + coef0)^d    laplacian exp(-gamma |x - z|)
    sigmoid   tanh(gamma x.z + coef0)

Constants and squared norms are added as extra columns, so that K = f(left(X) @ right(Z).T).
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Floats, Indices
from separatrix.models.parallel.threads import thread_map

KernelName = Literal["linear", "poly", "rbf", "sigmoid", "laplacian"]
DISTANCE_KERNELS = ("rbf", "laplacian")
AnyFloats = NDArray[np.floating[Any]]
"""In single or double precision."""
Lifted = Any
"""Rows from `left` or `right`: an array, or `Sparse` if they came from a `SparseGram`."""

MAX_DEGREE = 100

# A tile stays in the processor's cache between the product, the function and the weighted sum.
_TILE_BYTES = 2**19
_TILE_ROWS = 256
# Past this value of gamma |x|^2, expanding |x - z|^2 into products cancels too many digits.
_EXPANSION_LIMIT = {"rbf": 1e6, "laplacian": 1e3}
# A square root would turn a rounding error of 1e-16 between equal rows into 1e-8, so squared
# distances this small, relative to the largest, count as zero.
ROUNDING = 1e-14
_SINGLE_ROUNDING = 1e-6


@dataclass(frozen=True)
class Kernel:
    name: KernelName
    gamma: float
    degree: int
    coef0: float

    @property
    def distance_factor(self) -> float:
        """What multiplies a squared distance."""
        return self.gamma * self.gamma if self.name == "laplacian" else self.gamma


class Gram:
    """Evaluates a kernel accurately for rows that lie near those of `reference`."""

    def __init__(self, kernel: Kernel, reference: Floats) -> None:
        self.kernel = kernel
        # Moving the origin changes no distance, and only the intercept of a linear SVM.
        movable = kernel.name in ("linear", *DISTANCE_KERNELS) and len(reference) > 0
        self.origin = reference.mean(axis=0) if movable else np.zeros(reference.shape[1])
        # The largest gamma |x - origin|^2, which bounds the cancellation error.
        farthest = float(_squared_norms(reference - self.origin).max(initial=0))
        self.reach = kernel.distance_factor * farthest
        self.by_differences = self.reach > _EXPANSION_LIMIT.get(kernel.name, np.inf)

    def left(self, X: Any) -> Lifted:
        if self.by_differences:
            return X
        if self.kernel.name == "linear":
            return X - self.origin
        n_features = X.shape[1]
        lifted = np.ones((len(X), n_features + (2 if self.kernel.name in DISTANCE_KERNELS else 1)))
        moved = np.subtract(X, self.origin, out=lifted[:, :n_features])
        if self.kernel.name in DISTANCE_KERNELS:
            moved *= self.kernel.distance_factor**0.5
            lifted[:, -1] = _squared_norms(moved)
        return lifted

    def right(self, X: Any) -> Lifted:
        lifted = self.left(X)
        if self.by_differences or self.kernel.name == "linear":
            return lifted
        return self._mirrored(lifted)

    def _mirrored(self, lifted: Floats) -> Floats:
        """Turns rows from `left` into those of `right`, in place."""
        if self.kernel.name in DISTANCE_KERNELS:
            lifted[:, :-2] *= 2
            lifted[:, -2] = -lifted[:, -1]
            lifted[:, -1] = -1
        else:
            lifted[:, :-1] *= self.kernel.gamma
            lifted[:, -1] = self.kernel.coef0
        return lifted

    def matrix(self, left: Lifted, right: Lifted) -> AnyFloats:
        """Every kernel value, for sets small enough to hold them."""
        if not self.by_differences:
            return self._finish(left @ right.T)
        distances = np.zeros((len(left), len(right)), left.dtype)
        for x, z in zip(left.T, right.T, strict=True):
            distances += np.subtract.outer(x, z) ** 2
        return self._finish(-self.kernel.distance_factor * distances)

    def diagonal(self, left: Lifted, right: Lifted) -> AnyFloats:
        if self.kernel.name in DISTANCE_KERNELS:
            return np.ones(len(left))
        return self._finish(self.row_products(left, right))

    def row_products(self, left: Lifted, right: Lifted) -> Floats:
        """Each row's left times its own right."""
        return np.asarray(np.vecdot(left, right))

    def magnitudes(self, left: Lifted, right: Lifted) -> Floats:
        """`row_products`, if no term were to cancel another."""
        return self.row_products(np.abs(left), np.abs(right))

    def is_finite(self, lifted: Lifted) -> bool:
        return bool(np.isfinite(lifted).all())

    def origin_products(self, left: Lifted) -> Floats:
        """For the linear kernel: each moved row times the origin."""
        return np.asarray(left @ self.origin)

    def product(self, left: Lifted, right: Lifted, weights: AnyFloats) -> Floats:
        """`matrix(left, right) @ weights`, a tile at a time."""
        if self.kernel.name == "linear":
            return np.asarray(left @ (right.T @ weights), np.float64)
        entries = _TILE_BYTES // left.itemsize
        if len(left) * len(right) <= entries:
            return np.asarray(self.matrix(left, right) @ weights, np.float64)
        width = min(len(right), entries // min(len(left), _TILE_ROWS))
        result = np.zeros((len(left), *weights.shape[1:]))

        def add_strip(rows: slice) -> None:
            for columns in even_slices(len(right), width):
                result[rows] += self.matrix(left[rows], right[columns]) @ weights[columns]

        thread_map(add_strip, even_slices(len(left), entries // width))
        return result

    def _finish(self, products: AnyFloats) -> AnyFloats:
        match self.kernel.name:
            case "rbf":
                np.exp(products, out=products)
            case "laplacian":
                rounding = ROUNDING if products.itemsize == 8 else _SINGLE_ROUNDING
                floor = 0 if self.by_differences else rounding * (1 + self.reach)
                np.maximum(np.subtract(-floor, products, out=products), 0, out=products)
                np.exp(np.negative(np.sqrt(products, out=products), out=products), out=products)
            case "sigmoid":
                np.tanh(products, out=products)
            case "poly":
                return _power(products, self.kernel.degree)
        return products


def take(lifted: Lifted, rows: Indices) -> Lifted:
    """`lifted[rows]`, which for an array is faster this way."""
    return lifted.take(rows, axis=0) if isinstance(lifted, np.ndarray) else lifted[rows]


def even_slices(length: int, most: int) -> list[slice]:
    """Cuts a range into as few parts as hold at most `most` each, all of about one size."""
    count = -(-length // most)
    return [slice(length * part // count, length * (part + 1) // count) for part in range(count)]


def _squared_norms(X: Floats) -> Floats:
    return np.asarray(np.vecdot(X, X))


def _power(base: AnyFloats, exponent: int) -> AnyFloats:
    """By repeated squaring, which is many times faster than `np.power`."""
    if exponent < 2:
        return base if exponent else np.ones_like(base)
    result = _power(base * base, exponent // 2)
    if exponent % 2:
        result *= base
    return result
