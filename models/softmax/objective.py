"""Mean cross-entropy with an L2 penalty, and its gradient.

    f(W, b) = sum_i weight_i * -log softmax(W x_i + b)[y_i]  +  penalty / 2 * |W|^2

The weights are the caller's, divided by their sum m, and the penalty is 1 / (C m).

The variable `theta` holds W and b in the design's coordinates: (free classes, features + 1).
Every class is free, except that of two classes the first keeps the score 0.
Scores and probabilities are (free classes, rows).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.parallel.threads import thread_map
from separatrix.models.softmax.design import Design, Rows

Part = TypeVar("Part")
Result = TypeVar("Result")

TILES_AT_ONCE = 8
# Fewer tiles than this are done sooner by one thread.
MIN_THREADED_TILES = 4


@dataclass(frozen=True, eq=False)
class Point:
    theta: Floats
    loss: float
    gradient: Floats
    row_losses: list[Floats]
    """Each row's cross-entropy, tile by tile."""
    signs: Indices | None = None

    @cached_property
    def gradient_norm(self) -> float:
        """The maximum norm. An entry counts only as far as its bound lets theta follow it."""
        gradient = self.gradient
        if self.signs is not None:
            gradient = np.where(self.signs * (self.theta - gradient) < 0, self.theta, gradient)
        return float(np.maximum(gradient.max(), -gradient.min()))


@dataclass(frozen=True, eq=False)
class Objective:
    design: Design
    y: Indices
    n_classes: int
    weights: Floats
    penalty: float
    heartbeat: Callable[[], None] = lambda: None
    """Called every few tiles, so that a long step can be cancelled."""
    signs: Indices | None = None
    """For two classes: the sign that each column of theta must keep, or 0 if it is free."""

    @cached_property
    def ridge(self) -> Floats:
        """The penalty's second derivative for each column of theta. Intercepts have none."""
        return np.append(self.penalty * self.design.gain**2, 0.0)

    @cached_property
    def tiles(self) -> list[slice]:
        return list(self.design.tiles(2 * self.n_classes))

    def map_tiles(
        self, work: Callable[[Part], Result], parts: Sequence[Part], at_once: int = TILES_AT_ONCE
    ) -> Iterator[Result]:
        """Runs on all cores, but yields in order, so that a sum always rounds the same way."""
        for first in range(0, len(parts), at_once):
            batch = parts[first : first + at_once]
            yield from (
                thread_map(work, batch) if len(parts) >= MIN_THREADED_TILES else map(work, batch)
            )
            self.heartbeat()

    def at(self, theta: Floats) -> Point:
        """The loss and gradient over all rows."""
        return self._evaluate(theta, self.tiles, 1.0)

    def clipped(self, theta: Floats) -> Floats:
        """With zeros for the entries of the wrong sign."""
        return theta if self.signs is None else np.where(self.signs * theta < 0, 0, theta)

    def estimate(self, theta: Floats, batch: Indices) -> Point:
        """An unbiased estimate of `at`, from a random batch of rows."""
        return self._evaluate(theta, [batch], len(self.y) / len(batch))

    def probabilities(self, theta: Floats, rows: Rows) -> Floats:
        """The probabilities of the free classes."""
        coef, intercept = self._affine(theta)
        scores: Floats = coef @ self.design.block(rows).T + intercept
        if len(scores) == 1:
            return np.asarray(1 / (1 + np.exp(np.minimum(-scores, 700))))
        scores -= scores.max(axis=0)
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=0)
        return scores

    def _evaluate(self, theta: Floats, parts: Sequence[Rows], scale: float) -> Point:
        coef, intercept = self._affine(theta)

        def terms(rows: Rows) -> tuple[Floats, float, Floats, Floats]:
            block, weights = self.design.block(rows), self.weights[rows]
            scores = coef @ block.T
            scores += intercept
            losses, residuals = cross_entropy(scores, self.y[rows], weights)
            return losses, float(weights @ losses), residuals @ block, residuals.sum(axis=1)

        loss, gradient, row_losses = 0.0, np.zeros(theta.shape), []
        for losses, subtotal, by_coef, by_intercept in self.map_tiles(terms, parts):
            row_losses.append(losses)
            loss += subtotal
            gradient[:, :-1] += by_coef
            gradient[:, -1] += by_intercept
        gradient[:, :-1] -= gradient[:, -1:] * self.design.block_centre
        gradient[:, :-1] *= self.design.gain
        penalty_gradient = self.ridge * theta
        loss = scale * loss + float(np.vdot(penalty_gradient, theta)) / 2
        return Point(theta, loss, scale * gradient + penalty_gradient, row_losses, self.signs)

    def _affine(self, theta: Floats) -> tuple[Floats, Floats]:
        """Coefficients and a column of intercepts for the design's blocks."""
        coef = theta[:, :-1] * self.design.gain
        return coef, (theta[:, -1] - coef @ self.design.block_centre)[:, None]


def cross_entropy(scores: Floats, y: Indices, weights: Floats) -> tuple[Floats, Floats]:
    """Each row's cross-entropy, and (P - Y) * weights. Overwrites the scores."""
    return (_logistic_loss if len(scores) == 1 else _softmax_loss)(scores, y, weights)


def _softmax_loss(scores: Floats, y: Indices, weights: Floats) -> tuple[Floats, Floats]:
    scores -= scores.max(axis=0)  # So that exp cannot overflow.
    own = y * len(y) + np.arange(len(y))
    own_scores = scores.take(own)
    residuals = np.exp(scores, out=scores)
    totals = residuals.sum(axis=0)
    residuals *= weights / totals
    residuals.put(own, residuals.take(own) - weights)
    return np.log(totals) - own_scores, residuals


def _logistic_loss(scores: Floats, y: Indices, weights: Floats) -> tuple[Floats, Floats]:
    """`_softmax_loss` for two classes, the first with the score 0, in half the work."""
    signs = 1.0 - 2.0 * y
    errors = signs * scores[0]  # Positive where the wrong class leads.
    odds = np.exp(-np.abs(errors))
    totals = 1 + odds
    wrong_class = np.maximum(odds, errors > 0) / totals
    return np.log(totals) + np.maximum(errors, 0), (wrong_class * signs * weights)[None]
