"""The layer that every request passes through, written as plain ASGI because it is hot."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.access import Guard
from app.api.errors import error_response
from app.service import Service
from app.settings import Settings

Endpoint = Callable[[Request], Awaitable[Response]]


def service_of(request: Request) -> Service:
    service: Service = request.scope["state"]["service"]
    return service


class Gateway:
    """`shortcuts` are POST routes that it calls itself, as FastAPI's router would but sooner."""

    def __init__(self, app: ASGIApp, settings: Settings, shortcuts: Mapping[str, Endpoint]) -> None:
        self._guard = Guard(settings)
        self._app = app
        self._shortcuts = shortcuts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        path = scope["path"].removeprefix(scope["root_path"])
        try:
            self._guard.check(request, path)
            with suppress(ClientDisconnect):
                shortcut = self._shortcuts.get(path) if scope["method"] == "POST" else None
                app = await shortcut(request) if shortcut else self._app
                await app(scope, receive, send)
        except Exception as error:
            response = await error_response(request, error)
            await response(scope, receive, send)
