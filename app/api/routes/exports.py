"""Taking a version elsewhere: as a report to read, or as SQL or ONNX to score with."""

import asyncio
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response

from separatrix.app.api.context import service_of
from separatrix.app.api.disconnect import in_helper
from separatrix.app.api.parameters import ModelName, VersionNumber
from separatrix.app.inference.exporting import onnx_of, report_of, sql_of
from separatrix.app.inference.model import StoredVersion
from separatrix.models.fields import Dialect

router = APIRouter(tags=["Models"], prefix="/models/{name}/versions/{version}")

_BINARY = "application/octet-stream"


@router.get("/report", response_class=HTMLResponse)
async def get_report(request: Request, name: ModelName, version: VersionNumber) -> Response:
    """The version's document: one HTML file, which makes no request and prints well."""
    service = service_of(request)
    stored = await service.stored_version(name, version)
    record = await asyncio.to_thread(service.store.registry.version, name, version)
    html, policy = await in_helper(request, partial(report_of, stored, record, service.settings))
    headers = {"Content-Security-Policy": f"{policy}; frame-ancestors 'none'"}
    return HTMLResponse(html, headers=headers | _as_file(stored, "html", "inline"))


@router.get("/sql", summary="Export SQL", response_class=PlainTextResponse)
async def get_sql(
    request: Request,
    name: ModelName,
    version: VersionNumber,
    dialect: Dialect = "duckdb",
    table: Annotated[str, Query(description="The table of rows to score.")] = "rows",
) -> Response:
    """One `SELECT` of the table's columns, `prediction` and each `probability_<class>`.

    A model that SQL cannot express, such as one of texts, is refused.
    """
    service = service_of(request)
    stored = await service.stored_version(name, version)
    work = partial(sql_of, stored, table, dialect, service.settings)
    headers = _as_file(stored, "sql", "inline")
    return PlainTextResponse(await in_helper(request, work), headers=headers)


@router.get(
    "/onnx",
    summary="Export ONNX",
    response_class=Response,
    responses={200: {"content": {_BINARY: {"schema": {"type": "string", "format": "binary"}}}}},
)
async def get_onnx(request: Request, name: ModelName, version: VersionNumber) -> Response:
    """An ONNX model with an input for each feature, and the outputs `label` and `probabilities`.

    A model that ONNX cannot express, such as one of texts or dates, is refused.
    """
    service = service_of(request)
    stored = await service.stored_version(name, version)
    content = await in_helper(request, partial(onnx_of, stored, service.settings))
    return Response(content, media_type=_BINARY, headers=_as_file(stored, "onnx", "attachment"))


def _as_file(stored: StoredVersion, suffix: str, disposition: str) -> dict[str, str]:
    return {
        "Content-Disposition": f'{disposition}; filename="{stored.name}-{stored.version}.{suffix}"',
        "X-Content-Type-Options": "nosniff",
    }
