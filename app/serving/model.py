"""A version in memory, with the look-ups that every request needs made in advance."""

from dataclasses import dataclass, field

import numpy as np

from models.artifact import Artifact
from models.classifier import Floats
from models.profile import FeatureProfile


def folded(name: str) -> str:
    """Names match whatever their case and outer spaces."""
    return name.strip().casefold()


@dataclass
class ServedModel:
    name: str
    version: int
    artifact: Artifact
    usual_low: Floats = field(init=False)
    usual_high: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.card = self.artifact.card
        self.pipeline = self.artifact.pipeline
        self.features = self.card.features
        self.feature_names = [feature.name for feature in self.features]
        self.all_numbers = all(feature.type == "number" for feature in self.features)
        self.labels = np.array(self.card.classes, dtype=object)
        self.usual_low, self.usual_high = np.array(
            [_usual_range(f) for f in self.features]
        ).T.copy()

    def __str__(self) -> str:
        return f"{self.name} version {self.version}"


def _usual_range(feature: FeatureProfile) -> tuple[float, float]:
    """The training range, with its own width again on either side."""
    if feature.min is None or feature.max is None:
        return (0 if feature.type == "category" else -np.inf), np.inf
    width = feature.max - feature.min
    return feature.min - width, feature.max + width
