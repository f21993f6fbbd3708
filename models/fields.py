"""The types of options and parameters, which arrive as JSON or as a form's or a query's text."""

import json
import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    StringConstraints,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
)
from pydantic_core import PydanticCustomError

Metric = Literal["accuracy", "balanced_accuracy", "f1", "roc_auc", "log_loss"]
Scaling = Literal["standard", "minmax", "none"]
BasisName = Literal["none", "rules", "ramps"]
Dialect = Literal["duckdb", "postgres", "sqlite", "bigquery", "snowflake", "spark"]

LONGEST_NAME = 64
NAME_PATTERN = rf"^[A-Za-z0-9][A-Za-z0-9_.-]{{0,{LONGEST_NAME - 1}}}$"
Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]


def json_text(value: object) -> object:
    """A form or a query can carry an object only as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", '["')):
        try:
            return json.loads(value)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"not valid JSON: {error}") from None
    return value


def _one_or_many(value: object) -> object:
    value = json_text(value)
    return [value] if isinstance(value, str | int) else value


Seconds = Annotated[float, Field(gt=0, le=1e6)]
Columns = Annotated[list[str | int], BeforeValidator(_one_or_many)]


def _number(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise PydanticCustomError("number_type", "Input should be a number")
    try:
        number = float(value)
    except OverflowError:
        raise PydanticCustomError("finite_number", "Input should be a finite number") from None
    if math.isnan(number):
        raise PydanticCustomError("number_type", "Input should be a number, not NaN")
    return number


def _number_or_inf(value: object) -> float:
    return math.inf if isinstance(value, str) and value == "inf" else _number(value)


def _integer(value: object) -> int:
    # JSON has one number type, so 1e5 is a fair way to write a count.
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise PydanticCustomError("int_type", "Input should be a whole number")
    return int(value)


# Bounds stand before the validator, or Pydantic leaves them out of the JSON schema.
Finite = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_number)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_number)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_number)]
PositiveInt = Annotated[int, Field(ge=1, lt=2**31), BeforeValidator(_integer)]
NonNegativeInt = Annotated[int, Field(ge=0, lt=2**31), BeforeValidator(_integer)]
Seed = Annotated[int, Field(ge=0, lt=2**32), BeforeValidator(_integer)]
PositiveOrInf = Annotated[
    float,
    Field(gt=0),
    BeforeValidator(_number_or_inf),
    PlainSerializer(lambda value: "inf" if value == math.inf else value, when_used="json"),
    WithJsonSchema(
        {"anyOf": [{"type": "number", "exclusiveMinimum": 0}, {"type": "string", "const": "inf"}]}
    ),
]


def one_message(code: str, expected: str) -> WrapValidator:
    """Report a union's failure once, rather than once for each branch."""

    def check(value: object, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValueError:
            raise PydanticCustomError(code, f"Input should be {expected}") from None

    return WrapValidator(check)


def _text_keys(value: object) -> object:
    return {str(key): item for key, item in value.items()} if isinstance(value, Mapping) else value


ClassWeight = Annotated[
    Literal["balanced"] | dict[str, Positive] | None,
    BeforeValidator(_text_keys),
    one_message("class_weight", '"balanced" or a positive number for each class label'),
]


ClassName = Annotated[
    str | int | bool | None,
    # A frame's column of 0 and 1 holds floats if it ever had a gap.
    BeforeValidator(lambda value: str(value) if isinstance(value, float) else value),
    one_message("class_name", "one class"),
]
