"""A recipe for a model, and the fitted result: preprocessing, a classifier, a decision rule."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.basis import Basis, BasisName
from separatrix.models.features.preprocessor import Preprocessor
from separatrix.models.features.samples import NO_BAGS, Bags, Samples, take_bags
from separatrix.models.fields import Scaling
from separatrix.models.learning.classifier import WORK_PER_VALUE, Classified, Classifier
from separatrix.models.learning.learner import Chain, Learner
from separatrix.models.learning.params import Algorithm as Algorithm
from separatrix.models.learning.params import Params, row_weights
from separatrix.models.parallel.threads import one_blas_thread
from separatrix.models.progress import Progress
from separatrix.models.softmax.learner import SoftmaxLearner
from separatrix.models.sparse_matrix import Matrix
from separatrix.models.splits import RANDOM, Splitter
from separatrix.models.svm.learner import SVMLearner

# Simplest first: in a search, the earlier one wins a tie.
LEARNERS: dict[Algorithm, Learner[Any, Any]] = {"softmax": SoftmaxLearner(), "svm": SVMLearner()}
PARAMS: dict[Algorithm, type[Params]] = {name: it.params_type for name, it in LEARNERS.items()}
CLASSIFIERS: dict[Algorithm, type[Classifier]] = {
    name: it.model_type for name, it in LEARNERS.items()
}

_LEAST_PROBABILITY = 1e-30
_MIN_ROWS_AT_ONCE = 16
_VALUES_AT_ONCE = 2**21


@dataclass(frozen=True)
class Cutoff:
    """For two classes: the class of interest, and the probability from which it is predicted."""

    positive: int
    threshold: float | None = None

    def apply(self, classified: Classified, threshold: float | None = None) -> Classified:
        predicted, probabilities = classified
        threshold = self.threshold if threshold is None else threshold
        if probabilities is None or threshold is None:
            return classified
        chosen = np.where(
            probabilities[:, self.positive] >= threshold, self.positive, 1 - self.positive
        )
        return np.where(predicted < 0, predicted, chosen), probabilities


@dataclass(frozen=True)
class Configuration:
    """Everything that `fit_pipeline` needs besides the rows."""

    params: Params
    scaling: Scaling = "standard"
    cutoff: Cutoff | None = None
    basis: BasisName = "none"
    partner: "Configuration | None" = None
    """In a blend, the lighter member."""
    weight: float = 1.0

    @property
    def algorithm(self) -> Algorithm:
        return self.params.algorithm


@dataclass(frozen=True)
class Pipeline:
    """A fitted preprocessor, basis and classifier, which together classify raw rows.

    With a `partner`, it is a blend, in which its own log-probabilities have `weight`.
    """

    preprocessor: Preprocessor
    classifier: Classifier
    cutoff: Cutoff | None = None
    basis: Basis | None = None
    partner: "Pipeline | None" = None
    weight: float = 1.0

    @property
    def members(self) -> list["Pipeline"]:
        return [self, self.partner] if self.partner else [self]

    @property
    def converged(self) -> bool:
        return all(member.classifier.converged for member in self.members)

    @cached_property
    def work_per_row(self) -> int:
        """`work` for a row with no bags."""
        return self.work(1)

    def work(self, n_rows: int, bags: Bags = NO_BAGS) -> int:
        """About how many multiplications it takes to classify these rows."""
        values = sum(bag.size for bag in bags.values()) // n_rows
        widths = [(m.classifier, m.dense_width + values) for m in self.members]
        return n_rows * sum(each.work(width) + 4 * WORK_PER_VALUE * width for each, width in widths)

    @property
    def dense_width(self) -> int:
        """How many of the classifier's columns are not those of a bag."""
        return self.basis.terms.width if self.basis else self.preprocessor.dense_width

    def classify(
        self, raw: Floats, threshold: float | None = None, bags: Bags = NO_BAGS
    ) -> Classified:
        """As `Classifier.classify`, for raw rows. `threshold` overrides the model's own."""
        parts = [self._classify(*part) for part in _in_parts(raw, bags, self)]
        predicted, probabilities = parts[0]
        if len(parts) > 1:
            predicted = np.concatenate([classes for classes, _ in parts])
            if probabilities is not None:
                probabilities = np.concatenate([each for _, each in parts if each is not None])
        classified = predicted, probabilities
        return self.cutoff.apply(classified, threshold) if self.cutoff else classified

    def decision(self, raw: Floats, bags: Bags = NO_BAGS) -> Floats:
        """The classifier's decision values. A blend's are log-odds, or log-probabilities."""
        if self.partner is None:
            parts = (self.transform(*part) for part in _in_parts(raw, bags, self))
            return np.concatenate(list(map(self.classifier.decision, parts)))
        logs = np.log(np.maximum(self.classify(raw, bags=bags)[1], _LEAST_PROBABILITY))  # type: ignore[arg-type]
        return np.asarray(logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs)

    @cached_property
    def weighted_members(self) -> list[tuple["Pipeline", float]]:
        """Each member alone, with its share of `class_scores`."""
        if self.partner is None:
            return [(self, 1.0)]
        return [(replace(self, partner=None), self.weight), (self.partner, 1 - self.weight)]

    def class_scores(self, raw: Floats, bags: Bags = NO_BAGS) -> Floats:
        """As `Classifier.class_scores`, for raw rows."""
        if self.partner:
            scores = [w * each.class_scores(raw, bags) for each, w in self.weighted_members]
            return scores[0] + scores[1]
        parts = (self.transform(*part) for part in _in_parts(raw, bags, self))
        return np.concatenate(list(map(self.classifier.class_scores, parts)))

    def transform(self, raw: Floats, bags: Bags = NO_BAGS) -> Matrix:
        """The classifier's input."""
        return represent_rows(self.preprocessor, self.basis, raw, bags)

    def _classify(self, raw: Floats, bags: Bags) -> Classified:
        predicted, probabilities = self.classifier.classify(self.transform(raw, bags))
        if self.partner is None:
            return predicted, probabilities
        others, theirs = self.partner.classifier.classify(self.partner.transform(raw, bags))
        assert probabilities is not None
        assert theirs is not None
        blended = blend(probabilities, theirs, self.weight)
        return np.where(np.minimum(predicted, others) < 0, -1, blended.argmax(axis=1)), blended


