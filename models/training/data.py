"""From a table to the labelled rows that training takes."""

from dataclasses import dataclass
from typing import IO, Any, NoReturn, Self

import numpy as np

from separatrix.models.arrays import Indices
from separatrix.models.artifact.card import IgnoredColumn
from separatrix.models.columns.date_order import settle_orders
from separatrix.models.columns.labels import read_labels
from separatrix.models.columns.origin import Origin
from separatrix.models.columns.recognition import Role
from separatrix.models.columns.roles import Roles
from separatrix.models.columns.row_order import check_row_order
from separatrix.models.columns.selection import Use, choose_use, id_columns, use_warnings
from separatrix.models.columns.survey import ColumnSummary, summarise
from separatrix.models.errors import InvalidInputError, TooLargeError
from separatrix.models.features.date import DateEncoder, has_dates
from separatrix.models.features.encoder import BagEncoder
from separatrix.models.features.matching import similar_labels
from separatrix.models.features.samples import Feature, Samples
from separatrix.models.features.text import MAX_TEXT_LENGTH
from separatrix.models.features.types import ENCODERS
from separatrix.models.messages import Notice
from separatrix.models.records import Label, Record
from separatrix.models.sparse_matrix import Sparse
from separatrix.models.splits import RANDOM, Splitter
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.sparse import joined
from separatrix.models.tables.table import Column, Table
from separatrix.models.tables.times import Order
from separatrix.models.training.keys import Keys, split_keys, splitter_with
from separatrix.models.wording import count_rows, listed, quoted

MOST_WORDS_AS_GAPS = 1000


class _Description(Record):
    features: list[Feature]
    classes: list[Label]
    ignored: list[IgnoredColumn]
    warnings: list[Notice]
    origin: Origin
    on_trial: dict[str, Role | None]
    terms: list[list[str]]
    keys: list[tuple[str, str]]


@dataclass(frozen=True)
class TrainingData:
    """All that training needs of a table. It can be saved, so that no file is parsed twice."""

    samples: Samples
    ignored: list[IgnoredColumn]
    warnings: list[Notice]
    origin: Origin
    on_trial: dict[str, Role | None]
    """The texts that no option asked for, with their roles. A short one must prove its use."""
    keys: Keys
    """Those that `origin` names, and those that the table may need to be split by."""
    table_rows: Indices
    """Where each sample is in the table, which may have rows without a label."""

    @property
    def splitter(self) -> Splitter:
        splitter = RANDOM
        for (option, name), values in self.keys.items():
            if getattr(self.origin, option) == name:
                splitter = splitter_with(splitter, option, values)
        return splitter

    @property
    def suspects(self) -> Keys:
        return {
            key: values for key, values in self.keys.items() if not getattr(self.origin, key[0])
        }

    def save(self, file: IO[bytes]) -> None:
        terms = [feature.terms for feature in self.samples.features]
        description = _Description.model_validate(
            vars(self) | vars(self.samples) | {"terms": terms, "keys": list(self.keys)}
        )
        file.write(description.model_dump_json().encode() + b"\n")
        for array in (self.samples.raw, self.samples.y, self.table_rows, *self.keys.values()):
            np.save(file, array)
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
        for index, feature in enumerate(features):
            if feature.has_bag:
                dense, indptr, indices, data = (np.load(file) for _ in range(4))
                bags[index] = Sparse(dense, indptr, indices, data, len(feature.terms))
        samples = Samples(features, about.classes, raw, y, bags=bags)
        return cls(samples, about.ignored, about.warnings, about.origin, about.on_trial, keys, rows)


