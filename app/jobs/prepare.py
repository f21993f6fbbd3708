"""From a table and a request to the labelled rows that training takes."""

from dataclasses import dataclass

import numpy as np

from app.jobs.columns import Roles
from app.jobs.labels import read_labels
from app.settings import Settings
from app.store.records import ColumnSummary
from models.artifact.card import IgnoredColumn
from models.base.arrays import Floats
from models.base.messages import listed, quoted
from models.base.records import Notice
from models.errors import InvalidInputError, TooLargeError
from models.features.matching import canonical, similar_labels
from models.features.preprocessor import MOST_CATEGORIES
from models.features.samples import Feature, Samples
from models.tables import Column, Table


@dataclass(frozen=True)
class Prepared:
    samples: Samples
    ignored: list[IgnoredColumn]
    warnings: list[Notice]


def prepare(
    table: Table, summaries: list[ColumnSummary], roles: Roles, settings: Settings
) -> Prepared:
    columns = {column.name: column for column in table.columns}
    target = next(summary for summary in summaries if summary.name == roles.target)
    forced = roles.target in roles.categorical
    labels = read_labels(columns[roles.target], target, forced, settings.max_classes)
    used, ignored = _sort_out([s for s in summaries if s is not target], roles)
    _check_size(table.n_rows, used, settings.max_cells)

    labelled = labels.y >= 0
    raw = np.empty((int(labelled.sum()), len(used)), order="F")
    features, warnings = [], list(labels.warnings)
    for index, summary in enumerate(used):
        feature, values = _encode(columns[summary.name], summary)
        features.append(feature)
        raw[:, index] = values[labelled]
        if summary.mixed and summary.name not in roles.categorical:
            message = f"{summary.name} mixes numbers and text, so its values count as categories"
            warnings.append(Notice(code="mixed_column", message=message))
        if groups := similar_labels(feature.categories):
            message = (
                f"{summary.name} has values that differ only in case or a trailing dot, and count "
                f"as separate categories: {listed([quoted(value) for value in groups[0]], 5)}"
            )
            warnings.append(Notice(code="similar_categories", message=message))
    return Prepared(Samples(features, labels.classes, raw, labels.y[labelled]), ignored, warnings)


def _sort_out(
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


def _check_size(rows: int, used: list[ColumnSummary], max_cells: int) -> None:
    width = sum(1 if c.type == "number" else min(c.distinct, MOST_CATEGORIES) + 1 for c in used)
    if rows * width > max_cells:
        raise TooLargeError(
            f"{rows:,} rows of {width:,} columns after one-hot encoding are more than the limit of "
            f"{max_cells:,} cells (SEPARATRIX_MAX_CELLS); ignore the columns with the most values"
        )


def _encode(column: Column, summary: ColumnSummary) -> tuple[Feature, Floats]:
    if summary.type == "number":
        return Feature(name=column.name, type="number"), column.numbers()[0]
    text = column.text()
    spelt = {value: canonical(value) for value in text.values if value not in text.missing}
    categories = sorted(set(spelt.values()))
    position = {category: index for index, category in enumerate(categories)}
    codes = [position[spelt[value]] if value in spelt else np.nan for value in text.values]
    feature = Feature(name=column.name, type="category", categories=categories)
    return feature, np.array([*codes, np.nan])[text.codes]
