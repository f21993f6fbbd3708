"""What a training does with each column: the options, then the live version, then the rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from separatrix.models.columns.names import is_id_like
from separatrix.models.columns.recognition import KEYS, LEFT_OUT, NEARLY_DISTINCT, Role
from separatrix.models.columns.roles import Roles
from separatrix.models.columns.survey import ColumnSummary, remedies_for_problem
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.feature import FeatureRole
from separatrix.models.messages import Notice, setting
from separatrix.models.tables.table import Column
from separatrix.models.tables.times import Order, possible_orders
from separatrix.models.wording import listed, quoted

_TYPES: dict[Role | None, FeatureRole] = {
    "text": "text",
    "date": "date",
    "sparse_columns": "sparse",
}
DAY_FIRST_OR_NOT = setting("day_first", True), setting("day_first", False)


@dataclass(frozen=True)
class Use:
    """What becomes of one column."""

    summary: ColumnSummary
    type: FeatureRole | None
    """None if it is left out."""
    reason: str | None
    """None for a feature whose type is obvious."""
    role: Role | None = None
    """Why it is left out, unless an option says so."""
    by_rule: bool = False
    """Whether neither an option nor the live version has settled it."""
    warning: Notice | None = None
    rival: FeatureRole | None = None
    """The type that it gets instead if held-out rows prefer that."""

    @property
    def name(self) -> str:
        return self.summary.name


def choose_use(column: Column, summary: ColumnSummary, roles: Roles) -> Use:
    name = summary.name
    if name == roles.weight:
        # With a role, it stays out when `weight` is cleared: weights may give the label away.
        return Use(summary, None, "the weight", "unused")
    for option, names in (("ids", roles.ids), ("ignore", roles.ignore)):
        if name in names:
            return Use(summary, None, f"listed in {option}")
    if name == roles.group and name not in roles.keep:
        return Use(summary, None, "the group")
    if name == roles.key and name not in roles.keep:
        return Use(summary, None, "the key")
    if name in roles.categorical:
        return Use(summary, "category", "listed in categorical")
    if name in roles.text:
        return Use(summary, "text", "listed in text")
    if name in roles.dates:
        return Use(summary, "date", "listed in dates")
    if name in roles.numeric:
        if not _has_numbers(column) and summary.distinct:
            message = f"numeric: {quoted(name)} has no numbers, only {listed(summary.examples)}"
            raise InvalidInputError.at(["numeric"], message)
        return Use(summary, "number", "listed in numeric")
    use = _by_rule(summary, name in roles.keep)
    if use.type and (direction := roles.direction_of(name)) and _are_numbers(column, summary):
        # Neither its name, a trial nor the live version may make codes of it.
        use = Use(summary, "number", f"listed in {direction}")
    elif name in roles.earlier:
        use = _as_before(column, use, roles.earlier[name], name in roles.keep)
    if use.type == "number" and summary.problem and name not in roles.keep:
        raise InvalidInputError.at(["file", name], summary.problem, *remedies_for_problem(name))
    return use


def id_columns(uses: list[Use], roles: Roles) -> list[str]:
    """The columns that predictions come back with."""
    # A name that is tried as a text still identifies its row.
    left_out = [use for use in uses if use.type in (None, "text", "date")]
    keys = {use.name: use.summary.distinct for use in left_out if use.summary.role in KEYS}
    # A ticket that a family shares is no key beside the passenger's own number.
    enough = NEARLY_DISTINCT * max(keys.values(), default=1)
    return roles.ids or [
        use.name
        for use in left_out
        if (
            keys.get(use.name, 0) >= enough
            or use.name in (roles.key, *roles.earlier_ids)
            or (use.summary.role != "sparse" and is_id_like(use.name))
        )
    ]


def settle_orders(columns: Sequence[Column], roles: Roles) -> dict[str, Order | None]:
    """Each date column's order of day and month. One that stays in doubt has no entry.

    Its own values decide, then the option, then the previous version, then the other columns.
    """
    possible = {column.name: possible_orders(column.text().values) for column in columns}
    shown = {orders[0] for orders in possible.values() if orders and len(orders) == 1}
    given: Order | None = None if roles.day_first is None else "dmy" if roles.day_first else "mdy"
    settled: dict[str, Order | None] = {}
    for name, orders in possible.items():
        hints = [given, roles.earlier_orders.get(name), *(shown if len(shown) == 1 else ())]
        if orders is None:
            settled[name] = given
        elif len(orders) == 1:
            settled[name] = orders[0]
        elif fitting := [hint for hint in hints if hint in orders]:
            settled[name] = fitting[0]
    return settled


def _by_rule(summary: ColumnSummary, kept: bool) -> Use:
    name, role = summary.name, summary.role
    is_number = summary.type == "number" or role in ("number", "mixed")
    kind: FeatureRole = "number" if is_number else "category"
    if role in _TYPES:
        reason = "listed in keep" if kept else None
        return Use(summary, _TYPES[role], reason, by_rule=not kept, rival=summary.may_be)
    if summary.left_out and summary.may_be == "text":
        reason = "listed in keep" if kept else "a short text that helps to predict"
        return Use(summary, "text", reason, None, not kept)
    if kept and (summary.left_out or summary.problem):
        return Use(summary, kind, "listed in keep")
    warning = None
    if summary.mixed and role != "number":
        outcome = "it was left out" if summary.left_out else "its values count as categories"
        remedy = setting("numeric", [name], "to take the text as gaps")
        cause = f"{name} mixes numbers and text, so {outcome}"
        warning = Notice.of("mixed_column", cause, remedy, column=name)
    if summary.left_out:
        return Use(summary, None, summary.left_out, role, True, warning)
    obvious = role in ("number", "category") and not summary.mixed
    return Use(
        summary, kind, None if obvious else summary.reason, None, True, warning, summary.may_be
    )


def _as_before(column: Column, use: Use, earlier: Role, kept: bool) -> Use:
    """The live version's use of a column, so that its callers keep working."""
    summary = use.summary
    kind: FeatureRole | None = None
    if earlier not in LEFT_OUT:
        kind = _TYPES.get(earlier) or ("number" if earlier == "number" else "category")
    # An earlier trial left this column out, so it stays out without another warning.
    was_tried = earlier == "leak" or (use.type == "text" and earlier in ("unused", summary.role))
    if kind is None and was_tried and not kept:
        return Use(summary, None, f"{LEFT_OUT[earlier]} in an earlier version", earlier)
    if kind and kind == use.rival:
        return Use(summary, kind, "as in the version before")
    if kind == use.type or (kind is None and kept):
        return replace(use, rival=None, by_rule=False)
    if kind in ("date", "sparse"):
        return use
    if kind == "text":
        return Use(summary, kind, "as in the version before") if summary.type != "number" else use
    if kind == "number" and summary.distinct and not _has_numbers(column):
        return use
    options = {None: "ignore", "number": "numeric", "category": "categorical"}
    options |= {"text": "text", "date": "dates"}
    stays = f"stays a {kind}" if kind else "stays left out"
    now = summary.left_out or f"a {use.type}"
    cause = f"{use.name} {stays}, as in the live version, but would now be taken as {now}"
    remedy = setting(options[use.type] if kind else "keep", [use.name], "to change it")
    warning = Notice.of("role_kept", f"{cause} ({summary.reason})", remedy, column=use.name)
    if kind:
        return Use(summary, kind, "as in the version before", warning=warning)
    return Use(summary, None, f"{LEFT_OUT[earlier]} in an earlier version", earlier, False, warning)


def as_quantity(column: Column) -> Column:
    """The column as a number feature reads it, for which `00:04:12` is a duration."""
    return column.as_duration() if column.kind == "date" else column


def _are_numbers(column: Column, summary: ColumnSummary) -> bool:
    return summary.role == "number" or column.kind == "number"


def _has_numbers(column: Column) -> bool:
    return not np.isnan(as_quantity(column).numbers()[0]).all()
