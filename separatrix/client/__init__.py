"""The client of a running service, and what it raises."""

from separatrix.client.client import Client
from separatrix.client.errors import (
    BusyError,
    ConflictError,
    ForbiddenError,
    NotFoundError,
    ServiceError,
    TrainingError,
    UnauthorizedError,
    UnavailableError,
    UnreachableError,
)

__all__ = [
    "BusyError",
    "Client",
    "ConflictError",
    "ForbiddenError",
    "NotFoundError",
    "ServiceError",
    "TrainingError",
    "UnauthorizedError",
    "UnavailableError",
    "UnreachableError",
]
