"""A basis as a whole: learned from the training rows, applied to any rows, and stored."""

from dataclasses import dataclass
from typing import Self

from ..base.arrays import Arrays, Floats, Indices
from ..base.params import BasisName as BasisName
from ..base.progress import Progress
from ..features.preprocessor import Preprocessor
from ..features.samples import Samples
from .boosting import boost
from .distance import Distance, asinh_curve, rank_curve
from .inputs import Inputs
from .rules import Rules

_ROWS_PER_ROUND = 10
_MIN_ROUNDS = 20
# The most rounds, and the bins of a number. Weighing columns needs less than finding rules.
_FOR_RULES = 150, 128
_FOR_WEIGHTS = 30, 16
_CURVES = {"asinh": asinh_curve, "ranks": rank_curve}


@dataclass(frozen=True)
class Basis:
    inputs: Inputs
    expansion: Rules | Distance

    @classmethod
    def fit(
        cls,
        name: BasisName,
        preprocessor: Preprocessor,
        samples: Samples,
        weights: Floats | None,
        folds: Indices,
        seed: int,
        progress: Progress,
    ) -> tuple[Self, Floats]:
        """The basis, and the training rows in it. Those are cross-fitted over `folds`."""
        X = preprocessor.transform(samples.raw)
        inputs, columns = Inputs.fit(preprocessor, samples, X, folds)
        most, bins = _FOR_RULES if name == "rules" else _FOR_WEIGHTS
        rounds = min(most, max(_MIN_ROUNDS, len(samples) // _ROWS_PER_ROUND))
        n_classes = len(samples.classes)
        found = boost(columns, samples.y, n_classes, weights, rounds, bins, seed, progress)
        expansion = (
            Rules.fit(columns, found)
            if name == "rules"
            else Distance.fit(columns, found, _CURVES[name])
        )
        return cls(inputs, expansion), expansion.transform(columns.values)

    def transform(self, raw: Floats, X: Floats) -> Floats:
        """`X` is the preprocessor's output for these raw rows."""
        return self.expansion.transform(self.inputs.transform(raw, X))

    def to_arrays(self) -> Arrays:
        return {**self.inputs.to_arrays(), **self.expansion.to_arrays()}

    @classmethod
    def from_arrays(
        cls, name: BasisName, preprocessor: Preprocessor, arrays: Arrays, n_classes: int
    ) -> Self:
        """The inverse of `to_arrays`. Raises `ArtifactError` if the arrays do not fit together."""
        inputs = Inputs.from_arrays(preprocessor, arrays, n_classes)
        kind = Rules if name == "rules" else Distance
        return cls(inputs, kind.from_arrays(arrays, inputs.width))
