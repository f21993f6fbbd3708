"""/datasets."""

import asyncio
import os
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import StreamingResponse

from separatrix.app.api.body import RequestBody
from separatrix.app.api.context import service_of
from separatrix.app.api.disconnect import while_caller_waits
from separatrix.app.api.openapi import request_body
from separatrix.app.api.parameters import Limit, Offset, Page
from separatrix.app.api.replies import file_pieces
from separatrix.app.api.strict import options_of
from separatrix.app.jobs.submit import Upload
from separatrix.app.store.tables import export, files_of
from separatrix.models.errors import InvalidInputError
from separatrix.models.fields import Name
from separatrix.models.tables.export import ExportFormat
from separatrix.models.tables.options import ReadOptions
from separatrix.schemas.records import Dataset, DatasetId

router = APIRouter(tags=["Data sets"])

DatasetName = Annotated[str, Path(openapi_examples={"iris": {"value": "iris"}})]
RevisionQuery = Annotated[int | None, Query(ge=1, description="Default: the newest.")]
_MEDIA_TYPES = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}


class UploadRequest(ReadOptions):
    name: Name | None = Field(default=None, description="Default: from the file's name.")


class Deletion(BaseModel, extra="forbid", strict=True):
    revision: Annotated[int, Field(ge=1)] | None = Field(
        default=None, description="Only this revision. Default: all of them."
    )


class DatasetPage(Page):
    datasets: list[DatasetId]


@router.post(
    "/datasets",
    openapi_extra=request_body(None, {}, form=UploadRequest, shown=("name",), table=True),
)
async def upload_dataset(request: Request) -> Dataset:
    """Store a table, and say how it was read."""
    async with RequestBody(request) as payload:
        if not payload.is_table:
            message = "send a table: as the multipart field 'file', or as the body"
            raise InvalidInputError.at(["file"], message)
        options = payload.small_options(UploadRequest)
        upload = Upload(payload.content, payload.filename)
        adding = service_of(request).submitter.add_dataset(upload, options.name, options)
        return await while_caller_waits(request, adding)


@router.get("/datasets")
def list_datasets(request: Request, limit: Limit = 100, offset: Offset = 0) -> DatasetPage:
    """The newest revision of every data set, by name."""
    datasets, total = service_of(request).store.datasets.page(limit, offset)
    return DatasetPage(datasets=datasets, total=total, limit=limit, offset=offset)


@router.get("/datasets/{name}")
def get_dataset(
    request: Request,
    name: DatasetName,
    revision: RevisionQuery = None,
    for_model: Annotated[
        Name | None, Query(description="Instead, the revision that retraining this model takes.")
    ] = None,
) -> Dataset:
    """How it was read: each column's type and gaps, and what training would leave out."""
    store = service_of(request).store
    earlier = store.registry.current_version(for_model) if for_model and not revision else None
    if earlier and earlier.origin and earlier.origin.dataset == name:
        revision = store.datasets.latest_for(earlier.name, earlier.origin).number
    return store.datasets.get(name, revision)


@router.get(
    "/datasets/{name}/rows",
    response_class=StreamingResponse,
    responses={200: {"content": {kind: {} for kind in _MEDIA_TYPES.values()}}},
)
async def download_dataset(
    request: Request,
    name: DatasetName,
    revision: RevisionQuery = None,
    format: ExportFormat = "csv",
) -> StreamingResponse:
    """Its rows, with those that were appended. In CSV, a formula gets an apostrophe in front."""
    service = service_of(request)
    stored = await asyncio.to_thread(service.store.datasets.revision, name, revision)
    with service.helpers.admission(), service.store.scratch.subfolder() as folder:
        files = await asyncio.to_thread(files_of, stored, service.store.blobs)
        work = partial(export, files, format, service.settings.table_limits(), folder / "rows")
        await while_caller_waits(request, service.helpers.run(work))
        file = (folder / "rows").open("rb")  # It can still be read once its folder is gone.
    headers = {
        "Content-Disposition": f'attachment; filename="{name}-{stored.number}.{format}"',
        "Content-Length": str(os.fstat(file.fileno()).st_size),
    }
    return StreamingResponse(file_pieces(file), 200, headers, _MEDIA_TYPES[format])


@router.delete(
    "/datasets/{name}", status_code=204, openapi_extra=request_body(None, {}, query=Deletion)
)
async def delete_dataset(request: Request, name: str) -> None:
    """Delete one revision, or all. Models that were trained on them stay."""
    store, revision = service_of(request).store, (await options_of(request, Deletion)).revision
    await asyncio.to_thread(store.datasets.delete, name, revision)
    await asyncio.to_thread(store.sweep_local)
