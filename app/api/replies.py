"""A prediction as an HTTP response, and replies that are too large to hold."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from pydantic_core import to_json
from starlette.responses import Response, StreamingResponse

from separatrix.app.inference.model import ServedModel
from separatrix.app.settings import MB
from separatrix.models.artifact import Prediction
from separatrix.models.artifact.writing import Wanted, as_csv, as_fields

_VALUES_AT_ONCE = 2**14


def json_reply(wanted: Wanted, model: ServedModel, prediction: Prediction) -> Response:
    reply = {"model": model.name, "version": model.version, **as_fields(prediction, wanted)}
    return Response(to_json(reply, inf_nan_mode="null"), media_type="application/json")


def csv_reply(wanted: Wanted, model: ServedModel, prediction: Prediction) -> Response:
    warned = {row for warning in prediction.row_warnings for row in warning.rows.tolist()}
    headers = served_by(model) | {
        "X-Rows": str(len(prediction.indices)),
        "X-Rows-Failed": str(len(prediction.batch.errors)),
        "X-Rows-Warned": str(len(warned.difference(prediction.batch.errors))),
    }
    return Response(as_csv(prediction, wanted), headers=headers, media_type="text/csv")


def served_by(model: ServedModel) -> dict[str, str]:
    """Headers for the replies whose body has no place to say who answered."""
    return {"X-Model": model.name, "X-Model-Version": str(model.version)}


def streamed(head: Response, body: BinaryIO) -> Response:
    """A reply with the headers of `head`, and the content of a file, which it closes."""
    return StreamingResponse(file_pieces(body), head.status_code, head.headers)


def file_pieces(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while piece := file.read(MB):
            yield piece


def json_pieces(value: Any) -> Iterator[bytes]:
    """The JSON of nested dicts that hold arrays, with few values as Python objects at a time."""
    if isinstance(value, dict):
        yield b"{"
        for index, (key, each) in enumerate(value.items()):
            yield b"," * bool(index) + to_json(key) + b":"
            yield from json_pieces(each)
        yield b"}"
    elif isinstance(value, np.ndarray) and value.size > _VALUES_AT_ONCE:
        step = max(1, _VALUES_AT_ONCE * len(value) // value.size)
        for first in range(0, len(value), step):
            part = to_json(value[first : first + step].tolist(), inf_nan_mode="null")
            yield (b"," if first else b"[") + part[1:-1]
        yield b"]"
    else:
        yield to_json(value, inf_nan_mode="null", fallback=np.ndarray.tolist)
