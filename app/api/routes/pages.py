"""The static pages. Everything that they load comes from this service."""

import hashlib
from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, RedirectResponse, Response

from app.api.context import header

router = APIRouter(include_in_schema=False)

_SWAGGER = Path(__file__).parents[1] / "swagger"
_VENDORED = Path(str(files("fastapi_swagger.resources")))
_SWAGGER_ASSETS = {
    "start.js": _SWAGGER,
    "swagger-ui-bundle.js": _VENDORED,
    "swagger-ui.css": _VENDORED,
    "favicon-32x32.png": _VENDORED,
}

_CONSOLE = Path(__file__).parents[2] / "console"
# Not from `mimetypes`, which follows the host's settings: under nosniff a wrong type is fatal.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_CONSOLE_ASSETS = {
    file.relative_to(_CONSOLE).as_posix(): file
    for file in _CONSOLE.rglob("*")
    if file.suffix in _MEDIA_TYPES
}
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
def console_asset(request: Request, asset: str) -> Response:
    file = _CONSOLE_ASSETS.get(asset or "index.html")
    if file is None:
        raise HTTPException(404)
    content = file.read_bytes()
    # Of the content, since an upgrade can leave a file's size and date as they were.
    tag = f'"{hashlib.sha256(content).hexdigest()[:32]}"'
    headers = _CONSOLE_HEADERS | {"ETag": tag}
    if tag in header(request, b"if-none-match"):
        return Response(status_code=304, headers=headers)
    return Response(content, media_type=_MEDIA_TYPES[file.suffix], headers=headers)


@router.get("/docs")
def swagger_page() -> FileResponse:
    return FileResponse(_SWAGGER / "index.html")


@router.get("/docs/{asset}")
def swagger_asset(asset: str) -> FileResponse:
    if asset not in _SWAGGER_ASSETS:
        raise HTTPException(404)
    return FileResponse(_SWAGGER_ASSETS[asset] / asset)
