"""Which columns the options of a training mean."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict, Field

from ..base.fields import Columns
from ..base.messages import listed, quoted
from ..base.records import Notice
from ..errors import InvalidInputError
from ..tables import Table
from .labels import MOST_GRADES
from .matching import column_matcher, find_column
from .origin import Origin
from .survey import ColumnSummary

TARGET_NAMES = ("target", "label", "labels", "class", "y", "outcome", "species")


class ColumnOptions(BaseModel):
    """Columns go by name, as `first` or `last`, or by position from 1."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)

    target: str | int | None = Field(default=None, description="The column to predict.")
    ignore: Columns | None = Field(default=None, description="Columns to leave out.")
    keep: Columns | None = Field(default=None, description="Columns not to leave out.")
    categorical: Columns | None = Field(default=None, description="Numbers that are codes.")


@dataclass(frozen=True)
class Roles:
    """The options above, as the table's own names."""

    target: str
    target_guessed: bool
    ignore: list[str]
    keep: list[str]
    categorical: list[str]

    def warnings(self) -> list[Notice]:
        message = f"no target was given, so {self.target} was taken; target= overrides it"
        return [Notice(code="target_guessed", message=message)] if self.target_guessed else []


def assign_roles(
    table: Table, summaries: list[ColumnSummary], options: ColumnOptions, previous: Origin | None
) -> Roles:
    """What the options says, over whatever the previous version said that still applies."""
    names = [column.name for column in table.columns]

    def inherited(earlier: Sequence[str]) -> list[str]:
        matcher = column_matcher(names)
        return [names[index] for name in earlier if (index := matcher.find(name)) is not None]

    def chosen(option: str, unless: Sequence[str]) -> list[str]:
        references = getattr(options, option)
        if references is None:
            return [name for name in inherited(getattr(previous, option, [])) if name not in unless]
        return [name for reference in references for name in _several(names, reference, option)]

    if options.target is not None:
        target = names[_find_target(table, names, options.target)]
    else:
        target = next(iter(inherited([previous.target] if previous else [])), "")
    guessed = not target
    target = target or obvious_target(table) or _refuse_to_guess(summaries)
    keep = chosen("keep", unless=chosen("ignore", []) if options.ignore else [])
    categorical = chosen("categorical", [])
    ignore = chosen("ignore", unless=[target, *keep, *(categorical if options.categorical else [])])
    for name in ignore:
        if name == target or name in keep:
            other = "the target" if name == target else "in keep"
            raise InvalidInputError.at(["ignore"], f"{quoted(name)} is both in ignore and {other}")
    return Roles(target, guessed, ignore, keep, categorical)


def _find_target(table: Table, names: list[str], reference: str | int) -> int:
    try:
        return find_column(names, reference, "target")
    except InvalidInputError as error:
        if table.named:
            raise
        raise error.adding("if the first row holds the names, upload with header=true") from None


def obvious_target(table: Table) -> str | None:
    named = [column.name for column in table.columns if column.name.casefold() in TARGET_NAMES]
    return table.target or (named[0] if len(named) == 1 else None)


def target_candidates(summaries: list[ColumnSummary]) -> list[str]:
    """Columns that could be classes, from the last, where the target usually stands."""
    return [
        column.name
        for column in reversed(summaries)
        if not (column.left_out or column.problem)
        and column.distinct >= 2
        and (column.type == "category" or column.distinct <= MOST_GRADES)
    ]


def _refuse_to_guess(summaries: list[ColumnSummary]) -> str:
    candidates = target_candidates(summaries) or [column.name for column in summaries]
    message = f"say which column to predict, with target=; candidates: {listed(candidates)}"
    raise InvalidInputError.at(["target"], message)


def _several(names: list[str], reference: str | int, option: str) -> list[str]:
    """One field may list columns with commas, unless the comma is part of a name."""
    parts = [reference] if reference in names else str(reference).split(",")
    return [names[find_column(names, part, option)] for part in parts if str(part).strip()]
