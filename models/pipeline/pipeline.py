"""A recipe for a model, and the fitted result: preprocessing, a classifier, a decision rule."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.arrays import Floats
from ..base.classifier import WORK_PER_VALUE, Classified, Classifier
from ..base.learner import Learner
from ..base.params import Algorithm as Algorithm
from ..base.params import Params, row_weights
from ..base.progress import Progress
from ..features.encoder import Scaling
from ..features.preprocessor import Preprocessor
from ..features.samples import Samples
from ..softmax.learner import SoftmaxLearner
from ..svm.learner import SVMLearner

# Simplest first: in a search, the earlier one wins a tie.
LEARNERS: dict[Algorithm, Learner[Any, Any]] = {"softmax": SoftmaxLearner(), "svm": SVMLearner()}
PARAMS: dict[Algorithm, type[Params]] = {name: it.params_type for name, it in LEARNERS.items()}
CLASSIFIERS: dict[Algorithm, type[Classifier]] = {
    name: it.model_type for name, it in LEARNERS.items()
}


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
class Recipe:
    """Everything that `fit_pipeline` needs besides the rows."""

    params: Params
    scaling: Scaling = "standard"
    cutoff: Cutoff | None = None

    @property
    def algorithm(self) -> Algorithm:
        return self.params.algorithm


@dataclass(frozen=True)
class Pipeline:
    """A fitted preprocessor and classifier, which together classify raw rows."""

    preprocessor: Preprocessor
    classifier: Classifier
    cutoff: Cutoff | None = None

    @property
    def work_per_row(self) -> int:
        """As `Classifier.work_per_row`, with the preprocessing."""
        return self.classifier.work_per_row + 4 * WORK_PER_VALUE * self.classifier.n_features

    def classify(self, raw: Floats, threshold: float | None = None) -> Classified:
        """As `Classifier.classify`, for raw rows. `threshold` overrides the model's own."""
        classified = self.classifier.classify(self.preprocessor.transform(raw))
        return self.cutoff.apply(classified, threshold) if self.cutoff else classified

    def decision(self, raw: Floats) -> Floats:
        return self.classifier.decision(self.preprocessor.transform(raw))


def fit_pipeline(samples: Samples, recipe: Recipe, progress: Progress) -> Pipeline:
    progress(0)
    preprocessor = Preprocessor.fit(samples, recipe.scaling)
    X, y, params = preprocessor.transform(samples.raw), samples.y, recipe.params
    weights = row_weights(y, samples.classes, params.class_weight)
    learner = LEARNERS[recipe.algorithm]
    classifier = learner.fit(X, y, len(samples.classes), params, weights, progress=progress)
    return Pipeline(preprocessor, classifier, recipe.cutoff)
