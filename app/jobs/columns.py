"""Which columns a request means."""

from collections.abc import Sequence
from dataclasses import dataclass

from app.jobs.labels import MOST_GRADES
from app.jobs.request import TrainRequest
from app.store.records import ColumnSummary
from models.base.messages import listed, quoted
from models.errors import InvalidInputError
from models.features.matching import column_matcher, find_column
from models.features.origin import Origin
from models.tables import Table

TARGET_NAMES = ("target", "label", "labels", "class", "y", "outcome", "species")


@dataclass(frozen=True)
class Roles:
    target: str
    target_guessed: bool
    ignore: list[str]
    keep: list[str]
    categorical: list[str]


def assign_roles(
    table: Table, summaries: list[ColumnSummary], request: TrainRequest, previous: Origin | None
) -> Roles:
    """What the request says, over whatever the previous version said that still applies."""
    names = [column.name for column in table.columns]

    def inherited(earlier: Sequence[str]) -> list[str]:
        matcher = column_matcher(names)
        return [names[index] for name in earlier if (index := matcher.find(name)) is not None]

    def chosen(option: str, unless: Sequence[str]) -> list[str]:
        references = getattr(request, option)
        if references is None:
            return [name for name in inherited(getattr(previous, option, [])) if name not in unless]
        return [name for reference in references for name in _several(names, reference, option)]

    if request.target is not None:
        target = names[_find_target(table, names, request.target)]
    else:
        target = next(iter(inherited([previous.target] if previous else [])), "")
    guessed = not target
    target = target or obvious_target(table) or _refuse_to_guess(summaries)
    keep = chosen("keep", unless=chosen("ignore", []) if request.ignore else [])
    categorical = chosen("categorical", [])
    ignore = chosen("ignore", unless=[target, *keep, *(categorical if request.categorical else [])])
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
