"""From a table to the labelled rows that training takes."""

from dataclasses import dataclass, replace
from typing import IO, NoReturn, Self

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.artifact.card import IgnoredColumn
from separatrix.models.columns.labels import Labels, read_labels
from separatrix.models.columns.leaks import check_row_order, find_leaks
from separatrix.models.columns.origin import Origin
from separatrix.models.columns.recognition import LEFT_OUT
from separatrix.models.columns.roles import Roles
from separatrix.models.columns.segmenting import Segmentation, segmentations
from separatrix.models.columns.selection import (
    DAY_FIRST_OR_NOT,
    Use,
    as_quantity,
    choose_use,
    id_columns,
    settle_orders,
)
from separatrix.models.columns.survey import ColumnSummary, summarise
from separatrix.models.columns.weights import (
    about_weightless,
    as_counts,
    check_weights,
    frequency_cells,
    read_weights,
    rows_with_weight,
)
from separatrix.models.errors import InvalidInputError, TooLargeError
from separatrix.models.features.date import DateFeature
from separatrix.models.features.encoder import Encoder
from separatrix.models.features.feature import Feature, Hints
from separatrix.models.features.samples import Samples
from separatrix.models.features.text import MAX_TEXT_LENGTH
from separatrix.models.features.types import StoredFeature, describe
from separatrix.models.messages import Notice, setting
from separatrix.models.records import Label, Record
from separatrix.models.sparse_matrix import Sparse
from separatrix.models.splits import Splitter
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.sparse_columns import joined
from separatrix.models.tables.table import Column, Table
from separatrix.models.tables.times import Order
from separatrix.models.training.keys import Keys, SplitKey, split_keys, splitter_of
from separatrix.models.training.subset import (
    require_distinct_keys,
    rows_in_window,
    rows_not_erased,
    with_rows,
)
from separatrix.models.training.trials import Reading, settle_readings
from separatrix.models.wording import count_rows, listed, quoted

MOST_WORDS_AS_GAPS = 1000


class _Description(Record):
    features: list[StoredFeature]
    classes: list[Label]
    ignored: list[IgnoredColumn]
    warnings: list[Notice]
    origin: Origin
    terms: list[list[str]]
    keys: list[SplitKey]
    segment_values: list[list[str | None]]


@dataclass(frozen=True)
class TrainingData:
    """All that training needs of a table. It can be saved, so that no file is parsed twice."""

    samples: Samples
    ignored: list[IgnoredColumn]
    warnings: list[Notice]
    origin: Origin
    keys: Keys
    """Those that `origin` names, and those that the table may need to be split by."""
    table_rows: Indices
    """Where each sample is in the table, which may have rows without a label."""
    segments: list[Segmentation]
    """Of the samples."""
    encoder: Encoder | None = None
    """What gave the texts their vectors. The samples travel to workers, so they do not hold it."""

    @property
    def splitter(self) -> Splitter:
        named = {k: v for k, v in self.keys.items() if getattr(self.origin, k.option)}
        if self.samples.weights is not None and not named:
            # Without its row of one class, a cell would teach that it has only the other.
            return Splitter(groups=frequency_cells(self.samples, self.samples.weights))
        return splitter_of(named)

    @property
    def suspects(self) -> Keys:
        return {k: v for k, v in self.keys.items() if not getattr(self.origin, k.option)}

    def save(self, file: IO[bytes]) -> None:
        terms = [feature.terms for feature in self.samples.features]
        values = [each.values for each in self.segments]
        listings = {"terms": terms, "keys": list(self.keys), "segment_values": values}
        description = _Description.model_validate(vars(self) | vars(self.samples) | listings)
        file.write(description.model_dump_json().encode() + b"\n")
        for array in (self.samples.raw, self.samples.y, self.table_rows, *self.keys.values()):
            np.save(file, array)
        if self.samples.weights is not None:
            np.save(file, self.samples.weights)
        for each in self.segments:
            np.save(file, each.codes)
        for bag in self.samples.bags.values():
            for part in (bag.dense, bag.indptr, bag.indices, bag.data):
                np.save(file, part)

    @classmethod
    def load(cls, file: IO[bytes]) -> Self:
        about = _Description.model_validate_json(file.readline())
        pairs = zip(about.features, about.terms, strict=True)
        features = [feature.model_copy(update={"terms": terms}) for feature, terms in pairs]
        raw, y, rows = np.load(file), np.load(file), np.load(file)
        keys, bags = {key: np.load(file) for key in about.keys}, {}
        weights = np.load(file) if about.origin.weight else None
        named = zip(about.origin.segments, about.segment_values, strict=True)
        segments = [Segmentation(name, values, np.load(file)) for name, values in named]
        for index, feature in enumerate(features):
            if feature.has_bag:
                dense, indptr, indices, data = (np.load(file) for _ in range(4))
                bags[index] = Sparse(dense, indptr, indices, data, len(feature.terms))
        samples = Samples(features, about.classes, raw, y, bags=bags, weights=weights)
        return cls(samples, about.ignored, about.warnings, about.origin, keys, rows, segments)


