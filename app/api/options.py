"""A request's options, which may come as JSON fields, query parameters or form fields."""

from codecs import BOM_UTF8
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from separatrix.models.errors import InvalidInputError
from separatrix.models.wording import clipped, invalid_options

Options = TypeVar("Options", bound=BaseModel)
Fields = Sequence[tuple[str, str]]

_SHORT_JSON_BYTES = 2048


def url_fields(encoded: bytes, keep_empty: bool = False) -> Fields:
    return parse_qsl(encoded.decode(errors="replace"), keep_empty)


def parse_options(schema: type[Options], json_body: bytes, fields: Fields) -> Options:
    """Merge the two sources. JSON is typed strictly, while a field can only be text."""
    try:
        options = _from_json(schema, json_body.removeprefix(BOM_UTF8) or b"{}")
        if not fields:
            return options
        values = _typed(schema, fields)
    except ValidationError as error:
        raise invalid_options(error, schema.model_fields) from None
    for name in options.model_fields_set & values.keys():
        # A generated client puts every default in the body, whatever it is given for the query.
        if not _is_default(schema, name, given := getattr(options, name)):
            _require_same(name, given, values[name])
    return options.model_copy(update=values)


def _from_json(schema: type[Options], text: bytes) -> Options:
    if len(text) > _SHORT_JSON_BYTES:
        # In two steps, this takes a third less time and memory. Any error is worded below.
        with suppress(ValueError):
            return schema.model_validate(from_json(text))
    options: Options = schema.__pydantic_validator__.validate_json(text)
    return options


def _is_default(schema: type[BaseModel], name: str, value: object) -> bool:
    return bool(value == schema.model_fields[name].default)


def _typed(schema: type[BaseModel], fields: Fields) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, text in fields:
        value = getattr(schema.model_validate({name: text}, strict=False), name)
        if isinstance(value, list):
            values.setdefault(name, []).extend(value)
        else:
            _require_same(name, values.get(name), value)
            values[name] = value
    return values


def _require_same(name: str, earlier: object, later: object) -> None:
    if earlier not in (None, later):
        raise InvalidInputError.at([name], f"{clipped(name)} is given twice, with different values")
