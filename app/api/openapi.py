"""The OpenAPI schema of routes that read their own bodies, and of the one error shape."""

from collections.abc import Callable
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from app.api.access import Tier, tier_of
from app.errors import Problem
from models.pipeline.pipeline import PARAMS

TABLE_EXAMPLE = "size,label\n1.5,small\n2.1,small\n1.8,small\n7.2,large\n8.4,large\n6.9,large\n"

_REFERENCE = "#/components/schemas/{model}"
_DEFERRED = "x-deferred"
_KEYS = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "X-API-Key": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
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
            named = {title: {"value": value} for title, value in examples.items()}
            content["application/json"] = {"schema": reference(body), "examples": named}
        # Listed before the form: if the form is first, Swagger garbles the next example shown.
        if table:
            content["text/csv"] = {
                "schema": {"type": "string", "example": table},
                "examples": {"CSV": {"value": table}},
            }
        if form:
            # With no example of its own, Swagger would fill each field with the word "string".
            fields = {
                field["name"]: {
                    "type": "string",
                    "description": field["description"],
                    "example": "",
                }
                for field in _parameters(form)
            }
            properties = {"file": {"type": "string", "format": "binary"}} | fields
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
    parameters = []
    for name, field in schema.model_json_schema()["properties"].items():
        # No defaults: Swagger would send them, and contradict the body.
        plain = field.get("anyOf", [field])[0]
        plain = {key: value for key, value in plain.items() if key != "default"}
        description = field.get("description", "")
        parameters.append(
            {"name": name, "in": "query", "description": description, "schema": plain}
        )
    return parameters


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
                "4XX": {"description": "Refused: `error` says why.", "content": problem},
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