def prepare(
    table: Table, summaries: list[ColumnSummary], roles: Roles, limits: Limits
) -> TrainingData:
    """Encode the target and the features, as prediction will."""
    if table.erased:
        why = f"{len(table.erased):,} of its rows have been erased"
        return _prepare_part(table, rows_not_erased(table), why, roles, limits)
    columns = {column.name: column for column in joined(table, roles.named())}
    if roles.key:
        require_distinct_keys(table, columns[roles.key])
    if roles.window:
        rows = rows_in_window(columns, summaries, roles)
        why = f"the window has {len(rows):,} of {table.n_rows:,} rows"
        return _prepare_part(table, rows, why, replace(roles, window=None), limits)
    if roles.weight and len(rows := rows_with_weight(columns[roles.weight])) < table.n_rows:
        notice = about_weightless(columns[roles.weight], columns[roles.target], rows)
        data = _prepare_part(table, rows, notice.cause, roles, limits)
        return replace(data, warnings=[notice, *data.warnings])
    known = {summary.name: summary for summary in summaries}
    summaries = [known.get(name) or summarise(table, column) for name, column in columns.items()]
    limits.check_shape(table.n_rows, 0, cells=table.n_rows * len(columns))
    target = next(summary for summary in summaries if summary.name == roles.target)
    forced = target.name in roles.categorical
    labels = read_labels(columns[target.name], target, forced, limits, roles.earlier_classes)
    uses = [choose_use(columns[s.name], s, roles) for s in summaries if s is not target]
    orders = settle_orders([columns[u.name] for u in uses if "date" in (u.type, u.rival)], roles)
    uses = [
        replace(u, rival=None) if u.rival == "date" and u.name not in orders else u for u in uses
    ]
    uses = [
        _if_readable(u, columns[u.name], orders, roles) if u.type == "date" else u for u in uses
    ]
    encoding = _Encoding(table, columns, labels, roles, orders, limits)
    weights = read_weights(table, columns[roles.weight], encoding.rows) if roles.weight else None
    if not any(use.type for use in uses):
        _refuse_without_features(uses)
    samples, readings = _stacked(encoding, [use for use in uses if use.type])
    if leaks := _leaks(samples, readings, roles):
        readings = [reading for reading in readings if reading.use.name not in leaks]
        samples = _joined(readings)
    keys, about_keys = split_keys(columns, summaries, roles, samples, encoding.rows)
    settled = settle_readings(samples, readings, encoding.read, keys, roles)
    if any(new is not old for new, old in zip(settled, readings, strict=True)):
        samples = _joined(settled)
    changed = leaks | {reading.use.name: reading.use for reading in settled}
    uses = [changed.get(use.name, use) for use in uses]
    for use in uses:
        _check_constraint(use, roles)
    ignored = [
        IgnoredColumn(name=u.name, reason=str(u.reason), role=u.role) for u in uses if not u.type
    ]
    warnings = [*labels.warnings, *(use.warning for use in uses if use.warning)]
    warnings += [warning for reading in settled for warning in reading.warnings]
    warnings += about_keys + check_row_order(samples)
    if roles.weight and weights is not None:
        counts = as_counts(weights, samples)
        samples = replace(samples, weights=counts)
        warnings += check_weights(table, roles.weight, encoding.rows, counts)
    origin = _origin(table, list(columns), roles, id_columns(uses, roles))
    every = {column.name: column for column in table.columns}
    by = {name: every[name] for name in roles.segments}
    segments = segmentations(table, by, encoding.rows, samples.features, origin)
    return TrainingData(samples, ignored, warnings, origin, keys, encoding.rows, segments)


