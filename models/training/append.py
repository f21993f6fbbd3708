"""Adding the rows of a new table to those that a model was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from separatrix.models.artifact.card import Card
from separatrix.models.columns.weights import read_weights
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.matching import canonical, find_column, match_columns
from separatrix.models.messages import Notice, setting
from separatrix.models.recipe import Recipe
from separatrix.models.tables.append import (
    PartFile,
    cells_of,
    libsvm_of,
    number_array,
    of_rows,
    with_parts,
)
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.table import Column, Table
from separatrix.models.tables.times import Order, possible_orders
from separatrix.models.training.subset import require_distinct_keys, without_erased
from separatrix.models.wording import listed, quoted

_ORDER_OF: dict[bool | None, Order] = {True: "dmy", False: "mdy"}


@dataclass(frozen=True)
class Appended:
    part: PartFile | None
    """None if the table has these rows already."""
    warnings: list[Notice]


def write_part(
    first: Table,
    parts: Sequence[PartFile],
    new: Table,
    card: Card,
    recipe: Recipe,
    limits: Limits,
    file: Path,
) -> Appended:
    """Write `new` as the next part of the table that the model of this card was trained on."""
    if first.sparse or new.sparse:
        return _write_libsvm(first, parts, new, file)
    import pyarrow.parquet

    old = without_erased(with_parts(first, parts, limits))
    typing = Typing(old, card, recipe)
    columns, warnings = typing.match(new)
    cells = typing.typed(new, columns)
    pyarrow.parquet.write_table(cells, file, compression="zstd")
    if not typing.key:
        earlier = [part.cells().select(typing.names) for part in of_rows(parts)]
        # The whole table counts too, since it may have been downloaded and sent back.
        tables = [table for table in (first, old) if table.n_rows == new.n_rows]
        earlier += [typing.typed(table, table.columns) for table in tables]
        if any(has_same_rows(cells, each) for each in earlier):
            return _nothing_new(new)
        return Appended(PartFile(file), warnings + _repeated_identifiers(first, old, columns, card))
    index, part = typing.names.index(typing.key), PartFile(file, typing.key)
    for table, column in ((first, first.columns[index]), (new, columns[index])):
        assert column
        require_distinct_keys(table, column)
    after = without_erased(with_parts(first, [*parts, part], limits))
    typed = (typing.typed(table, table.columns) for table in (old, after))
    if after.n_rows == old.n_rows and has_same_rows(*typed):
        return _nothing_new(new)
    if replaced := old.n_rows + new.n_rows - after.n_rows:
        cause = f"{replaced:,} earlier rows were replaced by later ones with their {typing.key}"
        warnings.append(Notice.of("rows_replaced", cause, column=typing.key, rows=replaced))
    return Appended(part, warnings)


class Typing:
    """Gives a table's cells the columns and the types of the model's own table."""

    def __init__(self, old: Table, card: Card, recipe: Recipe) -> None:
        previous = card.as_previous()
        assert previous
        self._old, self._day_first = old, recipe.day_first
        origin, self._orders = previous.origin, previous.date_orders
        self._day_first_before, self._target = origin.day_first, origin.target
        self.names = [column.name for column in old.columns]
        self._named = {
            option: self.names[find_column(self.names, reference, option)]
            for option in ("group", "time", "key", "weight")
            if (reference := _given_or_inherited(recipe, origin, option))
        }
        self.key, self.weight = self._named.get("key"), self._named.get("weight")
        self._needed = {origin.target, *self._named.values(), *(f.name for f in card.features)}
        # As numbers, the categories 1.1 and 1.10 would be one.
        self._as_text = {origin.target, *(f.name for f in card.features if f.kind == "category")}

    def match(self, new: Table, needs_key: bool = True) -> tuple[list[Column | None], list[Notice]]:
        """The new table's column for each of the old one's."""
        given = [column.name for column in new.columns]
        if not new.named and len(given) == len(self.names):
            given = self.names
        try:
            found = match_columns(self.names, given, set(self.names) - self._needed)
        except InvalidInputError as error:
            hint = (
                "rows to append need the model's features and target, and any group, time, key or "
                "weight"
            )
            raise error.adding(hint) from None
        columns = [None if index is None else new.columns[index] for index in found]
        for option, name in self._named.items():
            column = columns[self.names.index(name)]
            if column and not column.n_distinct() and (needs_key or option != "key"):
                cause = f"{name} is the model's {option}, and is empty in every new row"
                raise InvalidInputError.at(["file", name], cause)
        if self.weight:  # Once the tables are joined, an error could not name this file's line.
            weights, labels = (columns[self.names.index(n)] for n in (self.weight, self._target))
            assert weights
            assert labels
            read_weights(new, weights, np.flatnonzero(~labels.text().is_gap()))
        warnings, used = list(new.notices), set(found)
        if extra := [name for index, name in enumerate(given) if index not in used]:
            cause = f"the model's table has no {listed(extra, 5)}, so that was not appended"
            warnings.append(Notice.of("extra_columns", cause, columns=extra))
        return columns, warnings

    def typed(self, table: Table, columns: Sequence[Column | None]) -> Any:
        import pyarrow as pa

        pairs = list(zip(self._old.columns, columns, strict=True))
        orders = {
            old.name: possible_orders(new.text().values)
            for old, new in pairs
            if new and (old.kind == "date" or new.kind == "date" or old.name in self._orders)
        }
        shown = {each[0] for each in orders.values() if each and len(each) == 1}
        arrays = [
            self._cells(table, old, new, self._order(old, orders.get(old.name), shown))
            for old, new in pairs
        ]
        return pa.Table.from_arrays(arrays, self.names)

    def _cells(self, table: Table, old: Column, new: Column | None, order: Order | None) -> Any:
        if new is None:
            return number_array(np.full(table.n_rows, np.nan))
        if old.is_duration:
            new = new.as_duration()
        if old.unit and new.unit not in ("", old.unit) and old.name in self._needed:
            cause = (
                f"{old.name} is in {quoted(new.unit)}, and the model's table has it in "
                f"{quoted(old.unit)}; convert it first"
            )
            raise InvalidInputError.at(["file", old.name], cause)
        if (old.kind, new.kind) == ("date", "number") and old.name in self._needed:
            cause = (
                f"{old.name} has numbers such as {new.text().values[0]}, and the model's table has "
                "dates; save them as dates"
            )
            raise InvalidInputError.at(["file", old.name], cause)
        own_gaps = new.text().missing if old.kind == "text" else ()
        if own_gaps and (words := {*old.text().values} - old.text().missing) & own_gaps:
            # A few rows may not show that NA is a region.
            new = new.with_text(replace(new.text(), missing=new.text().missing - words))
        as_numbers = old.kind in ("number", "empty") and old.name not in self._as_text
        return cells_of(table, new, as_numbers, order)

    def _order(self, old: Column, possible: list[Order] | None, shown: set[Order]) -> Order | None:
        """A column's own dates decide, then the option, the file's others, and the model's."""
        if not possible or len(possible) == 1:
            return possible[0] if possible else None
        before = possible_orders(old.text().values) or []
        hints = [
            _ORDER_OF.get(self._day_first),
            *(shown if len(shown) == 1 else ()),
            self._orders.get(old.name),
            *(before if len(before) == 1 else ()),
            _ORDER_OF.get(self._day_first_before),
        ]
        order = next((hint for hint in hints if hint in possible), None)
        if order is None and old.name in self._needed:
            cause = f"no date in {old.name} shows whether the day or the month comes first"
            raise InvalidInputError.at(["day_first"], cause, setting("day_first"))
        return order


