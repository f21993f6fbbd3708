"""What `/train` takes: the library's options, where the table comes from, and what happens next."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from separatrix.models.fields import Seconds
from separatrix.models.tables.options import ReadOptions
from separatrix.models.training import TrainOptions
from separatrix.schemas.records import Name, Promote


class _Names(BaseModel):
    name: Name | None = Field(
        default=None, description="Default: the data set's name, or on Iris the algorithm."
    )
    dataset: Name | None = Field(default=None, description="A stored data set. Default: iris.")
    revision: Annotated[int, Field(ge=1, lt=2**31)] | None = Field(
        default=None, description="Of `dataset`. Default: the newest."
    )


class TrainRequest(TrainOptions, _Names, ReadOptions):
    """Columns go by name, as `first` or `last`, or by position from 1."""

    promote: Promote = Field(
        default=None,
        description="Whether to go live. `if_better` and `unless_worse` compare with the live "
        "version. Default: yes, unless the columns, classes or target change.",
    )
    holdout: Name | None = Field(
        default=None, description="A stored data set on which to compare with the live version."
    )
    min_score: float | None = Field(
        default=None, description="Stay out of service below this score (for log_loss, above it)."
    )
    time_limit: Seconds | None = Field(default=None, description="Fail after this many seconds.")
    wait: Annotated[float, Field(ge=0, le=1e6)] | None = Field(
        default=None, description="Seconds to wait before a 202. Default: `tune_seconds` + 60."
    )


def _at_commas(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _without_defaults(schema: dict[str, Any]) -> None:
    """A generated client would send them, and they would override the recipe."""
    for field in schema["properties"].values():
        field.pop("default", None)


class RetrainRequest(TrainRequest, json_schema_extra=_without_defaults):
    """Any option overrides the recipe's. `promote` defaults to `unless_worse`."""

    version: Annotated[int, Field(ge=1, lt=2**31)] | None = Field(
        default=None, description="Whose recipe to repeat. Default: the live one's."
    )
    append: bool = Field(default=False, description="Add the table's rows to that version's.")
    clear: Annotated[list[str], BeforeValidator(_at_commas)] | None = Field(
        default=None, description="Options to drop from the recipe, such as min_recall,group."
    )
