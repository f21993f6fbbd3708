"""Releasing, rolling back, deleting, exporting and importing versions."""

import asyncio
import shutil
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path
from pydantic import BaseModel, ConfigDict, Field
from starlette.requests import Request
from starlette.responses import FileResponse, Response

from separatrix.app.api.body import RequestBody
from separatrix.app.api.context import service_of
from separatrix.app.api.disconnect import while_caller_waits
from separatrix.app.api.examples import Subject
from separatrix.app.api.openapi import Examples, request_body
from separatrix.app.api.parameters import ModelName, VersionNumber
from separatrix.app.api.replies import streamed
from separatrix.app.api.strict import options_of
from separatrix.app.errors import DamagedError
from separatrix.app.jobs.recipe import recorded_recipe
from separatrix.app.releases.importing import examination
from separatrix.app.releases.promoting import add_file
from separatrix.app.releases.threshold import add_with_threshold
from separatrix.app.service import Service
from separatrix.models.artifact.card import contract_changes
from separatrix.models.artifact.format import append_encoder
from separatrix.models.errors import InvalidInputError
from separatrix.models.fields import NAME_PATTERN
from separatrix.models.messages import Notice, calling
from separatrix.models.recipe import CutOptions
from separatrix.schemas.records import Canary, Released, Version
from separatrix.schemas.requests import ExpectedVersion, GateOptions

router = APIRouter(tags=["Releases"])

_ZIP = {"application/zip": {"schema": {"type": "string", "format": "binary"}}}


