"""A model's configuration, and the fitted result: preprocessing, classifiers, a decision rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.basis import Basis
from separatrix.models.basis.bagging import mean_of
from separatrix.models.features.preprocessor import Preprocessor
from separatrix.models.features.samples import NO_BAGS, Bags, Samples, take_bags
from separatrix.models.fields import BasisName, Scaling
from separatrix.models.learning.classifier import WORK_PER_VALUE, Classified, Classifier
from separatrix.models.learning.learner import Chain, Learner
from separatrix.models.learning.params import Algorithm as Algorithm
from separatrix.models.learning.params import Params, row_weights
from separatrix.models.parallel.threads import one_blas_thread
from separatrix.models.parallel.workers import process_map
from separatrix.models.progress import Progress
from separatrix.models.softmax.learner import SoftmaxLearner
from separatrix.models.softmax.model import SoftmaxModel
from separatrix.models.sparse_matrix import Matrix
from separatrix.models.splits import RANDOM, Splitter, stratified_sample
from separatrix.models.svm.learner import SVMLearner
from separatrix.models.svm.model import SVMModel

# Simplest first: in a search, the earlier one wins a tie.
LEARNERS: dict[Algorithm, Learner[Any, Any]] = {"softmax": SoftmaxLearner(), "svm": SVMLearner()}
PARAMS: dict[Algorithm, type[Params]] = {name: it.params_type for name, it in LEARNERS.items()}
CLASSIFIERS: dict[Algorithm, type[Classifier]] = {
    name: it.model_type for name, it in LEARNERS.items()
}

LEAST_PROBABILITY = 1e-30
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
    is_bagged: bool = False
    """For softmax on rules: whether it is the mean of a fit for each fold."""
    max_rows: int | None = None
    """On a longer table, a fit has a sample of this many rows."""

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

    def bag_columns(self, index: int) -> tuple[int, int]:
        """Where a feature's vector and its terms start among the classifier's columns."""
        vector, terms = self.preprocessor.bag_columns(index)
        return self.dense_width + vector, self.dense_width + terms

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
        logs = np.log(np.maximum(self.classify(raw, bags=bags)[1], LEAST_PROBABILITY))  # type: ignore[arg-type]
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
    return preprocessor.with_bags(basis.transform(raw), bags)


def blend(first: Floats, second: Floats, weight: float) -> Floats:
    """The probabilities whose logarithms are a weighted mean, with `weight` on the first."""
    logs = np.log(np.maximum((first, second), LEAST_PROBABILITY))
    product = np.exp(weight * logs[0] + (1 - weight) * logs[1])
    return np.asarray(product / product.sum(axis=1, keepdims=True))


def represent(
    basis: BasisName,
    preprocessor: Preprocessor,
    samples: Samples,
    params: Params,
    splitter: Splitter,
    progress: Progress,
    draw: int = 0,
) -> tuple[Basis | None, Chain[Any]]:
    """Learn a basis, and give the training rows in it, with their weights and their folds.

    Each `draw` has a seed of its own for the basis.
    """
    weights = row_weights(samples.y, samples.classes, params.class_weight, samples.weights)
    needs_folds = basis != "none" or LEARNERS[params.algorithm].calibration_cost > 1
    folds = splitter(samples.rows, samples.y, params.random_state) if needs_folds else []
    chain = partial(
        Chain, y=samples.y, params=[], weights=weights, splits=folds, counts=samples.weights
    )
    directions = samples.directions_by_position()
    assert not directions or params.algorithm == "softmax"
    if basis == "none" or not preprocessor.dense_width:
        signs = preprocessor.directions(directions) if directions else None
        return None, chain(preprocessor.matrix(samples.raw, samples.bags), signs=signs)
    seed = params.random_state + draw
    with one_blas_thread():  # The rounding, and so the rules, would depend on the thread count.
        fitted, X = Basis.fit(basis, preprocessor, samples, weights, folds, seed, progress)
    signs = fitted.signs(directions) if directions else None
    return fitted, chain(preprocessor.with_bags(X, samples.bags), is_learned=True, signs=signs)


def fit_pipeline(
    samples: Samples, configuration: Configuration, progress: Progress, splitter: Splitter = RANDOM
) -> Pipeline:
    progress(0)
    preprocessor = Preprocessor.fit(
        samples, configuration.scaling, LEARNERS[configuration.algorithm].text_weight
    )
    configurations = (
        [configuration, configuration.partner] if configuration.partner else [configuration]
    )
    first, *others = (
        fit_member(samples, each, preprocessor, progress.step(index, len(configurations)), splitter)
        for index, each in enumerate(configurations)
    )
    return replace(
        first,
        cutoff=configuration.cutoff,
        partner=next(iter(others), None),
        weight=configuration.weight,
    )


def fit_member(
    samples: Samples,
    configuration: Configuration,
    preprocessor: Preprocessor,
    progress: Progress,
    splitter: Splitter,
) -> Pipeline:
    """The configuration without its partner or cutoff."""
    every_row, fit = (
        np.arange(len(samples)),
        partial(_fit, samples, configuration, preprocessor, splitter),
    )
    # Folds by time would leave most fits without the latest rows.
    if configuration.is_bagged and (
        folds := RANDOM(every_row, samples.y, configuration.params.random_state)
    ):
        return bagged(process_map(fit, list(enumerate(f.train for f in folds)), progress), samples)
    return fit((0, every_row), progress)


def bagged(fits: Sequence[Pipeline], samples: Samples) -> Pipeline:
    """One softmax with the mean log-odds of several on rules, which share a preprocessor."""
    models = [cast(SoftmaxModel, fit.classifier) for fit in fits]
    with one_blas_thread():
        basis, coef, offset = mean_of(
            [cast(Basis, fit.basis) for fit in fits], [model.coef for model in models], samples
        )
    intercept = np.mean([model.intercept for model in models], axis=0) + offset
    converged = all(model.converged for model in models)
    model = SoftmaxModel(np.ascontiguousarray(coef), intercept, converged, models[0].loss_curve)
    return Pipeline(fits[0].preprocessor, model, basis=basis)


def _fit(
    samples: Samples,
    configuration: Configuration,
    preprocessor: Preprocessor,
    splitter: Splitter,
    drawn: tuple[int, Indices],
    progress: Progress,
) -> Pipeline:
    (draw, rows), params = drawn, configuration.params
    rows = stratified_sample(
        samples.y, rows, configuration.max_rows or len(rows), params.random_state + draw
    )
    sample = samples if len(rows) == len(samples) else samples.take(rows)
    share = 0 if configuration.basis == "none" else 0.3
    basis, chain = represent(
        configuration.basis, preprocessor, sample, params, splitter, progress.part(0, share), draw
    )
    chain = replace(chain, is_averaged=configuration.is_bagged)
    model = LEARNERS[configuration.algorithm].fit(
        chain, len(samples.classes), params, progress.part(share, 1)
    )
    if isinstance(model, SVMModel):
        model = replace(model, support=rows[model.support])
    return Pipeline(preprocessor, model, basis=basis)
