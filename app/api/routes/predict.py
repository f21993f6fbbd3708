"""/predict and /predict_proba."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import Field, WithJsonSchema
from starlette.requests import Request
from starlette.responses import Response

from app.api.answering import Writer, answer
from app.api.body import Payload
from app.api.context import header
from app.api.openapi import takes
from app.api.replies import PredictReply, ProbabilitiesReply, as_csv, as_json
from app.inference.batch import Batch
from app.inference.catalog import Models
from app.inference.json_rows import batch_of_rows
from app.inference.model import ServedModel
from app.inference.predict import PredictOptions, Question
from app.inference.table_rows import batch_of_table, read_for
from app.jobs.reading import WithReadOptions
from models.errors import InvalidInputError
from models.features.matching import MissingColumnsError

router = APIRouter(tags=["Predict"], responses={200: {"content": {"text/csv": {}}}})

_CELL = {"type": ["number", "string", "boolean", "null"]}
_ROW = [{"type": "array", "items": _CELL}, {"type": "object", "additionalProperties": _CELL}]
# What a row may hold depends on the model, so `batch_of_rows` checks it and names the feature.
Row = Annotated[Any, WithJsonSchema({"anyOf": _ROW})]


class PredictRequest(PredictOptions):
    features: Row | None = Field(
        default=None, description="One row: an array in the model's feature order, or by name."
    )
    instances: list[Row] | None = Field(default=None, description="Many rows.")


class TableRequest(WithReadOptions, PredictOptions):
    pass


_BY_NAME = {"sepal_length": 5.1, "sepal_width": 3.5, "petal_length": 1.4, "petal_width": 0.2}
_TAKES_ROWS = takes(
    PredictRequest,
    {
        "One row": {"features": [5.1, 3.5, 1.4, 0.2]},
        "Many rows, with the SVM": {"model": "svm", "instances": [[6.7, 3.3, 5.7, 2.5], _BY_NAME]},
    },
    query=PredictOptions,
    form=TableRequest,
    table="id,sepal_length,sepal_width,petal_length,petal_width\na1,5.1,3.5,1.4,0.2\n",
)


@router.post("/predict", response_model=PredictReply, openapi_extra=_TAKES_ROWS)
async def predict_classes(request: Request) -> Response:
    """The class of each row, from JSON or from a table."""
    return await _respond(request, probabilities=False)


@router.post("/predict_proba", response_model=ProbabilitiesReply, openapi_extra=_TAKES_ROWS)
async def predict_probabilities(request: Request) -> Response:
    """The class of each row, and the probability of every class."""
    return await _respond(request, probabilities=True)


async def _respond(request: Request, probabilities: bool) -> Response:
    # Whichever of the two the client lists first.
    wants_csv = "text/csv" in header(request, b"accept").partition("application/json")[0]
    return await answer(request, partial(_read, probabilities, wants_csv))


def _read(
    probabilities: bool, wants_csv: bool, payload: Payload, models: Models
) -> tuple[Question, Writer]:
    read = read_table_request if payload.is_table else _read_json_request
    options, model, batch = read(payload, models)
    write = partial(as_csv if wants_csv else as_json, options.on_error == "report")
    return Question(model, batch, options, probabilities), write


def read_table_request(
    payload: Payload, models: Models
) -> tuple[PredictOptions, ServedModel, Batch]:
    models.leave_event_loop()
    request = payload.options(TableRequest, models.settings.max_json_depth)
    model = models.pick(request.model, request.version)
    table, columns = read_for(model, payload.content, request.reading(), models.settings)
    try:
        return request, model, batch_of_table(model, table, columns)
    except MissingColumnsError as error:
        if request.model:
            raise
        raise error.adding(f"no model was named, so this went to {model.name}") from None


def _read_json_request(
    payload: Payload, models: Models
) -> tuple[PredictOptions, ServedModel, Batch]:
    request = payload.options(PredictRequest, models.settings.max_json_depth)
    rows, source = _rows_of(request)
    model = models.pick(request.model, request.version)
    models.admit(model, len(rows))
    return request, model, batch_of_rows(model, rows, source)


def _rows_of(request: PredictRequest) -> tuple[list[Any], str]:
    if (request.features is None) == (request.instances is None):
        message = 'send either "features" (one row), "instances" (many rows) or a table'
        raise InvalidInputError.at(["features"], message)
    if request.instances is None:
        return [request.features], "features"
    if not request.instances:
        raise InvalidInputError.at(["instances"], "instances is empty; send at least one row")
    return request.instances, "instances"
