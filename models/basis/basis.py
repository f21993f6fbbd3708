"""A basis as a whole: learned from the training rows, applied to any rows, and stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from separatrix.models.arrays import Arrays, Floats
from separatrix.models.basis.boosting import boost
from separatrix.models.basis.distance import distance_terms
from separatrix.models.basis.inputs import Inputs
from separatrix.models.basis.rules import rule_terms
from separatrix.models.basis.terms import Terms
from separatrix.models.features.preprocessor import Preprocessor
from separatrix.models.features.samples import Samples
from separatrix.models.learning.params import BasisName as BasisName
from separatrix.models.progress import Progress
from separatrix.models.splits import Split

_ROWS_PER_ROUND = 10
_MIN_ROUNDS = 20
# The most rounds of boosting, and what makes the terms. Weighing columns needs fewer rounds.
_KINDS = {"rules": (150, rule_terms), "ramps": (40, distance_terms)}


@dataclass(frozen=True)
class Basis:
    inputs: Inputs
    terms: Terms

    @classmethod
    def fit(
        cls,
        name: BasisName,
        preprocessor: Preprocessor,
        samples: Samples,
        weights: Floats | None,
        folds: Sequence[Split],
        seed: int,
        progress: Progress,
    ) -> tuple[Self, Floats]:
        """The basis, and the training rows in it. Those are cross-fitted over `folds`."""
        X = preprocessor.transform(samples.raw)
        inputs, columns = Inputs.fit(preprocessor, samples, X, folds)
        most, make_terms = _KINDS[name]
        rounds = min(most, max(_MIN_ROUNDS, len(samples) // _ROWS_PER_ROUND))
        found = boost(columns, samples.y, len(samples.classes), weights, rounds, seed, progress)
        terms = make_terms(columns, found)
        return cls(inputs, terms), terms.transform(columns.values)

    def transform(self, raw: Floats, X: Floats) -> Floats:
        """`X` is the preprocessor's output for these raw rows."""
        return self.terms.transform(self.inputs.transform(raw, X))

    def to_arrays(self) -> Arrays:
        return {**self.inputs.to_arrays(), **self.terms.to_arrays()}

    @classmethod
    def from_arrays(cls, preprocessor: Preprocessor, arrays: Arrays, n_classes: int) -> Self:
        """The inverse of `to_arrays`. Raises `ArtifactError` if the arrays do not fit together."""
        inputs = Inputs.from_arrays(preprocessor, arrays, n_classes)
        return cls(inputs, Terms.from_arrays(arrays, inputs.width))
