"""The Open Inference Protocol (KServe V2) over REST."""

import gzip
import math
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from fastapi import APIRouter
from pydantic import BaseModel, Field
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response

from separatrix.app.api.body import Payload
from separatrix.app.api.context import header, scoring_of
from separatrix.app.api.examples import Subject
from separatrix.app.api.headers import prefers
from separatrix.app.api.inference import respond
from separatrix.app.api.openapi import Examples, request_body
from separatrix.app.api.parameters import ModelName
from separatrix.app.api.protocols.common import VersionText, is_feature, loaded, options_at
from separatrix.app.api.protocols.tensors import (
    Tensor,
    TensorMetadata,
    Values,
    element_bytes,
    inputs_of,
    label_type,
    outputs_of,
    read_tensors,
)
from separatrix.app.api.protocols.unsupported import NO_SHARED_MEMORY, NO_STATISTICS
from separatrix.app.api.routes.health import ready
from separatrix.app.errors import NotFoundError
from separatrix.app.inference.model import ServedModel
from separatrix.app.inference.request import InferenceRequest
from separatrix.models.artifact import Prediction
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.feature import Feature
from separatrix.models.numbers import parse_number
from separatrix.models.rows.batch import Batch
from separatrix.models.wording import quoted
from separatrix.version import __version__

router = APIRouter(tags=["Open Inference Protocol"])

JSON_LENGTH = "Inference-Header-Content-Length"
COMPRESS_FROM_BYTES = 1024


class RequestedOutput(BaseModel):
    name: str = Field(description="`predict` or `predict_proba`.")
    parameters: dict[str, Any] | None = None

    @property
    def class_count(self) -> Any:
        """Triton's classification extension: how many of the likeliest classes are wanted."""
        return (self.parameters or {}).get("classification", 0)

    def check(self) -> None:
        if self.name not in ("predict", "predict_proba"):
            message = f"there is no output {quoted(self.name)}; ask for predict or predict_proba"
        elif type(self.class_count) is not int or self.class_count < 0:
            message = "classification (class_count) must be a count of classes"
        elif self.class_count and self.name == "predict":
            message = "classification (class_count) ranks probabilities; ask it of predict_proba"
        elif "shared_memory_region" in (self.parameters or {}):
            message = NO_SHARED_MEMORY
        else:
            return
        raise InvalidInputError.at(["outputs"], message)


class InferRequest(BaseModel):
    id: str | None = None
    parameters: dict[str, Any] | None = None
    inputs: list[Tensor] = Field(
        min_length=1, description="One tensor of rows by features, or one for each column by name."
    )
    outputs: list[RequestedOutput] | None = Field(default=None, max_length=2)


class InferReply(BaseModel):
    model_name: str
    model_version: str
    id: str | None = None
    parameters: dict[str, str] | None = None
    outputs: list[Tensor]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str = "separatrix"
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


@router.get("/v2")
async def server_metadata() -> dict[str, str | list[str]]:
    extensions = ["binary_tensor_data", "classification", "model_configuration"]
    return {"name": "separatrix", "version": __version__, "extensions": extensions}


@router.get("/v2/health/live")
async def server_live() -> dict[str, bool]:
    return {"live": True}


@router.get("/v2/health/ready")
async def server_ready(request: Request) -> dict[str, bool]:
    await ready(request)
    return {"ready": True}


@router.get("/v2/models/{name}")
async def model_metadata(request: Request, name: ModelName) -> ModelMetadata:
    # Triton keeps the statistics of all models at this path, but here a model may have the name.
    if name == "stats" and name not in (await scoring_of(request).catalog.current()).models:
        raise NotFoundError(NO_STATISTICS)
    return await _metadata(request, await loaded(request, name))


@router.get("/v2/models/{name}/versions/{version}")
async def version_metadata(
    request: Request, name: ModelName, version: VersionText
) -> ModelMetadata:
    return await _metadata(request, await loaded(request, name, version))


@router.get("/v2/models/{name}/ready")
async def model_ready(request: Request, name: ModelName) -> dict[str, str | bool]:
    return {"name": (await loaded(request, name)).name, "ready": True}


@router.get("/v2/models/{name}/versions/{version}/ready")
async def version_ready(
    request: Request, name: ModelName, version: VersionText
) -> dict[str, str | bool]:
    return {"name": (await loaded(request, name, version)).name, "ready": True}


