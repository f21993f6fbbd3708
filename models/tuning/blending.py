"""Whether held-out rows show a real gain from blending two models, and in what proportion."""

from dataclasses import replace

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.evaluation.outcome import Outcome, as_loss
from separatrix.models.pipeline import blend
from separatrix.models.tuning.goal import Goal

WEIGHTS = [tenths / 10 for tenths in range(10, 0, -1)]
# A blend is slower to fit and to serve, so it must remove this fraction of the log loss, and by
# this many standard errors. The fraction grows with a long table, as the SVM's cost does.
MIN_GAIN = 0.005
MIN_STANDARD_ERRORS = 1
LONG_TABLE_ROWS = 10_000


def blend_weight(
    best: Outcome, other: Outcome, row_weights: Floats | None, goal: Goal, table_rows: int
) -> float:
    """The weight of the better model, which is 1 if it is best left alone."""
    first, second, y = best.probabilities, other.probabilities, best.y
    if first is None or second is None:
        return 1.0

    def losses(weight: float) -> Floats:
        chosen = blend(first, second, weight)[np.arange(len(y)), y]
        return np.asarray(
            -np.log(np.maximum(chosen, 1e-16)) * (1 if row_weights is None else row_weights)
        )

    by_weight = {weight: losses(weight) for weight in WEIGHTS}
    weight = min(by_weight, key=lambda each: by_weight[each].sum())
    gains = by_weight[1] - by_weight[weight]
    error = gains.std() / np.sqrt(len(y))
    least = MIN_GAIN * max(1, table_rows / LONG_TABLE_ROWS)
    if gains.mean() <= max(least * by_weight[1].mean(), MIN_STANDARD_ERRORS * error):
        return 1.0

    # A metric that the user named must not get worse either.
    probabilities, metric = blend(first, second, weight), goal.ranking_metric
    classified = probabilities.argmax(axis=1), probabilities
    predicted = goal.cutoff.apply(classified)[0] if goal.cutoff else classified[0]
    blended = replace(best, predicted=predicted, probabilities=probabilities)
    before, after = (
        as_loss(each.score(metric, row_weights) or 0, metric) for each in (best, blended)
    )
    return weight if after <= before else 1.0