def _prepare_part(
    table: Table, rows: Indices, why: str, roles: Roles, limits: Limits
) -> TrainingData:
    """As if the table had only these rows. An error also says `why` it has no others."""
    try:
        data = prepare(with_rows(table, rows), [], roles, limits)
    except InvalidInputError as error:
        raise error.adding(why) from None
    return replace(data, table_rows=rows[data.table_rows])


@dataclass
class _Encoding:
    """Encodes the labelled rows of any of a table's columns."""

    table: Table
    columns: dict[str, Column]
    labels: Labels
    roles: Roles
    orders: dict[str, Order | None]
    limits: Limits

    def __post_init__(self) -> None:
        self.rows = np.flatnonzero(self.labels.y >= 0)
        self._y = self.labels.y[self.rows]

    def read(self, use: Use) -> Reading:
        assert use.type
        name, roles, warnings = use.name, self.roles, []
        column = as_quantity(self.columns[name]) if use.type == "number" else self.columns[name]
        gaps, order = self.table.reading.missing_values or [], self.orders.get(name)
        hints = Hints(gaps, order, trend=name in roles.keep, plain=name in roles.categorical)
        feature = describe(use.type, column, hints)
        values, invalid = feature.encode_column(column)
        if len(invalid):
            warnings.append(_invalid_cells(self.table, column, feature, invalid))
            feature = feature.model_copy(update={"gap_spellings": _commonest(column, invalid)})
        bags = {}
        if feature.has_bag:
            bag = feature.bag_of_column(column)
            self.limits.check_shape(0, 0, cells=bag.size)
            bags[0] = bag if len(self.rows) == len(bag) else bag[self.rows]
        warnings += feature.notes(column)
        feature = feature.model_copy(update={"reason": use.reason})
        raw = values[self.rows, None]
        samples = Samples([feature], self.labels.classes, raw, self._y, bags=bags)
        return Reading(use, samples, warnings)


def _stands_last(use: Use) -> bool:
    """Texts and dates do, as they do in the versions that callers already use."""
    return use.type in ("text", "date")


def _stacked(encoding: _Encoding, uses: list[Use]) -> tuple[Samples, list[Reading]]:
    """The readings are views of the samples, so that the table is held only once more."""
    raw, readings = np.empty((len(encoding.rows), len(uses)), order="F"), []
    for index, use in enumerate(sorted(uses, key=_stands_last)):
        reading = encoding.read(use)
        raw[:, index] = reading.samples.raw[:, 0]
        readings.append(replace(reading, samples=replace(reading.samples, raw=raw[:, index, None])))
    return _joined(readings, raw), readings


def _joined(readings: list[Reading], raw: Floats | None = None) -> Samples:
    used = sorted((r for r in readings if r.use.type), key=lambda r: _stands_last(r.use))
    parts = [reading.samples for reading in used]
    return replace(
        parts[0],
        features=[part.features[0] for part in parts],
        raw=np.array([part.raw[:, 0] for part in parts]).T if raw is None else raw,
        bags={index: part.bags[0] for index, part in enumerate(parts) if part.bags},
    )


def _leaks(samples: Samples, readings: list[Reading], roles: Roles) -> dict[str, Use]:
    """The leaks to leave out: none that an option asks for, and none if nothing else is left."""
    asked = {*roles.keep, *roles.categorical, *roles.numeric, *roles.text, *roles.dates}
    found = {name: sign for name, sign in find_leaks(samples).items() if name not in asked}
    leaks = {}
    for use in (reading.use for reading in readings if len(found) < len(readings)):
        if sign := found.get(use.name):
            cause = f"{use.name} {sign}, so it was left out"
            remedy = setting("keep", [use.name], "if it is known at the time of prediction")
            warning = Notice.of("possible_leak", cause, remedy, column=use.name)
            reason = f"{LEFT_OUT['leak']}: it {sign}"
            leaks[use.name] = Use(use.summary, None, reason, "leak", True, warning)
    return leaks


