"""A prediction as an HTTP response."""

from collections.abc import Iterator
from typing import BinaryIO

from pydantic_core import to_json
from starlette.responses import Response, StreamingResponse

from separatrix.app.inference.model import ServedModel
from separatrix.app.settings import MB
from separatrix.models.artifact import Prediction
from separatrix.models.artifact.writing import Wanted, as_csv, as_fields


class _JsonReply(Response):
    """Skips the work that `Response` does for any status, type and headers."""

    status_code, background = 200, None

    def __init__(self, body: bytes) -> None:
        self.body = body
        length = (b"content-length", b"%d" % len(body))
        self.raw_headers = [length, (b"content-type", b"application/json")]


def json_reply(wanted: Wanted, model: ServedModel, prediction: Prediction) -> Response:
    reply = {"model": model.name, "version": model.version, **as_fields(prediction, wanted)}
    return _JsonReply(to_json(reply, inf_nan_mode="null"))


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

    def pieces() -> Iterator[bytes]:
        with body:
            while piece := body.read(MB):
                yield piece

    return StreamingResponse(pieces(), head.status_code, head.headers)