async def _metadata(request: Request, model: ServedModel) -> ModelMetadata:
    deployed = (await scoring_of(request).catalog.current()).models.get(model.name)
    return ModelMetadata(
        name=model.name,
        versions=[str(number) for number in sorted(deployed.blobs if deployed else ())],
        inputs=inputs_of(model),
        outputs=outputs_of(model),
    )


def _examples(subject: Subject) -> Examples:
    row = subject.row
    if isinstance(row, list):
        inputs = [{"name": "rows", "shape": [1, len(row)], "datatype": "FP64", "data": row}]
    else:
        inputs = [
            {
                "name": name,
                "shape": [1],
                "datatype": "BYTES" if isinstance(cell, str) else "FP64",
                "data": [cell],
            }
            for name, cell in subject.telling_row.items()
        ]
    return {"One row": {"inputs": inputs, **subject.options_under("parameters")}}


_INFER: dict[str, Any] = {
    "response_model": InferReply,
    "responses": {200: {"content": {"application/octet-stream": {}}}},
    "openapi_extra": request_body(InferRequest, _examples),
}


@router.post("/v2/models/{name}/infer", **_INFER)
async def infer(request: Request, name: ModelName) -> Response:
    """The class of each row, or with the output `predict_proba` its probabilities.

    Tensors may be JSON or binary.
    """
    return await _respond(request, name, None)


@router.post("/v2/models/{name}/versions/{version}/infer", **_INFER)
async def infer_with_version(request: Request, name: ModelName, version: VersionText) -> Response:
    return await _respond(request, name, version)


async def _respond(request: Request, name: str, version: str | None) -> Response:
    json_length = header(request, b"inference-header-content-length")
    compress = prefers(header(request, b"accept-encoding"), "gzip", "identity")
    return await respond(
        request, partial(_read, name, version, json_length, compress), only_json=True
    )


def _read(
    name: str,
    version: str | None,
    json_length: str,
    compress: bool,
    payload: Payload,
) -> InferenceRequest:
    text, binary = _split(payload.read(), json_length)
    request = payload.parse(InferRequest, text)
    wanted = request.outputs or [RequestedOutput(name="predict")]
    for output in wanted:
        output.check()
    options = options_at(name, version, request.parameters, payload.fields)
    encode = partial(_encode, request.inputs, binary)
    probabilities = any(output.name == "predict_proba" for output in wanted)
    write = partial(_reply, request, wanted, compress)
    rows = max(request.inputs[0].shape[:1], default=1)
    return InferenceRequest(options, probabilities, encode, write, rows)


def _split(body: bytes, json_length: str) -> tuple[bytes, memoryview]:
    if not json_length:
        return body, memoryview(b"")
    if not (json_length.isdecimal() and len(json_length) < 19 and int(json_length) <= len(body)):
        raise InvalidInputError(
            f"{JSON_LENGTH} is {quoted(json_length)}, but the body has {len(body):,} bytes; "
            "the header is wrong, or the body is cut off"
        )
    return body[: int(json_length)], memoryview(body)[int(json_length) :]


