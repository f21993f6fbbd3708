"""What the protocols share."""

from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Path
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response

from app.api.answering import served_by
from app.api.context import service_of
from app.api.options import Fields, parse_options
from app.errors import NotFoundError
from app.inference.batch import Batch
from app.inference.catalog import Models
from app.inference.json_rows import batch_of_columns, batch_of_rows
from app.inference.model import ServedModel
from app.inference.predict import Prediction, PredictOptions
from models.base.messages import quoted
from models.errors import InvalidInputError
from models.features.matching import column_matcher

VersionText = Annotated[str, Path(openapi_examples={"first": {"value": "1"}})]
_DEFAULTS = PredictOptions()


def version_number(text: str | None) -> int | None:
    if text is not None and not (text.isascii() and text.isdigit() and len(text) < 10):
        raise NotFoundError(f"there is no version {quoted(text)}; versions are numbered from 1")
    return None if text is None else int(text)


async def loaded(request: Request, name: str, version: str | None = None) -> ServedModel:
    number = version_number(version)
    return await service_of(request).dispatcher.run(lambda m: m.pick(name, number, canary=False))


def options_among(parameters: Mapping[str, Any] | None, query: Fields) -> PredictOptions:
    """Ours, from the query and a protocol's free-form parameters, which hold others' too."""
    ours = {k: v for k, v in (parameters or {}).items() if k in PredictOptions.model_fields}
    if not (ours or query):
        return _DEFAULTS
    options = parse_options(PredictOptions, to_json(ours), query)
    if options.on_error == "report" or options.decision:
        raise InvalidInputError("on_error and decision are options of /predict alone")
    return options


def pick(models: Models, name: str, version: str | None, options: PredictOptions) -> ServedModel:
    number = options.version if version is None else version_number(version)
    if options.model not in (None, name) or options.version not in (None, number):
        raise InvalidInputError("the model or version among the options contradicts the path")
    return models.pick(name, number)


def is_feature(model: ServedModel, name: str) -> bool:
    return column_matcher(model.feature_names).find(name) is not None


def batch_of_json(models: Models, model: ServedModel, value: Any, source: str) -> Batch:
    """Rows or named columns, in the forms that TensorFlow Serving and MLflow both take."""
    if isinstance(value, dict) and len(value) == 1 and not is_feature(model, *value):
        # One named tensor that holds all the features.
        (value,) = value.values()
    if isinstance(value, dict) and value:
        columns = {k: v if isinstance(v, list) else [v] for k, v in value.items()}
        models.admit(model, max(map(len, columns.values())))
        return batch_of_columns(model, columns, source)
    if not (isinstance(value, list) and value):
        raise InvalidInputError.at([source], f"{source} must hold at least one row")
    if not isinstance(value[0], list | dict):
        value = [[cell] for cell in value] if len(model.features) == 1 else [value]
    models.admit(model, len(value))
    return batch_of_rows(model, value, source)


def plain_reply(key: str, prediction: Prediction) -> Response:
    """The labels, or the probabilities if those were asked for, under one key."""
    chances = prediction.probabilities
    reply: dict[str, Any] = {key: prediction.labels() if chances is None else chances.tolist()}
    if warnings := prediction.warnings():
        reply["warnings"] = warnings
    return Response(to_json(reply), headers=served_by(prediction), media_type="application/json")
