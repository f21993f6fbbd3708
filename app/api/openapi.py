"""The OpenAPI schema of routes that read their own bodies, and of the one error shape."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from separatrix.app.api.access import Tier, tier_of
from separatrix.app.api.examples import IRIS, Subject
from separatrix.app.errors import Problem
from separatrix.models.pipeline import PARAMS
from separatrix.models.tables.options import ReadOptions

Examples = dict[str, Any]
"""Request bodies, by their titles."""

_REFERENCE = "#/components/schemas/{model}"
_DEFERRED = "x-deferred"
_WHICH_KEY = "One box is enough: fill in either. {} A service with no key set needs none."
_BOTH_KEYS = (
    "The admin key (`SEPARATRIX_ADMIN_KEY`, which `separatrix key` prints) allows every call, and "
    "the predict key (`SEPARATRIX_PREDICT_KEY`) only predictions."
)
_PREDICT_KEY = "It takes the predict key (`SEPARATRIX_PREDICT_KEY`)."
_KEYS = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "X-API-Key": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
}
_REFUSED = (
    "Refused, and `error` says why: invalid input (422, or 400 on other servers' protocols), a "
    "missing or wrong key (401), not allowed (403), not found (404), a conflict (409), too large "
    "(413) or busy (429)."
)
_FILE = {"type": "string", "format": "binary", "description": "The file to upload."}
_TAGS = {
    "Predict": "Classes and probabilities for your rows.",
    "Train": "From a table to a model in service.",
    "Models": "Scores, features and what each version has learned.",
    "Releases": "Which version is in service, and moving one elsewhere.",
    "Data sets": "The stored tables.",
    "Feedback": "Log predictions, and learn from their outcomes.",
    "Monitoring": "Watching the service at work.",
    "Health": "For load balancers and probes.",
    "Open Inference Protocol": "For clients of KServe V2, Triton and MLServer.",
    "KServe V1 and TensorFlow Serving": "For clients of those servers.",
    "MLflow": "For clients of its scoring server.",
}
_PLAIN_KEYWORDS = {
    *("type", "enum", "pattern"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
}
_components: set[type[BaseModel]] = set()


@dataclass(frozen=True)
class _Request:
    """Described when the document is asked for, since making schemas would slow every start."""

    body: type[BaseModel] | None
    examples: Examples | Callable[[Subject], Examples]
    query: type[BaseModel] | None
    form: type[BaseModel] | None
    shown: tuple[str, ...]
    table: bool | Callable[[Subject], str]
    raw: dict[str, Any] | None

    def describe(self, operation: dict[str, Any]) -> None:
        content = dict(self.raw or {})
        if self.body:
            content["application/json"] = {"schema": reference(self.body)}
        if self.table:
            content["text/csv"] = {"schema": {"type": "string"}}
        if self.form:
            content["multipart/form-data"] = {"schema": _form(self.form, self.shown)}
            operation["x-shown"] = ["file", *self.shown]
        if content:
            operation["requestBody"] = {"content": content}
        if self.query:
            operation.setdefault("parameters", []).extend(_parameters(self.query))

    def add_examples(self, content: dict[str, Any], subject: Subject) -> None:
        bodies = self.examples(subject) if callable(self.examples) else self.examples
        table = self.table(subject) if callable(self.table) else ""
        for media_type, values in (("application/json", bodies), ("text/csv", {"CSV": table})):
            examples = {title: {"value": value} for title, value in values.items() if value != ""}
            if examples:
                content[media_type]["examples"] = examples
            elif media_type in content:
                content[media_type].pop("examples", None)


_requests: list[_Request] = []
_request_of_operation: dict[str, _Request] = {}


def reference(schema: type[BaseModel]) -> dict[str, str]:
    _components.add(schema)
    return {"$ref": _REFERENCE.format(model=schema.__name__)}


def request_body(
    body: type[BaseModel] | None,
    examples: Examples | Callable[[Subject], Examples],
    *,
    query: type[BaseModel] | None = None,
    form: type[BaseModel] | None = None,
    shown: tuple[str, ...] = (),
    table: bool | Callable[[Subject], str] = False,
    raw: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """The `openapi_extra` of a route that reads its own body.

    `body` is its JSON, and `form` the fields beside an uploaded file, of which Swagger folds away
    all but the `shown`. With `table` the body may be CSV, and a function gives an example of it.
    """
    _requests.append(_Request(body, examples, query, form, shown, table, raw))
    return {_DEFERRED: len(_requests) - 1}


def _form(schema: type[BaseModel], shown: tuple[str, ...]) -> dict[str, Any]:
    fields = _plain_fields(schema)
    first = {name: fields[name] for name in shown}
    # How to read the file is nearly always worked out, so those options go last.
    last = {name: fields.pop(name) for name in ReadOptions.model_fields if name in fields}
    # With no example of its own, Swagger would fill each field with the word "string".
    properties = {
        name: field | {"example": [] if field["type"] == "array" else ""}
        for name, field in ({"file": _FILE} | first | fields | last).items()
    }
    return {"type": "object", "properties": properties}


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


def build_schema(app: FastAPI, default_model: str) -> dict[str, Any]:
    schema = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    problem = {"application/json": {"schema": reference(Problem)}}
    tags: list[str] = []
    for path, operations in schema["paths"].items():
        for operation in operations.values():
            if _DEFERRED in operation:
                request = _requests[operation.pop(_DEFERRED)]
                request.describe(operation)
                _request_of_operation[operation["operationId"]] = request
            tags += operation["tags"]
            if tier_of(path) in (Tier.PREDICT, Tier.ADMIN):
                # The empty entry makes a key optional, since a service may have none.
                operation["security"] = [*({name: []} for name in _KEYS), {}]
            operation["responses"].pop("422", None)
            operation["responses"] |= {
                "4XX": {"description": _REFUSED, "content": problem},
                "503": {"description": "A model or the store is unavailable.", "content": problem},
                "507": {"description": "The disk is full.", "content": problem},
            }
    manages = Tier.ADMIN in map(tier_of, schema["paths"])  # `serve --model` does not.
    described = _components.union(PARAMS.values() if manages else ())
    _, ours = models_json_schema([(c, "validation") for c in described], ref_template=_REFERENCE)
    components = schema["components"]["schemas"] | ours["$defs"]
    for unused in ("HTTPValidationError", "ValidationError"):
        components.pop(unused, None)
    schema["components"]["schemas"] = dict(sorted(components.items()))
    which = {"description": _WHICH_KEY.format(_BOTH_KEYS if manages else _PREDICT_KEY)}
    schema["components"]["securitySchemes"] = {name: key | which for name, key in _KEYS.items()}
    schema["tags"] = [
        {"name": tag, "description": _TAGS.get(tag, "")} for tag in dict.fromkeys(tags)
    ]
    is_default = default_model == IRIS.name
    _add_examples(schema, IRIS if is_default else replace(IRIS, options={"model": IRIS.name}))
    return schema


def for_model(document: dict[str, Any], subject: Subject) -> dict[str, Any]:
    """The document with one model's rows and examples."""
    document = deepcopy(document)
    document["info"]["title"] += f": {subject.name}"
    schemas, by_name = document["components"]["schemas"], {"$ref": _REFERENCE.format(model="Row")}
    schemas["Row"], fields = subject.row_schema, schemas["PredictRequest"]["properties"]
    fields["features"]["anyOf"][1] = fields["instances"]["anyOf"][0]["items"]["anyOf"][1] = by_name
    fields["model"]["default"] = subject.name
    _add_examples(document, subject)
    return document


def _add_examples(document: dict[str, Any], subject: Subject) -> None:
    for path, operations in document["paths"].items():
        name = subject.dataset if path.startswith("/datasets/") else subject.name
        for operation in operations.values():
            for parameter in operation.get("parameters", []):
                if parameter["in"] == "query" and "Predict" in operation["tags"]:
                    values = subject.options
                elif parameter.pop("examples", None) or parameter.pop("example", None):
                    values = {"name": name, "version": subject.version}
                else:
                    continue  # The reader is meant to type it.
                if (value := values.get(parameter["name"])) is not None:
                    is_text = parameter["schema"].get("type") == "string"
                    parameter["example"] = str(value) if is_text else value
            if "requestBody" in operation:
                body = operation["requestBody"]
                _request_of_operation[operation["operationId"]].add_examples(
                    body["content"], subject
                )
                if "Predict" in operation["tags"]:
                    body["description"] = subject.about_rows
