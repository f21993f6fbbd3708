"""Newton's step for two classes, when some coefficients must keep a sign.

The step goes to the least of the loss's quadratic model within the bounds. That is the free step,
pushed back by a multiplier for each bound, so the hard part has only one unknown for each.
"""

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Floats, Indices
from separatrix.models.softmax.design import flush_subnormals, tiles
from separatrix.models.softmax.hessian import rounding_error, sample_rows
from separatrix.models.softmax.objective import Objective, Point
from separatrix.models.sparse_matrix import Sparse

# Beyond so many free columns, and for sparse ones, the Hessian starts from its diagonal alone.
MAX_COUPLED = 1000
_MAX_PIVOTS = 1000
_BLOCK_PIVOTS = 3
_SLACK = 1e-12


def project(values: Floats, inverse: Floats, held: NDArray[np.bool_]) -> Floats:
    """The multipliers that take `values` to the nearest point with no negative entry.

    That point is `values + inverse @ multipliers`, and `inverse` is that of the matrix by which
    distance is measured. `held` guesses which entries end at zero. The method is block principal
    pivoting (Júdice and Pires, 1994).
    """
    held, fewest, tries = held.copy(), len(values) + 1, _BLOCK_PIVOTS
    slack = _SLACK * np.abs(values).max()
    for _ in range(_MAX_PIVOTS):
        multipliers = np.zeros(len(values))
        multipliers[held] = np.linalg.solve(inverse[np.ix_(held, held)], -values[held])
        margins = np.where(held, multipliers * inverse.diagonal(), values + inverse @ multipliers)
        if not len(wrong := np.flatnonzero(margins < -slack)):
            break
        tries = _BLOCK_PIVOTS if len(wrong) < fewest else tries - 1
        fewest = min(fewest, len(wrong))
        # Changing all at once is quick but can cycle. Changing one at a time cannot.
        held[wrong if tries >= 0 else wrong[-1]] ^= True
    return multipliers


class BoundedInverseHessian:
    """An inverse Hessian with BFGS's corrections, whose steps stay within the objective's signs."""

    def __init__(
        self,
        objective: Objective,
        point: Point,
        n_rows: int,
        dtype: type[np.float32 | np.float64],
        rng: "np.random.Generator",
    ) -> None:
        assert objective.signs is not None
        self._bounded = np.flatnonzero(objective.signs)
        self._signs = objective.signs[self._bounded]
        X = objective.design.X
        dense = X.dense if isinstance(X, Sparse) else X
        free = np.flatnonzero(objective.signs[: dense.shape[1]] == 0)[:MAX_COUPLED]
        columns = np.concatenate((self._bounded, free))
        self._coupled = np.append(columns, X.shape[1])
        rows, weights = sample_rows(objective, point, n_rows, rng)
        hessian = _hessian(objective, point.theta, dense, columns, rows, weights, dtype)
        # A standardised column has about the intercept's curvature.
        diagonal = hessian[-1, -1] * (1 - objective.ridge) + objective.ridge
        diagonal[self._coupled] = hessian.diagonal() + objective.ridge[self._coupled]
        # The projection works on the inverse, so even an exact Hessian needs this much damping.
        diagonal += rounding_error(np.float32) * (diagonal + 1e3 * point.gradient_norm) + 1e-30
        np.fill_diagonal(hessian, diagonal[self._coupled])
        self._matrix, self._diagonal = np.linalg.inv(hessian), diagonal
        self._of_bounded = self._matrix[: len(self._bounded), : len(self._bounded)].copy()
        self._corrections: list[tuple[Floats, Floats]] = []

    def update(self, before: Point, after: Point) -> None:
        step, change = (after.theta - before.theta)[0], (after.gradient - before.gradient)[0]
        if (curvature := step @ change) > 0:
            foreseen = self._times(change) / curvature
            other = (1 + change @ foreseen) / (2 * curvature) * step - foreseen
            self._corrections.append((step, other))
            half = np.outer(step[self._bounded], other[self._bounded])
            self._of_bounded += half + half.T

    def direction(self, point: Point) -> Floats:
        bounded, signs, theta = self._bounded, self._signs, point.theta[0]
        pull = -point.gradient[0]
        free = signs * (theta + self._times(pull))[bounded]
        inverse = self._of_bounded * np.outer(signs, signs)
        multipliers = project(free, inverse, (theta[bounded] == 0) & (signs * pull[bounded] < 0))
        pull[bounded] += signs * multipliers
        direction = self._times(pull)
        # Rounding must leave no coefficient on the wrong side, nor beside a bound that holds it.
        is_held = (multipliers > 0) | (signs * (theta + direction)[bounded] < 0)
        direction[bounded[is_held]] = -theta[bounded[is_held]]
        return direction[None]

    def _times(self, vector: Floats) -> Floats:
        product = vector / self._diagonal
        product[self._coupled] = self._matrix @ vector[self._coupled]
        for step, other in self._corrections:
            product += (other @ vector) * step + (step @ vector) * other
        return np.asarray(product)


def _hessian(
    objective: Objective,
    theta: Floats,
    dense: Floats,
    columns: Indices,
    rows: Indices,
    weights: Floats,
    dtype: type[np.float32 | np.float64],
) -> Floats:
    """Of the loss without its penalty, for some of the dense columns and then the intercept."""
    centre, gain = objective.design.centre[columns], objective.design.gain[columns]

    def term(part: slice) -> Floats:
        (p,) = objective.probabilities(theta, rows[part])
        Z = np.ones((len(p), len(columns) + 1), dtype)
        Z[:, :-1] = (dense[rows[part]].take(columns, axis=1) - centre) * gain
        Z *= flush_subnormals(np.sqrt(weights[part] * p * (1 - p)), dtype)[:, None]
        return np.asarray(Z.T @ Z)

    parts = objective.map_tiles(term, list(tiles(len(rows), dense.shape[1])))
    return sum(parts, np.zeros((len(columns) + 1,) * 2))
