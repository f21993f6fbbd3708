"""A request's options, which may come as JSON fields, query parameters or form fields."""

from collections.abc import Sequence
from typing import TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, ValidationError

from app.errors import InvalidInputError, clipped

Options = TypeVar("Options", bound=BaseModel)
Fields = Sequence[tuple[str, str]]

_BOM = b"\xef\xbb\xbf"


def url_fields(encoded: bytes) -> Fields:
    return parse_qsl(encoded.decode(errors="replace")) if encoded else ()


def parse_options(schema: type[Options], json_body: bytes, fields: Fields) -> Options:
    """Merge the two sources. JSON is typed strictly; a field can only be text."""
    try:
        options = schema.model_validate_json(json_body.removeprefix(_BOM) or b"{}")
        for name, text in fields:
            value = getattr(schema.model_validate({name: text}, strict=False), name)
            if name in options.model_fields_set and getattr(options, name) not in (None, value):
                message = f"{clipped(name)} is given twice, with different values"
                raise InvalidInputError.at([name], message)
            setattr(options, name, value)
    except ValidationError as error:
        raise InvalidInputError.from_pydantic(error, schema.model_fields) from None
    return options
