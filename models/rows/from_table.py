"""From a table to a batch: finding a model's columns, and encoding each."""

from collections.abc import Sequence

import numpy as np

from separatrix.models.arrays import Indices
from separatrix.models.columns.names import is_id_like
from separatrix.models.columns.origin import Origin
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.feature import Feature
from separatrix.models.features.matching import are_positions, column_matcher, match_columns
from separatrix.models.features.sparse import SparseFeature
from separatrix.models.messages import Notice
from separatrix.models.rows.batch import Batch
from separatrix.models.rows.from_values import RowEncoder
from separatrix.models.rows.ids import Ids, select_ids
from separatrix.models.sparse_matrix import Sparse, hstack
from separatrix.models.tables.sparse_columns import as_column
from separatrix.models.tables.table import Column, SparseColumns, Table
from separatrix.models.wording import listed, quoted


class TableEncoder:
    """Encodes one table for one model.

    Attributes:
        columns: The table's columns, under the names that the model knows them by.
    """

    def __init__(self, table: Table, rows: RowEncoder, origin: Origin, model: str) -> None:
        self._table, self._rows, self._origin, self._model = table, rows, origin, model
        self._features = rows.names
        self._trained = rows.expanded(origin.columns)
        self._notices = list(table.notices)
        self.columns = dict(zip(self._names(), table.columns, strict=True))

    def encode(
        self,
        first_row: int | None = None,
        ids: Sequence[str] | None = None,
        missing: str | None = None,
    ) -> Batch:
        """`first_row` is given for a part of a larger table, whose own lines would mislead.

        `ids` chooses the columns to return, in place of those that identify a row. With
        `missing="fill"`, a feature that the table lacks is a gap in every row.
        """
        table, found = self._table, self._feature_columns(missing == "fill")
        batch = Batch(
            np.empty((table.n_rows, len(found)), order="F"),
            "file",
            lambda feature, rows: _cells(found[feature], rows),
            is_table=True,
            locate=None if first_row else table.locate,
            first_row=first_row or 1,
            ids=self._ids(found) if ids is None else self._chosen_ids(ids),
            notices=self._notices,
            given=self._given,
        )
        for row, error in table.uneven.items():
            batch.reject(row, error.cause)
        lacking = set()
        for index, (feature, column) in enumerate(zip(self._rows.features, found, strict=True)):
            if index in self._rows.sparse:
                column = self._sparse_column(self._rows.sparse[index], batch)
            if column:
                _encode_column(feature, column, batch, index)
                continue
            # What a sparse table leaves out is zero.
            cell = 0 if table.sparse and feature.role in ("number", "category") else None
            batch.raw[:, index] = np.array(feature.encode_cells([cell]), np.float64)
            if feature.has_bag:
                batch.bags[index] = feature.bag_of_cells([cell])[np.zeros(table.n_rows, np.intp)]
            if cell is None:
                lacking.add(index)
        if lacking:
            batch.lacking = dict.fromkeys(
                (row for row in range(table.n_rows) if row not in batch.errors), frozenset(lacking)
            )
        return batch

    def _given(self, name: str) -> Sequence[object] | None:
        if (index := column_matcher(self.columns).find(name)) is None:
            return None
        column = [*self.columns.values()][index]
        if name == self._origin.weight:  # Only the table knows its decimal mark.
            return list(column.numbers()[0].tolist())
        return [cell or None for cell in _cells(column, np.arange(self._table.n_rows))]

    def _sparse_column(self, feature: SparseFeature, batch: Batch) -> Column:
        """One column for all those of the table that are in a sparse feature."""
        table = self._table
        if table.stored:
            known_as = {column.name: name for name, column in self.columns.items()}
            names = [known_as[name] for name in table.stored.names]
            return as_column(feature.name, SparseColumns(names, table.stored.matrix))
        names = [name for name in self.columns if feature.has_column(name)]
        if not names:
            match_columns(feature.terms, list(self.columns))
        parts = []
        for name in names:
            values, invalid = self.columns[name].numbers()
            for row, cell in zip(
                invalid.tolist(), _cells(self.columns[name], invalid), strict=True
            ):
                batch.reject(row, f"{name} must be a finite number, not {quoted(cell)}", name)
            parts.append(Sparse.of_array(np.nan_to_num(values)[:, None]))
        return as_column(feature.name, SparseColumns(names, hstack(parts[0].dense, parts)))

    def _names(self) -> list[str]:
        table, origin = self._table, self._origin
        names = [column.name for column in table.columns]
        unlabelled = [name for name in self._trained if name != origin.target]
        if table.sparse:
            # LIBSVM's index i is the i-th column of the training table, not counting its target.
            by_index = {f"x{index}": name for index, name in enumerate(unlabelled, 1)}
            # A training file that was LIBSVM too may have skipped the indices that it did not use.
            if origin.zero_based is not None and origin.separator is None:
                by_index = {name: name for name in unlabelled}
            by_index[str(table.target)] = origin.target
            return [by_index.get(name, f"index {name[1:]}") for name in names]
        if table.named and not are_positions(names, self._trained):
            return names
        layouts = (self._trained, unlabelled, self._rows.expanded(self._features))
        layout = next((each for each in layouts if len(each) == len(names)), None)
        if layout is None:
            raise InvalidInputError.at(
                ["file"],
                f"the table has {len(names)} columns and no header that names a feature; "
                f"{self._model} needs {len(self._features)}: {listed(self._features)}",
            )
        cause = "there is no header, so the columns"
        if table.named:
            cause = "the header only numbers the columns, so they"
        notice = Notice.of("no_header", f"{cause} were taken to be {listed(layout)}")
        self._notices = [notice if n.code == "no_header" else n for n in self._notices]
        if table.named:
            self._notices.append(notice)
        return layout

    def _feature_columns(self, may_lack: bool) -> list[Column | None]:
        """None stands for a column that the table leaves out."""
        names = list(self.columns)
        if not self._table.sparse:
            found = self._rows.positions(names, may_lack)
            return [None if index is None else self.columns[names[index]] for index in found]
        # A sparse table leaves out its zeros, but it cannot hold a text or a date.
        if not may_lack:
            match_columns(
                [f.name for f in self._rows.features if f.role in ("text", "date")], names
            )
        trained = set(self._trained)
        if unknown := [name for name in names if name not in trained]:
            message = f"training never saw {listed(unknown, 5)}, so those values were ignored"
            self._notices.append(Notice.of("extra_columns", message, columns=unknown[:5]))
        return [self.columns.get(name) for name in self._features]

    def _chosen_ids(self, wanted: Sequence[str]) -> Ids:
        table, rows = self._table, np.arange(self._table.n_rows)

        def cells(name: str) -> list[str]:
            column = self.columns.get(name)
            if table.sparse and column:  # Its text would cost a pass over the file for each column.
                return [repr(value).removesuffix(".0") for value in column.numbers()[0].tolist()]
            return _cells(column, rows)

        # Which columns a sparse table has depends on its rows, so the model's stand for them.
        own = [feature.name for feature in self._rows.features if not feature.columns]
        names = dict.fromkeys(own) if table.sparse else self.columns
        return select_ids(wanted, names, cells, table.lines())

    def _ids(self, features: Sequence[Column | None]) -> Ids:
        known, trained = column_matcher(self._origin.id_columns), set(self._trained)
        ids, used = {}, set(features)
        for name, column in self.columns.items():
            extra = name not in trained and not self._table.sparse and column not in used
            if known.find(name) is not None or (extra and is_id_like(name)):
                ids[name] = _cells(column, np.arange(self._table.n_rows))
        return ids


def _cells(column: Column | None, rows: Indices) -> list[str]:
    if column is None or not len(rows):
        return ["0"] * len(rows)
    text = column.text()
    return [text.values[code] if code >= 0 else "" for code in text.codes[rows].tolist()]


def _encode_column(feature: Feature, column: Column, batch: Batch, index: int) -> None:
    batch.notices += feature.check_column(column)
    batch.raw[:, index], invalid = feature.encode_column(column)
    if feature.has_bag:
        batch.bags[index] = feature.bag_of_column(column)
    for row, cell in zip(invalid.tolist(), _cells(column, invalid), strict=True):
        message = f"{feature.name} must be {feature.expected}, not {quoted(cell)}"
        batch.reject(row, message, feature.name)
