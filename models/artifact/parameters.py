"""A model's learned values, in the units that it computes in and in those of its input."""

from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from ..base.records import Label
from .predictor import Predictor


class LearnedValues(BaseModel):
    classes: list[Label]
    columns: list[str] = Field(description="The classifier's inputs, after one-hot encoding.")
    center: list[float]
    scale: list[float] = Field(description="A scaled value is (original - center) / scale.")
    scaled: dict[str, Any] = Field(description="As learned, named as in scikit-learn.")
    original: dict[str, Any] = Field(description="Those that have a meaning in original units.")


def parameters_of(model: Predictor) -> LearnedValues:
    preprocessor = model.pipeline.preprocessor
    center, scale = preprocessor.centers_and_scales()
    learned = model.pipeline.classifier.parameters()
    scaled = {name: np.asarray(value) for name, value in learned.items()}
    original = {}
    if "coef" in scaled:
        original["coef"] = scaled["coef"] / scale
        original["intercept"] = scaled["intercept"] - original["coef"] @ center
    if "support_vectors" in scaled:
        original["support_vectors"] = center + scale * scaled["support_vectors"]
    return LearnedValues(
        classes=model.card.classes,
        columns=preprocessor.column_names(model.card.features),
        center=center.tolist(),
        scale=scale.tolist(),
        scaled={name: value.tolist() for name, value in scaled.items()},
        original={name: value.tolist() for name, value in original.items()},
    )
