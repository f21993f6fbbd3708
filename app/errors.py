"""What the service can refuse, beyond `models.errors`. `app.api` gives each code a status."""

import errno
import logging
from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel, Field

from separatrix.models.errors import Detail, SeparatrixError
from separatrix.models.messages import ErrorCode, Remedy
from separatrix.models.wording import listed, quoted, suggestion

log = logging.getLogger(__name__)


class Problem(BaseModel):
    """The one shape of every error."""

    error: str = Field(description="The cause and, where there is one, the fix.")
    code: ErrorCode
    cause: str | None = Field(default=None, description="`error` without its remedies, if any.")
    details: list[Detail] = []
    remedies: list[Remedy] = []

    @classmethod
    def of(cls, error: Exception) -> Self:
        known = as_service_error(error)
        return cls(
            error=str(known),
            code=known.code,
            cause=known.cause if known.remedies else None,
            details=known.details,
            remedies=known.remedies,
        )


class UnauthorizedError(SeparatrixError):
    code = "unauthorized"


class ForbiddenError(SeparatrixError):
    code = "forbidden"


class NotFoundError(SeparatrixError):
    code = "not_found"

    @classmethod
    def among(cls, kind: str, name: str, known: Iterable[str]) -> Self:
        known = sorted(known)
        others = f"; the known ones are {listed(known)}" if known else "; there are none yet"
        return cls(f"no {kind} is named {quoted(name)}{suggestion(name, known)}{others}")


class ConflictError(SeparatrixError):
    code = "conflict"


class BusyError(SeparatrixError):
    code = "busy"


class UnavailableError(SeparatrixError):
    code = "unavailable"


class DamagedError(SeparatrixError):
    code = "damaged"


class StorageFullError(SeparatrixError):
    code = "storage_full"


class TrainingError(SeparatrixError):
    """A job ran into a limit, or its process died."""

    code = "training_failed"


class StartupError(SeparatrixError):
    """The service cannot run as configured."""


def as_service_error(error: Exception) -> SeparatrixError:
    """What to tell the user of any failure. One that we did not foresee is logged in full."""
    if isinstance(error, SeparatrixError):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return StorageFullError(f"the disk is full ({error.strerror}); free some space and retry")
    log.error("unexpected failure", exc_info=error)
    return SeparatrixError("something went wrong on our side; the service's log has the cause")
