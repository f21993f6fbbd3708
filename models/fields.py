"""Types of options that may arrive as JSON, or as the text of a form or a query."""

import json
from typing import Annotated

from pydantic import BeforeValidator, Field


def json_text(value: object) -> object:
    """A form or a query can carry an object only as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", '["')):
        try:
            return json.loads(value)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"not valid JSON: {error}") from None
    return value


def _one_or_many(value: object) -> object:
    value = json_text(value)
    return [value] if isinstance(value, str | int) else value


Seconds = Annotated[float, Field(gt=0, le=1e6)]
Columns = Annotated[list[str | int], BeforeValidator(_one_or_many)]
