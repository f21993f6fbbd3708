"""What a user can ask of training."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from app.store.records import Name
from models.preprocessing import Scaling


def _json_text(value: object) -> object:
    """A form or a query can carry an object only as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            return json.loads(value)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"not valid JSON: {error}") from None
    return value


Seconds = Annotated[float, Field(gt=0, le=1e6)]


class TrainRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    algorithm: Literal["softmax", "svm"] | None = None
    params: Annotated[dict[str, Any], BeforeValidator(_json_text)] = Field(
        default={}, description="The estimator's parameters: see SoftmaxParams and SVMParams."
    )
    name: Name | None = None
    scaling: Scaling = "standard"
    test_size: Annotated[float, Field(gt=0, lt=1)] | None = Field(
        default=None, description="Score on one holdout of this share of the rows."
    )
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    wait: Annotated[float, Field(ge=0, le=1e6)] | None = Field(
        default=None, description="Seconds to wait for the job before answering 202."
    )
