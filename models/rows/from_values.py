"""From rows of Python or JSON values to a batch, through a strict Pydantic validator."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError
from pydantic_core import CoreSchema, SchemaValidator, core_schema

from separatrix.models.errors import InvalidInputError
from separatrix.models.features.feature import UNSEEN, Feature
from separatrix.models.features.matching import find_columns, missing_columns
from separatrix.models.features.number import NUMBER, NumberFeature
from separatrix.models.features.sparse import SparseFeature
from separatrix.models.messages import Notice
from separatrix.models.rows.batch import Batch
from separatrix.models.rows.ids import as_record
from separatrix.models.tables.nested import flat_row
from separatrix.models.wording import listed, quoted

Row = Sequence[Any] | Mapping[str, Any]
"""Values in the order of the model's features, or by name."""

# Naming a row's missing features takes one search for each feature. After this many searches in a
# batch, a row that has few of them gets a plainer message.
_MAX_SEARCHES = 20_000
_MAX_HINTS = 3
_NO_ROWS = np.empty((0, 0))
_PANDAS_GAPS = ("NAType", "NaTType")


class _Match(NamedTuple):
    """How the keys of an object name the features."""

    positions: list[int | None]
    lacking: frozenset[int]
    complaint: tuple[str, str | None] | None
    """A message, and the feature that it concerns."""


