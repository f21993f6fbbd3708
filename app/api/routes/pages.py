"""The static pages. Everything that they load comes from this service."""

import mimetypes
from pathlib import Path

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.staticfiles import StaticFiles

router = APIRouter(include_in_schema=False)

# The host's own table may be wrong, and under nosniff a browser refuses a wrong type.
mimetypes.add_type("text/javascript", ".js")

_APP = Path(__file__).parents[2]
_CONSOLE = StaticFiles(directory=_APP / "console")
_SWAGGER = StaticFiles(directory=_APP / "api/swagger", packages=[("fastapi_swagger", "resources")])
_CONSOLE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


@router.get("/ui")
def console_folder() -> RedirectResponse:
    """The Location is relative, so that it keeps a proxy's path prefix."""
    return RedirectResponse("ui/")


@router.get("/ui/{asset:path}")
async def console_asset(request: Request, asset: str) -> Response:
    response = await _CONSOLE.get_response(asset or "index.html", request.scope)
    response.headers.update(_CONSOLE_HEADERS)
    return response


@router.get("/docs")
async def swagger_page(request: Request) -> Response:
    return await _SWAGGER.get_response("index.html", request.scope)


@router.get("/docs/{asset}")
async def swagger_asset(request: Request, asset: str) -> Response:
    return await _SWAGGER.get_response(asset, request.scope)
