"""The parameters that every algorithm takes, and the number types they are declared with."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
)
from pydantic_core import PydanticCustomError

from separatrix.models.arrays import Floats, Indices
from separatrix.models.errors import ModelError

Algorithm = Literal["softmax", "svm"]
BasisName = Literal["none", "rules", "ramps"]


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


class Params(BaseModel):
    """The parameters that every algorithm takes. Instances are validated and immutable."""

    algorithm: ClassVar[Algorithm]
    model_config = ConfigDict(frozen=True, extra="forbid")

    C: PositiveOrInf = Field(
        default=1.0,
        description='Inverse strength of the L2 penalty. "inf" is no penalty, or a hard margin.',
    )
    class_weight: ClassWeight = Field(
        default=None,
        description='"balanced" gives every class the same total weight. '
        "An object gives weights by class label; classes left out weigh 1.",
    )
    random_state: Seed = Field(default=0, description="Seed of every random choice in the fit.")

    @property
    def gives_probabilities(self) -> bool:
        """Whether a model fitted with these parameters has probabilities."""
        return True

    def requirements(self) -> dict[str, str]:
        """The parameters that have no effect beside the others, each with what it would need."""
        return {}

    def advice(self) -> str | None:
        """What to change if a model with these parameters has learned nothing."""
        return None


def row_weights(
    y: Indices,
    classes: Sequence[Any] | NDArray[Any],
    class_weight: Literal["balanced"] | Mapping[Any, float] | None,
    sample_weight: Floats | None = None,
) -> Floats | None:
    """Each row's own weight times its class's, or None if neither is given."""
    if class_weight is None:
        return sample_weight
    if isinstance(class_weight, str):
        totals = np.bincount(y, sample_weight, minlength=len(classes))
        weights = totals.sum() / (np.count_nonzero(totals) * totals[y])
    else:
        by_class = np.ones(len(classes))
        for key, weight in class_weight.items():
            if (index := class_index(str(key), classes)) is None:
                known = ", ".join(map(str, classes[:20])) + (", ..." if len(classes) > 20 else "")
                raise ModelError(
                    f"class_weight names the unknown class {str(key)[:80]!r}; "
                    f"the classes are {known}"
                )
            by_class[index] = weight
        weights = by_class[y]
    return np.asarray(weights if sample_weight is None else weights * sample_weight, np.float64)


def class_index(key: str, classes: Sequence[Any] | NDArray[Any]) -> int | None:
    """Find a class by the text of its label, since JSON has no other kind of key."""
    names = [str(label) for label in classes]
    if key in names:
        return names.index(key)
    for index, label in enumerate(classes):
        if not isinstance(label, str) and key in (str(float(label)), str(int(label))):
            return index
    return None
