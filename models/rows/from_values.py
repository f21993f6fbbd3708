"""From rows of Python or JSON values to a batch, through a strict Pydantic validator."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError
from pydantic_core import CoreSchema, SchemaValidator, core_schema

from separatrix.models.errors import InvalidInputError
from separatrix.models.features.encoder import BagEncoder
from separatrix.models.features.matching import MissingColumnsError, match_columns
from separatrix.models.features.number import NUMBER, NUMBER_OR_TRUTH
from separatrix.models.features.samples import UNSEEN, Feature
from separatrix.models.features.sparse import SparseEncoder
from separatrix.models.features.types import ENCODERS
from separatrix.models.messages import Notice
from separatrix.models.rows.batch import Batch
from separatrix.models.wording import listed, quoted

Row = Sequence[Any] | Mapping[str, Any]
"""Values in the order of the model's features, or by name."""

# Naming a row's missing features takes one search for each feature. After this many searches in a
# batch, a row that is too short gets a plainer message.
_MAX_SEARCHES = 20_000
_NO_ROWS = np.empty((0, 0))
_PANDAS_GAPS = ("NAType", "NaTType")
_KINDS = {bool: "a boolean", str: "text", list: "an array", dict: "an object"}


class RowEncoder:
    """Validates and encodes rows for one model."""

    def __init__(self, features: Sequence[Feature], missing_values: Sequence[str]) -> None:
        self.names = [feature.name for feature in features]
        self.encoders = [
            ENCODERS[feature.encoding](feature, missing_values) for feature in features
        ]
        self._cells = [core_schema.nullable_schema(each.cell_schema) for each in self.encoders]
        self.numbers_are_raw = not missing_values and all(f.encoding == "number" for f in features)
        """Whether a matrix of finite numbers is a batch as it stands."""
        self.n_required = sum(not feature.is_optional for feature in features)
        self.is_one_text = [feature.kind for feature in features] == ["text"]
        self._bags = {i: e for i, e in enumerate(self.encoders) if isinstance(e, BagEncoder)}
        self._sparse = {i: e for i, e in self._bags.items() if isinstance(e, SparseEncoder)}
        spread = sum(len(each.feature.terms) - 1 for each in self._sparse.values())
        self.widths = sorted({len(features) + spread, self.n_required + spread} - {0})
        """The lengths that an array may have: without the texts and dates, and with them."""

    def expanded(self, names: Sequence[str]) -> list[str]:
        """With the names of its columns in place of a sparse feature's."""
        inside = {each.feature.name: each.feature.terms for each in self._sparse.values()}
        return [name for each in names for name in inside.get(each, [each])]

    def positions(self, given: Sequence[str]) -> list[int | None]:
        """Where each feature is among these names. None stands for an absent text or date."""
        features = [each.feature for each in self.encoders]
        optional = {f.name for f in features if f.is_optional or f.columns}
        found = match_columns(self.names, given, optional)
        if not self._sparse and all(position is None for position in found):
            match_columns(self.names, given)  # With nothing to go by, they are not optional.
        return found

    @cached_property
    def _arrays(self) -> SchemaValidator:
        # A list is checked in place, while a tuple is copied.
        if all(encoder.cell_schema is NUMBER for encoder in self.encoders):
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
        self, rows: Sequence[Row] | NDArray[Any], source: str, nan_is_gap: bool = False
    ) -> Batch:
        """A row that is not valid is marked in the batch, and does not stop the others."""
        if isinstance(rows, np.ndarray):
            fits = rows.dtype.kind in "fiu" and rows.shape[1:] == (len(self.names),)
            if fits and self.numbers_are_raw:
                raw = np.array(rows, np.float64, order="F")
                if np.isfinite(raw).all():
                    return Batch(raw, source)
                if nan_is_gap and not np.isinf(raw).any():
                    return Batch(raw, source, nans=np.isnan(raw))
            rows = rows.tolist()
        batch = Batch(_NO_ROWS, source)
        if self._sparse:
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
        encoded = [e.encode_cells(c) for e, c in zip(self.encoders, columns, strict=True)]
        batch.raw = np.array(encoded, np.float64).T
        batch.cells = lambda feature, rows: (columns[feature][row] for row in rows)
        batch.bags = {i: encoder.bag_of_cells(columns[i]) for i, encoder in self._bags.items()}
        return batch

    def encode_columns(
        self, columns: Mapping[str, Sequence[Any]], source: str, nan_is_gap: bool = False
    ) -> Batch:
        names = list(columns)
        if not self._sparse:
            names = [names[index] for index in self.positions(names) if index is not None]
        chosen = [columns[name] for name in names]
        lengths = sorted(set(map(len, chosen)))
        if len(lengths) > 1 or lengths == [0]:
            message = f"the columns must have one length, above zero; they have {listed(lengths)}"
            raise InvalidInputError.at([source], message)
        # A column may be written as [[1], [2]].
        flat = ([c[0] if type(c) is list and len(c) == 1 else c for c in each] for each in chosen)
        rows: list[Any] = list(zip(*flat, strict=True))
        if self._sparse or len(names) < len(self.names):
            rows = [dict(zip(names, row, strict=True)) for row in rows]
        return self.encode_rows(rows, source, nan_is_gap)

    def _gathered(self, row: Any, batch: Batch) -> Any:
        """The row with the values of the sparse columns in one cell."""
        ((position, encoder),) = self._sparse.items()
        feature = encoder.feature
        if isinstance(row, Mapping):
            if isinstance(dense := row.get(feature.name), list) and len(dense) == feature.columns:
                cell = {k: v for k, v in zip(feature.terms, dense, strict=True) if v != 0}
                return {**row, feature.name: cell}
            known = {name: value for name, value in row.items() if name in encoder.codes}
            if row and not known and feature.name not in row and not batch.notices:
                message = (
                    f"a row has only {listed(list(row), 3)} and none of the sparse columns, such "
                    f"as {quoted(feature.terms[0])}, so they all counted as zero"
                )
                batch.notices.append(Notice(code="extra_columns", message=message))
            return {feature.name: known, **row}
        if isinstance(row, list | tuple) and len(row) in self.widths:
            end = position + len(feature.terms)
            cell = {k: v for k, v in zip(feature.terms, row[position:end], strict=True) if v != 0}
            return [*row[:position], cell, *row[end:]]
        return row

    def fits(self, row: Row) -> bool:
        """Whether the row is valid. An array has no names, so its categories must be known too."""
        batch = self.encode_rows([row], "features")
        if batch.errors or isinstance(row, Mapping):
            return not (batch.errors or batch.notices)
        pairs = zip(self.encoders, batch.raw[0].tolist(), strict=True)
        return not any(each.feature.categories and raw == UNSEEN for each, raw in pairs)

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
        matches: dict[tuple[str, ...], list[int | None] | tuple[str, str | None]] = {}
        for index, row in enumerate(rows):
            try:
                absent = []
                if isinstance(row, Mapping):
                    names, values = tuple(map(str, row)), list(row.values())
                    if names not in matches:
                        matches[names] = self._match(names, len(matches))
                    if isinstance(found := matches[names], tuple):
                        batch.reject(index, *found)
                        continue
                    row = [None if position is None else values[position] for position in found]
                    absent = [feature for feature, at in enumerate(found) if at is None]
                elif isinstance(row, list | tuple) and 0 < len(row) == self.n_required:
                    absent = list(range(len(row), len(self.names)))
                    row = [*row, *[None] * len(absent)]
                for feature in absent:
                    batch.absent.setdefault(feature, []).append(index)
                if batch.nans is not None and isinstance(row, list | tuple):
                    row = _without_nans(row, batch.nans[index])
                (valid[index],) = self._arrays.validate_python([row])
            except ValidationError as error:
                batch.reject(index, *self._explain(row, error))
        return valid

    def _match(self, names: Sequence[str], done: int) -> list[int | None] | tuple[str, str | None]:
        """`positions`, or else a message and its feature. `done` counts this batch's calls."""
        if len(names) < self.n_required and done * len(self.names) > _MAX_SEARCHES:
            return f"expected {self.n_required} features, got {len(names)}", None
        try:
            return self.positions(names)
        except MissingColumnsError as error:
            return str(error), str(error.details[0].loc[-1])

    def _explain(self, row: Any, error: ValidationError) -> tuple[str, str | None]:
        """What is wrong with a row, and the feature that it concerns."""
        if isinstance(row, str):
            return "is text; send each row as an array or an object, in a JSON body", None
        if not isinstance(row, list | tuple):
            return 'must be an array or an object; send a single row as "features"', None
        if len(row) != len(self.names) or any(type(row[i]) is not dict for i in self._sparse):
            if row and isinstance(row[0], list | dict):
                return 'holds rows, not values; send several rows as "instances"', None
            return f"expected {self.widths[-1]} values ({listed(self.names)}), got {len(row)}", None
        position = int(error.errors(include_url=False)[0]["loc"][1])
        feature, kind = self.encoders[position].feature, type(row[position])
        if feature.encoding not in ("number", "category"):
            given = f", not {quoted(row[position])}" if feature.kind == "date" else ""
            return f"{feature.name} must be {self.encoders[position].expected}{given}", feature.name
        if issubclass(kind, int | float) and kind is not bool:
            return f"{feature.name} must be a finite number", feature.name
        if self.encoders[position].cell_schema is NUMBER_OR_TRUTH:
            return f"{feature.name} must be a number, true or false, or yes or no", feature.name
        given = _KINDS.get(kind, kind.__name__)
        return f"{feature.name} must be a {feature.type}, not {given}", feature.name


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
