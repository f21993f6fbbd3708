"""The JSON Schema of a model's rows, from the validator that checks them."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from separatrix.models.artifact.predictor import Predictor

MOST_LISTED_CATEGORIES = 1000


def row_schema(model: Predictor) -> dict[str, Any]:
    """Of a row by name. Its example is the typical row."""
    generator, properties, example = GenerateJsonSchema(), {}, {}
    for feature, step in zip(model.card.features, model.pipeline.preprocessor.steps, strict=True):
        if feature.columns:
            example[feature.terms[0]] = 1
            continue
        cell = generator.generate_inner(feature.cell_schema)
        choices = list(cell.get("anyOf", [cell]))
        if 0 < len(feature.categories) <= MOST_LISTED_CATEGORIES:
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