def _given_or_inherited(recipe: Recipe, origin: object, option: str) -> str | int | None:
    given: str | int | None = getattr(recipe, option)
    if given is None:
        return getattr(origin, option, None)
    return given.strip(", ") if isinstance(given, str) else given


def has_same_rows(one: Any, other: Any) -> bool:
    """In any order."""
    import pyarrow as pa

    if one.num_rows != other.num_rows:
        return False
    as_text = pa.schema([(name, pa.large_string()) for name in one.column_names])
    by_all = [(index, "ascending") for index in range(one.num_columns)]
    return bool(one.cast(as_text).sort_by(by_all).equals(other.cast(as_text).sort_by(by_all)))


def _nothing_new(new: Table) -> Appended:
    cause = f"the table already has these {new.n_rows:,} rows, so nothing was added"
    return Appended(None, [Notice.of("already_appended", cause, rows=new.n_rows)])


def _repeated_identifiers(
    first: Table, old: Table, columns: Sequence[Column | None], card: Card
) -> list[Notice]:
    """About the first column that names each row once in a file, and now has a name twice."""
    assert card.origin
    for base, before, new in zip(first.columns, old.columns, columns, strict=True):
        if not new or base.is_index or base.name not in card.origin.id_columns:
            continue
        given = _identifiers(new)
        is_key = len(given) == len(new.text().codes) and base.n_distinct() == first.n_rows
        if is_key and (repeated := sorted(given & _identifiers(before))):
            cause = (
                f"the table already had the {base.name} of {len(repeated):,} appended rows "
                f"({listed(repeated, 3)}), and now has both rows"
            )
            remedy = setting("key", base.name, "and send them again, if they are corrections")
            context = {"column": base.name, "rows": len(repeated)}
            return [Notice.of("repeated_identifiers", cause, remedy, **context)]
    return []


def _identifiers(column: Column) -> set[str]:
    text = column.text()
    return {canonical(value) for value in text.values if value not in text.missing}


def _write_libsvm(first: Table, parts: Sequence[PartFile], new: Table, file: Path) -> Appended:
    if not (first.sparse and new.sparse and new.target):
        cause = "append needs both tables to be LIBSVM with labels, or neither"
        raise InvalidInputError.at(["append"], cause)
    content = libsvm_of(new, first)
    if content in (libsvm_of(first, first), *(part.path.read_bytes() for part in parts)):
        return _nothing_new(new)
    file.write_bytes(content)
    return Appended(PartFile(file), [])
