"""From a table to the labelled rows that training takes."""

from dataclasses import dataclass, replace
from typing import IO, NoReturn, Self

import numpy as np

from ..artifact.card import IgnoredColumn
from ..base.arrays import Indices
from ..base.messages import count_rows, listed, quoted
from ..base.records import Label, Notice, Record
from ..errors import InvalidInputError, TooLargeError
from ..features.category import MOST_CATEGORIES
from ..features.labels import read_labels
from ..features.matching import similar_labels
from ..features.origin import Origin
from ..features.roles import Roles
from ..features.row_order import check_row_order
from ..features.samples import Feature, Samples
from ..features.selection import Use, choose_use, id_columns, use_warnings
from ..features.survey import ColumnSummary
from ..features.types import ENCODERS
from ..tables import Column, Limits, Table

MOST_WORDS_AS_GAPS = 1000


class _Description(Record):
    features: list[Feature]
    classes: list[Label]
    ignored: list[IgnoredColumn]
    warnings: list[Notice]
    origin: Origin


@dataclass(frozen=True)
class TrainingData:
    """All that training needs of a table. It can be saved, so that no file is parsed twice."""

    samples: Samples
    ignored: list[IgnoredColumn]
    warnings: list[Notice]
    origin: Origin

    def save(self, file: IO[bytes]) -> None:
        description = _Description.model_validate(vars(self) | vars(self.samples))
        file.write(description.model_dump_json().encode() + b"\n")
        np.save(file, self.samples.raw)
        np.save(file, self.samples.y)

    @classmethod
    def load(cls, file: IO[bytes]) -> Self:
        about = _Description.model_validate_json(file.readline())
        samples = Samples(about.features, about.classes, np.load(file), np.load(file))
        return cls(samples, about.ignored, about.warnings, about.origin)


def prepare(
    table: Table, summaries: list[ColumnSummary], roles: Roles, limits: Limits
) -> TrainingData:
    """Encode the target and the features, with the encoders that prediction will use."""
    columns = {column.name: column for column in table.columns}
    target = next(summary for summary in summaries if summary.name == roles.target)
    labels = read_labels(columns[target.name], target, target.name in roles.categorical, limits)
    uses = [choose_use(columns[s.name], s, roles) for s in summaries if s is not target]
    uses = _within_limit(table, uses, limits)
    used = [use for use in uses if use.type]
    ignored = [
        IgnoredColumn(name=use.name, reason=str(use.reason), role=use.role)
        for use in uses
        if not use.type
    ]
    if not used:
        _refuse_without_features(ignored)
    origin, labelled = _origin(table, roles, id_columns(uses, roles)), labels.y >= 0
    raw = np.empty((int(labelled.sum()), len(used)), order="F")
    features, warnings = [], [*labels.warnings, *use_warnings(uses)]
    for index, use in enumerate(used):
        column, encoder = columns[use.name], ENCODERS[str(use.type)]
        feature = encoder.describe(column, origin.missing_values)
        values, words = encoder(feature, origin.missing_values).encode_column(column)
        raw[:, index] = values[labelled]
        if len(words):
            spellings = _commonest(column, words)
            feature = feature.model_copy(update={"gap_spellings": spellings})
            message = (
                f"{use.name} counts as numbers, so its text in {count_rows(words)} became gaps: "
                f"{listed([quoted(word) for word in spellings], 5)}; correct any that stand for "
                "a number, or name the column in categorical"
            )
            warnings.append(Notice(code="words_as_gaps", message=message))
        features.append(feature.model_copy(update={"reason": use.reason}))
        if groups := similar_labels(feature.categories):
            message = (
                f"{use.name} has values that differ only in case or a trailing dot, and count "
                f"as separate categories: {listed([quoted(value) for value in groups[0]], 5)}; "
                "if they are one, spell them alike in the file"
            )
            warnings.append(Notice(code="similar_categories", message=message))
    samples = Samples(features, labels.classes, raw, labels.y[labelled])
    return TrainingData(samples, ignored, warnings + check_row_order(samples), origin)


def _commonest(column: Column, rows: Indices) -> list[str]:
    text = column.text()
    codes, counts = np.unique(text.codes[rows], return_counts=True)
    order = np.argsort(-counts, kind="stable")[:MOST_WORDS_AS_GAPS]
    return [text.values[code] for code in codes[order].tolist()]


def _refuse_without_features(ignored: list[IgnoredColumn]) -> NoReturn:
    reasons = listed([f"{quoted(column.name)} is {column.reason}" for column in ignored], 8)
    why = f"{reasons}; name any that should count in keep" if ignored else "it has only the target"
    raise InvalidInputError.at(["keep"], f"the table has no column to learn from: {why}")


def _within_limit(table: Table, uses: list[Use], limits: Limits) -> list[Use]:
    """Numbers that only a rule took for codes stay numbers, if their indicators would not fit."""
    rows, width = table.n_rows, sum(map(_width, uses))
    numeric = {column.name for column in table.columns if column.kind == "number"}
    codes = [u for u in uses if u.by_rule and u.summary.role == "code" and u.name in numeric]
    by_name = {use.name: use for use in uses}
    for use in sorted(codes, key=_width, reverse=True):
        if rows * width > limits.max_cells:
            width -= _width(use) - 1
            reason = "a code with too many values to encode"
            message = (
                f"{use.name} counts as a quantity, though it is {reason} within the limit of "
                f"{limits.max_cells:,} cells ({limits.setting('max_cells')}); ignore may suit"
            )
            warning = Notice(code="possible_code", message=message)
            by_name[use.name] = replace(use, type="number", reason=reason, warning=warning)
    if rows * width > limits.max_cells:
        raise TooLargeError(
            f"{rows:,} rows of {width:,} columns after one-hot encoding are more than the limit of "
            f"{limits.max_cells:,} cells ({limits.setting('max_cells')}); ignore the columns with "
            "the most values"
        )
    return list(by_name.values())


def _width(use: Use) -> int:
    if use.type == "category":
        return min(use.summary.distinct, MOST_CATEGORIES) + 1
    return 1 if use.type else 0


def _origin(table: Table, roles: Roles, returned: list[str]) -> Origin:
    reading = table.reading
    return Origin(
        dataset="table",
        revision=0,
        sha256="",
        algorithm="auto",
        target=roles.target,
        columns=[column.name for column in table.columns],
        id_columns=returned,
        ignore=roles.ignore,
        keep=roles.keep,
        categorical=roles.categorical,
        numeric=roles.numeric,
        ids=roles.ids,
        missing_values=reading.missing_values or [],
        units={column.name: column.unit for column in table.columns if column.unit},
        separator=reading.separator,
        decimal=reading.decimal,
        zero_based=reading.zero_based,
    )
