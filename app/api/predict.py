"""/predict and /predict_proba."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, Field, WithJsonSchema
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response

from app.api.body import read_body
from app.api.gateway import service_of
from app.api.openapi import takes
from app.api.options import Fields, parse_options, url_fields
from app.errors import InvalidInputError
from app.serving.catalog import Models
from app.serving.json_rows import batch_of_rows
from app.serving.predict import Prediction, PredictOptions, predict
from models.card import Notice
from models.classifier import Floats
from models.samples import Label

router = APIRouter(tags=["Predict"])

_CELL = {"type": ["number", "string", "boolean", "null"]}
# What a row may hold depends on the model, so `batch_of_rows` checks it and names the feature.
Row = Annotated[
    Any,
    WithJsonSchema(
        {
            "anyOf": [
                {"type": "array", "items": _CELL},
                {"type": "object", "additionalProperties": _CELL},
            ]
        }
    ),
]


class PredictRequest(PredictOptions):
    features: Row | None = Field(
        default=None, description="One row: an array in the model's feature order, or by name."
    )
    instances: list[Row] | None = Field(default=None, description="Many rows.")


class PredictReply(BaseModel):
    model: str
    version: int
    predictions: list[Label | None]
    decision: list[float | list[float] | None] | None = None
    errors: list[str | None] | None = Field(
        default=None, description="With on_error=report: each row's error, or null."
    )
    warnings: list[Notice]


class ProbabilitiesReply(PredictReply):
    classes: list[Label]
    probabilities: list[list[float] | None]


_BY_NAME = {"sepal_length": 5.1, "sepal_width": 3.5, "petal_length": 1.4, "petal_width": 0.2}
_TAKES_ROWS = takes(
    PredictRequest,
    query=PredictOptions,
    examples={
        "One row": {"features": [5.1, 3.5, 1.4, 0.2]},
        "Many rows, with the SVM": {"model": "svm", "instances": [[6.7, 3.3, 5.7, 2.5], _BY_NAME]},
    },
)


@router.post("/predict", response_model=PredictReply, openapi_extra=_TAKES_ROWS)
async def predict_classes(request: Request) -> Response:
    """The class of each row."""
    return await _respond(request, probabilities=False)


@router.post("/predict_proba", response_model=ProbabilitiesReply, openapi_extra=_TAKES_ROWS)
async def predict_probabilities(request: Request) -> Response:
    """The class of each row, and the probability of every class."""
    return await _respond(request, probabilities=True)


async def _respond(request: Request, probabilities: bool) -> Response:
    service = service_of(request)
    body = await read_body(request, service.settings.max_body_mb)
    fields = url_fields(request.scope["query_string"])
    content = await service.catalog.run(partial(_answer, body, fields, probabilities))
    return Response(content, media_type="application/json")


def _answer(body: bytes, fields: Fields, probabilities: bool, models: Models) -> bytes:
    options = parse_options(PredictRequest, body, fields)
    model = models.pick(options.model, options.version)
    batch = batch_of_rows(model, *_rows_of(options))
    return _as_json(predict(model, batch, options, probabilities=probabilities), options)


def _rows_of(request: PredictRequest) -> tuple[list[Any], str]:
    if (request.features is None) == (request.instances is None):
        message = 'send either "features" (one row) or "instances" (many rows)'
        raise InvalidInputError.at(["features"], message)
    if request.instances is None:
        return [request.features], "features"
    if not request.instances:
        raise InvalidInputError.at(["instances"], "instances is empty; send at least one row")
    return request.instances, "instances"


def _as_json(prediction: Prediction, options: PredictOptions) -> bytes:
    model, faults = prediction.model, prediction.batch.faults

    def by_row(values: Floats) -> list[Any]:
        rows: list[Any] = values.tolist()
        for row in faults:
            rows[row] = None
        return rows

    reply = {"model": model.name, "version": model.version, "predictions": prediction.labels()}
    if prediction.probabilities is not None:
        reply |= {"classes": model.card.classes, "probabilities": by_row(prediction.probabilities)}
    if prediction.decision is not None:
        reply["decision"] = by_row(prediction.decision)
    if options.on_error == "report":
        rows = range(len(prediction.classes))
        reply["errors"] = [faults[row].message if row in faults else None for row in rows]
    reply["warnings"] = prediction.warnings
    return to_json(reply, inf_nan_mode="null")
