"""Which columns the options of a training mean."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

from separatrix.models.columns.labels import MOST_GRADES
from separatrix.models.columns.origin import Origin
from separatrix.models.columns.recognition import LEFT_OUT, Role
from separatrix.models.columns.survey import ColumnSummary
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.matching import Matcher, column_matcher, find_column
from separatrix.models.messages import Notice, setting
from separatrix.models.recipe import Recipe
from separatrix.models.records import Label
from separatrix.models.tables.nested import parent_of
from separatrix.models.tables.table import Table
from separatrix.models.tables.times import Order
from separatrix.models.wording import listed, quoted

TARGET_NAMES = ("target", "label", "labels", "class", "y", "outcome", "species")
DIRECTIONS = ("increasing", "decreasing")
USES = ("ignore", "keep", "categorical", "numeric", "ids", "text", "dates", *DIRECTIONS)
COLUMN_LISTS = (*USES, "segments")
# The pairs of options that cannot both apply to one column.
CONFLICTS = (
    ("ignore", "target"),
    ("ignore", "keep"),
    ("ignore", "numeric"),
    ("numeric", "target"),
    ("numeric", "categorical"),
    ("ids", "target"),
    ("ids", "keep"),
    ("ids", "numeric"),
    ("ids", "categorical"),
    ("text", "dates"),
    *product(("text", "dates"), ("target", "ignore", "numeric", "categorical", "ids")),
    DIRECTIONS,
    *product(DIRECTIONS, ("target", "ignore", "categorical", "ids", "text")),
    ("segments", "target"),
)


@dataclass(frozen=True)
class Previous:
    """The version that a training follows, and the role that it gave to each column."""

    origin: Origin
    roles: dict[str, Role]
    date_orders: dict[str, Order] = field(default_factory=dict)
    classes: list[Label] = field(default_factory=list)


@dataclass(frozen=True)
class Roles:
    """The options about columns, as the table's own names."""

    target: str
    target_guessed: bool
    ignore: list[str]
    keep: list[str]
    categorical: list[str]
    numeric: list[str] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    earlier: dict[str, Role] = field(default_factory=dict)
    """The previous version's roles, apart from those that it had from an option."""
    earlier_ids: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)
    day_first: bool | None = None
    earlier_orders: dict[str, Order] = field(default_factory=dict)
    group: str | None = None
    time: str | None = None
    key: str | None = None
    window: str | None = None
    earlier_classes: list[Label] = field(default_factory=list)
    weight: str | None = None
    increasing: list[str] = field(default_factory=list)
    decreasing: list[str] = field(default_factory=list)
    segments: list[str] = field(default_factory=list)

    def named(self) -> set[str]:
        """The columns whose use an option or the previous version says something of."""
        single = filter(None, (self.target, self.group, self.time, self.key, self.weight))
        return {*single, *self.earlier}.union(*(getattr(self, each) for each in USES))

    def direction_of(self, name: str) -> str | None:
        """The option that constrains a column."""
        return next((option for option in DIRECTIONS if name in getattr(self, option)), None)

    def warnings(self) -> list[Notice]:
        cause = f"no target was given, so {self.target} was taken"
        remedy = setting("target", purpose="to predict another column")
        guessed = Notice.of("target_guessed", cause, remedy, column=self.target)
        return [guessed] if self.target_guessed else []


