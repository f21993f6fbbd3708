"""From a table to the labelled rows that training takes."""

from dataclasses import dataclass
from typing import IO, Self

import numpy as np

from ..artifact.card import IgnoredColumn
from ..base.messages import listed, quoted
from ..base.records import Label, Notice, Record
from ..errors import InvalidInputError, TooLargeError
from ..features.category import MOST_CATEGORIES
from ..features.labels import read_labels
from ..features.matching import similar_labels
from ..features.names import is_id_like
from ..features.origin import Origin
from ..features.roles import Roles
from ..features.samples import Feature, Samples
from ..features.survey import IDENTIFIER, ROW_NUMBER, ColumnSummary
from ..features.types import ENCODERS
from ..tables import Limits, Table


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
    used, ignored = _select_features([s for s in summaries if s is not target], roles)
    _check_size(table.n_rows, used, limits)
    origin, labelled = _origin(table, summaries, roles, ignored), labels.y >= 0
    raw = np.empty((int(labelled.sum()), len(used)), order="F")
    features, warnings = [], list(labels.warnings)
    for index, summary in enumerate(used):
        column = columns[summary.name]
        encoder = ENCODERS["number" if summary.type == "number" else "category"]
        features.append(feature := encoder.describe(column, origin.missing_values))
        raw[:, index] = encoder(feature, origin.missing_values).encode_column(column)[0][labelled]
        if summary.mixed and summary.name not in roles.categorical:
            message = f"{summary.name} mixes numbers and text, so its values count as categories"
            warnings.append(Notice(code="mixed_column", message=message))
        if groups := similar_labels(feature.categories):
            message = (
                f"{summary.name} has values that differ only in case or a trailing dot, and count "
                f"as separate categories: {listed([quoted(value) for value in groups[0]], 5)}"
            )
            warnings.append(Notice(code="similar_categories", message=message))
    samples = Samples(features, labels.classes, raw, labels.y[labelled])
    return TrainingData(samples, ignored, warnings, origin)


def _select_features(
    summaries: list[ColumnSummary], roles: Roles
) -> tuple[list[ColumnSummary], list[IgnoredColumn]]:
    used, ignored = [], []
    for column in summaries:
        if column.name in roles.ignore:
            ignored.append(IgnoredColumn(name=column.name, reason="listed in ignore"))
        elif column.name in roles.categorical:
            used.append(column.model_copy(update={"type": "category"}))
        elif column.left_out and column.name not in roles.keep:
            ignored.append(IgnoredColumn(name=column.name, reason=column.left_out))
        elif column.problem:
            raise InvalidInputError.at(["file", column.name], column.problem)
        else:
            used.append(column)
    if not used:
        reasons = listed([f"{quoted(column.name)} is {column.reason}" for column in ignored], 8)
        why = (
            f"{reasons}; name any that should count in keep"
            if ignored
            else "it has only the target"
        )
        raise InvalidInputError.at(["keep"], f"the table has no column to learn from: {why}")
    return used, ignored


def _check_size(rows: int, used: list[ColumnSummary], limits: Limits) -> None:
    width = sum(1 if c.type == "number" else min(c.distinct, MOST_CATEGORIES) + 1 for c in used)
    if rows * width > limits.max_cells:
        raise TooLargeError(
            f"{rows:,} rows of {width:,} columns after one-hot encoding are more than the limit of "
            f"{limits.max_cells:,} cells ({limits.setting('max_cells')}); ignore the columns with "
            "the most values"
        )


def _origin(
    table: Table, summaries: list[ColumnSummary], roles: Roles, ignored: list[IgnoredColumn]
) -> Origin:
    left_out, reading = {column.name for column in ignored}, table.reading
    return Origin(
        dataset="table",
        revision=0,
        sha256="",
        algorithm="auto",
        target=roles.target,
        columns=[column.name for column in table.columns],
        id_columns=[
            column.name
            for column in summaries
            if column.name in left_out
            and (column.left_out in (IDENTIFIER, ROW_NUMBER) or is_id_like(column.name))
        ],
        ignore=roles.ignore,
        keep=roles.keep,
        categorical=roles.categorical,
        missing_values=reading.missing_values or [],
        units={column.name: column.unit for column in table.columns if column.unit},
        separator=reading.separator,
        decimal=reading.decimal,
        zero_based=reading.zero_based,
    )
