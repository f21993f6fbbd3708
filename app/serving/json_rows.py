"""From the rows of a JSON request, as arrays or objects, to a batch."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from app.errors import listed, quoted, suggestion
from app.serving.batch import Batch
from app.serving.model import ServedModel, folded
from models.classifier import Floats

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
    for index, row in enumerate(rows):
        try:
            cells = zip(model.feature_names, _cells(model, row), strict=True)
            batch.raw[index] = [_number(name, cell) for name, cell in cells]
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


def _cells(model: ServedModel, row: Any) -> list[Any]:
    names = model.feature_names
    if isinstance(row, dict):
        try:
            return [row[name] for name in names]
        except KeyError:
            return _cells_by_folded_name(names, row)
    if not isinstance(row, list):
        raise _BadRowError('must be an array or an object; send a single row as "features"')
    if len(row) != len(names):
        if row and isinstance(row[0], list | dict):
            raise _BadRowError('holds rows, not values; send several rows as "instances"')
        raise _BadRowError(f"expected {len(names)} values ({listed(names)}), got {len(row)}")
    return row


def _cells_by_folded_name(names: list[str], row: dict[str, Any]) -> list[Any]:
    keys = {folded(key): key for key in row}
    matched = [name if name in row else keys.get(folded(name)) for name in names]
    missing = [name for name, key in zip(names, matched, strict=True) if key is None]
    if not missing:
        return [row[key] for key in matched if key is not None]
    message = f"{listed(missing)} {'is' if len(missing) == 1 else 'are'} missing"
    unknown = next((key for key in row if key not in matched), None)
    if unknown is not None:
        message += f", and {quoted(unknown)} is not a feature{suggestion(unknown, missing)}"
    raise _BadRowError(message, missing[0])


def _number(name: str, cell: Any) -> float:
    if cell is None:
        return math.nan
    if type(cell) not in _NUMBERS:
        raise _BadRowError(f"{name} must be a number, not {_KINDS[type(cell)]}", name)
    with suppress(OverflowError):
        if math.isfinite(cell):
            return float(cell)
    raise _BadRowError(f"{name} must be a finite number", name)
