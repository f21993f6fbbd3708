"""What `/train` takes: a recipe, where the table comes from, and what happens next."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from separatrix.models.fields import Name, one_message
from separatrix.models.recipe import Recipe

Promote = Annotated[
    bool | Literal["if_better", "unless_worse"] | None,
    one_message("invalid_choice", "true, false, if_better or unless_worse"),
]
ExpectedVersion = Annotated[
    Annotated[int, Field(ge=0, lt=2**31)] | None,
    Field(description="Change nothing, and reply 409, unless this version is live. 0 is for none."),
]
_PROMOTE = "Whether to go live. Default: `unless_worse` than the live version."


class GateOptions(BaseModel):
    """What any request that makes a version may ask of the gate."""

    model_config = ConfigDict(extra="forbid", strict=True)

    promote: Promote = Field(default=None, description=_PROMOTE)
    expected_version: ExpectedVersion = None


def _at_commas(value: object) -> object:
    texts = [value] if isinstance(value, str) else value
    if isinstance(texts, list) and all(isinstance(text, str) for text in texts):
        return " ".join(texts).replace(",", " ").split()
    return value


class _Names(BaseModel):
    name: Name | None = Field(
        default=None, description="Default: the data set's name, or on Iris the algorithm."
    )
    dataset: Name | None = Field(default=None, description="A stored data set. Default: iris.")
    revision: Annotated[int, Field(ge=1, lt=2**31)] | None = Field(
        default=None, description="Of `dataset`. Default: the newest."
    )


class TrainRequest(Recipe, _Names):
    """Columns go by name, as `first` or `last`, or by position from 1."""

    clear: Annotated[list[str], BeforeValidator(_at_commas)] | None = Field(
        default=None, description="Options not to inherit, such as min_recall,group."
    )
    promote: Promote = Field(default=None, description=_PROMOTE)
    expected_version: ExpectedVersion = None
    wait: Annotated[float, Field(ge=0, le=1e6)] | None = Field(
        default=None, description="Seconds to wait before a 202. Default: 80, plus `tune_seconds`."
    )


def _without_defaults(schema: dict[str, Any]) -> None:
    """A generated client would send them, and they would override the recipe."""
    for field in schema["properties"].values():
        field.pop("default", None)


class RetrainRequest(TrainRequest, json_schema_extra=_without_defaults):
    """Any option overrides the recipe's."""

    version: Annotated[int, Field(ge=1, lt=2**31)] | None = Field(
        default=None, description="Whose recipe to repeat. Default: the live one's."
    )
    append: bool = Field(default=False, description="Add the table's rows to that version's.")
    outcomes: bool = Field(default=False, description="Add the labelled rows of the model's log.")
