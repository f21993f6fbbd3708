"""A basis as a whole: learned from the training rows, applied to any rows, and stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from separatrix.models.arrays import Arrays, Floats, Indices
from separatrix.models.basis.boosting import Findings, boost
from separatrix.models.basis.directions import signs_of
from separatrix.models.basis.distance import distance_terms
from separatrix.models.basis.inputs import Columns, Inputs, categories_of, numbers_of
from separatrix.models.basis.pair_columns import Formula, Residuals, find_crosses, find_formulas
from separatrix.models.basis.rules import rule_terms
from separatrix.models.basis.terms import MAX_FACTORS, Terms
from separatrix.models.features.preprocessor import Preprocessor
from separatrix.models.features.samples import Samples
from separatrix.models.fields import BasisName
from separatrix.models.progress import Progress
from separatrix.models.splits import Split

# On fewer rows, no pair could stand out from chance.
MIN_ROWS_FOR_PAIRS = 300
_ROWS_PER_ROUND = 10
_MIN_ROUNDS = 20
# The most rounds of boosting, and what makes the terms. Weighing columns needs fewer rounds.
_KINDS = {"rules": (150, rule_terms), "ramps": (40, distance_terms)}
# The trees that pairs are tried against, and for how many of the classes.
_SHALLOW_ROUNDS, _SHALLOW_DEPTH, _CLASSES_TRIED = 40, 3, 3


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
        inputs, columns = Inputs.fit(preprocessor, samples, folds)
        if name == "rules" and len(samples) >= MIN_ROWS_FOR_PAIRS and not samples.bags:
            formulas, crossed = _find_pairs(inputs, columns, samples, seed, progress.part(0, 0.3))
            if formulas or crossed:
                inputs, columns = inputs.with_pairs(columns, formulas, crossed, samples, folds)
            progress = progress.part(0.3, 1)
        most, make_terms = _KINDS[name]
        rounds = min(most, max(_MIN_ROUNDS, len(samples) // _ROWS_PER_ROUND))
        n_classes, ways = len(samples.classes), inputs.directions(samples.directions_by_position())
        found = boost(
            columns, samples.y, n_classes, weights, rounds, MAX_FACTORS, seed, progress, ways
        )
        terms = make_terms(columns, found)
        return cls(inputs, terms), terms.transform(columns.values)

    def transform(self, raw: Floats) -> Floats:
        return self.terms.transform(self.inputs.transform(raw))

    def signs(self, directions: Mapping[int, int]) -> Indices:
        """The sign that each term's coefficient must keep, for features with these directions."""
        return signs_of(self.terms.rules(), self.inputs.directions(directions))

    def to_arrays(self) -> Arrays:
        return {**self.inputs.to_arrays(), **self.terms.to_arrays()}

    @classmethod
    def from_arrays(cls, preprocessor: Preprocessor, arrays: Arrays, n_classes: int) -> Self:
        """The inverse of `to_arrays`. Raises `ArtifactError` if the arrays do not fit together."""
        inputs = Inputs.from_arrays(preprocessor, arrays, n_classes)
        return cls(inputs, Terms.from_arrays(arrays, inputs.width))


def _find_pairs(
    inputs: Inputs, columns: Columns, samples: Samples, seed: int, progress: Progress
) -> tuple[list[Formula], list[tuple[int, int]]]:
    numbers, categories = numbers_of(inputs.preprocessor), [*categories_of(inputs.preprocessor)]
    if max(len(numbers), len(categories)) < 2:
        return [], []
    n_classes, weights = len(samples.classes), samples.weights
    # Without the classes' weights, which would only make a residual noisier.
    found = boost(
        columns, samples.y, n_classes, weights, _SHALLOW_ROUNDS, _SHALLOW_DEPTH, seed, progress
    )
    use = np.zeros(len(samples.features))
    np.maximum.at(use, [own[0] for own in inputs.sources()], found.importance)
    numbers, categories = (sorted(each, key=lambda i: -use[i]) for each in (numbers, categories))
    left, width = _residuals(samples, found, seed), 1 if n_classes == 2 else n_classes
    crossed = find_crosses(left, categories, inputs.encodings.keys(), width, progress)
    return find_formulas(left, numbers, samples.directions_by_position(), progress), crossed


def _residuals(samples: Samples, found: Findings, seed: int) -> Residuals:
    """For the classes that have the most left to explain."""
    order = np.random.default_rng(seed).permutation(len(found.rows))
    rows, p = found.rows[order], found.probabilities[:, order]
    gradients = (np.arange(len(p))[:, None] == samples.y[rows]) - p
    variances = p * (1 - p)
    if samples.weights is not None:
        gradients *= samples.weights[rows] / samples.weights.mean()
        # Weights may depend on the label, and then p no longer gives a residual's variance. The
        # floor is for a bin that happens to have no heavy row.
        variances = np.maximum(gradients**2, (gradients**2).mean(axis=1, keepdims=True))
    hardest = np.argsort(-np.vecdot(gradients, gradients), kind="stable")
    tried = hardest[: 1 if len(p) == 2 else _CLASSES_TRIED]
    return Residuals(samples.raw[rows], gradients[tried], variances[tried])
