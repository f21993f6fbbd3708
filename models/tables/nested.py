"""A cell with parts stands for several columns: `address.city`, or `embedding[0]` and so on.

A model that knows the whole cell's name, having learnt it as a text, gets the cell whole.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from separatrix.models.errors import InvalidInputError
from separatrix.models.tables.inference import Cells, encode_text
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.numerals import are_plain_numbers
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.table import Column, Table
from separatrix.models.wording import quoted

LONGEST_PARENT = 1000
"""Each part repeats its parent's name, so a long one would multiply the input."""

_ITEM_NAME = re.compile(r"\[\d+\]\Z")
_ITEM = re.compile(r'[^\s,"]+')
_GAPS = ("null", "None", "nan", "NaN")


def item_names(name: str, width: int) -> list[str]:
    return [f"{checked_parent(name)}[{index}]" for index in range(width)]


def parent_of(name: str) -> str:
    """The list that a column is an item of, or else its own name."""
    return _ITEM_NAME.sub("", name)


def checked_parent(name: str) -> str:
    if len(name) > LONGEST_PARENT:
        raise InvalidInputError(f"the name {quoted(name)} is over {LONGEST_PARENT:,} characters")
    return name


def list_width(name: str, lengths: Collection[int], known: Collection[str]) -> int:
    """How many columns lists of these lengths become, or 0 if they stay whole."""
    if not known:
        return max(lengths) if len(lengths) == 1 else 0
    width = next(index for index in count() if f"{name}[{index}]" not in known)
    if width and (wrong := [length for length in lengths if length != width]):
        cause = f"{quoted(name)} has a list of {wrong[0]:,} numbers, and had {width:,} in training"
        raise InvalidInputError.at(["file", name], cause)
    return width


def flat_row(row: Mapping[str, Any], known: Collection[str], prefix: str = "") -> dict[str, Any]:
    """A row of Python or JSON values, with its cells' parts under the names that a model knows."""
    flat = {}
    for key, cell in row.items():
        name = f"{prefix}{key}"
        is_new = name not in known and len(name) <= LONGEST_PARENT
        if is_new and isinstance(cell, Mapping):
            flat.update(flat_row(cell, known, f"{name}."))
        elif is_new and f"{name}[0]" in known:
            items = cell.tolist() if isinstance(cell, np.ndarray) else cell
            is_list = isinstance(items, list | tuple)
            width = list_width(name, [len(items)] if is_list else [], known)
            if is_list or items is None:
                flat.update(zip(item_names(name, width), items or [None] * width, strict=True))
        else:
            flat[name] = cell
    return flat


def with_lists_spread(table: Table, limits: Limits, expected: Sequence[str] | None) -> Table:
    """Spreads the columns whose cells are lists of numbers in text, such as `[0.1, 0.2, 0.3]`."""
    known, taken = set(expected or ()), {column.name for column in table.columns}
    columns: list[Column] = []
    for column in table.columns:
        lists = None if f"{column.name}[0]" in taken else _lists_in(column, known)
        width = 0 if lists is None else list_width(column.name, {*map(len, lists)} - {0}, known)
        # A few pairs that repeat, such as [18, 25], are ranges.
        if not (lists and width) or (not known and width < 3 and 2 * len(lists) <= table.n_rows):
            columns.append(column)
            continue
        limits.check_shape(table.n_rows, len(columns) + width)
        for index, name in enumerate(item_names(column.name, width)):
            codes, values = encode_text([*(each[index] if each else "" for each in lists), ""])
            columns.append(Cells(name, codes[column.text().codes], values, ReadOptions()).column())
    if columns == table.columns:
        return table

    def typed_rows() -> Iterator[list[str]]:
        texts = [column.text() for column in columns]
        for row in range(table.n_rows):
            yield [text.values[code] if (code := text.codes[row]) >= 0 else "" for text in texts]

    return replace(table, columns=columns, typed_rows=typed_rows)


def _lists_in(column: Column, known: Collection[str]) -> list[list[str]] | None:
    """The items of each distinct value, or None unless all are lists of numbers or gaps."""
    if column.kind not in ("text", "empty") or column.name in known:
        return None
    text, lists = column.text(), list[list[str]]()
    for value in text.values:
        items = []
        if value not in text.missing:
            if value[0] + value[-1] != "[]":
                return None
            items = _ITEM.findall(value, 1, len(value) - 1)
            if not (items and are_plain_numbers([item for item in items if item not in _GAPS])):
                return None
        lists.append(items)
    return lists or [[]]
