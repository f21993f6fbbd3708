"""`increasing` and `decreasing`: what they rule out, and whether the data agree with them.

Only softmax can keep them. Its log-odds are a sum of terms, each of which is made to move one way
with every constrained number, and whose coefficients are held to the matching signs.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.columns.origin import Origin
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.samples import Samples
from separatrix.models.messages import Notice, setting
from separatrix.models.pipeline import Pipeline
from separatrix.models.progress import Progress
from separatrix.models.recipe import Recipe
from separatrix.models.tuning.goal import Goal

# Up to 84 pairs of ranges are compared, so the bar is high for any one of them.
STANDARD_ERRORS = 3.5
_BINS = 8
_MAX_ROWS = 20_000
# Keeps the log-odds finite in a bin that has one class only.
_RIDGE = 0.1
_NEWTON_STEPS = 20


def constrained(
    samples: Samples, goal: Goal, origin: Origin, options: Recipe
) -> tuple[Samples, Goal]:
    """The rows with their directions, and the goal without what cannot keep them."""
    if not (origin.increasing or origin.decreasing):
        return samples, goal
    option = "increasing" if origin.increasing else "decreasing"
    if goal.cutoff is None:
        message = f"{option} is for two classes, and the target has {len(samples.classes)}"
        fix = setting(option, None, "to no columns")
        raise InvalidInputError.at([option], message, fix)
    if "softmax" not in goal.params:
        cause = f"only softmax can guarantee {option}"
        if options.algorithm == "svm":
            fix = setting("algorithm", "auto")
            raise InvalidInputError.at(["algorithm"], f"{cause}, and the SVM cannot", fix)
        if options.basis == "ramps":
            fix = setting("basis", "auto")
            raise InvalidInputError.at(["basis"], f"{cause}, and basis=ramps is the SVM's", fix)
        fix = setting("params", None, "to those of softmax")
        raise InvalidInputError.at(["params"], f"{cause}, and params are those of the SVM", fix)
    up = 1 if goal.cutoff.positive else -1
    directions = dict.fromkeys(origin.increasing, up) | dict.fromkeys(origin.decreasing, -up)
    goal = replace(goal, params={"softmax": goal.params["softmax"]})
    return replace(samples, directions=directions), goal


def check_directions(
    samples: Samples,
    goal: Goal,
    held_out: Sequence[tuple[Pipeline, Indices]],
    progress: Progress,
) -> list[Notice]:
    """A warning for each constraint that the held-out rows clearly go against.

    In each range of the number, its effect is the one that the model gives it, plus the shift in
    log-odds that would fit the held-out rows there best. That sum is free to go the wrong way.
    """
    if not (samples.directions and goal.cutoff):
        return []
    stride = -(-sum(len(rows) for _, rows in held_out) // _MAX_ROWS)
    parts = [(pipeline, samples.take(rows[::stride])) for pipeline, rows in held_out]
    rows = np.concatenate([rows[::stride] for _, rows in held_out])
    groups = rows if goal.splitter.groups is None else goal.splitter.groups[rows]
    weights = np.ones(len(rows)) if samples.weights is None else samples.weights[rows]
    log_odds = np.concatenate([pipeline.decision(part.raw, part.bags) for pipeline, part in parts])
    warnings = []
    for index, direction in samples.directions_by_position().items():
        progress()
        values = samples.raw[rows, index]
        if not (used := ~np.isnan(values) & np.isfinite(log_odds)).any():
            continue
        median = np.median(values[used])
        at_median = np.concatenate([_log_odds_at(*part, index, median) for part in parts])
        bins = _bins(values[used])
        fitted = np.bincount(bins, log_odds[used] - at_median[used]) / np.bincount(bins)
        shifts, variances = _shifts(
            bins, samples.y[rows[used]], log_odds[used], weights[used], groups[used]
        )
        # The model's own effect can seem to fall only because the bins hold different rows.
        effects = np.maximum.accumulate(direction * fitted) + direction * shifts
        if reversal := _clearest_fall(effects, variances):
            name, positive = samples.features[index].name, goal.cutoff.positive
            option = "increasing" if (direction > 0) == bool(positive) else "decreasing"
            lower, higher = (_range(values[used][np.isin(bins, each)]) for each in reversal)
            cause = (
                f"{name} is held to be {option}, but other things being equal, held-out rows are "
                f"clearly {'less' if option == 'increasing' else 'more'} often "
                f"{samples.classes[positive]} where it is {higher} than where it is {lower}"
            )
            remedy = setting(option, None, f"without {name}, unless the rule must hold regardless")
            warnings.append(
                Notice.of("constraint_fights_data", cause, remedy, column=name, direction=option)
            )
    return warnings


def _log_odds_at(pipeline: Pipeline, rows: Samples, index: int, value: float) -> Floats:
    raw = rows.raw.copy()
    raw[:, index] = value
    return pipeline.decision(raw, rows.bags)


def _bins(values: Floats) -> Indices:
    """About equally many rows in each, unless the values are few enough to get one each."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(counts) <= _BINS:
        return codes
    middles = (counts.cumsum() - counts / 2) / len(values)
    return np.unique_inverse((middles * _BINS).astype(np.intp))[1][codes]


def _shifts(
    bins: Indices, y: Indices, log_odds: Floats, weights: Floats, groups: Indices
) -> tuple[Floats, Floats]:
    """What each bin should add to the log-odds, and the variance of that estimate."""
    weights, shifts = weights / weights.mean(), np.zeros(bins.max() + 1)
    for _ in range(_NEWTON_STEPS):
        p = (1 + np.tanh((log_odds + shifts[bins]) / 2)) / 2
        residuals, curvatures = weights * (y - p), weights * p * (1 - p)
        information = np.bincount(bins, curvatures) + _RIDGE
        shifts += np.clip((np.bincount(bins, residuals) - _RIDGE * shifts) / information, -1, 1)
    # A group's rows may err together, and then they are less evidence than their number suggests.
    cells, cell_of = np.unique_inverse(groups * _BINS + bins)
    observed = np.bincount(cells % _BINS, np.bincount(cell_of, residuals) ** 2)
    expected = np.bincount(bins, weights * curvatures) + _RIDGE
    return shifts, np.maximum(observed, expected) / information**2


def _clearest_fall(effects: Floats, variances: Floats) -> tuple[range, range] | None:
    """Two adjoining runs of bins, of which the higher has a clearly lower effect."""
    best, found = STANDARD_ERRORS, None
    for first, middle, last in combinations(range(len(effects) + 1), 3):
        runs = range(first, middle), range(middle, last)
        (before, one), (after, other) = (
            np.average(effects[run], weights=1 / variances[run], returned=True) for run in runs
        )
        if (fall := (before - after) / np.sqrt(1 / one + 1 / other)) > best:
            best, found = fall, runs
    return found


def _range(values: Floats) -> str:
    return " to ".join(f"{end:,.8g}" for end in np.unique([values.min(), values.max()]))
