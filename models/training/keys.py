"""What a table can be split by: groups of rows, times, and copies of a row."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Floats, Indices
from separatrix.models.columns.leaks import allowed_errors
from separatrix.models.columns.names import is_id_like
from separatrix.models.columns.recognition import KEYS
from separatrix.models.columns.roles import Roles
from separatrix.models.columns.segmenting import group_codes
from separatrix.models.columns.selection import DAY_FIRST_OR_NOT, settle_orders
from separatrix.models.columns.survey import ColumnSummary
from separatrix.models.errors import InvalidInputError
from separatrix.models.evaluation.diagnostics import MANY_REPEATS
from separatrix.models.features.date import DateFeature, has_days
from separatrix.models.features.feature import Hints
from separatrix.models.features.matching import canonical, find_column
from separatrix.models.features.samples import Samples, fingerprints
from separatrix.models.messages import Notice
from separatrix.models.splits import RANDOM, Splitter
from separatrix.models.tables.table import Column, Table, Text
from separatrix.models.tables.times import Order
from separatrix.models.wording import count_rows, listed, quoted

MIN_ENTITIES = 10
MAX_ENTITY_SHARE = 0.1
MIN_ROWS_PER_ENTITY = 1.5
# An entity fixes a measurement if it explains this share of its variance. The shares of all that
# it fixes must add up to about one whole measurement.
MIN_SHARE_FIXED = 0.5
MIN_TOTAL_FIXED = 0.9
ALL_BUT_FIXED = 0.999
MAX_SUSPECTS = {"group": 2, "time": 3}
# Each suspect costs a validation, so a longer table gets one of each kind.
LONG_TABLE_ROWS = 20_000
# Repeated rows are copies if chance would give under this share of them.
MAX_CHANCE_REPEATS = 0.01

_MAX_CANDIDATES = 30
_MAX_MEASUREMENTS = 30


class SplitKey(NamedTuple):
    """A column to split by, and the option that would name it."""

    option: Literal["group", "time", "copies"]
    column: str
    is_sure: bool = True
    """Whether new rows are expected to have new values of it. If not, it can only be warned of."""


Keys = dict[SplitKey, Floats]
"""A value for each labelled row."""

COPIES = SplitKey("copies", "every feature")


def split_keys(
    columns: dict[str, Column],
    summaries: list[ColumnSummary],
    roles: Roles,
    samples: Samples,
    rows: Indices,
) -> tuple[Keys, list[Notice]]:
    """The group and time columns that the options name, or else the likely candidates.

    `samples` are the `rows` of the table that have a label.
    """
    others = [summary for summary in summaries if summary.name != roles.target]
    is_long = len(rows) > LONG_TABLE_ROWS
    if roles.group:
        keys = {SplitKey("group", roles.group): group_codes(columns[roles.group])[rows]}
    else:
        entities = _entities(columns, others, roles, samples, rows)
        keys = dict(entities[: 1 if is_long else MAX_SUSPECTS["group"]])
    dates = [columns[s.name] for s in others if s.role == "date" or s.name in roles.dates]
    orders = settle_orders(dates, roles)
    if roles.time not in orders and roles.time in [column.name for column in dates]:
        cause = f"time: {roles.time} may be day-first or month-first"
        raise InvalidInputError.at(["day_first"], cause, *DAY_FIRST_OR_NOT)
    if roles.time:
        values = times_of(columns[roles.time], orders)
        keys[SplitKey("time", roles.time)] = values[rows]
        return keys, _check_times(roles.time, values, others)
    groups = [values.astype(np.intp) for key, values in keys.items() if key.is_sure]
    times: Keys = {}
    for name in list(orders)[:_MAX_CANDIDATES]:
        values = times_of(columns[name], orders)[rows]
        # A date that each group has once, such as that of joining, is not the time of a row.
        is_fixed = any(_share_fixed(each, values, False) > ALL_BUT_FIXED for each in groups)
        if has_days(values) and not is_fixed:
            times[SplitKey("time", name, name not in roles.keep)] = values
            if len(times) == (1 if is_long else MAX_SUSPECTS["time"]):
                break
    return keys | times, []


def copies_key(samples: Samples) -> Keys:
    """Which rows are copies of each other, as after oversampling or a careless join, if many are.

    Separate cases repeat too, where the columns have few values. Copies are far more common than
    chance would make them, and they agree on the label.
    """
    hashes = fingerprints(samples.raw, samples.bags)
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    repeats = len(samples) - len(firsts)
    if repeats < MANY_REPEATS * len(samples) or not _decides(groups, samples.y):
        return {}
    # Two texts are hardly ever the same by chance.
    chance = 0.0 if samples.bags else len(samples) ** 2 / 2
    for column in samples.raw[firsts].T:
        shares = np.unique(column, return_counts=True)[1] / len(column)
        chance *= float(np.sum(shares**2))
    return {COPIES: groups.astype(np.float64)} if chance < MAX_CHANCE_REPEATS * repeats else {}


def times_of(column: Column, orders: dict[str, Order | None]) -> Floats:
    """Seconds since 1970 for the dates, which are the columns in `orders`; otherwise numbers."""
    if column.name not in orders:
        return column.numbers()[0]
    return DateFeature.of(column, Hints(order=orders[column.name])).encode_column(column)[0]


def _entities(
    columns: dict[str, Column],
    summaries: list[ColumnSummary],
    roles: Roles,
    samples: Samples,
    rows: Indices,
) -> list[tuple[SplitKey, Floats]]:
    """The columns that stand for things such as customers, the plainest case first.

    An ordinary category repeats too, and may predict the label as well. What marks an entity is
    that its rows share their measurements, by which a model can recognise it.
    """
    candidates = [summary for summary in summaries if _repeats_like_an_entity(summary, len(rows))]
    candidates.sort(key=lambda summary: (not is_id_like(summary.name), summary.type == "number"))
    measurements = _ranked_measurements(samples, summaries) if candidates else {}
    features, found = {feature.name for feature in samples.features}, []
    for summary in candidates[:_MAX_CANDIDATES]:
        name, is_named = summary.name, is_id_like(summary.name)
        numbers = columns[name].numbers()[0][rows] if summary.role == "number" else None
        values = group_codes(columns[name])[rows] if numbers is None else numbers
        _, groups, sizes = np.unique(
            values, return_inverse=True, return_counts=True, equal_nan=False
        )
        if not is_named and sizes.max() > max(MAX_ENTITY_SHARE * len(rows), 2 * sizes.mean()):
            continue
        others = (ranks for other, ranks in measurements.items() if other != name)
        shares = [_share_fixed(groups, ranks, numbers is not None) for ranks in others]
        fixed = sum(share for share in shares if share >= MIN_SHARE_FIXED)
        # If the column is no feature, splitting by it lowers the score only where features give
        # it away. If it decides the label, a model learns nothing but the column.
        is_sure = fixed >= MIN_TOTAL_FIXED or (
            is_named and (name not in features or _decides(groups, samples.y))
        )
        if is_sure or is_named:
            is_sure &= name not in (*roles.keep, *roles.categorical)
            found.append((fixed, SplitKey("group", name, is_sure), groups.astype(np.float64)))
    found.sort(key=lambda each: (not each[1].is_sure, not is_id_like(each[1].column), -each[0]))
    return [(key, values) for _, key, values in found]


def _repeats_like_an_entity(summary: ColumnSummary, n_rows: int) -> bool:
    is_label = summary.role in ("category", "code", *KEYS) or summary.may_be == "category"
    most = (n_rows - summary.missing) / MIN_ROWS_PER_ENTITY
    return is_label and MIN_ENTITIES <= summary.distinct <= most


def _ranked_measurements(samples: Samples, summaries: list[ColumnSummary]) -> dict[str, Floats]:
    """The numbers and dates as ranks, so that no outlier decides a variance."""
    known, ranked = {summary.name: summary for summary in summaries}, dict[str, Floats]()
    for feature, column in zip(samples.features, samples.raw.T, strict=True):
        summary = known[feature.name]
        if feature.role not in ("number", "date") or summary.distinct < MIN_ENTITIES:
            continue
        values, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        # Scattered whole numbers may be codes, and one code often fixes another.
        if summary.may_be == "category" and np.nanmax(values) - values[0] > 10 * len(values):
            continue
        ranks = (np.cumsum(counts) - counts / 2)[codes]
        ranked[feature.name] = np.where(np.isnan(column), np.nan, ranks)
        if len(ranked) == _MAX_MEASUREMENTS:
            break
    return ranked


def _share_fixed(groups: Indices, measurement: Floats, are_numbers: bool) -> float:
    """How much of a measurement's variance lies between groups, beyond what chance puts there."""
    known = ~np.isnan(measurement)
    groups, measurement = groups[known], measurement[known]
    sizes = np.bincount(groups)
    means = np.bincount(groups, measurement) / np.maximum(sizes, 1)
    freedom = len(groups) - np.count_nonzero(sizes)
    if freedom < MIN_ENTITIES or not measurement.var():
        return 0
    within = ((measurement - means[groups]) ** 2).sum() / freedom
    means = means[sizes > 0]
    # Where neighbouring numbers have like means, these are just two related quantities.
    if are_numbers and (len(means) < MIN_ENTITIES or np.mean(np.diff(means) ** 2) < means.var()):
        return 0
    return float(1 - within / measurement.var())


