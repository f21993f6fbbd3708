"""Mean cross-entropy with an L2 penalty, and its gradient.

    f(W, b) = sum_i share_i * -log softmax(W x_i + b)[y_i]  +  penalty / 2 * |W|^2

The shares are the row weights over their sum m, and the penalty is 1 / (C m).

The variable `theta` holds W and b in the design's coordinates: (free classes, features + 1).
Every class is free, except that of two classes the first keeps the score 0.
Scores and probabilities are (classes, rows).
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.classifier import Floats, Indices
from models.softmax.design import Design, Rows, tiles


@dataclass(frozen=True, eq=False)
class Point:
    theta: Floats
    loss: float
    gradient: Floats

    @cached_property
    def steepness(self) -> float:
        return float(np.abs(self.gradient).max())


@dataclass(frozen=True, eq=False)
class Objective:
    design: Design
    y: Indices
    n_classes: int
    shares: Floats
    penalty: float
    heartbeat: Callable[[], None] = lambda: None
    """Called for each tile of work, so that a long step can be watched and abandoned."""

    @cached_property
    def free(self) -> slice:
        return slice(1 if self.n_classes == 2 else 0, None)

    @cached_property
    def ridge(self) -> Floats:
        """The penalty's second derivative for each column of theta. Intercepts have none."""
        return np.append(self.penalty * self.design.gain**2, 0.0)

    @cached_property
    def tiles(self) -> list[slice]:
        n_rows, n_features = self.design.X.shape
        return list(tiles(n_rows, n_features + 2 * self.n_classes))

    def at(self, theta: Floats) -> Point:
        """The loss and gradient over all rows."""
        return self._evaluate(theta, self.tiles, 1.0)

    def estimate(self, theta: Floats, batch: Indices) -> Point:
        """An unbiased estimate of `at`, from a random batch of rows."""
        return self._evaluate(theta, [batch], len(self.y) / len(batch))

    def probabilities(self, theta: Floats, rows: Rows) -> Floats:
        scores = self._shifted_scores(*self._affine(theta), self.design.block(rows))
        probabilities: Floats = np.exp(scores, out=scores)
        probabilities /= probabilities.sum(axis=0)
        return probabilities

    def _evaluate(self, theta: Floats, parts: Iterable[Rows], scale: float) -> Point:
        coef, intercept = self._affine(theta)
        loss, gradient = 0.0, np.zeros(theta.shape)
        for rows in parts:
            block, shares = self.design.block(rows), self.shares[rows]
            scores = self._shifted_scores(coef, intercept, block)
            own = self.y[rows] * len(block) + np.arange(len(block))
            own_scores = scores.take(own)
            residuals = np.exp(scores, out=scores)
            totals = residuals.sum(axis=0)
            loss += shares @ (np.log(totals) - own_scores)
            residuals *= shares / totals
            residuals.ravel()[own] -= shares  # Now (P - Y) * shares.
            gradient[:, :-1] += residuals[self.free] @ block
            gradient[:, -1] += residuals[self.free].sum(axis=1)
            self.heartbeat()
        gradient[:, :-1] -= gradient[:, -1:] * self.design.block_centre
        gradient[:, :-1] *= self.design.gain
        shrinkage = self.ridge * theta
        loss = scale * loss + np.vdot(shrinkage, theta) / 2
        return Point(theta, float(loss), scale * gradient + shrinkage)

    def _affine(self, theta: Floats) -> tuple[Floats, Floats]:
        coef = theta[:, :-1] * self.design.gain
        return coef, theta[:, -1] - coef @ self.design.block_centre

    def _shifted_scores(self, coef: Floats, intercept: Floats, block: Floats) -> Floats:
        """Scores less each row's largest, so that `exp` cannot overflow."""
        scores = np.empty((self.n_classes, len(block)))
        scores[0] = 0
        np.matmul(coef, block.T, out=scores[self.free])
        scores[self.free] += intercept[:, None]
        scores -= scores.max(axis=0)
        return scores
