"""What Triton adds to the Open Inference Protocol: model configuration and a repository index."""

from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response

from separatrix.app.api.body import RequestBody
from separatrix.app.api.context import scoring_of
from separatrix.app.api.openapi import request_body
from separatrix.app.api.parameters import ModelName
from separatrix.app.api.protocols.common import VersionText, loaded
from separatrix.app.api.protocols.tensors import TensorMetadata, inputs_of, outputs_of
from separatrix.app.inference.model import ServedModel
from separatrix.models.errors import SeparatrixError

router = APIRouter(tags=["Open Inference Protocol"])


class ModelConfig(BaseModel):
    name: str
    platform: str = "separatrix"
    backend: str = "separatrix"
    max_batch_size: int = Field(default=0, description="Zero, since `dims` includes the rows.")
    input: list[dict[str, Any]]
    output: list[dict[str, Any]]


class IndexRequest(BaseModel):
    ready: bool = Field(default=False, description="List only what can predict.")


class IndexEntry(BaseModel):
    name: str
    version: str | None = None
    state: Literal["READY", "UNAVAILABLE"] = "READY"
    reason: str = ""


@router.get("/v2/models/{name}/config")
async def model_config(request: Request, name: ModelName) -> ModelConfig:
    return _config(await loaded(request, name))


@router.get("/v2/models/{name}/versions/{version}/config")
async def version_config(request: Request, name: ModelName, version: VersionText) -> ModelConfig:
    return _config(await loaded(request, name, version))


def _config(model: ServedModel) -> ModelConfig:
    return ModelConfig(
        name=model.name,
        input=list(map(_tensor, inputs_of(model))),
        output=list(map(_tensor, outputs_of(model))),
    )


def _tensor(tensor: TensorMetadata) -> dict[str, Any]:
    data_type = f"TYPE_{tensor.datatype.replace('BYTES', 'STRING')}"
    return {"name": tensor.name, "data_type": data_type, "dims": tensor.shape}


@router.post(
    "/v2/repository/index",
    response_model=list[IndexEntry],
    openapi_extra=request_body(IndexRequest, {"Every model": {}}),
)
async def repository_index(request: Request) -> Response:
    """Each model's live version and canary."""
    async with RequestBody(request, only_json=True, predicting=True) as payload:
        only_ready = payload.small_options(IndexRequest).ready
    models = (await scoring_of(request).catalog.current()).models
    entries = [
        await _entry(request, name, version)
        for name in sorted(models)
        for version in models[name].in_service() or (None,)
    ]
    listed = [entry for entry in entries if entry.state == "READY" or not only_ready]
    return Response(to_json(listed, exclude_none=True), media_type="application/json")


async def _entry(request: Request, name: str, number: int | None) -> IndexEntry:
    version = None if number is None else str(number)
    try:
        await loaded(request, name, version)
    except SeparatrixError as error:
        return IndexEntry(name=name, version=version, state="UNAVAILABLE", reason=str(error))
    return IndexEntry(name=name, version=version)
