"""The service's errors as exceptions. Bad input raises what the library raises for it."""

from collections.abc import Sequence
from typing import Any

import httpx

from separatrix.models import errors
from separatrix.models.messages import Remedy


class ServiceError(errors.SeparatrixError):
    """A call failed for another reason than its input.

    Attributes:
        status: The reply's HTTP status, or None if there was no reply.
    """

    status: int | None = None


class UnauthorizedError(ServiceError):
    """The key is missing or wrong."""

    code = "unauthorized"


class ForbiddenError(ServiceError):
    """The key or the caller may not do this."""

    code = "forbidden"


class NotFoundError(ServiceError):
    """There is no such model, version, data set or job."""

    code = "not_found"


class ConflictError(ServiceError):
    """The call does not fit what is stored or live. Nothing was changed."""

    code = "conflict"


class BusyError(ServiceError):
    """The service was still at one of its limits after the retries."""

    code = "busy"


class UnavailableError(ServiceError):
    """A model or the store cannot be used now."""

    code = "unavailable"


class TrainingError(ServiceError):
    """A job was cancelled, ran into a limit, or died."""

    code = "training_failed"


class UnreachableError(ServiceError):
    """No reply came. A change may or may not have been made."""

    code = "unreachable"


_KINDS: list[type[errors.SeparatrixError]] = [
    errors.InvalidInputError,
    errors.TooLargeError,
    *ServiceError.__subclasses__(),
]
_BY_CODE = {kind.code: kind for kind in _KINDS}


def error_with(
    code: Any, cause: str, details: Sequence[Any] = (), remedies: Sequence[Any] = ()
) -> errors.SeparatrixError:
    error = _BY_CODE.get(code, ServiceError)(
        cause, [errors.Detail(**each) for each in details], [Remedy(**each) for each in remedies]
    )
    error.code = code
    return error


def error_in(reply: httpx.Response) -> errors.SeparatrixError:
    try:
        body = reply.json()
        error = error_with(
            body["code"],
            body.get("cause") or body["error"],
            body["details"],
            body.get("remedies", ()),
        )
    except (ValueError, LookupError, TypeError):  # A proxy's own reply.
        code = {413: "too_large", 429: "busy"}.get(reply.status_code, "internal_error")
        error = error_with(code, f"the server answered {reply.status_code} {reply.reason_phrase}")
    if isinstance(error, ServiceError):
        error.status = reply.status_code
    return error