def _encode(tensors: list[Tensor], binary: memoryview, model: ServedModel) -> Batch:
    values, first = read_tensors(tensors, binary), tensors[0]
    width = model.rows.width
    if not len(values[0]):
        raise first.refusal("it is empty; send at least one row")
    if len(tensors) == 1 and (first.shape[1:] == [width] or not is_feature(model, first.name)):
        one_column = width == 1 and len(first.shape) == 1
        if not (one_column or first.shape in ([width], [len(values[0]) // width, width])):
            raise first.refusal(
                f"its shape is {first.shape}, and {model.title} takes [rows, {width}]"
            )
        model.check_row_count(len(values[0]) // width)
        cells = values[0]
        if isinstance(cells, np.ndarray):
            return model.rows.encode_rows(cells.reshape(-1, width), "inputs", nan_is_gap=True)
        if first.datatype == "BYTES":
            features = [f for f in model.card.features for _ in range(f.columns or 1)]
            cells = list(map(_typed, cycle(features), cells))
        rows = list(zip(*[iter(cells)] * width, strict=True))
        return model.rows.encode_rows(rows, "inputs", nan_is_gap=True)
    model.check_row_count(first.shape[0] if first.shape else 1)
    sparse = {f.name: f.columns for f in model.card.features if f.columns}
    columns = {
        tensor.name: _column(tensor, cells, sparse.get(tensor.name, 1))
        for tensor, cells in zip(tensors, values, strict=True)
    }
    if len(columns) < len(tensors):
        raise InvalidInputError.at(["inputs"], "two inputs have the same name")
    return model.rows.encode_columns(columns, "inputs", nan_is_gap=True)


def _column(tensor: Tensor, values: Values, width: int) -> list[Any]:
    """A cell for each row. That of a sparse feature is a list of `width` values."""
    if (tensor.shape[1:] or [1]) != [width]:
        shapes = "[rows] or [rows, 1]" if width == 1 else f"[rows, {width}]"
        raise tensor.refusal(f"its shape is {tensor.shape}, but this column's is {shapes}")
    cells = values if isinstance(values, list) else values.tolist()
    return cells if width == 1 else [cells[i : i + width] for i in range(0, len(cells), width)]


def _typed(feature: Feature, cell: object) -> object:
    """One tensor can carry both categories and numbers only by writing the numbers as text."""
    if feature.type != "number" or not isinstance(cell, str):
        return cell
    number = parse_number(cell)
    return cell if math.isnan(number) and cell.lower() != "nan" else number


def _reply(
    request: InferRequest,
    wanted: list[RequestedOutput],
    compress: bool,
    model: ServedModel,
    prediction: Prediction,
) -> Response:
    outputs, chunks = [], []
    all_binary = (request.parameters or {}).get("binary_data_output")
    for output in wanted:
        as_binary = (output.parameters or {}).get("binary_data", all_binary)
        described, data = _output(model, prediction, output, bool(as_binary))
        if isinstance(data, bytes):
            chunks.append(data)
            outputs.append(described | {"parameters": {"binary_data_size": len(data)}})
        else:
            outputs.append(described | {"data": data})
    reply: dict[str, Any] = {"model_name": model.name, "model_version": str(model.version)}
    if request.id is not None:
        reply["id"] = request.id
    if warnings := prediction.warnings:
        reply["parameters"] = {"warnings": "\n".join(notice.message for notice in warnings)}
    if ids := prediction.prediction_ids:  # The protocol allows no list as a parameter.
        reply.setdefault("parameters", {})["prediction_ids"] = ",".join(each or "" for each in ids)
    text = to_json(reply | {"outputs": outputs})
    body, headers = b"".join([text, *chunks]), {JSON_LENGTH: str(len(text))} if chunks else {}
    if compress and len(body) >= COMPRESS_FROM_BYTES:
        body, headers["Content-Encoding"] = gzip.compress(body, 1), "gzip"
    return Response(
        body, 200, headers, "application/octet-stream" if chunks else "application/json"
    )


def _output(
    model: ServedModel, prediction: Prediction, output: RequestedOutput, as_binary: bool
) -> tuple[dict[str, Any], bytes | list[Any]]:
    name, classes, chances = output.name, prediction.indices, prediction.probabilities
    if output.class_count and chances is not None:
        ranked = np.argsort(-chances, kind="stable")[:, : output.class_count]
        values = np.take_along_axis(chances, ranked, 1).ravel().tolist()
        pairs = zip(values, ranked.ravel().tolist(), strict=True)
        texts = [f"{value}:{index}:{model.card.classes[index]}" for value, index in pairs]
        described = {"name": name, "datatype": "BYTES", "shape": ranked.shape}
        return described, b"".join(map(element_bytes, texts)) if as_binary else texts
    if name == "predict_proba" and chances is not None:
        described = {"name": name, "datatype": "FP64", "shape": chances.shape}
        return described, chances.astype("<f8").tobytes() if as_binary else chances.ravel().tolist()
    described = {"name": name, "datatype": label_type(model), "shape": classes.shape}
    if not as_binary:
        return described, prediction.labels
    if label_type(model) == "INT64":
        return described, np.array(model.card.classes, "<i8")[classes].tobytes()
    elements = np.array([element_bytes(str(label)) for label in model.card.classes], dtype=object)
    return described, b"".join(elements[classes].tolist())
