"""Each main feature's curve of effect against value."""

import numpy as np
from pydantic import BaseModel, Field

from separatrix.models.artifact.predictor import Predictor
from separatrix.models.explanation.game import empty_bags
from separatrix.models.records import Label

MOST_CURVES = 10


class EffectCurve(BaseModel):
    feature: str
    values: list[float | str] = Field(description="Rising numbers, or the commonest categories.")
    effects: list[list[float]] = Field(description="For each of `classes`: at each value.")


class Effects(BaseModel):
    """How a class's score changes when the typical row takes another value in one feature."""

    classes: list[Label] = Field(description="With two classes, only the class of interest.")
    curves: list[EffectCurve] = Field(description="The most important feature is first.")


def effects_of(model: Predictor) -> Effects:
    card, explainer = model.card, model.explainer
    classes = card.classes if card.positive is None else [card.positive]
    labels = list(map(card.classes.index, classes))
    importance = {each.feature: each.importance for each in card.importance}
    drawable = [i for i, feature in enumerate(card.features) if len(feature.curve_points())]
    drawable.sort(key=lambda index: -importance.get(card.features[index].name, -np.inf))
    curves = []
    for index in drawable[:MOST_CURVES]:
        feature, points = card.features[index], card.features[index].curve_points()
        raw = np.tile(explainer.typical, (len(points), 1))
        raw[:, index] = points
        scores = model.pipeline.class_scores(raw, empty_bags(card.features, len(raw)))
        values = list(map(feature.decode, points.tolist()))
        effects = (scores - explainer.base)[:, labels].T.tolist()
        curves.append({"feature": feature.name, "values": values, "effects": effects})
    return Effects.model_validate({"classes": classes, "curves": curves})
