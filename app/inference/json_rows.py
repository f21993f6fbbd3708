"""From JSON values or a tensor's, by rows or by columns, to a batch."""

import math
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.inference.batch import Batch
from app.inference.model import ServedModel
from models.base.messages import listed
from models.errors import InvalidInputError
from models.features.matching import MissingColumnsError, match_columns
from models.features.samples import UNSEEN

_NUMBERS = {int, float}
_KINDS = {bool: "a boolean", str: "text", list: "an array", dict: "an object"}


class _BadRowError(Exception):
    def __init__(self, message: str, feature: str | None = None) -> None:
        self.message, self.feature = message, feature


def batch_of_rows(model: ServedModel, rows: Sequence[Any], source: str) -> Batch:
    width = len(model.features)
    if model.all_numbers and set(map(type, rows)) == {list} and set(map(len, rows)) == {width}:
        return batch_of_flat(model, list(chain.from_iterable(rows)), source)
    return _cell_by_cell(model, rows, source)


def batch_of_flat(model: ServedModel, cells: list[Any] | NDArray[Any], source: str) -> Batch:
    """From whole rows, one after another."""
    width = len(model.features)
    numbers = _finite_numbers(cells) if model.all_numbers else None
    if numbers is not None:
        # By column: NumPy is slow along a short axis, and most steps go feature by feature.
        return Batch(np.array(numbers.reshape(-1, width), np.float64, order="F"), source)
    cells = cells if isinstance(cells, list) else cells.tolist()
    return _cell_by_cell(model, [cells[i : i + width] for i in range(0, len(cells), width)], source)


def batch_of_columns(model: ServedModel, columns: dict[str, list[Any]], source: str) -> Batch:
    names = list(columns)
    chosen = [columns[names[index]] for index in match_columns(model.feature_names, names)]
    lengths = sorted(set(map(len, chosen)))
    if len(lengths) > 1 or lengths == [0]:
        message = f"the columns must have one length, above zero; they have {listed(lengths)}"
        raise InvalidInputError.at([source], message)
    # A column may be written as [[1], [2]].
    cells = chain.from_iterable(zip(*chosen, strict=True))
    flat = [cell[0] if type(cell) is list and len(cell) == 1 else cell for cell in cells]
    return batch_of_flat(model, flat, source)


def _cell_by_cell(model: ServedModel, rows: Sequence[Any], source: str) -> Batch:
    batch = Batch(np.zeros((len(rows), len(model.features))), source)
    keys_for = cache(partial(_matching_keys, model.feature_names))
    for index, row in enumerate(rows):
        try:
            if isinstance(row, dict):
                cells = [row[key] for key in keys_for(tuple(row))]
            else:
                cells = _in_order(model.feature_names, row)
            batch.raw[index] = [_value(model, batch, i, cell) for i, cell in enumerate(cells)]
        except _BadRowError as bad:
            batch.fault(index, bad.message, bad.feature)
    return batch


def _finite_numbers(cells: list[Any] | NDArray[Any]) -> NDArray[Any] | None:
    """The common case at the speed of C. None for anything else."""
    if isinstance(cells, np.ndarray):
        usable = cells.dtype.kind != "b" and np.isfinite(cells).all()
        return cells if usable else None
    if _NUMBERS.issuperset(map(type, cells)):
        with suppress(OverflowError):
            if math.isfinite(sum(cells)):
                return np.fromiter(cells, np.float64, len(cells))
    return None


def _in_order(names: list[str], row: Any) -> list[Any]:
    if isinstance(row, str):
        raise _BadRowError("is text; send each row as an array or an object, in a JSON body")
    if not isinstance(row, list):
        raise _BadRowError('must be an array or an object; send a single row as "features"')
    if len(row) != len(names):
        if row and isinstance(row[0], list | dict):
            raise _BadRowError('holds rows, not values; send several rows as "instances"')
        raise _BadRowError(f"expected {len(names)} values ({listed(names)}), got {len(row)}")
    return row


def _matching_keys(names: list[str], keys: tuple[str, ...]) -> list[str]:
    try:
        return [keys[index] for index in match_columns(names, keys)]
    except MissingColumnsError as error:
        raise _BadRowError(str(error), error.first) from None


def _value(model: ServedModel, batch: Batch, column: int, cell: Any) -> float:
    name, kind = model.feature_names[column], type(cell)
    if cell is None:
        return math.nan
    if kind in _NUMBERS and not abs(cell) <= sys.float_info.max:
        raise _BadRowError(f"{name} must be a finite number", name)
    if model.features[column].type == "number":
        if kind not in _NUMBERS:
            raise _BadRowError(f"{name} must be a number, not {_KINDS[kind]}", name)
        return float(cell)
    if kind in (list, dict):
        raise _BadRowError(f"{name} must be a category, not {_KINDS[kind]}", name)
    code = model.category_code(column, str(cell))
    if code == UNSEEN:
        batch.unseen.setdefault(column, {})[str(cell)] = None
    return code
