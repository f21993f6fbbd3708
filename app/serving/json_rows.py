"""From the rows of a JSON request, as arrays or objects, to a batch."""

import math
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np

from app.errors import listed
from app.matching import MissingColumnsError, match_columns
from app.serving.batch import Batch
from app.serving.model import ServedModel
from models.classifier import Floats
from models.samples import UNSEEN

_NUMBERS = {int, float}
_KINDS = {bool: "a boolean", str: "text", list: "an array", dict: "an object"}


class _BadRowError(Exception):
    def __init__(self, message: str, feature: str | None = None) -> None:
        self.message, self.feature = message, feature


def batch_of_rows(model: ServedModel, rows: Sequence[Any], source: str) -> Batch:
    raw = _plain_numbers(rows, len(model.features)) if model.all_numbers else None
    if raw is not None:
        return Batch(raw, source)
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


def _plain_numbers(rows: Sequence[Any], width: int) -> Floats | None:
    """The common case at the speed of C: arrays of finite numbers. None for anything else."""
    if set(map(type, rows)) != {list} or set(map(len, rows)) != {width}:
        return None
    cells = list(chain.from_iterable(rows))
    if _NUMBERS.issuperset(map(type, cells)):
        with suppress(OverflowError):
            if math.isfinite(sum(cells)):
                return np.array(cells, dtype=np.float64).reshape(-1, width)
    return None


def _in_order(names: list[str], row: Any) -> list[Any]:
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
