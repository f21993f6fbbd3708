"""Softmax's basis: curves, steps and interactions.

Wide ramps add up to a curve, a ramp between neighbouring values is a step, and a product is an
interaction. Under the L2 penalty, a term's weight says how large an effect is expected.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.basis.boosting import BINS, Findings
from separatrix.models.basis.inputs import Columns
from separatrix.models.basis.terms import Condition, Rule, Terms

MAX_RULES = 500
MAX_CURVE_TERMS = 400
# A number's range is cut into each of these counts of pieces. The finer ones are penalised more.
_PIECES = (2, 4, 8)
_RULE_WEIGHT = 0.35
# In an interaction, a step is widened by this fraction of the rows on its smaller side.
_SOFTNESS = 0.2
_MAX_CELLS = 150_000_000
_MAX_SORTED_ROWS = 50_000


def rule_terms(inputs: Columns, found: Findings) -> Terms:
    n_rows, n_columns = inputs.values.shape
    ordered = np.sort(inputs.sample(_MAX_SORTED_ROWS)[:, : inputs.n_numbers].T)
    lows, highs = inputs.values.min(axis=0).tolist(), inputs.values.max(axis=0).tolist()
    weights: dict[Rule, float] = {
        (Condition(column, low, high if high > low else low + max(1, abs(low))),): 1.0
        for column, (low, high) in enumerate(zip(lows, highs, strict=True))
    }
    # A long table gets fewer terms, so that its matrix stays within bounds.
    room = max(0, _MAX_CELLS // n_rows - n_columns)
    for column in np.argsort(-found.importance[: len(ordered)], kind="stable").tolist():
        if len(weights) - n_columns >= min(MAX_CURVE_TERMS, room // 3):
            break
        for pieces in _PIECES:
            knots = ordered[column, (ordered.shape[1] - 1) * np.arange(pieces + 1) // pieces]
            for start, end in pairwise(np.unique(knots).tolist()):
                weights.setdefault((Condition(column, start, end),), pieces**-0.5)

    count = max(0, min(MAX_RULES, n_rows // 4, room - (len(weights) - n_columns)))
    rules = sorted(found.gains, key=found.gains.__getitem__, reverse=True)[:count]
    effects = np.array([found.effects[rule] for rule in rules]) + 1e-12
    effects *= _RULE_WEIGHT * np.sqrt(len(rules) / max(effects @ effects, 1e-300))
    distinct_values = 1 + np.count_nonzero(np.diff(ordered), axis=1)
    # Where the trees tried every threshold, a step stays exact.
    continuous = {c: ordered[c] for c in np.flatnonzero(distinct_values > BINS)}
    for rule, weight in zip(rules, effects.tolist(), strict=True):
        term = tuple(_softened(each, continuous) for each in rule) if len(rule) > 1 else rule
        weights[term] = float(np.hypot(weights.get(term, 0), weight))
    return Terms.of(weights)


def _softened(step: Condition, ordered: Mapping[Any, Floats]) -> Condition:
    """A wider ramp around a step, whose exact place few rows have decided."""
    if step.column not in ordered:
        return step
    values, (low, high) = ordered[step.column], sorted(step[1:])
    below = int(np.searchsorted(values, low, "right"))
    reach = int(_SOFTNESS * min(below, len(values) - below))
    if reach:
        low, high = min(low, values[below - 1 - reach]), max(high, values[below + reach])
    return Condition(step.column, *((low, high) if step.start < step.end else (high, low)))
