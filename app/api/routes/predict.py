"""/predict and /predict_proba."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field, SkipValidation, WithJsonSchema
from starlette.requests import Request
from starlette.responses import Response

from separatrix.app.api.body import Payload
from separatrix.app.api.context import header
from separatrix.app.api.examples import IRIS, Subject
from separatrix.app.api.headers import prefers_csv
from separatrix.app.api.inference import Protocol, respond
from separatrix.app.api.matrix import MATRIX_BYTES, JsonMatrix
from separatrix.app.api.openapi import Examples, request_body
from separatrix.app.api.replies import csv_reply, json_reply
from separatrix.app.inference.model import ServedModel
from separatrix.app.inference.request import InferenceRequest, PredictOptions
from separatrix.models.artifact.prediction import ExplainOptions, IdOptions, Prediction
from separatrix.models.artifact.writing import Wanted
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.matching import MissingColumnsError
from separatrix.models.messages import setting
from separatrix.models.rows.batch import Batch
from separatrix.models.rows.from_values import Row
from separatrix.models.rows.ids import ids_of_rows
from separatrix.models.tables.options import ReadOptions
from separatrix.schemas.replies import PredictReply, ProbabilitiesReply

router = APIRouter(tags=["Predict"], responses={200: {"content": {"text/csv": {}}}})

_CELL = {"type": ["number", "string", "boolean", "null"]}
_ROW = [{"type": "array", "items": _CELL}, {"type": "object", "additionalProperties": _CELL}]
# What a row may hold depends on the version, whose own Pydantic validator checks it next.
PendingRow = Annotated[SkipValidation[Row], WithJsonSchema({"anyOf": _ROW})]


class _PartOptions(PredictOptions):
    first_row: Annotated[int, Field(ge=1, lt=2**53)] | None = Field(
        default=None, description="For a part of a table: the number of its first row, in messages."
    )


class ReplyOptions(ExplainOptions, IdOptions, _PartOptions):
    all_warnings: bool = Field(
        default=False,
        description="Adds a last column to a CSV reply, whose first cell is the JSON `warnings`.",
    )


class PredictRequest(ReplyOptions):
    features: PendingRow | None = Field(
        default=None, description="One row: an array in the model's feature order, or by name."
    )
    instances: list[PendingRow] | None = Field(default=None, description="Many rows.")


class TableOptions(ReadOptions, _PartOptions):
    pass


class PredictTableRequest(TableOptions, ReplyOptions):
    pass


def _examples(subject: Subject) -> Examples:
    row, telling, options = subject.row, subject.telling_row, subject.options
    examples = {"One row": options | {"features": row}}
    if subject is IRIS:
        examples["Many rows, with the SVM"] = {"model": "svm", "instances": [row, telling]}
    else:
        examples["Many rows"] = options | {"instances": [row, telling]}
    if subject.reasons:
        examples["With reasons"] = options | {"features": telling, "explain": subject.reasons}
    return examples


_ROWS_BODY = request_body(
    PredictRequest,
    _examples,
    query=ReplyOptions,
    form=PredictTableRequest,
    shown=("model",),
    table=Subject.as_csv,
)


@router.post("/predict", response_model=PredictReply, openapi_extra=_ROWS_BODY)
async def predict_classes(request: Request) -> Response:
    """The class of each row. For a file of rows, choose `multipart/form-data`."""
    return await respond(request, _protocol(header(request, b"accept"), False))


@router.post("/predict_proba", response_model=ProbabilitiesReply, openapi_extra=_ROWS_BODY)
async def predict_probabilities(request: Request) -> Response:
    """The class of each row, and the probability of every class."""
    return await respond(request, _protocol(header(request, b"accept"), True))


@lru_cache(maxsize=16)
def _protocol(accept: str, probabilities: bool) -> Protocol:
    return partial(_read, probabilities, prefers_csv(accept))


def _read(probabilities: bool, wants_csv: bool, payload: Payload) -> InferenceRequest:
    options: ReplyOptions
    rows: Sequence[Row] = ()
    if payload.is_table:
        options = payload.options(PredictTableRequest)
        encode = partial(encode_table, payload, options, options.ids)
    else:
        options, rows, source = _read_json(payload)
        encode = partial(_encode_rows, rows, source, options)
    write = _writer(wants_csv, probabilities, options.on_error == "report", options.all_warnings)
    count, first = (len(rows), rows[0]) if rows else (None, None)
    explain = options if options.wants_reasons() else None
    return InferenceRequest(
        options, probabilities, encode, write, count, first, explain, options.top_k
    )


def _read_json(payload: Payload) -> tuple[PredictRequest, Sequence[Row], str]:
    """The options, the rows, and the field that those came in."""
    text = payload.read()
    if len(text) > MATRIX_BYTES and (matrix := JsonMatrix.within(text)):
        with suppress(InvalidInputError):  # It is raised below, with places in the whole body.
            options = payload.parse(PredictRequest, matrix.rest, payload.fields)
            if options.features is None and options.instances == [[]]:
                return options, matrix, "instances"
    options = payload.parse(PredictRequest, text, payload.fields)
    one, many = options.features, options.instances
    if (one is None) == (many is None):
        message = 'send either "features" (one row), "instances" (many rows) or a table'
        raise InvalidInputError.at(["features"], message)
    if one is not None:
        return options, [one], "features"
    if not many:
        raise InvalidInputError.at(["instances"], "instances is empty; send at least one row")
    return options, many, "instances"


@cache
def _writer(as_csv: bool, *wanted: bool) -> Callable[[ServedModel, Prediction], Response]:
    return partial(csv_reply if as_csv else json_reply, Wanted(*wanted))


def _encode_rows(
    rows: Sequence[Row], source: str, options: ReplyOptions, model: ServedModel
) -> Batch:
    model.check_row_count(len(rows))
    cells = rows.array if type(rows) is JsonMatrix and model.rows.numbers_are_raw else list(rows)
    batch = model.rows.encode_rows(cells, source, first_row=options.first_row or 1)
    if options.ids:
        batch.ids = ids_of_rows(options.ids, rows, model.rows.names, model.limits)
    return batch


def encode_table(
    payload: Payload, options: TableOptions, ids: list[str] | None, model: ServedModel
) -> Batch:
    table = model.read(payload.content, options, model.limits)
    try:
        return model.table_encoder(table).encode(options.first_row, ids, options.missing)
    except MissingColumnsError as error:
        if options.model or model.is_only_model:
            raise
        hint = f"no model was named, so this went to {model.name}"
        raise error.adding(hint).adding(setting("model")) from None
