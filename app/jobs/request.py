"""What a user can ask of training."""

import json
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from app.jobs.reading import WithReadOptions
from app.store.records import Name
from models.base.params import ClassWeight
from models.evaluation.metrics import Metric
from models.features.preprocessor import Scaling


def _json_text(value: object) -> object:
    """A form or a query can carry an object only as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", '["')):
        try:
            return json.loads(value)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"not valid JSON: {error}") from None
    return value


def _one_or_many(value: object) -> object:
    value = _json_text(value)
    return [value] if isinstance(value, str | int) else value


Seconds = Annotated[float, Field(gt=0, le=1e6)]
Columns = Annotated[list[str | int], BeforeValidator(_one_or_many)]


class TrainRequest(WithReadOptions):
    """Columns go by name, as `first` or `last`, or by position from 1."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)

    name: Name | None = Field(
        default=None, description="Default: the data set's name, or on Iris the algorithm."
    )
    dataset: Name | None = Field(default=None, description="A stored data set. Default: iris.")
    revision: Annotated[int, Field(ge=1, lt=2**31)] | None = Field(
        default=None, description="Of `dataset`. Default: the newest."
    )
    target: str | int | None = Field(default=None, description="The column to predict.")
    ignore: Columns | None = Field(default=None, description="Columns to leave out.")
    keep: Columns | None = Field(default=None, description="Columns not to leave out.")
    categorical: Columns | None = Field(default=None, description="Numbers that are codes.")
    algorithm: Literal["softmax", "svm", "auto"] | None = Field(
        default=None, description="`auto`, the default for new data, keeps the better of the two."
    )
    params: Annotated[dict[str, Any], BeforeValidator(_json_text)] = Field(
        default={}, description="The estimator's parameters: see SoftmaxParams and SVMParams."
    )
    tune: bool | None = Field(
        default=None, description="Search for what `params` leaves open. Default: on for `auto`."
    )
    tune_seconds: Seconds = Field(default=20, description="The search's time budget.")
    metric: Metric | None = Field(
        default=None, description="What tuning and `min_score` judge by. Default: accuracy."
    )
    class_weight: Annotated[ClassWeight, BeforeValidator(_json_text)] = Field(
        default=None, description="`balanced`, or weights by class."
    )
    positive: str | int | bool | None = Field(
        default=None, description="Two classes: the class of interest. Default: the rarer."
    )
    threshold: Annotated[float, Field(ge=0, le=1)] | None = Field(
        default=None, description="Two classes: the probability from which `positive` is predicted."
    )
    test_size: Annotated[float, Field(gt=0, lt=1)] | None = Field(
        default=None, description="Score on one holdout of this share of the rows."
    )
    scaling: Scaling = "standard"
    promote: bool | None = Field(
        default=None, description="Go live. Default: yes, unless the columns or classes change."
    )
    min_score: float | None = Field(
        default=None, description="Stay out of service below this score (for log_loss, above it)."
    )
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    time_limit: Seconds | None = Field(default=None, description="Fail after this many seconds.")
    wait: Annotated[float, Field(ge=0, le=1e6)] | None = Field(
        default=None, description="Seconds to wait before a 202. Default: `tune_seconds` + 60."
    )