def _in_parts(raw: Floats, bags: Bags, pipeline: Pipeline) -> Iterator[tuple[Floats, Bags]]:
    """The work may need a hundred times the memory of the raw rows, so it gets a few at a time."""
    if len(raw) <= _MIN_ROWS_AT_ONCE:
        yield raw, bags
        return
    width = max(m.dense_width + m.classifier.values_per_row for m in pipeline.members)
    step = max(_MIN_ROWS_AT_ONCE, _VALUES_AT_ONCE // width)
    for first in range(0, len(raw), step):
        yield raw[first : first + step], take_bags(bags, slice(first, first + step))


def represent_rows(
    preprocessor: Preprocessor, basis: Basis | None, raw: Floats, bags: Bags
) -> Matrix:
    if basis is None:
        return preprocessor.matrix(raw, bags)
    return preprocessor.with_bags(basis.transform(raw, preprocessor.transform(raw)), bags)


def blend(first: Floats, second: Floats, weight: float) -> Floats:
    """The probabilities whose logarithms are a weighted mean, with `weight` on the first."""
    logs = np.log(np.maximum((first, second), _LEAST_PROBABILITY))
    product = np.exp(weight * logs[0] + (1 - weight) * logs[1])
    return np.asarray(product / product.sum(axis=1, keepdims=True))


def represent(
    basis: BasisName,
    preprocessor: Preprocessor,
    samples: Samples,
    params: Params,
    splitter: Splitter,
    progress: Progress,
) -> tuple[Basis | None, Chain[Any]]:
    """Learn a basis, and give the training rows in it, with their weights and their folds."""
    weights = row_weights(samples.y, samples.classes, params.class_weight)
    needs_folds = basis != "none" or LEARNERS[params.algorithm].calibration_cost > 1
    folds = splitter(samples.rows, samples.y, params.random_state) if needs_folds else []
    if basis == "none" or not preprocessor.dense_width:
        return None, Chain(
            preprocessor.matrix(samples.raw, samples.bags), samples.y, [], weights, folds
        )
    seed = params.random_state
    with one_blas_thread():  # The rounding, and so the rules, would depend on the thread count.
        fitted, X = Basis.fit(basis, preprocessor, samples, weights, folds, seed, progress)
    return fitted, Chain(
        preprocessor.with_bags(X, samples.bags), samples.y, [], weights, folds, is_learned=True
    )


def fit_pipeline(
    samples: Samples, recipe: Configuration, progress: Progress, splitter: Splitter = RANDOM
) -> Pipeline:
    progress(0)
    partner = None
    if recipe.partner:
        partner = fit_pipeline(samples, recipe.partner, progress.step(0, 2), splitter)
        progress = progress.step(1, 2)
    learner = LEARNERS[recipe.algorithm]
    preprocessor = (
        partner.preprocessor
        if partner
        else Preprocessor.fit(samples, recipe.scaling, learner.text_weight)
    )
    share, params = 0 if recipe.basis == "none" else 0.3, recipe.params
    basis, rows = represent(
        recipe.basis, preprocessor, samples, params, splitter, progress.part(0, share)
    )
    classifier = learner.fit(rows, len(samples.classes), params, progress.part(share, 1))
    return Pipeline(preprocessor, classifier, recipe.cutoff, basis, partner, recipe.weight)
