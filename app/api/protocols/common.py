"""What the protocols share."""

from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Path
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response

from separatrix.app.api.context import scoring_of
from separatrix.app.api.options import Fields, parse_options
from separatrix.app.api.replies import served_by
from separatrix.app.errors import NotFoundError
from separatrix.app.inference.model import ServedModel
from separatrix.app.inference.request import PredictOptions
from separatrix.models.artifact import Prediction
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.matching import column_matcher
from separatrix.models.rows.batch import Batch
from separatrix.models.wording import quoted

VersionText = Annotated[str, Path(openapi_examples={"first": {"value": "1"}})]
_DEFAULTS = PredictOptions()


def version_number(text: str | None) -> int | None:
    if text is not None and not (text.isascii() and text.isdigit() and len(text) < 10):
        raise NotFoundError(f"there is no version {quoted(text)}; versions are numbered from 1")
    return None if text is None else int(text)


def options_among(parameters: Mapping[str, Any] | None, query: Fields) -> PredictOptions:
    """Our options, from the query and a protocol's parameters. Unknown parameters are ignored."""
    ours = {k: v for k, v in (parameters or {}).items() if k in PredictOptions.model_fields}
    if not (ours or query):
        return _DEFAULTS
    options = parse_options(PredictOptions, to_json(ours), query)
    if options.on_error == "report" or options.decision:
        raise InvalidInputError("on_error and decision are options of /predict alone")
    return options


def options_at(
    name: str, version: str | None, parameters: Mapping[str, Any] | None, query: Fields
) -> PredictOptions:
    """As `options_among`, for a protocol whose path names the model and perhaps the version."""
    options = options_among(parameters, query)
    number = options.version if version is None else version_number(version)
    if options.model not in (None, name) or options.version not in (None, number):
        raise InvalidInputError("the model or version among the options contradicts the path")
    return options.model_copy(update={"model": name, "version": number})


async def loaded(request: Request, name: str, version: str | None = None) -> ServedModel:
    return await scoring_of(request).model(name, version_number(version))


def is_feature(model: ServedModel, name: str) -> bool:
    return column_matcher(model.rows.names).find(name) is not None


def encode_json(value: Any, source: str, model: ServedModel) -> Batch:
    """Rows or named columns, in the forms that TensorFlow Serving and MLflow both take."""
    if isinstance(value, dict) and len(value) == 1 and not is_feature(model, *value):
        # One named tensor that holds all the features.
        (value,) = value.values()
    elif isinstance(value, list) and value and _has_tensors(value[0]):
        value = [_without_tensors(row, model) for row in value]
    if isinstance(value, dict) and value:
        columns = {k: v if isinstance(v, list) else [v] for k, v in value.items()}
        model.check_row_count(max(map(len, columns.values())))
        return model.rows.encode_columns(columns, source, nan_is_gap=True)
    if not (isinstance(value, list) and value):
        raise InvalidInputError.at([source], f"{source} must hold at least one row")
    if not isinstance(value[0], list | dict):
        value = [[cell] for cell in value] if model.rows.width == 1 else [value]
    model.check_row_count(len(value))
    return model.rows.encode_rows(value, source, nan_is_gap=True)


def _has_tensors(row: Any) -> bool:
    return isinstance(row, dict) and any(isinstance(cell, list) for cell in row.values())


def _without_tensors(row: Any, model: ServedModel) -> Any:
    """TensorFlow Serving's rows may be `{"input": [1, 2]}`, or `{"a": [1], "b": [2]}`."""
    if not _has_tensors(row):
        return row
    if len(row) == 1 and len(tensor := next(iter(row.values()))) == model.rows.width:
        return tensor
    return {k: v[0] if isinstance(v, list) and len(v) == 1 else v for k, v in row.items()}


def plain_reply(
    key: str, probabilities: bool, model: ServedModel, prediction: Prediction
) -> Response:
    """The labels, or the probabilities if those were asked for, under one key."""
    values = prediction.probabilities if probabilities else None
    reply: dict[str, Any] = {key: prediction.labels if values is None else values.tolist()}
    if prediction.prediction_ids is not None:
        reply["prediction_ids"] = prediction.prediction_ids
    if warnings := prediction.warnings:
        reply["warnings"] = warnings
    return Response(to_json(reply), headers=served_by(model), media_type="application/json")
