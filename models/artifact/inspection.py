"""What a model shows of itself: the schema of its rows, its learned values, and its effects."""

from typing import Any

import numpy as np
from pydantic import BaseModel, Field
from pydantic.json_schema import GenerateJsonSchema

from separatrix.models.artifact.predictor import Predictor
from separatrix.models.explanation.game import empty_bags
from separatrix.models.records import Label
from separatrix.models.sparse_matrix import Sparse

MOST_LISTED_CATEGORIES = 1000

MOST_CURVES = 10
MOST_SPARSE_COLUMNS = 8


def row_schema(model: Predictor, *, with_categories: bool = True) -> dict[str, Any]:
    """Of a row by name. Its example is the typical row."""
    generator, properties, example = GenerateJsonSchema(), {}, {}
    for feature, step in zip(model.card.features, model.pipeline.preprocessor.steps, strict=True):
        if feature.columns:
            example[feature.terms[0]] = 1
            continue
        cell = generator.generate_inner(feature.cell_schema)
        choices = list(cell.get("anyOf", [cell]))
        if with_categories and 0 < len(feature.categories) <= MOST_LISTED_CATEGORIES:
            choices.insert(0, {"type": "string", "enum": feature.categories})
        if feature.has_gaps:
            choices.append({"type": "null"})
        schema = choices[0] if len(choices) == 1 else {"anyOf": choices}
        properties[feature.name] = {**schema, "description": feature.description()}
        example[feature.name] = feature.example(step)
    others = {"type": ["number", "null"], "description": "A sparse column. An absent one is zero."}
    is_sparse = len(properties) < len(model.card.features)
    return {
        "title": f"A row for {model.title}",
        "type": "object",
        "properties": properties,
        "required": [f.name for f in model.card.features if not f.columns],
        "additionalProperties": {"anyOf": [others, {}]} if is_sparse else True,
        "examples": [example],
    }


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


def main_sparse_columns(model: Predictor) -> list[list[str]]:
    """For each class, the sparse columns with the largest coefficients. A kernel has none."""
    features, slopes = model.card.features, model.pipeline.classifier.class_slopes()
    index = next((i for i, feature in enumerate(features) if feature.columns), None)
    if index is None or slopes is None:
        return []
    block = model.pipeline.preprocessor.bag_blocks[index]
    first, names = model.pipeline.bag_columns(index)[1], features[index].terms
    found = []
    for own in slopes[:, first : first + len(block.vocabulary)]:
        largest = np.argsort(-own, kind="stable")[:MOST_SPARSE_COLUMNS]
        found.append([names[block.vocabulary[place]] for place in largest if own[place] > 0])
    return found