class RowEncoder:
    """Validates and encodes rows for one model."""

    def __init__(self, features: Sequence[Feature], columns: Sequence[str] = ()) -> None:
        """`columns` are the training table's, by which a cell's parts are named."""
        self._columns = set(columns)
        self.features, self.names = features, [feature.name for feature in features]
        self._cells = [core_schema.nullable_schema(each.cell_schema) for each in features]
        self.numbers_are_raw = all(
            type(each) is NumberFeature and not each.missing_values for each in features
        )
        """Whether a matrix of finite numbers is a batch as it stands."""
        self.is_one_text = [feature.role for feature in features] == ["text"]
        self._bags = {i: each for i, each in enumerate(features) if each.has_bag}
        self.sparse = {i: each for i, each in self._bags.items() if isinstance(each, SparseFeature)}
        """By position: the feature that stands for many columns, if there is one."""
        self.width = sum(feature.columns or 1 for feature in features)
        """The length of a row as an array."""

    def expanded(self, names: Sequence[str]) -> list[str]:
        """With the names of its columns in place of a sparse feature's."""
        inside = {each.name: each.terms for each in self.sparse.values()}
        return [name for each in names for name in inside.get(each, [each])]

    def positions(self, given: Sequence[str], may_lack: bool) -> list[int | None]:
        """Where each feature is among these names. Even if they `may_lack` some, one must be."""
        found = find_columns(self.names, given)
        if may_lack and (self.sparse or any(position is not None for position in found)):
            return found
        if error := missing_columns(self.names, given, found, self._sparse_names):
            raise error
        return found

    @cached_property
    def _sparse_names(self) -> set[str]:
        return {each.name for each in self.sparse.values()}

    @cached_property
    def _arrays(self) -> SchemaValidator:
        # A list is checked in place, while a tuple is copied.
        if all(feature.cell_schema is NUMBER for feature in self.features):
            width = len(self.names)
            return _list_of(
                core_schema.list_schema(self._cells[0], min_length=width, max_length=width)
            )
        return _list_of(core_schema.tuple_schema(list(self._cells)))

    @cached_property
    def _objects(self) -> SchemaValidator:
        fields = zip(self.names, map(core_schema.typed_dict_field, self._cells), strict=True)
        return _list_of(core_schema.typed_dict_schema(dict(fields), extra_behavior="ignore"))

    def encode_rows(
        self,
        rows: Sequence[Row] | NDArray[Any],
        source: str,
        nan_is_gap: bool = False,
        first_row: int = 1,
    ) -> Batch:
        """A row that is not valid is marked in the batch, and does not stop the others."""
        if isinstance(rows, np.ndarray):
            fits = rows.dtype.kind in "fiu" and rows.shape[1:] == (len(self.names),)
            if fits and self.numbers_are_raw:
                raw = np.array(rows, np.float64, order="F")
                if np.isfinite(raw).all():
                    return Batch(raw, source, first_row=first_row)
                if nan_is_gap and not np.isinf(raw).any():
                    return Batch(raw, source, first_row=first_row, nans=np.isnan(raw))
            rows = rows.tolist()
        batch = Batch(_NO_ROWS, source, first_row=first_row, given=partial(self._given, rows))
        if self.sparse:
            rows = [self._gathered(row, batch) for row in rows]
        elif self.is_one_text:
            rows = [[row] if isinstance(row, str) else row for row in rows]
        valid = self._validate(rows, batch, nan_is_gap)
        if self.numbers_are_raw and len(valid) == 1:
            batch.raw = np.array([[*valid[0]]], np.float64)
            return batch
        # Column-major either way, since most later steps go feature by feature.
        if self.numbers_are_raw:
            cells = np.fromiter(chain.from_iterable(valid), np.float64, len(rows) * len(self.names))
            batch.raw = np.asfortranarray(cells.reshape(len(rows), -1))
            return batch
        columns = list(zip(*valid, strict=True))
        encoded = [f.encode_cells(c) for f, c in zip(self.features, columns, strict=True)]
        batch.raw = np.array(encoded, np.float64).T
        batch.cells = lambda feature, rows: (columns[feature][row] for row in rows)
        batch.bags = {i: feature.bag_of_cells(columns[i]) for i, feature in self._bags.items()}
        return batch

    def encode_columns(
        self, columns: Mapping[str, Sequence[Any]], source: str, nan_is_gap: bool = False
    ) -> Batch:
        names = list(columns)
        found = [] if self.sparse else self.positions(names, may_lack=True)
        if is_whole := bool(found) and None not in found:
            names = [names[index] for index in found if index is not None]
        chosen = [columns[name] for name in names]
        lengths = sorted(set(map(len, chosen)))
        if len(lengths) > 1 or lengths == [0]:
            message = f"the columns must have one length, above zero; they have {listed(lengths)}"
            raise InvalidInputError.at([source], message)
        rows: list[Any] = list(zip(*map(_flat, chosen), strict=True))
        if not is_whole:
            rows = [dict(zip(names, row, strict=True)) for row in rows]
        batch = self.encode_rows(rows, source, nan_is_gap)
        whole = {name: each for name, each in columns.items() if len(each) == len(rows)}
        batch.given = lambda name: (cells := _cell(whole, name)) and _flat(cells)
        return batch

    def _given(self, rows: Sequence[Any], name: str) -> list[object] | None:
        records = (as_record(row, self.names) for row in rows)
        cells = [_cell(record, name) for record in records]
        return cells if any(cell is not None for cell in cells) else None

    def _gathered(self, row: Any, batch: Batch) -> Any:
        """The row with the values of the sparse columns in one cell."""
        ((position, feature),) = self.sparse.items()
        if isinstance(row, Mapping):
            if isinstance(dense := row.get(feature.name), list) and len(dense) == feature.columns:
                cell = {k: v for k, v in zip(feature.terms, dense, strict=True) if v != 0}
                return {**row, feature.name: cell}
            known = {name: value for name, value in row.items() if feature.has_column(name)}
            if row and not known and feature.name not in row and not batch.notices:
                message = (
                    f"a row has only {listed(list(row), 3)} and none of the sparse columns, such "
                    f"as {quoted(feature.terms[0])}, so they all counted as zero"
                )
                batch.notices.append(
                    Notice.of("extra_columns", message, columns=[*map(str, row)][:3])
                )
            return {feature.name: known, **row}
        if isinstance(row, list | tuple) and len(row) == self.width:
            end = position + len(feature.terms)
            cell = {k: v for k, v in zip(feature.terms, row[position:end], strict=True) if v != 0}
            return [*row[:position], cell, *row[end:]]
        return row

    def fits(self, row: Row) -> bool:
        """Whether the row is valid. An array has no names, so its categories must be known too."""
        batch = self.encode_rows([row], "features")
        if batch.errors or isinstance(row, Mapping):
            return not (batch.errors or batch.notices)
        pairs = zip(self.features, batch.raw[0].tolist(), strict=True)
        return not any(each.categories and raw == UNSEEN for each, raw in pairs)

    def _validate(self, rows: Sequence[Any], batch: Batch, nan_is_gap: bool) -> list[Any]:
        """Each row's values in the features' order. A rejected row gets gaps."""
        try:
            if isinstance(rows[0], dict):
                return [row.values() for row in self._objects.validate_python(rows)]
            return self._arrays.validate_python(rows)  # type: ignore[no-any-return]
        except ValidationError:
            pass
        # Some row is bad, has a NaN, spells a name differently, or has the other shape.
        if nan_is_gap:
            batch.nans = np.zeros((len(rows), len(self.names)), bool)
        valid = [(None,) * len(self.names)] * len(rows)
        matches: dict[tuple[str, ...], _Match] = {}
        for index, row in enumerate(rows):
            lacking: frozenset[int] = frozenset()
            if isinstance(row, Mapping):
                try:
                    row = flat_row(row, self._columns)
                except InvalidInputError as error:
                    batch.reject(index, error.cause)
                    continue
                names, values = tuple(map(str, row)), list(row.values())
                if names not in matches:
                    matches[names] = self._match(names, len(matches))
                positions, lacking, complaint = matches[names]
                if complaint and not positions:
                    batch.reject(index, *complaint)
                    continue
                row = [None if position is None else values[position] for position in positions]
            if batch.nans is not None and isinstance(row, list | tuple):
                row = _without_nans(row, batch.nans[index])
            try:
                (valid[index],) = self._arrays.validate_python([row])
            except ValidationError as error:
                batch.reject(index, *self._explain(row, error))
                continue
            if lacking and complaint:
                batch.reject(index, *complaint)
                batch.lacking[index] = lacking
        return valid

    def _match(self, names: Sequence[str], done: int) -> _Match:
        """`done` counts this batch's calls. With no feature found, there are no positions."""
        wanted = len(self.names)
        if 4 * len(names) < wanted and done * wanted > _MAX_SEARCHES:
            return _Match([], frozenset(), (f"expected {wanted} features, got {len(names)}", None))
        found = find_columns(self.names, names)
        # Looking for a near miss is slow, so only the first few sets of keys get one.
        error = missing_columns(self.names, names if done < _MAX_HINTS else (), found)
        if not error:
            return _Match(found, frozenset(), None)
        lacking = frozenset(index for index, position in enumerate(found) if position is None)
        complaint = str(error), str(error.details[0].loc[-1])
        return _Match(found if len(lacking) < wanted else [], lacking, complaint)

    def _explain(self, row: Any, error: ValidationError) -> tuple[str, str | None]:
        """What is wrong with a row, and the feature that it concerns."""
        if isinstance(row, str):
            return "is text; send each row as an array or an object, in a JSON body", None
        if not isinstance(row, list | tuple):
            return 'must be an array or an object; send a single row as "features"', None
        if len(row) != len(self.names) or any(type(row[i]) is not dict for i in self.sparse):
            if row and isinstance(row[0], list | dict):
                return 'holds rows, not values; send several rows as "instances"', None
            return f"expected {self.width} values ({listed(self.names)}), got {len(row)}", None
        position = int(error.errors(include_url=False)[0]["loc"][1])
        return self.features[position].complaint(row[position]), self.names[position]


def _flat(column: Sequence[Any]) -> list[Any]:
    """A column may be written as [[1], [2]]."""
    return [cell[0] if type(cell) is list and len(cell) == 1 else cell for cell in column]


def _cell(record: Mapping[str, Any], name: str) -> Any:
    """The value under this name, however it is spelt."""
    if name in record:
        return record[name]
    (index,) = find_columns([name], list(record))
    return None if index is None else [*record.values()][index]


def _without_nans(row: Sequence[Any], marks: NDArray[np.bool_]) -> list[Any]:
    """The row with None for each NaN, NA and NaT, whose place is set in `marks`."""
    cells = list(row)
    for position, cell in enumerate(cells[: len(marks)]):
        if math.isnan(cell) if isinstance(cell, float) else type(cell).__name__ in _PANDAS_GAPS:
            cells[position], marks[position] = None, True
    return cells


def _list_of(row: CoreSchema) -> SchemaValidator:
    """Built from a core schema, which for thousands of features is far faster than from types."""
    return SchemaValidator(core_schema.list_schema(row, fail_fast=True))