def _decides(groups: Indices, y: Indices) -> bool:
    """Whether the rows of each group have one label."""
    one_label = np.empty(groups.max() + 1, np.intp)
    one_label[groups] = y
    return bool(np.count_nonzero(one_label[groups] != y) <= allowed_errors(y))


def in_groups_of(earlier: Table, table: Table, group: str) -> NDArray[np.bool_]:
    """Whether each row of `table` has a value in the column `group` that `earlier` has too."""
    before, now = (_text_of(each, group) for each in (earlier, table))
    known = {canonical(value) for value in before.values if value not in before.missing}
    return np.array([*(canonical(value) in known for value in now.values), False])[now.codes]


def _text_of(table: Table, name: str) -> Text:
    return table.columns[
        find_column([column.name for column in table.columns], name, "group")
    ].text()


def _check_times(name: str, times: Floats, summaries: list[ColumnSummary]) -> list[Notice]:
    gaps = np.isnan(times)
    if gaps.all():
        examples = next(summary.examples for summary in summaries if summary.name == name)
        message = f"time: {quoted(name)} has no dates or numbers, only {listed(examples)}"
        raise InvalidInputError.at(["time"], message)
    if not gaps.any():
        return []
    message = (
        f"{name} gives no time in {count_rows(np.flatnonzero(gaps))}, which only the final fit uses"
    )
    return [Notice.of("rows_without_time", message, column=name)]


def splitter_of(keys: Keys, splitter: Splitter = RANDOM) -> Splitter:
    """`splitter`, made to split by these columns too."""
    for key, values in keys.items():
        if key.option == "time":
            splitter = replace(splitter, times=values)
        else:
            splitter = replace(splitter, groups=np.unique_inverse(values)[1])
    return splitter
