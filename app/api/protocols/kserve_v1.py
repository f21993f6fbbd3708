"""KServe's V1 protocol, and TensorFlow Serving's REST API, from which it grew."""

from functools import partial
from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response

from separatrix.app.api.body import Payload
from separatrix.app.api.context import scoring_of
from separatrix.app.api.examples import Subject
from separatrix.app.api.inference import respond
from separatrix.app.api.openapi import Examples, request_body
from separatrix.app.api.parameters import ModelName
from separatrix.app.api.protocols.common import (
    VersionText,
    encode_json,
    loaded,
    options_at,
    plain_reply,
)
from separatrix.app.api.protocols.tensors import TensorMetadata, inputs_of, outputs_of
from separatrix.app.inference.model import ServedModel
from separatrix.app.inference.request import InferenceRequest
from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import Notice

router = APIRouter(tags=["KServe V1 and TensorFlow Serving"])

_DTYPES = {"FP64": "DT_DOUBLE", "INT64": "DT_INT64", "BYTES": "DT_STRING"}


class V1Request(BaseModel):
    instances: Any = Field(default=None, description="Rows: arrays, or objects by name.")
    inputs: Any = Field(default=None, description="Columns by name, or one array of rows.")
    signature_name: Literal["", "serving_default", "predict", "predict_proba"] | None = None
    parameters: dict[str, Any] | None = None


class V1Reply(BaseModel):
    predictions: list[Any] = Field(default=[], description="Answers `instances`.")
    outputs: list[Any] = Field(default=[], description="Answers `inputs`.")
    warnings: list[Notice] = []


class V1Status(BaseModel):
    name: str
    ready: bool = True
    model_version_status: list[dict[str, Any]]


class V1Metadata(BaseModel):
    model_spec: dict[str, str]
    metadata: dict[str, Any]


@router.get("/v1/models")
async def v1_list(request: Request) -> dict[str, list[str]]:
    return {"models": sorted((await scoring_of(request).catalog.current()).models)}


def _examples(subject: Subject) -> Examples:
    return {"One row": {"instances": [subject.row], **subject.options_under("parameters")}}


_PREDICT: dict[str, Any] = {
    "response_model": V1Reply,
    "openapi_extra": request_body(V1Request, _examples),
}


@router.post("/v1/models/{name}:predict", **_PREDICT)
async def v1_predict(request: Request, name: ModelName) -> Response:
    """The class of each row, or with the signature `predict_proba` its probabilities."""
    return await respond(request, partial(_read, name, None), only_json=True)


@router.post("/v1/models/{name}/versions/{version}:predict", **_PREDICT)
async def v1_predict_with_version(
    request: Request, name: ModelName, version: VersionText
) -> Response:
    return await respond(request, partial(_read, name, version), only_json=True)


@router.get("/v1/models/{name}")
async def v1_status(request: Request, name: ModelName) -> V1Status:
    return _status(await loaded(request, name))


@router.get("/v1/models/{name}/versions/{version}")
async def v1_version_status(request: Request, name: ModelName, version: VersionText) -> V1Status:
    return _status(await loaded(request, name, version))


def _status(model: ServedModel) -> V1Status:
    fine = {"error_code": "OK", "error_message": ""}
    version = {"version": str(model.version), "state": "AVAILABLE", "status": fine}
    return V1Status(name=model.name, model_version_status=[version])


@router.get("/v1/models/{name}/metadata")
async def v1_metadata(request: Request, name: ModelName) -> V1Metadata:
    return _metadata(await loaded(request, name))


@router.get("/v1/models/{name}/versions/{version}/metadata")
async def v1_version_metadata(
    request: Request, name: ModelName, version: VersionText
) -> V1Metadata:
    return _metadata(await loaded(request, name, version))


def _metadata(model: ServedModel) -> V1Metadata:
    inputs = {tensor.name: _tensor_info(tensor) for tensor in inputs_of(model)}
    signatures = {
        output.name: {
            "inputs": inputs,
            "outputs": {output.name: _tensor_info(output)},
            "method_name": "tensorflow/serving/predict",
        }
        for output in outputs_of(model)
    }
    signatures["serving_default"] = signatures["predict"]
    return V1Metadata(
        model_spec={"name": model.name, "signature_name": "", "version": str(model.version)},
        metadata={"signature_def": {"signature_def": signatures}},
    )


def _tensor_info(tensor: TensorMetadata) -> dict[str, Any]:
    shape = {"dim": [{"size": str(n), "name": ""} for n in tensor.shape], "unknown_rank": False}
    return {"name": f"{tensor.name}:0", "dtype": _DTYPES[tensor.datatype], "tensor_shape": shape}


def _read(name: str, version: str | None, payload: Payload) -> InferenceRequest:
    request = payload.parse(V1Request, payload.read())
    if (request.instances is None) == (request.inputs is None):
        raise InvalidInputError('send either "instances" (by rows) or "inputs" (by columns)')
    source, key = ("instances", "predictions") if request.inputs is None else ("inputs", "outputs")
    options = options_at(name, version, request.parameters, payload.fields)
    encode = partial(encode_json, getattr(request, source), source)
    probabilities = request.signature_name == "predict_proba"
    write = partial(plain_reply, key, probabilities)
    rows = len(request.instances) if isinstance(request.instances, list) else None
    return InferenceRequest(options, probabilities, encode, write, rows)
