"""The OpenAPI schema of routes that read their own bodies, and of the one error shape."""

import csv
import io
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from separatrix.app.api.access import Tier, tier_of
from separatrix.app.errors import Problem
from separatrix.models.pipeline import PARAMS
from separatrix.models.tables.options import ReadOptions

TABLE_EXAMPLE = "size,label\n1.5,small\n2.1,small\n1.8,small\n7.2,large\n8.4,large\n6.9,large\n"

_REFERENCE = "#/components/schemas/{model}"
_DEFERRED = "x-deferred"
_WHICH_KEY = (
    "One box is enough: fill in either. The admin key (`SEPARATRIX_ADMIN_KEY`, which "
    "`separatrix key` prints) allows every call, and the predict key (`SEPARATRIX_PREDICT_KEY`) "
    "only predictions. A service with no key set needs none."
)
_KEYS = {
    "bearer": {"type": "http", "scheme": "bearer", "description": _WHICH_KEY},
    "X-API-Key": {"type": "apiKey", "in": "header", "name": "X-API-Key", "description": _WHICH_KEY},
}
_REFUSED = (
    "Refused, and `error` says why: invalid input (422, or 400 on other servers' protocols), a "
    "missing or wrong key (401), not allowed (403), not found (404), a conflict (409), too large "
    "(413) or busy (429)."
)
_FILE = {"type": "string", "format": "binary", "description": "The file to upload."}
_FIRST_FIELDS = ("target", "name", "model", "algorithm", "params")
_PLAIN_KEYWORDS = {
    *("type", "enum", "pattern"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
}
_components: set[type[BaseModel]] = {*PARAMS.values()}
_deferred: list[Callable[[dict[str, Any]], None]] = []


def reference(schema: type[BaseModel]) -> dict[str, str]:
    _components.add(schema)
    return {"$ref": _REFERENCE.format(model=schema.__name__)}


def request_body(
    body: type[BaseModel] | None,
    examples: dict[str, Any],
    *,
    query: type[BaseModel] | None = None,
    form: type[BaseModel] | None = None,
    table: str | None = None,
    raw: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """The `openapi_extra` of a route that reads its own body.

    `body` is its JSON, `form` the fields beside an uploaded file, and `table` an example CSV.
    """

    def describe(operation: dict[str, Any]) -> None:
        content = dict(raw or {})
        if body:
            content["application/json"] = {"schema": reference(body), **_examples(examples)}
        if table:
            content["text/csv"] = _csv(table)
        if form:
            fields = _plain_fields(form)
            first = {name: fields[name] for name in _FIRST_FIELDS if name in fields}
            # How to read the file is nearly always worked out, so those options go last.
            last = {name: fields.pop(name) for name in ReadOptions.model_fields if name in fields}
            # With no example of its own, Swagger would fill each field with the word "string".
            properties = {
                name: field | {"example": [] if field["type"] == "array" else ""}
                for name, field in ({"file": _FILE} | first | fields | last).items()
            }
            content["multipart/form-data"] = {
                "schema": {"type": "object", "properties": properties}
            }
        if content:
            operation["requestBody"] = {"content": content}
        if query:
            operation.setdefault("parameters", []).extend(_parameters(query))

    # Left until the schema is asked for, since making JSON schemas would slow every start.
    _deferred.append(describe)
    return {_DEFERRED: len(_deferred) - 1}


def _parameters(schema: type[BaseModel]) -> list[dict[str, Any]]:
    return [
        {"name": name, "in": "query", "description": field.pop("description"), "schema": field}
        for name, field in _plain_fields(schema).items()
    ]


def _plain_fields(schema: type[BaseModel]) -> dict[str, dict[str, Any]]:
    """Each option with the one type that it takes in a form or a query, and with no default.

    Swagger would send a default, and so contradict the body.
    """
    fields = {}
    for name, field in schema.model_json_schema()["properties"].items():
        choices = [each for each in field.get("anyOf", [field]) if each.get("type") != "null"]
        plain = {key: choices[0][key] for key in choices[0].keys() & _PLAIN_KEYWORDS}
        if plain.get("type") == "array":
            plain["items"] = {"type": choices[0]["items"].get("type", "string")}
        elif [each.get("type") for each in choices] == ["boolean", "string"]:
            plain = {"type": "string", "enum": ["true", "false", *choices[1]["enum"]]}
        elif len(choices) > 1 or plain.get("type") in (None, "object"):
            plain = {"type": "string"}
        fields[name] = dict(sorted(plain.items())) | {"description": field.get("description", "")}
    return fields


def build_schema(app: FastAPI) -> dict[str, Any]:
    schema = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    problem = {"application/json": {"schema": reference(Problem)}}
    for path, operations in schema["paths"].items():
        for operation in operations.values():
            if _DEFERRED in operation:
                _deferred[operation.pop(_DEFERRED)](operation)
            if tier_of(path) in (Tier.PREDICT, Tier.ADMIN):
                # The empty entry makes a key optional, since a service may have none.
                operation["security"] = [*({name: []} for name in _KEYS), {}]
            operation["responses"].pop("422", None)
            operation["responses"] |= {
                "4XX": {"description": _REFUSED, "content": problem},
                "503": {"description": "A model or the store is unavailable.", "content": problem},
                "507": {"description": "The disk is full.", "content": problem},
            }
    _, ours = models_json_schema([(c, "validation") for c in _components], ref_template=_REFERENCE)
    components = schema["components"]["schemas"] | ours["$defs"]
    for unused in ("HTTPValidationError", "ValidationError"):
        components.pop(unused, None)
    schema["components"]["schemas"] = dict(sorted(components.items()))
    schema["components"]["securitySchemes"] = _KEYS
    return schema


def for_model(document: dict[str, Any], name: str, row: dict[str, Any]) -> dict[str, Any]:
    """The document with one model's rows and examples. `row` is the schema of its rows."""
    document, (example,) = deepcopy(document), row["examples"]
    document["info"]["title"] += f": {name}"
    schemas, by_name = document["components"]["schemas"], {"$ref": _REFERENCE.format(model="Row")}
    schemas["Row"], fields = row, schemas["PredictRequest"]["properties"]
    fields["features"]["anyOf"][1] = fields["instances"]["anyOf"][0]["items"]["anyOf"][1] = by_name
    fields["model"]["default"] = name
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows([example, example.values()])
    bodies = {
        "One row": {"model": name, "features": example},
        "With reasons": {"model": name, "features": example, "explain": 3},
    }
    for path, operations in document["paths"].items():
        for operation in operations.values():
            for parameter in operation.get("parameters", []):
                if parameter["name"] == "name" and path.startswith("/models/"):
                    parameter["examples"] = {name: {"value": name}}
                elif parameter["name"] == "model":
                    parameter["example"] = name
            if path in ("/predict", "/predict_proba"):
                operation["description"] = f"Scores rows with {name}. `Row` has its features."
                content = operation["requestBody"]["content"]
                content["application/json"] |= _examples(bodies)
                content["text/csv"] = _csv(table.getvalue())
    return document


def _examples(values: dict[str, Any]) -> dict[str, Any]:
    return {"examples": {title: {"value": value} for title, value in values.items()}}


def _csv(table: str) -> dict[str, Any]:
    return {"schema": {"type": "string", "example": table}, **_examples({"CSV": table})}