def assign_roles(
    table: Table, summaries: list[ColumnSummary], options: Recipe, previous: Previous | None
) -> Roles:
    """What the options say, over whatever the previous version said that still applies."""
    names = [column.name for column in table.columns]
    matcher, origin = column_matcher(names), previous.origin if previous else None

    def present(earlier: Sequence[str]) -> list[str]:
        return [names[index] for name in earlier if (index := matcher.find(name)) is not None]

    if options.target is not None:
        target = names[_find_target(table, names, options.target)]
    else:
        target = next(iter(present([origin.target] if origin else [])), "")
    guessed = not target
    target = target or obvious_target(table) or _refuse_to_guess(summaries)
    given = {"target": [target]} | {
        option: columns_meant(names, references, option)
        for option in COLUMN_LISTS
        if (references := getattr(options, option)) is not None
    }
    sets = {option: set(columns) for option, columns in given.items()}
    _check_conflicts(sets)
    lists = {
        option: given[option]
        if option in given
        else [n for n in present(getattr(origin, option, [])) if not _overruled(n, option, sets)]
        for option in COLUMN_LISTS
    }
    earlier: dict[str, Role] = {}
    # Without a header, x3 is the same column only in a table of the same width.
    if previous and (table.named or table.sparse or len(names) == len(previous.origin.columns)):
        earlier = {n: role for name, role in previous.roles.items() for n in present([name])}
        dropped = {*present(previous.origin.keep)} - {*lists["keep"]}
        unkept = [c.name for c in summaries if c.name in dropped and c.role in LEFT_OUT]
        typed = [getattr(previous.origin, n) for n in ("categorical", "numeric", "text", "dates")]
        for name in (*present([name for each in typed for name in each]), *unkept):
            earlier.pop(name, None)
    earlier_ids = present(origin.id_columns) if origin and not origin.ids else []
    keys: dict[str, str | None] = {}
    for option in ("group", "time", "key", "weight"):
        reference, inherited = getattr(options, option), getattr(origin, option, None)
        if reference is None and inherited and not present([inherited]):
            message = (
                f"{quoted(inherited)}, the {option} before, is missing; a lone comma clears it"
            )
            raise InvalidInputError.at([option], message)
        found = _several(
            names, matcher, (inherited or "") if reference is None else reference, option
        )
        if len(found) > 1 or target in found:
            raise InvalidInputError.at([option], f"{option} must be one column, and not the target")
        keys[option] = next(iter(found), None)
    for option in ("keep", *DIRECTIONS):
        if keys["weight"] in given.get(option, ()):
            message = f"{quoted(keys['weight'])} is the weight, so it is no feature for {option}"
            raise InvalidInputError.at([option], message)
        lists[option] = [name for name in lists[option] if name != keys["weight"]]
    if options.window and not keys["time"]:
        raise InvalidInputError.at(["window"], "window needs time, the column that it is a span of")
    inherits = origin and options.day_first is None
    return Roles(
        target,
        guessed,
        **lists,
        earlier=earlier,
        earlier_ids=earlier_ids,
        day_first=origin.day_first if origin and inherits else options.day_first,
        group=keys["group"],
        time=keys["time"],
        key=keys["key"],
        weight=keys["weight"],
        window=options.window,
        earlier_orders=previous.date_orders if previous else {},
        earlier_classes=previous.classes if previous else [],
    )


def columns_meant(names: list[str], references: Sequence[str | int], option: str) -> list[str]:
    """The columns that an option refers to, each once."""
    matcher = column_matcher(names)
    found = (name for each in references for name in _several(names, matcher, each, option))
    return list(dict.fromkeys(found))


def _check_conflicts(given: dict[str, set[str]]) -> None:
    for option, other in CONFLICTS:
        if both := given.get(option, set()) & given.get(other, set()):
            where = "the target" if other == "target" else f"in {other}"
            message = f"{quoted(min(both))} is both in {option} and {where}"
            raise InvalidInputError.at([option], message)


def _overruled(name: str, option: str, given: dict[str, set[str]]) -> bool:
    """Whether an inherited option yields, for this column, to one that was given."""
    if option in DIRECTIONS:  # A guarantee must not lapse because its column is read otherwise.
        given = {other: given[other] for other in given.keys() - {"categorical", "text"}}
    return any(
        name in names
        and (
            (option, other) in (*CONFLICTS, ("ignore", "categorical"))
            or (other, option) in CONFLICTS
        )
        for other, names in given.items()
    )


def _find_target(table: Table, names: list[str], reference: str | int) -> int:
    try:
        return find_column(names, reference, "target")
    except InvalidInputError as error:
        if table.named:
            raise
        raise error.adding(setting("header", True, "if the first row holds the names")) from None


def obvious_target(table: Table) -> str | None:
    named = [column.name for column in table.columns if column.name.casefold() in TARGET_NAMES]
    return table.target or (named[0] if len(named) == 1 else None)


def target_candidates(summaries: list[ColumnSummary]) -> list[str]:
    """Columns that could be classes, from the last, where the target usually stands."""
    return [
        column.name
        for column in reversed(summaries)
        if not (
            column.left_out or column.problem or column.role in ("text", "date", "sparse_columns")
        )
        and column.distinct >= 2
        and (column.type == "category" or column.distinct <= MOST_GRADES)
    ]


def _refuse_to_guess(summaries: list[ColumnSummary]) -> str:
    candidates = target_candidates(summaries) or [column.name for column in summaries]
    cause = f"say which column to predict; candidates: {listed(candidates)}"
    raise InvalidInputError.at(["target"], cause, setting("target"))


def _several(names: list[str], matcher: Matcher, reference: str | int, option: str) -> list[str]:
    """One field may list columns with commas, unless the comma is part of a name."""
    if reference and isinstance(reference, str) and (index := matcher.find(reference)) is not None:
        return [names[index]]
    found = []
    for part in filter(None, map(str.strip, str(reference).split(","))):
        if (index := matcher.find(part)) is not None:
            found.append(names[index])
        elif part.isdecimal() and len(part) < 10 and 1 <= int(part) <= len(names):
            found.append(names[int(part) - 1])
        else:  # A list or a struct is read as several columns, which its name stands for.
            items = [name for name in names if parent_of(name) == part]
            found += items or [names[find_column(names, part, option)]]
    return found
