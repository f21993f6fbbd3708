"""The wording that errors and warnings share."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from separatrix.models.arrays import Indices
from separatrix.models.errors import MOST_DETAILS, Detail, InvalidInputError

Options = TypeVar("Options", bound=BaseModel)


def validate_options(schema: type[Options], options: Mapping[str, Any]) -> Options:
    """Keyword arguments as a model. Raises `InvalidInputError` for one that is unknown or bad."""
    try:
        return schema.model_validate(options)
    except ValidationError as error:
        raise invalid_options(error, schema.model_fields) from None


def invalid_options(
    error: ValidationError, known: Iterable[str], within: Sequence[str] = ()
) -> InvalidInputError:
    """Pydantic's complaints about the options at `within`, whose valid names are `known`."""
    found = error.errors(include_url=False, include_input=False)[:MOST_DETAILS]
    details = [describe_invalid(entry, list(known), within) for entry in found]
    return InvalidInputError.of(details, error.error_count())


def describe_invalid(entry: Any, known: Sequence[str] = (), within: Sequence[str] = ()) -> Detail:
    """One of Pydantic's complaints as a sentence that names the field and echoes no input."""
    loc = [*within, *(clipped(part) if isinstance(part, str) else part for part in entry["loc"])]
    field = ".".join(map(str, loc))
    message = entry["msg"].removeprefix("Value error, ")
    if entry["type"] == "extra_forbidden":
        kind = "parameter" if within else "field"
        hint = suggestion(str(loc[-1]), known) or (known and f"; use {listed(known, 30)}") or ""
        message = f"unknown {kind} {quoted(loc[-1])}{hint}"
    elif entry["type"] == "missing":
        message = f"{field} is required"
    elif entry["type"] == "string_pattern_mismatch":  # Only names have a pattern.
        message = (
            f"{field} must be up to 64 letters, digits, dots, dashes and underscores, "
            "and start with a letter or a digit"
        )
    elif message.startswith("Input should"):
        message = (field or "the body") + message.removeprefix("Input")
    elif field:
        message = f"{field}: {message}"
    return Detail(loc=loc, message=message)


def clipped(text: str, length: int = 60) -> str:
    # Lone surrogates can arrive in file names and queries, and cannot be sent back as UTF-8.
    text = text[: length + 1].encode(errors="replace").decode()
    return text if len(text) <= length else text[:length] + "..."


def quoted(value: object) -> str:
    return repr(clipped(str(value)))


def listed(values: Sequence[object], most: int = 20) -> str:
    shown = ", ".join(clipped(str(value)) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def count_rows(rows: Indices) -> str:
    """How many rows, and the first few, counted from 1."""
    if len(rows) == 1:
        return f"1 row (row {rows[0] + 1})"
    return f"{len(rows):,} rows (rows {listed((rows + 1).tolist(), 5)})"


def suggestion(word: str, known: Iterable[str]) -> str:
    by_folded = {name.casefold(): name for name in known}
    near = difflib.get_close_matches(word[:100].casefold(), by_folded, n=1)
    return f" (did you mean {quoted(by_folded[near[0]])}?)" if near else ""


def how_to_install(extra: str) -> str:
    return f'in a clone, run pip install ".[{extra}]", or scripts/install image for scripts/serve'