class Expectation(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    expected_version: ExpectedVersion = None


class ReleaseRequest(Expectation):
    version: Annotated[int, Field(ge=1, lt=2**31)] | None = Field(
        default=None, description="Default: the live one stays."
    )
    canary: Canary | None = Field(default=None, description="Left out, any canary ends.")


class Changes(BaseModel):
    changes: list[str] = Field(description="In its input columns, its classes and its target.")


class ThresholdRequest(GateOptions, CutOptions):
    pass


@router.put(
    "/models/{name}/live",
    openapi_extra=request_body(
        ReleaseRequest, lambda subject: {f"Version {subject.version}": {"version": subject.version}}
    ),
)
async def release(request: Request, name: str) -> Released:
    """Put a version in service, and optionally send a share of requests to a canary."""
    service = service_of(request)
    async with RequestBody(request) as payload:
        wanted = payload.small_options(ReleaseRequest)
    if not wanted.model_fields_set - {"expected_version"}:
        raise InvalidInputError.at(["version"], 'send JSON with "version", "canary" or both')
    canary = wanted.canary.version if wanted.canary else None
    await _require_loadable(service, name, wanted.version, canary)
    change = partial(service.releases.release, name, wanted.version, wanted.canary)
    return await _released(service, name, await asyncio.to_thread(change, wanted.expected_version))


@router.get("/models/{name}/versions/{version}/changes")
def get_changes(request: Request, name: ModelName, version: VersionNumber) -> Changes:
    """What releasing this version would change for the callers of the live one."""
    registry = service_of(request).store.registry
    new = registry.version(name, version)
    try:
        live = registry.live(name)
    except DamagedError:
        live = None  # A release must be able to replace a version that cannot be read.
    return Changes(changes=contract_changes(live[0], new) if live else [])


@router.post("/models/{name}/rollback", openapi_extra=request_body(None, {}, query=Expectation))
async def roll_back(request: Request, name: str) -> Released:
    """Undo the last release. Each call goes one further back."""
    service, expected = service_of(request), await _expected_version(request)
    before = await asyncio.to_thread(service.store.registry.detail, name, 1)
    await _require_loadable(service, name, before.rollback_version)
    warnings = await asyncio.to_thread(service.releases.roll_back, name, expected)
    return await _released(service, name, warnings)


@router.delete("/models/{name}/canary", openapi_extra=request_body(None, {}, query=Expectation))
async def end_canary(request: Request, name: str) -> Released:
    """Send every request to the live version again, and change nothing else."""
    service, expected = service_of(request), await _expected_version(request)
    await asyncio.to_thread(service.releases.end_canary, name, expected)
    return await _released(service, name, [])


async def _expected_version(request: Request) -> int | None:
    return (await options_of(request, Expectation)).expected_version


async def _released(service: Service, name: str, warnings: list[Notice]) -> Released:
    model = await asyncio.to_thread(service.store.registry.detail, name)
    return Released(**dict(model), warnings=warnings)


def _threshold_examples(subject: Subject) -> Examples:
    rules = {"Find three quarters": {"min_recall": 0.75}} if len(subject.classes) == 2 else {}
    rules["Mark the answers that can be trusted"] = {"target_accuracy": subject.target_accuracy}
    return {title: rule | {"promote": False} for title, rule in rules.items()}


@router.post(
    "/models/{name}/versions/{version}/threshold",
    openapi_extra=request_body(ThresholdRequest, _threshold_examples),
)
async def set_threshold(request: Request, name: ModelName, version: VersionNumber) -> Version:
    """A new version with the same fit and another threshold, or another `target_accuracy`."""
    service = service_of(request)
    async with RequestBody(request) as payload:
        options = payload.small_options(ThresholdRequest)
    model = await service.model(name, version)
    await asyncio.to_thread(service.releases.require_live, name, options.expected_version)
    source = await asyncio.to_thread(service.store.registry.version, name, version)
    recipe = await asyncio.to_thread(recorded_recipe, source, service.store)
    return await asyncio.to_thread(
        add_with_threshold, service.store, model, recipe, options, options, service.settings
    )


async def _require_loadable(service: Service, name: str, *numbers: int | None) -> None:
    await asyncio.to_thread(service.catalog.refresh)
    for number in filter(None, numbers):
        await service.model(name, number)


@router.delete(
    "/models/{name}", status_code=204, openapi_extra=request_body(None, {}, query=Expectation)
)
async def delete_model(request: Request, name: str) -> None:
    """Delete every version. Their numbers are never used again."""
    service = service_of(request)
    try:
        expected = await _expected_version(request)
    except InvalidInputError as error:
        if not error.is_at("version", "versions"):
            raise
        one = calling(f"DELETE /models/{name}/versions/{{version}}", "to delete one")
        raise InvalidInputError.at(["version"], "this would delete every version", one) from None
    await asyncio.to_thread(service.releases.delete_model, name, expected)
    await asyncio.to_thread(service.store.sweep_local)


@router.delete("/models/{name}/versions/{version}", status_code=204)
def delete_version(request: Request, name: str, version: VersionNumber) -> None:
    """Delete a version that is neither live nor the canary."""
    store = service_of(request).store
    service_of(request).releases.delete_version(name, version)
    store.sweep_local()


@router.get(
    "/models/{name}/versions/{version}/artifact",
    response_class=FileResponse,
    responses={200: {"content": _ZIP}},
)
def export_version(request: Request, name: ModelName, version: VersionNumber) -> Response:
    """The version as one file, which any instance can import."""
    store = service_of(request).store
    blob, what = store.registry.blob(name, version), f"{name} version {version}"
    path = store.blobs.fetch(blob, what)
    reply = FileResponse(path, media_type="application/zip", filename=f"{name}-{version}.zip")
    if blob.encoder is None:
        return reply
    packed = store.blobs.fetch(blob.encoder, f"the encoder of {what}").read_bytes()
    with store.scratch.subfolder() as folder:  # An open file outlasts its folder.
        whole = shutil.copyfile(path, folder / "whole.zip")
        with whole.open("r+b") as file:
            append_encoder(file, packed)
        del reply.headers["accept-ranges"]
        reply.headers["content-length"] = str(whole.stat().st_size)
        return streamed(reply, whole.open("rb"))


@router.post(
    "/models/{name}/versions",
    openapi_extra=request_body(None, {}, form=GateOptions, shown=("promote",), raw=_ZIP),
)
async def import_version(
    request: Request, name: Annotated[str, Path(pattern=NAME_PATTERN)]
) -> Version:
    """Add an exported version under this name. It goes live unless it is worse."""
    service = service_of(request)
    store = service.store
    since = await asyncio.to_thread(store.registry.last_deletion)
    async with RequestBody(request) as payload:
        if not payload.is_table:
            message = "send an exported version: as the multipart field 'file', or as the body"
            raise InvalidInputError.at(["file"], message)
        gate = payload.small_options(GateOptions)
        await asyncio.to_thread(service.releases.require_live, name, gate.expected_version)
        with store.scratch.as_file(payload.content) as file:
            work = await asyncio.to_thread(examination, store, name, file, gate, service.settings)
            new = await while_caller_waits(request, service.helpers.run(work))
            return await asyncio.to_thread(add_file, store, name, file, new, since)
