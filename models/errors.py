"""What the library can refuse. Every message names the cause and, if there is one, the fix."""

from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel

from separatrix.models.messages import ErrorCode, Notice, Remedy, sentence

MOST_DETAILS = 20


class Detail(BaseModel):
    """One cause of an error, and the path to the value that it is about."""

    loc: list[str | int]
    message: str


class SeparatrixError(Exception):
    """The root of every error that Separatrix raises on purpose.

    Attributes:
        code: A stable word for programs, such as `invalid_input`.
        cause: The message without its remedies.
        details: The first 20 causes, each with its place in the input.
        remedies: Options or routes that would help.
    """

    code: ErrorCode = "internal_error"

    def __init__(
        self, cause: str = "", details: Sequence[Detail] = (), remedies: Sequence[Remedy] = ()
    ) -> None:
        super().__init__(sentence(cause, remedies))
        self.cause = cause
        self.details = list(details[:MOST_DETAILS])
        self.remedies = list(remedies)

    def adding(self, hint: str | Remedy) -> Self:
        """The same error, with a hint after its cause, or with one more remedy."""
        if isinstance(hint, Remedy):
            return type(self)(self.cause, self.details, [*self.remedies, hint])
        return type(self)(f"{self.cause}; {hint}", self.details, self.remedies)

    def is_at(self, *fields: str) -> bool:
        """Whether it is about one of these options."""
        return any(detail.loc and detail.loc[0] in fields for detail in self.details)


class InvalidInputError(SeparatrixError):
    """A table, a row or an option cannot be used as it is."""

    code = "invalid_input"

    @classmethod
    def at(cls, loc: Sequence[str | int], cause: str, *remedies: Remedy) -> Self:
        """An error about the one value at `loc`."""
        return cls(cause, [Detail(loc=list(loc), message=cause)], remedies)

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
        context: What it is about, such as the `column`.
        remedies: Options that would help.
    """

    def __init__(self, notice: Notice) -> None:
        super().__init__(notice)
        self.code, self.context, self.remedies = notice.code, notice.context, notice.remedies

    def __str__(self) -> str:
        return str(self.args[0].message)
