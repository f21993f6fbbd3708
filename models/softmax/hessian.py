"""The objective's second derivative, as a matrix or as an operator.

    H = sum_i share_i * (diag(p_i) - p_i p_i^T) (x) z_i z_i^T  +  diag(ridge)

It only steers the steps. Loss and gradient always come from every row in float64, so a sampled or
float32 Hessian can cost steps, but cannot move the optimum.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from models.classifier import Floats, Indices
from models.softmax.design import tiles
from models.softmax.objective import Objective


def sample_rows(
    objective: Objective, theta: Floats, size: int, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """About `size` rows, and shares with which they estimate the Hessian without bias.

    A row's chance follows the trace of its term. A uniform sample would waste itself on rows that
    are classified with certainty, and miss the few that have a rare feature.
    """
    if size >= len(objective.y):
        return np.arange(len(objective.y)), objective.shares
    chances = objective.shares * objective.design.squared_norms
    for rows in objective.tiles:
        p = objective.probabilities(theta, rows)
        chances[rows] *= np.maximum(1 - np.einsum("kn,kn->n", p, p), 1e-16)
        objective.heartbeat()
    chances *= size / chances.sum()
    chosen = np.flatnonzero(rng.random(len(chances)) < chances)
    return chosen, objective.shares[chosen] / np.minimum(chances[chosen], 1)


def dense_hessian(
    objective: Objective, theta: Floats, rows: Indices, shares: Floats, dtype: DTypeLike
) -> Floats:
    """The Hessian with respect to the flattened theta, from the given rows."""
    n_free, width = theta.shape
    hessian = np.zeros((theta.size, theta.size))
    own_blocks = np.zeros((n_free, width, width))
    for part in tiles(len(rows), theta.size // 4 + 1):
        p = objective.probabilities(theta, rows[part])[objective.free]
        Zt = np.ascontiguousarray(objective.design.take(rows[part], dtype).T)
        if n_free == 1:
            Zt *= _flushed(np.sqrt(shares[part] * p * (1 - p)), dtype)
            own_blocks += Zt @ Zt.T
        else:
            spread = (_flushed(np.sqrt(shares[part]) * p, dtype)[:, None] * Zt).reshape(
                -1, len(p.T)
            )
            hessian -= spread @ spread.T
            # A class's own block is found directly, since p - p^2 cancels when p is near 1.
            own = _flushed(shares[part] * p * (1 - p), dtype)[:, None] * Zt
            own_blocks += (own.reshape(theta.size, -1) @ Zt.T).reshape(own_blocks.shape)
        objective.heartbeat()
    each = np.arange(n_free)
    hessian.reshape(theta.shape * 2)[each, :, each] = own_blocks + np.diag(objective.ridge)
    return hessian


class HessianOperator:
    """Products with the Hessian at theta, in memory proportional to the data's."""

    def __init__(self, objective: Objective, theta: Floats, Z: list[NDArray[Any]]) -> None:
        """Z is the design, split into the objective's tiles."""
        self._objective = objective
        self._tiles = []
        diagonal = np.zeros(theta.shape[1])
        for rows, tile in zip(objective.tiles, Z, strict=True):
            p = objective.probabilities(theta, rows)[objective.free]
            shares = objective.shares[rows]
            variances = shares * p * (1 - p)
            diagonal += _flushed(variances.mean(axis=0), tile.dtype) @ np.square(tile)
            weighted = variances if len(p) == 1 else shares * p
            self._tiles.append((tile, _flushed(p, tile.dtype), _flushed(weighted, tile.dtype)))
            objective.heartbeat()
        self.diagonal: Floats = diagonal + objective.ridge
        """The Hessian's diagonal, averaged over the classes."""

    def __matmul__(self, direction: Floats) -> Floats:
        product = self._objective.ridge * direction
        direction = direction.astype(self._tiles[0][0].dtype)
        for tile, p, weighted in self._tiles:
            change = np.ascontiguousarray((tile @ direction.T).T)
            if len(p) > 1:
                change -= np.einsum("kn,kn->n", p, change)
            change *= weighted
            product += change @ tile
            self._objective.heartbeat()
        return product


def _flushed(values: Floats, dtype: DTypeLike) -> NDArray[Any]:
    """Cast, dropping values whose products would be subnormal: those are many times slower."""
    cast = values.astype(dtype)
    cast *= cast > 10 * np.sqrt(np.finfo(cast.dtype).tiny)
    return cast
