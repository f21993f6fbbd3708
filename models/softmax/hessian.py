"""The objective's second derivative, as a matrix or as an operator.

    H = sum_i weight_i * (diag(p_i) - p_i p_i^T) (x) z_i z_i^T  +  diag(ridge)

It only gives the steps their direction. Loss and gradient always come from every row in float64,
so a sampled or float32 Hessian can cost steps, but cannot move the optimum.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from separatrix.models.arrays import Floats, Indices
from separatrix.models.softmax.design import flush_subnormals, tiles
from separatrix.models.softmax.objective import TILES_AT_ONCE, Objective, Point
from separatrix.models.softmax.products import SparseProducts

# Each tile yields a whole matrix, so above this many unknowns only two run at once.
LARGE_HESSIAN = 1000


def sample_rows(
    objective: Objective, point: Point, size: int, rng: "np.random.Generator"
) -> tuple[Indices, Floats]:
    """About `size` rows, and weights with which they estimate the Hessian without bias.

    A row's probability is proportional to a bound on the trace of its term. A uniform sample would
    mostly take rows that are classified with certainty, and miss the few with a rare feature.
    """
    if size >= len(objective.y):
        return np.arange(len(objective.y)), objective.weights
    uncertainty = np.concatenate(point.row_losses).clip(1e-16, 0.5)
    inclusion = objective.weights * objective.design.squared_norms * uncertainty
    inclusion *= size / inclusion.sum()
    chosen = np.flatnonzero(rng.random(len(inclusion)) < inclusion)
    return chosen, objective.weights[chosen] / np.minimum(inclusion[chosen], 1)


def dense_hessian(
    objective: Objective, theta: Floats, rows: Indices, weights: Floats, dtype: DTypeLike
) -> Floats:
    """The Hessian with respect to the flattened theta, from the given rows."""
    n_free, width = theta.shape

    def terms(part: slice) -> tuple[NDArray[Any] | float, NDArray[Any]]:
        p = objective.probabilities(theta, rows[part])
        Z = objective.design.take(rows[part], dtype)
        if n_free == 1:
            Z *= flush_subnormals(np.sqrt(weights[part] * p * (1 - p)), dtype).T
            return 0.0, Z.T @ Z
        Zt = np.ascontiguousarray(Z.T)
        outer = flush_subnormals(np.sqrt(weights[part]) * p, dtype)[:, None] * Zt
        outer = outer.reshape(theta.size, -1)
        # A class's own block is found directly, since p - p^2 cancels when p is near 1.
        own = flush_subnormals(weights[part] * p * (1 - p), dtype)[:, None] * Zt
        return outer @ outer.T, own.reshape(theta.size, -1) @ Z

    hessian = np.zeros((theta.size, theta.size))
    own_blocks = np.zeros((n_free, width, width))
    at_once = TILES_AT_ONCE if theta.size <= LARGE_HESSIAN else 2
    for between, within in objective.map_tiles(terms, list(tiles(len(rows), theta.size)), at_once):
        hessian -= between
        own_blocks += within.reshape(own_blocks.shape)
    each = np.arange(n_free)
    hessian.reshape(theta.shape * 2)[each, :, each] = own_blocks + np.diag(objective.ridge)
    return hessian


class HessianOperator:
    """Products with the Hessian at theta, in memory proportional to the data's."""

    def __init__(self, objective: Objective, theta: Floats, Z: list[NDArray[Any]]) -> None:
        """Z is the design, split into the objective's tiles."""
        self._objective = objective
        self.dtype = Z[0].dtype
        self._tiles = []
        self._variances = []
        for rows, tile in zip(objective.tiles, Z, strict=True):
            p = objective.probabilities(theta, rows)
            weights = objective.weights[rows]
            variances = weights * p * (1 - p)
            weighted = variances if len(p) == 1 else weights * p
            self._tiles.append(
                (tile, flush_subnormals(p, tile.dtype), flush_subnormals(weighted, tile.dtype))
            )
            self._variances.append(flush_subnormals(variances.mean(axis=0), tile.dtype))
            objective.heartbeat()

    def mean_diagonal(self) -> Floats:
        """The diagonal of `mean_block`, at a fraction of the cost."""
        diagonal = self._objective.ridge.copy()
        for (tile, _, _), variances in zip(self._tiles, self._variances, strict=True):
            diagonal += np.einsum("n,nj,nj->j", variances, tile, tile)
        return diagonal

    def mean_block(self) -> Floats:
        """The mean over the classes of each one's own block, features by features."""
        block = np.diag(self._objective.ridge)
        for (tile, _, _), variances in zip(self._tiles, self._variances, strict=True):
            scaled = tile * np.sqrt(variances)[:, None]
            block += scaled.T @ scaled
            self._objective.heartbeat()
        return block

    def __matmul__(self, direction: Floats) -> Floats:
        cast = direction.astype(self.dtype)

        def term(part: tuple[NDArray[Any], ...]) -> NDArray[Any]:
            tile, p, weighted = part
            change = np.ascontiguousarray((tile @ cast.T).T)
            if len(p) > 1:
                change -= np.einsum("kn,kn->n", p, change)
            change *= weighted
            return np.asarray(change @ tile)

        return sum(self._objective.map_tiles(term, self._tiles), self._objective.ridge * direction)


class SparseHessianOperator:
    """The same products, on sparse rows."""

    def __init__(self, objective: Objective, theta: Floats, products: SparseProducts) -> None:
        self._ridge, self._products = objective.ridge, products
        self._p = p = objective.probabilities(theta, slice(None))
        self._variances = objective.weights * p * (1 - p)
        self._weighted = self._variances if len(p) == 1 else objective.weights * p
        self.dtype = np.dtype(np.float64)

    def mean_diagonal(self) -> Floats:
        variances = self._variances.mean(axis=0, keepdims=True)
        squares = self._products.squared.add_sums(variances, np.zeros((len(self._ridge), 1)))
        return np.asarray(self._ridge + np.maximum(squares[:, 0], 0))

    def __matmul__(self, direction: Floats) -> Floats:
        change = self._products.scores(direction.T)
        if len(change) > 1:
            change -= np.einsum("kn,kn->n", self._p, change)
        return self._products.add_sums(change * self._weighted, (self._ridge * direction).T).T


def rounding_error(dtype: DTypeLike) -> float:
    """A generous bound on the relative error of a Hessian computed in this type."""
    return 1e-6 if dtype == np.float32 else 1e-12
