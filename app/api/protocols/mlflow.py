"""MLflow's scoring server."""

from functools import partial
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from separatrix.app.api.body import Payload
from separatrix.app.api.examples import Subject
from separatrix.app.api.inference import respond
from separatrix.app.api.openapi import Examples, request_body
from separatrix.app.api.protocols.common import encode_json, options_among, plain_reply
from separatrix.app.api.routes.health import Status, ready
from separatrix.app.api.routes.predict import TableOptions, encode_table
from separatrix.app.inference.model import ServedModel
from separatrix.app.inference.request import InferenceRequest
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.matching import are_positions
from separatrix.models.messages import Notice
from separatrix.models.rows.batch import Batch
from separatrix.version import __version__

router = APIRouter(tags=["MLflow"])

FORMS = ("dataframe_split", "dataframe_records", "instances", "inputs")


class SplitFrame(BaseModel):
    columns: list[str | int] | None = None
    data: list[Any]

    def rows(self, trained: list[str]) -> list[Any]:
        if self.columns is None or are_positions(self.columns, trained):
            return self.data
        names = [str(name) for name in self.columns]
        for index, row in enumerate(self.data):
            if not isinstance(row, list) or len(row) != len(names):
                message = f"row {index + 1}: expected a value for each of the {len(names)} columns"
                raise InvalidInputError.at(["dataframe_split", "data", index], message)
        return [dict(zip(names, row, strict=True)) for row in self.data]


class Invocation(BaseModel):
    dataframe_split: SplitFrame | None = None
    dataframe_records: list[Any] | None = None
    instances: Any = None
    inputs: Any = None
    params: dict[str, Any] | None = Field(
        default=None, description='Options of /predict, and `"predict_method": "predict_proba"`.'
    )

    def rows(self, form: str, trained: list[str]) -> Any:
        if self.dataframe_split:
            return self.dataframe_split.rows(trained)
        records = self.dataframe_records
        if records and all(isinstance(r, dict) and are_positions(r, trained) for r in records):
            return [list(record.values()) for record in records]
        return getattr(self, form)


class InvocationReply(BaseModel):
    predictions: list[Any]
    warnings: list[Notice] = []


@router.get("/ping")
async def ping(request: Request) -> Status:
    return await ready(request)


@router.get("/version", summary="Version", response_class=PlainTextResponse)
async def mlflow_version() -> str:
    """The version of Separatrix, as bare text."""
    return __version__


def _examples(subject: Subject) -> Examples:
    return {"One row": {"inputs": [subject.row], **subject.options_under("params")}}


def _csv_example(subject: Subject) -> str:
    """Options would have to go in the query, for which this route has no boxes."""
    return "" if subject.options else subject.as_csv()


@router.post(
    "/invocations",
    response_model=InvocationReply,
    openapi_extra=request_body(Invocation, _examples, table=_csv_example),
)
async def invocations(request: Request) -> Response:
    """The class of each row. `?model=` or `params.model` chooses the model."""
    return await respond(request, _read)


def _read(payload: Payload) -> InferenceRequest:
    if payload.is_table:
        table = payload.options(TableOptions)
        write = partial(plain_reply, "predictions", False)
        return InferenceRequest(table, False, partial(encode_table, payload, table, None), write)
    request = payload.parse(Invocation, payload.read())
    given = [form for form in FORMS if getattr(request, form) is not None]
    if len(given) != 1:
        raise InvalidInputError(f"send exactly one of {', '.join(FORMS)}; or CSV")
    options = options_among(request.params, payload.fields)
    method = (request.params or {}).get("predict_method", "predict")
    if method not in ("predict", "predict_proba"):
        raise InvalidInputError("params.predict_method must be predict or predict_proba")
    probabilities = method == "predict_proba"

    def encode(model: ServedModel) -> Batch:
        return encode_json(request.rows(given[0], model.columns), given[0], model)

    write = partial(plain_reply, "predictions", probabilities)
    data = request.dataframe_split.data if request.dataframe_split else getattr(request, given[0])
    rows = len(data) if isinstance(data, list) else None
    return InferenceRequest(options, probabilities, encode, write, rows)
