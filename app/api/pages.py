"""The static pages. Everything that they load comes from this service."""

from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse

router = APIRouter(include_in_schema=False)

_SWAGGER = Path(__file__).with_name("swagger")
_VENDORED = Path(str(files("fastapi_swagger.resources")))
_SWAGGER_ASSETS = {
    "start.js": _SWAGGER,
    "swagger-ui-bundle.js": _VENDORED,
    "swagger-ui.css": _VENDORED,
    "favicon-32x32.png": _VENDORED,
}


@router.get("/docs")
def swagger_page() -> FileResponse:
    return FileResponse(_SWAGGER / "index.html")


@router.get("/docs/{asset}")
def swagger_asset(asset: str) -> FileResponse:
    if asset not in _SWAGGER_ASSETS:
        raise HTTPException(404)
    return FileResponse(_SWAGGER_ASSETS[asset] / asset)
