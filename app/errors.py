"""Everything that the service can refuse. Only `app.api` knows the HTTP status of each code."""

import difflib
import errno
import logging
from collections.abc import Iterable, Sequence
from typing import Any, Self

from pydantic import BaseModel, Field, ValidationError

from models.classifier import Indices

MOST_DETAILS = 20

log = logging.getLogger(__name__)


class Detail(BaseModel):
    loc: list[str | int]
    message: str


class Problem(BaseModel):
    """The one shape of every error."""

    error: str = Field(description="The cause and, where there is one, the fix.")
    code: str
    details: list[Detail] = []


class ServiceError(Exception):
    code = "internal_error"

    def __init__(self, message: str, details: Sequence[Detail] = ()) -> None:
        super().__init__(message)
        self.details = list(details[:MOST_DETAILS])

    def adding(self, hint: str) -> Self:
        return type(self)(f"{self}; {hint}", self.details)

    def is_at(self, *fields: str) -> bool:
        """Whether it is about one of these fields of the request."""
        return any(detail.loc and detail.loc[0] in fields for detail in self.details)

    @property
    def problem(self) -> Problem:
        return Problem(error=str(self), code=self.code, details=self.details)


class InvalidInputError(ServiceError):
    code = "invalid_input"

    @classmethod
    def at(cls, loc: Sequence[str | int], message: str) -> Self:
        return cls(message, [Detail(loc=list(loc), message=message)])

    @classmethod
    def of(cls, details: Sequence[Detail], total: int | None = None) -> Self:
        others = (total or len(details)) - 1
        return cls(details[0].message + (f" (and {others:,} more)" if others else ""), details)

    @classmethod
    def from_pydantic(
        cls, error: ValidationError, known: Iterable[str], within: Sequence[str] = ()
    ) -> Self:
        found = error.errors(include_url=False, include_input=False)[:MOST_DETAILS]
        details = [describe_invalid(entry, list(known), within) for entry in found]
        return cls.of(details, error.error_count())


class UnauthorizedError(ServiceError):
    code = "unauthorized"


class ForbiddenError(ServiceError):
    code = "forbidden"


class NotFoundError(ServiceError):
    code = "not_found"

    @classmethod
    def among(cls, kind: str, name: str, known: Iterable[str]) -> Self:
        known = sorted(known)
        others = f"; the known ones are {listed(known)}" if known else "; there are none yet"
        return cls(f"no {kind} is named {quoted(name)}{suggestion(name, known)}{others}")


class ConflictError(ServiceError):
    code = "conflict"


class TooLargeError(ServiceError):
    code = "too_large"


class BusyError(ServiceError):
    code = "busy"


class UnavailableError(ServiceError):
    code = "unavailable"


class DamagedError(ServiceError):
    code = "damaged"


class StorageFullError(ServiceError):
    code = "storage_full"


class TrainingError(ServiceError):
    """A job ran into a limit, or its process died."""

    code = "training_failed"


class StartupError(ServiceError):
    """The service cannot run as configured."""


def as_service_error(error: Exception) -> ServiceError:
    """What to tell the user of any failure. One that we did not foresee is logged in full."""
    if isinstance(error, ServiceError):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return StorageFullError(f"the disk is full ({error.strerror}); free some space and retry")
    log.error("unexpected failure", exc_info=error)
    return ServiceError("something went wrong on our side; the service's log has the cause")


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
