"""The console, the Swagger UI and its document. All that they load comes from this service."""

import asyncio
import mimetypes
import os
import zlib
from pathlib import Path
from typing import Any

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, RedirectResponse, Response
from starlette.staticfiles import PathLike, StaticFiles
from starlette.types import Scope

from separatrix.app.api.access import AccessControl
from separatrix.app.api.context import header, scoring_of, service_of
from separatrix.app.api.examples import WITHHELD, subject_of
from separatrix.app.api.openapi import for_model

router = APIRouter(include_in_schema=False)
console = APIRouter(include_in_schema=False)

# The host's own table may be wrong, and under nosniff a browser refuses a wrong type.
mimetypes.add_type("text/javascript", ".js")


class ContentTaggedFiles(StaticFiles):
    """Tags a file by its content, since an upgrade can leave its size and date as they were."""

    def file_response(
        self, full_path: PathLike, stat_result: os.stat_result, scope: Scope, status_code: int = 200
    ) -> Response:
        headers = {"ETag": f'"{zlib.crc32(Path(full_path).read_bytes()):08x}"'}
        if headers["ETag"] in header(Request(scope), b"if-none-match"):
            return Response(status_code=304, headers=headers)
        return FileResponse(full_path, status_code, headers, stat_result=stat_result)


_APP = Path(__file__).parents[2]
_CONSOLE = ContentTaggedFiles(directory=_APP / "console")
_SWAGGER = ContentTaggedFiles(
    directory=_APP / "api/swagger", packages=[("fastapi_swagger", "resources")]
)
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


@console.get("/ui")
def console_folder() -> RedirectResponse:
    """The Location is relative, so that it keeps a proxy's path prefix."""
    return RedirectResponse("ui/")


@console.get("/ui/{asset:path}")
async def console_asset(request: Request, asset: str) -> Response:
    response = await _CONSOLE.get_response(asset or "index.html", request.scope)
    response.headers.update(_CONSOLE_HEADERS)
    return response


@router.get("/openapi.json")
async def openapi_document(request: Request, model: str | None = None) -> JSONResponse:
    document = await asyncio.to_thread(request.app.openapi)
    if scoring_of(request).settings.model:
        document = await _of_served_file(request, document)
    elif model is not None:
        document = await _of_stored_model(request, document, model)
    prefix = request.scope.get("root_path")
    return JSONResponse(document | {"servers": [{"url": prefix}]} if prefix else document)


async def _of_stored_model(request: Request, document: dict[str, Any], name: str) -> dict[str, Any]:
    service = service_of(request)
    model = await service.model(name, None)
    dataset = await asyncio.to_thread(service.store.datasets.holding, model.origin)
    return await asyncio.to_thread(lambda: for_model(document, subject_of(model, dataset)))


async def _of_served_file(request: Request, document: dict[str, Any]) -> dict[str, Any]:
    """For whoever may predict. Such callers get no lists of categories, here or anywhere."""
    service = scoring_of(request)
    if not AccessControl(service.settings).may_predict(request):
        document = await asyncio.to_thread(for_model, document, WITHHELD)
        document["info"]["x-needs-key"] = True
        return document
    model = await service.model(None, None)
    subject = await asyncio.to_thread(subject_of, model, with_categories=False)
    return await asyncio.to_thread(for_model, document, subject)


@router.get("/docs")
async def swagger_page(request: Request) -> Response:
    return await _SWAGGER.get_response("index.html", request.scope)


@router.get("/docs/{asset}")
async def swagger_asset(request: Request, asset: str) -> Response:
    return await _SWAGGER.get_response(asset, request.scope)
