"""The two layers that every request passes through, written as plain ASGI for speed.

Middleware that is added with `app.add_middleware` runs between them, and so sees every route.
"""

import random
import re
import time
from collections.abc import Awaitable, Iterable

from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from separatrix.app.api.access import AccessControl
from separatrix.app.api.context import header, route_path, scoring_of
from separatrix.app.api.errors import error_response
from separatrix.app.inference.observation import Observation
from separatrix.app.monitoring.logs import request_id
from separatrix.app.settings import Settings
from separatrix.models.errors import SeparatrixError

_USABLE_ID = re.compile(r"[A-Za-z0-9_.:-]{1,64}")
_CLIENT_LEFT = 499


class Gateway:
    """The outer layer: gives a request its ID, checks access, and counts and logs the result."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._access = AccessControl(settings)
        self._access_log = settings.access_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), _CLIENT_LEFT
        if (method := scope["method"]) == "HEAD":
            # A copy, since the server leaves out the body by what its own scope says.
            scope = {**scope, "method": "GET"}
        request = Request(scope, receive)
        identifier = header(request, b"x-request-id")
        if not (identifier and _USABLE_ID.fullmatch(identifier)):
            identifier = random.getrandbits(64).to_bytes(8).hex()
        request_id.set(identifier)

        def send_with_id(message: Message) -> Awaitable[None]:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", identifier.encode())]
            return send(message)

        try:
            self._access.check(request, route_path(request))
            await self._app(scope, receive, send_with_id)
        except ClientDisconnect:
            pass
        except Exception as error:
            if status != _CLIENT_LEFT:
                raise
            response = await error_response(request, error)
            await response(scope, receive, send_with_id)
        finally:
            self._record(request, identifier, method, status, time.perf_counter() - started)

    def _record(
        self, request: Request, identifier: str, method: str, status: int, seconds: float
    ) -> None:
        scope, service = request.scope, scoring_of(request)
        route = scope["route"].path if "route" in scope else "unmatched"
        seen: Observation | None = scope.get("observation")
        service.metrics.count(route, status, seconds, seen, scope.get("error_code"))
        if self._access_log:
            served = (seen.name, seen.version) if seen else None
            service.access_log.add(identifier, method, scope["path"], status, seconds, served)


class PredictRouter:
    """The inner layer: calls the predict routes, since FastAPI's router costs more than they do.

    Their endpoints take the request and their path parameters, as text.
    """

    def __init__(self, app: ASGIApp, routes: Iterable[APIRoute]) -> None:
        self._app, self._routes = app, list(routes)
        self._fixed = {route.path: route for route in self._routes if not route.param_convertors}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self._app
        if scope.get("method") == "POST":
            request = Request(scope, receive)
            path = route_path(request)
            route, parameters = (
                (self._fixed[path], {}) if path in self._fixed else self._match(path)
            )
            if route:
                scope["route"] = route
                try:
                    handler = await route.endpoint(request, **parameters)
                except SeparatrixError as error:
                    handler = await error_response(request, error)
        await handler(scope, receive, send)

    def _match(self, path: str) -> tuple[APIRoute | None, dict[str, str]]:
        for route in self._routes:
            if match := route.path_regex.fullmatch(path):
                return route, match.groupdict()
        return None, {}
