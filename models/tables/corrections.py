"""Corrected labels, as a part of a table. The files before it stay as they were uploaded."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from separatrix.models.numbers import parse_number
from separatrix.models.records import Record
from separatrix.models.tables.table import Column, Text

MAGIC = b'{"corrections":'


class Correction(Record):
    row: str
    """As `row_names` gives it."""
    column: str
    label: str


class Corrections(Record):
    corrections: list[Correction]


def outcome_row_name(prediction_id: str) -> str:
    return f"outcome:{prediction_id}"


def relabelled(column: Column, labels: Mapping[int, str]) -> Column:
    """The column with these cells in these rows."""
    old = column.text()
    places = {value: code for code, value in enumerate(old.values)}
    codes = old.codes.copy()
    for row, label in labels.items():
        codes[row] = places.setdefault(label, len(places))
    # A misspelt class is gone once its last row is corrected.
    text = Text(codes, list(places), old.missing).without_unused()
    numbers, strays = column.numbers()
    numbers, rows = numbers.copy(), np.array(list(labels), np.intp)
    numbers[rows] = [parse_number(label) for label in labels.values()]
    strays = np.union1d(np.setdiff1d(strays, rows), rows[np.isnan(numbers[rows])])
    keeps_kind = len(places) == len(old.values) or (column.kind == "number" and not len(strays))
    kind = column.kind if keeps_kind else "text"
    return replace(column, kind=kind, _numbers=lambda: (numbers, strays), _text=lambda: text)
