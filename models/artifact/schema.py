"""The JSON Schema of a model's rows, from the validator that checks them."""

from typing import Any

import numpy as np
from pydantic.json_schema import GenerateJsonSchema

from separatrix.models.artifact.predictor import Predictor
from separatrix.models.features.text import TextStep

MOST_LISTED_CATEGORIES = 1000
_EXAMPLE_WORDS = 5
_EXAMPLE_DATE = "2030-12-31"


def row_schema(model: Predictor) -> dict[str, Any]:
    """Of a row by name. Its example is the typical row."""
    generator, properties, example = GenerateJsonSchema(), {}, {}
    for index, feature in enumerate(model.card.features):
        if feature.columns:
            example[feature.terms[0]] = 1
            continue
        cell = generator.generate_inner(model.rows.encoders[index].cell_schema)
        choices = list(cell.get("anyOf", [cell]))
        if 0 < len(feature.categories) <= MOST_LISTED_CATEGORIES:
            choices.insert(0, {"type": "string", "enum": feature.categories})
        if feature.has_gaps or feature.is_optional:
            choices.append({"type": "null"})
        schema = choices[0] if len(choices) == 1 else {"anyOf": choices}
        properties[feature.name] = {**schema, "description": _description(model, index)}
        example[feature.name] = _example(model, index)
    others = {"type": ["number", "null"], "description": "A sparse column. An absent one is zero."}
    is_sparse = len(properties) < len(model.card.features)
    return {
        "title": f"A row for {model.title}",
        "type": "object",
        "properties": properties,
        "required": [f.name for f in model.card.features if not (f.is_optional or f.columns)],
        "additionalProperties": {"anyOf": [others, {}]} if is_sparse else True,
        "examples": [example],
    }


def _description(model: Predictor, index: int) -> str:
    feature = model.card.features[index]
    if feature.kind == "number":
        unit = model.origin.units.get(feature.name)
        seen = "" if feature.min is None else f" Training had {feature.min:g} to {feature.max:g}."
        return f"A number{f', in {unit}' if unit else ''}.{seen}"
    if feature.kind == "category":
        return "A category. One that training never saw is scored with a warning."
    expected = model.rows.encoders[index].expected
    return f"{expected[0].upper()}{expected[1:]}."


def _example(model: Predictor, index: int) -> Any:
    feature, step = model.card.features[index], model.pipeline.preprocessor.steps[index]
    if isinstance(step, TextStep):
        commonest = np.argsort(step.idf[: step.n_words], kind="stable")[:_EXAMPLE_WORDS]
        return " ".join(feature.terms[step.vocabulary[column]] for column in commonest)
    if feature.kind == "date":
        return _EXAMPLE_DATE
    return None if np.isnan(raw := feature.typical()) else model.rows.encoders[index].decode(raw)
