"""Softmax's basis: every term is a product of up to three ramps.

A ramp is 0 up to one value of a column, 1 from another, and straight between them. Wide ramps add
up to a curve, a ramp between neighbouring values is a step, and a product is an interaction. Each
term is multiplied by a weight, which under the L2 penalty says how large an effect is expected.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from ..base.arrays import Arrays, Floats, Indices
from ..base.classifier import stored
from ..errors import ArtifactError
from .boosting import DEPTH, Condition, Findings, Rule
from .inputs import Columns

MAX_RULES = 500
MAX_CURVE_TERMS = 400
# A number's range is cut into each of these counts of pieces. The finer ones are penalised more.
_PIECES = (2, 4, 8)
_RULE_WEIGHT = 0.35
# In an interaction, a step is widened by this fraction of the rows on its smaller side.
_SOFTNESS = 0.2
# With up to this many distinct values, the trees tried every threshold, so a step stays exact.
_MAX_DISCRETE_VALUES = 128
_MAX_CELLS = 150_000_000
_MAX_SORTED_ROWS = 50_000
_CELLS_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False)
class Rules:
    columns: Indices
    starts: Floats
    ends: Floats
    """These three describe the ramps."""
    terms: Indices
    """Three rows, of each term's ramps. The number of ramps stands for none."""
    weights: Floats

    @classmethod
    def fit(cls, inputs: Columns, found: Findings) -> Self:
        n_rows, n_columns = inputs.values.shape
        stride = -(-n_rows // _MAX_SORTED_ROWS)
        ordered = np.sort(inputs.values[::stride, : inputs.n_numbers].T)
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
        continuous = {c: ordered[c] for c in np.flatnonzero(distinct_values > _MAX_DISCRETE_VALUES)}
        for rule, weight in zip(rules, effects.tolist(), strict=True):
            term = tuple(_softened(each, continuous) for each in rule) if len(rule) > 1 else rule
            weights[term] = float(np.hypot(weights.get(term, 0), weight))

        distinct = dict.fromkeys(ramp for term in weights for ramp in term)
        position = {ramp: index for index, ramp in enumerate(distinct)}
        padding = [len(position)] * DEPTH
        terms = [([position[ramp] for ramp in term] + padding)[:DEPTH] for term in weights]
        columns, starts, ends = np.array(list(position), np.float64).T.copy()
        return cls(
            columns.astype(np.intp),
            starts,
            ends,
            np.array(terms, np.intp).T.copy(),
            np.array(list(weights.values())),
        )

    @property
    def width(self) -> int:
        return len(self.weights)

    @cached_property
    def _spans(self) -> Floats:
        return (self.ends - self.starts)[:, None]

    @np.errstate(over="ignore")  # An infinite ramp is clipped like any other.
    def transform(self, inputs: Floats) -> Floats:
        X, step = np.empty((len(inputs), self.width)), max(16, _CELLS_AT_ONCE // self.width)
        for first in range(0, len(inputs), step):
            part = inputs[first : first + step].T.take(self.columns, axis=0)
            part -= self.starts[:, None]
            part /= self._spans
            ramps = np.ones((len(part) + 1, part.shape[1]))
            np.minimum(np.maximum(part, 0, out=part), 1, out=ramps[:-1])
            product = ramps.take(self.terms[0], axis=0)
            for more in self.terms[1:]:
                product *= ramps.take(more, axis=0)
            np.multiply(product.T, self.weights, out=X[first : first + step])
        return X

    def term_names(
        self, names: list[str], center: Floats, scale: Floats, numbers: int
    ) -> list[str]:
        """Each term as a formula in the original units, such as `ramp(age, 30, 40) * job=chef`."""
        ramps = []
        for column, start, end in zip(self.columns, self.starts, self.ends, strict=True):
            if column >= numbers and {start, end} == {0, 1}:
                ramps.append(names[column] if end else f"not({names[column]})")
                continue
            # Undoing the scaling leaves an error in the last digits, which would show for a zero.
            values = center[column] + scale[column] * np.array([start, end])
            values[np.abs(values) < 1e-13 * abs(center[column])] = 0
            ramps.append(f"ramp({names[column]}, {values[0]:.12g}, {values[1]:.12g})")
        return [" * ".join(ramps[i] for i in term if i < len(ramps)) for term in self.terms.T]

    def to_arrays(self) -> Arrays:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_inputs: int) -> Self:
        columns = stored(arrays, "columns", np.intp, None)
        starts, ends = (stored(arrays, n, np.float64, len(columns)) for n in ("starts", "ends"))
        terms = stored(arrays, "terms", np.intp, DEPTH, None)
        weights = stored(arrays, "weights", np.float64, terms.shape[1])
        in_range = columns.max() < n_inputs and terms.max() <= len(columns)
        if not in_range or (starts == ends).any() or weights.min() <= 0:
            raise ArtifactError("its basis has a term that is out of range")
        return cls(columns, starts, ends, terms, weights)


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
