"""What the library can refuse. Every message names the cause and, if there is one, the fix."""

from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel

MOST_DETAILS = 20


# Deferred like a `LazyModel`, which this lowest module may not import.
class Detail(BaseModel, defer_build=True):
    """One cause of an error, and the path to the value that it is about."""

    loc: list[str | int]
    message: str


class SeparatrixError(Exception):
    """The root of every error that Separatrix raises on purpose.

    Attributes:
        code: A stable word for programs, such as `invalid_input`.
        details: The first 20 causes, each with its place in the input.
    """

    code = "internal_error"

    def __init__(self, message: str = "", details: Sequence[Detail] = ()) -> None:
        super().__init__(message)
        self.details = list(details[:MOST_DETAILS])

    def adding(self, hint: str) -> Self:
        """The same error, with a hint after its message."""
        return type(self)(f"{self}; {hint}", self.details)

    def is_at(self, *fields: str) -> bool:
        """Whether it is about one of these options."""
        return any(detail.loc and detail.loc[0] in fields for detail in self.details)


class InvalidInputError(SeparatrixError):
    """A table, a row or an option cannot be used as it is."""

    code = "invalid_input"

    @classmethod
    def at(cls, loc: Sequence[str | int], message: str) -> Self:
        """An error about the one value at `loc`."""
        return cls(message, [Detail(loc=list(loc), message=message)])

    @classmethod
    def of(cls, details: Sequence[Detail], total: int | None = None) -> Self:
        """An error that states the first of `total` causes, and counts the others."""
        others = (total or len(details)) - 1
        return cls(details[0].message + (f" (and {others:,} more)" if others else ""), details)


class TooLargeError(SeparatrixError):
    """The input is past a limit, which the message names."""

    code = "too_large"


class ModelError(InvalidInputError, ValueError):
    """The data or the parameters allow no model."""


class NotSeparableError(ModelError):
    """A hard margin was asked of classes that overlap."""


class NumericalError(ModelError):
    """The computation left the range of floating-point numbers."""


class ArtifactError(ModelError):
    """A stored model is damaged, inconsistent or of an unknown format."""


class SeparatrixWarning(UserWarning):
    """A doubt about a table or a model that did not stop the work.

    Attributes:
        code: A stable word for programs, such as `unseen_category`.
    """

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code
