"""A recipe for a model, and the fitted result: preprocessing, a classifier, a decision rule."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..base.arrays import Floats
from ..base.classifier import Classified
from ..base.params import row_weights
from ..base.progress import Progress, no_progress
from ..features.preprocessor import Preprocessor, Scaling
from ..features.samples import Samples
from ..softmax import SoftmaxModel, SoftmaxParams, fit_softmax
from ..svm import SVMModel, SVMParams, fit_svm

Algorithm = Literal["softmax", "svm"]
AnyParams = SoftmaxParams | SVMParams
AnyClassifier = SoftmaxModel | SVMModel

PARAMS: dict[Algorithm, type[AnyParams]] = {"softmax": SoftmaxParams, "svm": SVMParams}
CLASSIFIERS: dict[Algorithm, type[AnyClassifier]] = {"softmax": SoftmaxModel, "svm": SVMModel}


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
    params: AnyParams
    scaling: Scaling = "standard"
    cutoff: Cutoff | None = None

    @property
    def algorithm(self) -> Algorithm:
        return "svm" if isinstance(self.params, SVMParams) else "softmax"


@dataclass(frozen=True)
class Pipeline:
    preprocessor: Preprocessor
    classifier: AnyClassifier
    cutoff: Cutoff | None = None

    def classify(self, raw: Floats, threshold: float | None = None) -> Classified:
        """As `Classifier.classify`, for raw rows. `threshold` overrides the model's own."""
        classified = self.classifier.classify(self.preprocessor.transform(raw))
        return self.cutoff.apply(classified, threshold) if self.cutoff else classified

    def decision(self, raw: Floats) -> Floats:
        return self.classifier.decision(self.preprocessor.transform(raw))


def fit_pipeline(samples: Samples, recipe: Recipe, progress: Progress = no_progress) -> Pipeline:
    preprocessor = Preprocessor.fit(samples, recipe.scaling)
    X, y, params = preprocessor.transform(samples.raw), samples.y, recipe.params
    weights = row_weights(y, samples.classes, params.class_weight)
    classifier: AnyClassifier
    if isinstance(params, SVMParams):
        classifier = fit_svm(X, y, len(samples.classes), params, weights, progress=progress)
    else:
        classifier = fit_softmax(X, y, len(samples.classes), params, weights, progress=progress)
    return Pipeline(preprocessor, classifier, recipe.cutoff)
