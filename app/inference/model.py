"""A version in memory, with the look-ups that every request needs made in advance."""

import math

import numpy as np

from models.artifact.format import Artifact
from models.base.arrays import Floats
from models.errors import ArtifactError
from models.evaluation.drift import Bins
from models.features.matching import category_matcher
from models.features.profile import FeatureProfile
from models.features.samples import UNSEEN
from models.tables import is_missing_spelling, numbers_among


class ServedModel:
    def __init__(self, name: str, version: int, artifact: Artifact) -> None:
        self.name = name
        self.version = version
        self.card = artifact.card
        self.pipeline = artifact.pipeline
        if self.card.origin is None:
            raise ArtifactError("it does not say which table it was trained on")
        self.origin = self.card.origin
        self.features = self.card.features
        self.feature_names = [feature.name for feature in self.features]
        self.all_numbers = all(feature.type == "number" for feature in self.features)
        self.labels = np.array(self.card.classes, dtype=object)
        ranges = np.array([_usual_range(feature) for feature in self.features])
        self.usual_low: Floats = ranges[:, 0].copy()
        self.usual_high: Floats = ranges[:, 1].copy()
        self.gap_numbers = numbers_among(self.origin.missing_values)
        self.bins = Bins(self.features, self.card.rows, self.card.classes, self.card.metrics)
        arrays = self.pipeline.classifier.to_arrays().values()
        self.work_per_row = sum(array.size for array in arrays if array.ndim == 2)
        self._categories = [category_matcher(feature.categories) for feature in self.features]

    def __str__(self) -> str:
        return f"{self.name} version {self.version}"

    def category_code(self, column: int, text: str) -> float:
        """Decided by the text alone, so that a row means the same in any batch or format."""
        if text.strip() in self.origin.missing_values:
            return math.nan
        code = self._categories[column].find(text)
        if code is not None:
            return code
        return math.nan if not text.strip() or is_missing_spelling(text.strip()) else UNSEEN


def _usual_range(feature: FeatureProfile) -> tuple[float, float]:
    """The training range, with its own width again on either side."""
    if feature.min is None or feature.max is None:
        return (0 if feature.type == "category" else -np.inf), np.inf
    width = feature.max - feature.min
    return feature.min - width, feature.max + width
