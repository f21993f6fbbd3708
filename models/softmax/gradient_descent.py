"""Plain gradient descent at a fixed rate, on all rows at once or on shuffled mini-batches."""

import math
from collections.abc import Iterator

import numpy as np

from separatrix.models.errors import NumericalError
from separatrix.models.softmax.objective import Objective, Point
from separatrix.models.softmax.params import SoftmaxParams


def gradient_descent(
    objective: Objective, point: Point, params: SoftmaxParams, rng: "np.random.Generator"
) -> Iterator[tuple[Point, float]]:
    """Yield the point after each epoch. The method predicts no gain, so that is given as zero."""
    n_rows, rate = len(objective.y), params.learning_rate
    batch_size = params.batch_size or n_rows
    # The gradient of cross-entropy is bounded, so too large a rate seldom overflows: it ends
    # far above where it began. Early epochs may overshoot and recover, so only the last is checked.
    ceiling = 2 * max(point.loss, math.log(objective.n_classes))
    for epoch in range(1, params.max_iter + 1):
        if batch_size >= n_rows:
            theta = objective.clipped(point.theta - rate * point.gradient)
        else:
            theta, order = point.theta, rng.permutation(n_rows)
            for first in range(0, n_rows, batch_size):
                batch = order[first : first + batch_size]
                # A short last batch takes a shorter step, so that every row has the same weight.
                step = rate * len(batch) / batch_size
                theta = objective.clipped(theta - step * objective.estimate(theta, batch).gradient)
        point = objective.at(theta)
        if not math.isfinite(point.loss) or (epoch == params.max_iter and point.loss > ceiling):
            raise NumericalError(
                f"gradient descent diverged: learning_rate={rate:g} is too large for this data. "
                'Lower it, scale the features, or use solver="auto"'
            )
        yield point, 0.0
