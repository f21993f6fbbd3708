"""The Open Inference Protocol's tensors: in JSON, in binary, and as a model's metadata."""

import math
import struct
from itertools import chain
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from separatrix.app.api.protocols.unsupported import NO_SHARED_MEMORY
from separatrix.app.inference.model import ServedModel
from separatrix.models.errors import InvalidInputError
from separatrix.models.wording import quoted

Datatype = Literal[
    "BOOL", "BYTES", "FP16", "FP32", "FP64",
    "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64",
]  # fmt: skip
Values = list[Any] | NDArray[Any]

_LENGTH = struct.Struct("<I")


class Tensor(BaseModel):
    model_config = ConfigDict(strict=True)

    name: str
    shape: Annotated[list[Annotated[int, Field(ge=0, lt=2**63)]], Field(max_length=8)]
    datatype: Datatype
    parameters: dict[str, Any] | None = None
    data: list[Any] | None = Field(default=None, description="Row-major, flat or nested.")

    def refusal(self, problem: str) -> InvalidInputError:
        return InvalidInputError.at(["inputs"], f"input {quoted(self.name)}: {problem}")


def read_tensors(tensors: list[Tensor], binary: memoryview) -> list[Values]:
    """Each tensor's values, flat. `binary` is what follows the JSON in the body."""
    read = []
    for tensor in tensors:
        size = (tensor.parameters or {}).get("binary_data_size")
        if size is None:
            values: Values = _from_json(tensor)
        elif type(size) is not int or size < 0:
            raise tensor.refusal("binary_data_size must be a count of bytes")
        elif size > len(binary):
            raise tensor.refusal(f"it is cut off: {len(binary):,} of its {size:,} bytes came")
        else:
            values, binary = _from_bytes(tensor, binary[:size]), binary[size:]
        if len(values) != (expected := math.prod(tensor.shape)):
            raise tensor.refusal(
                f"its shape {tensor.shape} is for {expected:,} values, but it has {len(values):,}"
            )
        read.append(values)
    if binary:
        raise InvalidInputError(f"the body has {len(binary):,} bytes that no input accounts for")
    return read


def _from_json(tensor: Tensor) -> list[Any]:
    values = tensor.data
    if values is None:
        if "shared_memory_region" in (tensor.parameters or {}):
            raise tensor.refusal(NO_SHARED_MEMORY)
        raise tensor.refusal("it has neither data nor binary_data_size")
    for length in tensor.shape[1:]:
        if not (values and isinstance(values[0], list)):
            break
        if any(not isinstance(row, list) or len(row) != length for row in values):
            raise tensor.refusal(f"its nested data does not have the shape {tensor.shape}")
        values = list(chain.from_iterable(values))
    return values


def _from_bytes(tensor: Tensor, data: memoryview) -> Values:
    if tensor.datatype != "BYTES":
        name = tensor.datatype.lower().replace("fp", "float")
        dtype = np.dtype(name).newbyteorder("<")
        if len(data) % dtype.itemsize:
            raise tensor.refusal(
                f"it is cut off: {len(data):,} bytes are no whole {tensor.datatype}s"
            )
        return np.frombuffer(data, dtype)
    texts: list[str] = []
    end = 0
    while end < len(data):
        start = end + _LENGTH.size
        end = start + (_LENGTH.unpack_from(data, end)[0] if start <= len(data) else 0)
        if end > len(data):
            raise tensor.refusal(f"it is cut off in element {len(texts) + 1}")
        try:
            texts.append(str(data[start:end], "utf-8"))
        except UnicodeDecodeError:
            raise tensor.refusal(f"element {len(texts) + 1} is not UTF-8") from None
    return texts


def element_bytes(text: str) -> bytes:
    encoded = text.encode()
    return _LENGTH.pack(len(encoded)) + encoded


class TensorMetadata(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int]


def inputs_of(model: ServedModel) -> list[TensorMetadata]:
    return [
        TensorMetadata(
            name=feature.name,
            datatype="FP64" if feature.type == "number" else "BYTES",
            shape=[-1, feature.columns] if feature.columns else [-1],
        )
        for feature in model.card.features
    ]


def outputs_of(model: ServedModel) -> list[TensorMetadata]:
    outputs = [TensorMetadata(name="predict", datatype=label_type(model), shape=[-1])]
    if model.pipeline.classifier.has_probabilities:
        shape = [-1, len(model.card.classes)]
        outputs.append(TensorMetadata(name="predict_proba", datatype="FP64", shape=shape))
    return outputs


def label_type(model: ServedModel) -> Datatype:
    return "INT64" if isinstance(model.card.classes[0], int) else "BYTES"
