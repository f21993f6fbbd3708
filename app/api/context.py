"""What routes need to know of a request, read straight from its ASGI scope."""

from typing import TYPE_CHECKING

from starlette.requests import Request

from separatrix.app.scoring import ScoringService

if TYPE_CHECKING:
    from separatrix.app.service import Service


def service_of(request: Request) -> "Service":
    """For the routes that `serve --model` does not have. The others use `scoring_of`."""
    service: Service = request.scope["state"]["service"]
    return service


def scoring_of(request: Request) -> ScoringService:
    service: ScoringService = request.scope["state"]["service"]
    return service


def route_path(request: Request) -> str:
    """The path without any prefix under which a proxy publishes the service."""
    path: str = request.scope["path"]
    root = request.scope.get("root_path")
    return path[len(root) :] if root and path.startswith(f"{root}/") else path


def header(request: Request, name: bytes) -> str:
    """Faster than `request.headers`, which matters when a request takes 100 microseconds."""
    headers: dict[bytes, bytes] | None = request.scope.get("header_map")
    if headers is None:
        headers = request.scope["header_map"] = dict(reversed(request.scope["headers"]))
    return headers[name].decode("latin-1") if name in headers else ""
