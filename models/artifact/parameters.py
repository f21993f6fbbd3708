"""A model's learned values, in the units that it computes in and in those of its input."""

from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from separatrix.models.artifact.predictor import Predictor
from separatrix.models.records import Label
from separatrix.models.sparse_matrix import Sparse


class LearnedValues(BaseModel):
    classes: list[Label]
    columns: list[str] = Field(
        description="The classifier's inputs: numbers and indicators, or the basis's terms."
    )
    center: list[float]
    scale: list[float] = Field(description="A scaled value is (original - center) / scale.")
    scaled: dict[str, Any] = Field(description="As learned, named as in scikit-learn.")
    original: dict[str, Any] = Field(description="Those that have a meaning in original units.")


def parameters_of(model: Predictor) -> LearnedValues:
    """Those of a blend are its heavier member's. In `scaled` and `original`, they are arrays."""
    card, basis, preprocessor = model.card, model.pipeline.basis, model.pipeline.preprocessor
    learned = model.pipeline.classifier.parameters()
    if isinstance(learned.get("support_vectors"), Sparse):  # As dense rows they could be gigabytes.
        del learned["support_vectors"]
    scaled, original = {name: np.asarray(value) for name, value in learned.items()}, {}
    columns = preprocessor.column_names(card.features)
    center, scale = preprocessor.centers_and_scales()
    if basis:
        plain = preprocessor.dense_width
        columns[:plain] = basis.terms.term_names(
            *basis.inputs.describe(card.features, card.classes)
        )
        center, scale = np.zeros(len(columns)), np.append(1 / basis.terms.weights, scale[plain:])
    if "coef" in scaled:
        original["coef"] = scaled["coef"] / scale
        original["intercept"] = scaled["intercept"] - original["coef"] @ center
    if "support_vectors" in scaled:
        original["support_vectors"] = scale * scaled["support_vectors"]
        original["support_vectors"] += center
    return LearnedValues(
        classes=card.classes,
        columns=columns,
        center=center.tolist(),
        scale=scale.tolist(),
        scaled=scaled,
        original=original,
    )
