"""The columns of a basis. Each term is a weight times a product of ramps.

A ramp is 0 up to one value of a column, 1 from another, and straight between them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from separatrix.models.arrays import Arrays, Floats, Indices
from separatrix.models.errors import ArtifactError
from separatrix.models.learning.classifier import stored

MAX_FACTORS = 5
_CELLS_AT_ONCE = 2**16


class Condition(NamedTuple):
    """False where the column is at `start`, and true where it is at `end` or beyond."""

    column: int
    start: float
    end: float


Rule = tuple[Condition, ...]


@dataclass(frozen=True, eq=False)
class Terms:
    columns: Indices
    starts: Floats
    ends: Floats
    """These three describe the ramps."""
    terms: Indices
    """A column for each term, of its ramps. The number of ramps stands for none."""
    weights: Floats

    @classmethod
    def of(cls, weights: Mapping[Rule, float]) -> Self:
        distinct = dict.fromkeys(ramp for term in weights for ramp in term)
        position = {ramp: index for index, ramp in enumerate(distinct)}
        depth = max(map(len, weights))
        padding = [len(position)] * depth
        terms = [([position[ramp] for ramp in term] + padding)[:depth] for term in weights]
        columns, starts, ends = np.array(list(position), np.float64).T.copy()
        return cls(
            columns.astype(np.intp),
            starts,
            ends,
            np.array(terms, np.intp).T.copy(),
            np.array(list(weights.values())),
        )

    def rules(self) -> list[Rule]:
        """Each term's ramps."""
        ramps = list(
            map(Condition, self.columns.tolist(), self.starts.tolist(), self.ends.tolist())
        )
        return [tuple(ramps[i] for i in term if i < len(ramps)) for term in self.terms.T.tolist()]

    @property
    def width(self) -> int:
        return len(self.weights)

    @cached_property
    def _spans(self) -> Floats:
        return (self.ends - self.starts)[:, None]

    @np.errstate(over="ignore")  # An infinite ramp is clipped like any other.
    def ramps(self, inputs: Floats) -> Floats:
        """A row for each ramp and a column for each row of `inputs`, and then a row of ones."""
        part = inputs.T.take(self.columns, axis=0)
        part -= self.starts[:, None]
        part /= self._spans
        ramps = np.ones((len(part) + 1, part.shape[1]))
        np.minimum(np.maximum(part, 0, out=part), 1, out=ramps[:-1])
        return ramps

    def transform(self, inputs: Floats) -> Floats:
        X, step = np.empty((len(inputs), self.width)), max(16, _CELLS_AT_ONCE // self.width)
        for first in range(0, len(inputs), step):
            ramps = self.ramps(inputs[first : first + step])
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
        terms = stored(arrays, "terms", np.intp, None, None)
        weights = stored(arrays, "weights", np.float64, terms.shape[1])
        in_range = columns.max() < n_inputs and terms.max() <= len(columns)
        if not in_range or len(terms) > MAX_FACTORS or (starts == ends).any() or weights.min() <= 0:
            raise ArtifactError("its basis has a term that is out of range")
        return cls(columns, starts, ends, terms, weights)