def prepare(
    table: Table, summaries: list[ColumnSummary], roles: Roles, limits: Limits
) -> TrainingData:
    """Encode the target and the features, with the encoders that prediction will use."""
    columns = {column.name: column for column in joined(table, roles.named())}
    known = {summary.name: summary for summary in summaries}
    summaries = [known.get(name) or summarise(table, column) for name, column in columns.items()]
    limits.check_shape(table.n_rows, 0, cells=table.n_rows * len(columns))
    target = next(summary for summary in summaries if summary.name == roles.target)
    labels = read_labels(columns[target.name], target, target.name in roles.categorical, limits)
    uses = [choose_use(columns[s.name], s, roles) for s in summaries if s is not target]
    orders = settle_orders([columns[use.name] for use in uses if use.type == "date"], roles)
    uses = [
        _if_readable(u, columns[u.name], orders, roles) if u.type == "date" else u for u in uses
    ]
    # Texts and dates stand last, so that an array without them still fits.
    used = sorted((use for use in uses if use.type), key=lambda use: use.type in ("text", "date"))
    ignored = [
        IgnoredColumn(name=use.name, reason=str(use.reason), role=use.role)
        for use in uses
        if not use.type
    ]
    if not used:
        _refuse_without_features(ignored, use_warnings(uses))
    origin, labelled = _origin(table, list(columns), roles, id_columns(uses, roles)), labels.y >= 0
    raw, bags = np.empty((int(labelled.sum()), len(used)), order="F"), {}
    features, warnings = [], [*labels.warnings, *use_warnings(uses)]
    for index, use in enumerate(used):
        column = columns[use.name]
        feature = _describe(use, column, roles, orders.get(use.name), origin.missing_values)
        encoder = ENCODERS[feature.encoding](feature, origin.missing_values)
        values, invalid = encoder.encode_column(column)
        if feature.date_format and use.name in roles.unchecked:
            lenient = feature.date_format.model_copy(update={"lenient": True})
            feature = feature.model_copy(update={"date_format": lenient})
        raw[:, index] = values[labelled]
        if len(invalid):
            warnings.append(_invalid_cells(table, column, feature, invalid))
            feature = feature.model_copy(update={"gap_spellings": _commonest(column, invalid)})
        if isinstance(encoder, BagEncoder):
            bag = encoder.bag_of_column(column)
            limits.check_shape(0, 0, cells=bag.size)
            bags[index] = bag if labelled.all() else bag[np.flatnonzero(labelled)]
        features.append(feature.model_copy(update={"reason": use.reason}))
        if groups := similar_labels(feature.categories):
            message = (
                f"{use.name} has values that differ only in case or a trailing dot, and count "
                f"as separate categories: {listed([quoted(value) for value in groups[0]], 5)}; "
                "if they are one, spell them alike in the file"
            )
            warnings.append(Notice(code="similar_categories", message=message))
    samples = Samples(features, labels.classes, raw, labels.y[labelled], bags=bags)
    on_trial = {u.name: u.summary.role for u in used if u.type == "text" and u.by_rule}
    keys, about_keys = split_keys(columns, summaries, roles)
    warnings += about_keys + check_row_order(samples)
    keys = {key: values[labelled] for key, values in keys.items()}
    return TrainingData(
        samples, ignored, warnings, origin, on_trial, keys, np.flatnonzero(labelled)
    )


def _commonest(column: Column, rows: Indices) -> list[str]:
    text = column.text()
    codes, counts = np.unique(text.codes[rows], return_counts=True)
    order = np.argsort(-counts, kind="stable")[:MOST_WORDS_AS_GAPS]
    return [text.values[code] for code in codes[order].tolist()]


def _refuse_without_features(ignored: list[IgnoredColumn], warnings: list[Notice]) -> NoReturn:
    for warning in warnings:
        if warning.code == "ambiguous_dates":
            raise InvalidInputError.at(["day_first"], warning.message)
    reasons = listed([f"{quoted(column.name)} is {column.reason}" for column in ignored], 8)
    why = f"{reasons}; name any that should count in keep" if ignored else "it has only the target"
    raise InvalidInputError.at(["keep"], f"the table has no column to learn from: {why}")


def _if_readable(use: Use, column: Column, orders: dict[str, Order | None], roles: Roles) -> Use:
    """A column of dates is left out, or refused if it was asked for, unless it can be read."""
    if use.name in orders:
        if has_dates(column, orders[use.name]):
            return use
        if use.name in roles.dates:
            message = f"dates: {quoted(use.name)} has no dates, only {listed(use.summary.examples)}"
            raise InvalidInputError.at(["dates"], message)
        return Use(use.summary, None, "dates that cannot be read", "date", True)
    message = (
        f"{use.name} has dates such as {use.summary.examples[0]}, and none shows whether the day "
        "or the month comes first; send day_first=true or day_first=false"
    )
    if use.name in roles.dates:
        raise InvalidInputError.at(["day_first"], message)
    warning = Notice(code="ambiguous_dates", message=f"{message} to learn from it")
    return Use(
        use.summary, None, "dates that may be day-first or month-first", "date", True, warning
    )


def _describe(
    use: Use, column: Column, roles: Roles, order: Order | None, gaps: list[str]
) -> Feature:
    if use.type == "date":
        return DateEncoder.describe(column, order, trend=use.name in roles.keep)
    encoder: Any = ENCODERS[str(use.type)]
    feature: Feature = encoder.describe(column, gaps)
    return feature


def _invalid_cells(table: Table, column: Column, feature: Feature, rows: Indices) -> Notice:
    """Cells that are no number or date become gaps. A text past the limit is refused."""
    if feature.kind == "text":
        raise TooLargeError(
            f"{table.locate(int(rows[0]))}, column {quoted(feature.name)}: a text is longer than "
            f"the limit of {MAX_TEXT_LENGTH:,} characters; shorten it, or name the column in ignore"
        )
    spellings = listed([quoted(word) for word in _commonest(column, rows)], 5)
    message = (
        f"{feature.name} counts as {feature.kind}s, so its text in {count_rows(rows)} became gaps: "
        f"{spellings}; correct any that stand for a {feature.kind}, or name the column in "
        "categorical"
    )
    return Notice(code="words_as_gaps", message=message)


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
        missing_values=reading.missing_values or [],
        units={column.name: column.unit for column in table.columns if column.unit},
        separator=reading.separator,
        decimal=reading.decimal,
        zero_based=reading.zero_based,
    )