def _check_constraint(use: Use, roles: Roles) -> None:
    """Only a number that the model learns from can be increasing or decreasing."""
    if use.type == "number" or not (option := roles.direction_of(use.name)):
        return
    remedies = [setting(option, None, "without it")]
    if use.type:
        cause = f"is a {use.type}, and only a number can rise; give its values as numbers"
        if use.summary.mixed:
            remedies.insert(0, setting("numeric", [use.name], "to take its text as gaps"))
    else:
        cause = f"is left out ({use.reason}), so the model would not depend on it"
        remedies.insert(0, setting("keep", [use.name]))
    raise InvalidInputError.at([option], f"{option}: {quoted(use.name)} {cause}", *remedies)


def _commonest(column: Column, rows: Indices) -> list[str]:
    text = column.text()
    codes, counts = np.unique(text.codes[rows], return_counts=True)
    order = np.argsort(-counts, kind="stable")[:MOST_WORDS_AS_GAPS]
    return [text.values[code] for code in codes[order].tolist()]


def _refuse_without_features(uses: list[Use]) -> NoReturn:
    for use in uses:
        if use.warning and use.warning.code == "ambiguous_dates":
            raise InvalidInputError.at(["day_first"], use.warning.cause, *DAY_FIRST_OR_NOT)
    cause = "the table has no column to learn from"
    if not uses:
        raise InvalidInputError.at(["keep"], f"{cause}: it has only the target")
    reasons = listed([f"{quoted(use.name)} is {use.reason}" for use in uses], 8)
    remedy = setting("keep", purpose="to any that should count")
    raise InvalidInputError.at(["keep"], f"{cause}: {reasons}", remedy)


def _if_readable(use: Use, column: Column, orders: dict[str, Order | None], roles: Roles) -> Use:
    """A column of dates is left out, or refused if it was asked for, unless it can be read."""
    if use.name in orders:
        if DateFeature.recognises(column, Hints(order=orders[use.name])):
            return use
        if use.name in roles.dates:
            message = f"dates: {quoted(use.name)} has no dates, only {listed(use.summary.examples)}"
            raise InvalidInputError.at(["dates"], message)
        return Use(use.summary, None, "dates that cannot be read", "date", True)
    message = (
        f"{use.name} has dates such as {use.summary.examples[0]}, and none shows whether the day "
        "or the month comes first"
    )
    if use.name in roles.dates:
        raise InvalidInputError.at(["day_first"], message, *DAY_FIRST_OR_NOT)
    warning = Notice.of(
        "ambiguous_dates", f"{message}, so it was left out", *DAY_FIRST_OR_NOT, column=use.name
    )
    return Use(
        use.summary, None, "dates that may be day-first or month-first", "date", True, warning
    )


def _invalid_cells(table: Table, column: Column, feature: Feature, rows: Indices) -> Notice:
    """Cells that are no number or date become gaps. A text past the limit is refused."""
    if feature.has_bag:
        raise TooLargeError(
            f"{table.locate(int(rows[0]))}, column {quoted(feature.name)}: a text is longer than "
            f"the limit of {MAX_TEXT_LENGTH:,} characters; shorten it",
            remedies=[setting("ignore", [feature.name])],
        )
    spellings = listed([quoted(word) for word in _commonest(column, rows)], 5)
    message = (
        f"{feature.name} counts as {feature.kind}s, so its text in {count_rows(rows)} became gaps: "
        f"{spellings}; correct any that stand for a {feature.kind}"
    )
    remedy = setting("categorical", [feature.name], "if they are categories")
    return Notice.of("words_as_gaps", message, remedy, column=feature.name)


def _origin(table: Table, columns: list[str], roles: Roles, returned: list[str]) -> Origin:
    reading = table.reading
    return Origin(
        dataset="table",
        revision=0,
        sha256="",
        algorithm="auto",
        target=roles.target,
        columns=columns,
        id_columns=returned,
        ignore=roles.ignore,
        keep=roles.keep,
        categorical=roles.categorical,
        numeric=roles.numeric,
        ids=roles.ids,
        text=roles.text,
        dates=roles.dates,
        day_first=roles.day_first,
        group=roles.group,
        time=roles.time,
        weight=roles.weight,
        increasing=roles.increasing,
        decreasing=roles.decreasing,
        segments=roles.segments,
        missing_values=reading.missing_values or [],
        units={column.name: column.unit for column in table.columns if column.unit},
        encoding=reading.encoding,
        separator=reading.separator,
        decimal=reading.decimal,
        zero_based=reading.zero_based,
    )
