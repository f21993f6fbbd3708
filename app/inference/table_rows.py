"""From a table to a batch: finding the model's columns, and reading each as the model needs."""

from functools import partial
from pathlib import Path

import numpy as np

from app.inference.batch import Batch
from app.inference.model import ServedModel
from app.jobs.reading import mark_as_in_training, read_like, table_limits
from app.settings import Settings
from models.base.messages import listed, quoted
from models.base.records import Notice
from models.errors import InvalidInputError
from models.features.matching import are_positions, column_matcher, is_id_like, match_columns
from models.features.samples import UNSEEN
from models.tables import Column, ReadOptions, Table, read_table

Columns = dict[str, Column]


def read_for(
    model: ServedModel, source: bytes | Path, reading: ReadOptions, settings: Settings
) -> tuple[Table, Columns]:
    """The table, and its columns under the names that the model knows them by."""
    table = _read_as_in_training(model, source, reading, settings)
    names = [column.name for column in table.columns]
    if table.sparse:
        names = _sparse_names(model, table)
    elif not table.named:
        names = _names_by_position(model, len(names))
        message = f"there is no header, so the columns were taken to be {listed(names)}"
        by_position = Notice(code="no_header", message=message)
        table.notices[:] = [by_position if n.code == "no_header" else n for n in table.notices]
    elif are_positions(names, model.origin.columns):
        names = _names_by_position(model, len(names))
        message = f"the header only numbers the columns, so they were taken to be {listed(names)}"
        table.notices.append(Notice(code="no_header", message=message))
    return table, dict(zip(names, table.columns, strict=True))


def _read_as_in_training(
    model: ServedModel, source: bytes | Path, reading: ReadOptions, settings: Settings
) -> Table:
    origin, limits = model.origin, table_limits(settings, predicting=True)
    if reading.zero_based is None:
        reading = reading.using(zero_based=origin.zero_based)
    read = partial(read_table, source, limits=limits, expected=origin.columns)
    table = read_like(origin, read, reading)
    if _is_split_at_decimal_commas(model, table, reading):
        table = read_like(origin, read, reading.using(separator=";", decimal=","))
        table.notices.append(mark_as_in_training(","))
    return table


def _is_split_at_decimal_commas(model: ServedModel, table: Table, given: ReadOptions) -> bool:
    """For a model with one feature, the lines `2,75` and `1,25` are two values and not four."""
    lone = len(model.features) == 1 and not table.named and len(table.columns) == 2
    commas = (given.decimal or model.origin.decimal) == "," == table.reading.separator
    return lone and commas and given.separator is None and model.origin.separator != ","


def _names_by_position(model: ServedModel, width: int) -> list[str]:
    trained = model.origin.columns
    unlabelled = [name for name in trained if name != model.origin.target]
    for layout in (trained, unlabelled, model.feature_names):
        if len(layout) == width:
            return layout
    raise InvalidInputError.at(
        ["file"],
        f"the table has {width} columns and no header that names a feature; {model} needs "
        f"{len(model.features)}: {listed(model.feature_names)}",
    )


def _sparse_names(model: ServedModel, table: Table) -> list[str]:
    """LIBSVM's index i is the i-th column of the training table, not counting its target."""
    trained = [name for name in model.origin.columns if name != model.origin.target]
    by_index = {f"x{index + 1}": name for index, name in enumerate(trained)}
    by_index[str(table.target)] = model.origin.target
    return [by_index.get(column.name, f"index {column.name[1:]}") for column in table.columns]


def batch_of_table(model: ServedModel, table: Table, columns: Columns) -> Batch:
    raw = np.zeros((table.n_rows, len(model.features)))
    batch = Batch(raw, "file", locate=table.locate, notices=list(table.notices))
    names = list(columns)
    if table.sparse:
        found = [columns.get(name) for name in model.feature_names]
        if unknown := [name for name in names if name not in model.origin.columns]:
            message = f"training never saw {listed(unknown, 5)}, so those values were ignored"
            batch.notices.append(Notice(code="extra_columns", message=message))
    else:
        found = [columns[names[index]] for index in match_columns(model.feature_names, names)]
    for index, (feature, column) in enumerate(zip(model.features, found, strict=True)):
        if feature.type == "category":
            _read_categories(model, batch, index, column)
        elif column:
            _compare_units(
                batch, feature.name, model.origin.units.get(feature.name, ""), column.unit
            )
            _read_numbers(batch, index, feature.name, column)
    known_ids = column_matcher(model.origin.id_columns)
    for name, column in columns.items():
        extra = name not in model.origin.columns and column not in found and not table.sparse
        if known_ids.find(name) is not None or (extra and is_id_like(name)):
            text = column.text()
            batch.ids[name] = np.array([*text.values, ""], dtype=object)[text.codes].tolist()
    return batch


def _compare_units(batch: Batch, name: str, trained: str, given: str) -> None:
    if trained and given and trained != given:
        message = (
            f"{name} is in {quoted(given)}, but was in {quoted(trained)} in training; convert it"
        )
        raise InvalidInputError.at(["file", name], message)
    if trained != given and "%" in (trained, given):
        message = (
            f"{name} has a percent sign {'here' if given else 'in training'} only; 50% is read as "
            "50, while a spreadsheet stores it as 0.5, so check that the scales agree"
        )
        batch.notices.append(Notice(code="unit_mismatch", message=message))


def _read_numbers(batch: Batch, index: int, name: str, column: Column) -> None:
    batch.raw[:, index], strays = column.numbers()
    for row in strays.tolist():
        value = column.text().values[column.text().codes[row]]
        batch.fault(row, f"{name} must be a finite number, not {quoted(value)}", name)


def _read_categories(model: ServedModel, batch: Batch, index: int, column: Column | None) -> None:
    """An absent column is a sparse table's, and holds zeros."""
    values, rows = (column.text().values, column.text().codes) if column else (["0"], 0)
    codes = [model.category_code(index, value) for value in values]
    batch.raw[:, index] = np.array([*codes, np.nan])[rows]
    batch.unseen[index] = {v: None for v, code in zip(values, codes, strict=True) if code == UNSEEN}
