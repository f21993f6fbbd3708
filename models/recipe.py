"""The recipe: every option of a training, with its help text, and how two recipes merge.

Routes, flags and docstrings are made from it. It imports no NumPy, so `--help` and `Client` start
quickly.
"""

from collections.abc import Collection, Mapping
from enum import Enum, auto
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from separatrix.models.errors import InvalidInputError
from separatrix.models.fields import (
    BasisName,
    ClassName,
    ClassWeight,
    Columns,
    Metric,
    Name,
    Scaling,
    Seconds,
    json_text,
)
from separatrix.models.tables.options import ReadOptions

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"

Share = Annotated[float, Field(gt=0, le=1)]
Cost = Annotated[float, Field(gt=0, le=1e12)]


class Trait(Enum):
    """Marks a field. One with no mark says what the model is for, and is always inherited."""

    METHOD = auto()
    """`/train` starts it afresh, and only `/retrain` repeats it."""
    SERVICE = auto()
    """It is about jobs or releases, so a training with no service refuses it."""


class Costs(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    false_negative: Cost = 1
    false_positive: Cost = 1


class ThresholdOptions(BaseModel):
    """For two classes: a threshold, or one rule that chooses it."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    threshold: Annotated[float, Field(ge=0, le=1)] | None = Field(
        default=None, description="Two classes: the probability from which `positive` is predicted."
    )
    min_recall: Share | None = Field(
        default=None,
        description="Choose the highest threshold that finds this share of `positive`.",
    )
    min_precision: Share | None = Field(
        default=None, description="Choose the lowest threshold that is right this often."
    )
    costs: Annotated[Costs | None, BeforeValidator(json_text)] = Field(
        default=None,
        description='Choose the threshold at which errors cost least: {"false_negative": 5}.',
    )

    def threshold_option(self) -> str | None:
        """The one that was given. Raises `InvalidInputError` if there are more."""
        given = [name for name in ThresholdOptions.model_fields if getattr(self, name) is not None]
        if len(given) > 1:
            message = f"{given[0]} and {given[1]} both set the threshold; give one of them"
            raise InvalidInputError.at([given[1]], message)
        return next(iter(given), None)


class CutOptions(ThresholdOptions):
    """What is settled after the fit, from held-out predictions."""

    target_accuracy: Annotated[float, Field(gt=0, lt=1)] | None = Field(
        default=None,
        description="Mark as `confident` the predictions that are right this often, such as 0.97.",
    )


class ColumnOptions(BaseModel):
    """Columns go by name, as `first` or `last`, or by position from 1."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    target: str | int | None = Field(default=None, description="The column to predict.")
    ignore: Columns | None = Field(default=None, description="Columns to leave out.")
    keep: Columns | None = Field(default=None, description="Columns not to leave out.")
    categorical: Columns | None = Field(default=None, description="Numbers that are codes.")
    numeric: Columns | None = Field(
        default=None, description="Columns of quantities. Any words in them become gaps."
    )
    text: Columns | None = Field(default=None, description="Columns to learn from as text.")
    dates: Columns | None = Field(default=None, description="Columns of dates or times.")
    day_first: bool | None = Field(
        default=None, description="Whether 03/04/2030 is in April, where a column cannot show it."
    )
    group: str | int | None = Field(
        default=None,
        description="A column, such as a customer's ID, whose values never span a split. It is no "
        "feature unless it is in `keep`.",
    )
    time: str | int | None = Field(
        default=None, description="A column of dates or numbers. Splits then score later rows."
    )
    ids: Columns | None = Field(
        default=None,
        description="Columns that predictions come back with. Default: the identifiers.",
    )
    weight: str | int | None = Field(
        default=None,
        description="A column that says how much each row counts, in the fit and in the scores. "
        "It is never a feature.",
    )
    increasing: Columns | None = Field(
        default=None,
        description="Two classes: numbers whose rise never lowers the probability of `positive`.",
    )
    decreasing: Columns | None = Field(
        default=None,
        description="Two classes: numbers whose rise never raises the probability of `positive`.",
    )
    segments: Columns | None = Field(
        default=None,
        description="Columns by whose values the scores are broken down. They stay features "
        "unless they are in `ignore`.",
    )


class Recipe(CutOptions, ColumnOptions, ReadOptions):
    """How to read a table, what to learn from it, and by which method."""

    key: str | int | None = Field(
        default=None,
        description="The column that names a row for good. Appended rows replace those with "
        "their key.",
    )
    window: str | None = Field(
        default=None, description="With `time`: train on only the latest span, such as 365d."
    )
    embedding: bool | None = Field(
        default=None,
        description="Texts also get a pretrained encoder's vector, which helps most with few "
        "examples. The first use downloads it.",
    )
    positive: ClassName = Field(
        default=None, description="Two classes: the class of interest. Default: the rarer."
    )
    class_weight: Annotated[ClassWeight, BeforeValidator(json_text)] = Field(
        default=None, description='`balanced`, or weights by class: {"yes": 3}.'
    )
    metric: Metric | None = Field(
        default=None,
        description="What tuning and `min_score` judge by. Default: log loss and accuracy.",
    )
    min_score: Annotated[float | None, Trait.SERVICE] = Field(
        default=None, description="Stay out of service below this score (for log_loss, above it)."
    )
    holdout: Annotated[Name | None, Trait.SERVICE] = Field(
        default=None, description="A stored data set on which to compare with the live version."
    )
    algorithm: Literal["softmax", "svm", "auto"] | None = Field(
        default=None, description="`auto`, the default for new data, takes the better or a blend."
    )
    params: Annotated[dict[str, Any], BeforeValidator(json_text), Trait.METHOD] = Field(
        default={}, description='Those of SoftmaxParams or SVMParams, such as {"C": 10}.'
    )
    tune: Annotated[bool | None, Trait.METHOD] = Field(
        default=None, description="Search for what `params` leaves open. Default: on for `auto`."
    )
    tune_seconds: Annotated[Seconds | None, Trait.METHOD] = Field(
        default=None,
        description="Stop the search after this long. The machine's speed may then sway the model.",
    )
    scaling: Annotated[Scaling | None, Trait.METHOD] = Field(
        default=None, description="How numbers are scaled. Unless it is given, the search chooses."
    )
    basis: Annotated[Literal["auto", BasisName] | None, Trait.METHOD] = Field(
        default=None,
        description="`auto`, the default when tuning, learns curves, steps and interactions. "
        "`none`, the default otherwise, takes the columns as they are. The others refit a "
        "leaderboard entry.",
    )
    test_size: Annotated[Annotated[float, Field(gt=0, lt=1)] | None, Trait.METHOD] = Field(
        default=None, description="Score on one holdout of this share of the rows."
    )
    seed: Annotated[int, Field(ge=0, lt=2**32), Trait.METHOD] = Field(
        default=0, description="Fixes the splits, and whatever else is drawn at random."
    )
    time_limit: Annotated[Seconds | None, Trait.METHOD, Trait.SERVICE] = Field(
        default=None, description="Fail after this many seconds."
    )

    def recorded(self, roles: object) -> dict[str, Any]:
        """What a version stores: all that differs from the defaults, with columns by name.

        `roles` has the table's own names for the columns that the options refer to.
        """
        given = self.model_dump(mode="json", include={*Recipe.model_fields}, exclude_defaults=True)
        named = {name: getattr(roles, name) for name in Recipe.model_fields if hasattr(roles, name)}
        return {name: value for name, value in (given | named).items() if value not in (None, [])}


def options_with(trait: Trait) -> set[str]:
    return {name for name, field in Recipe.model_fields.items() if trait in field.metadata}


def merged(
    earlier: Mapping[str, Any], given: Mapping[str, Any], dropped: Collection[str]
) -> dict[str, Any]:
    """The options that are `given`, over those of an `earlier` recipe that are not `dropped`.

    Earlier column options are left to `assign_roles`, since only the new table shows which of
    them still apply. One that is dropped comes back empty, so that it is not inherited there.
    """
    # Here as in a request, weights may stand in `params`. They are kept when the method is not.
    params = dict(earlier.get("params", {}))
    kept = {"class_weight": params.pop("class_weight", None), **earlier, "params": params}
    left_out = {*dropped, *ColumnOptions.model_fields}
    if given.keys() & ThresholdOptions.model_fields:
        left_out.update(ThresholdOptions.model_fields)
    if "class_weight" in given.get("params", {}):
        left_out.add("class_weight")
    emptied = (ColumnOptions.model_fields.keys() - {"target", "day_first"}) & {*dropped}
    inherited = {k: v for k, v in kept.items() if k not in left_out and v is not None}
    return {**inherited, **dict.fromkeys(emptied, ""), **given}
