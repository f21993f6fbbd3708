"""Parquet files and Arrow tables, whose columns keep the types that they declare."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import Notice
from separatrix.models.tables.columns import distinct_names
from separatrix.models.tables.formats.records import cell_text
from separatrix.models.tables.inference import Cells
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.numerals import Style
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.source import Source
from separatrix.models.tables.table import Column, Kind, Table
from separatrix.models.wording import clipped

BATCH_ROWS = 1024
UNTYPED = {b"separatrix": b"untyped"}
"""The metadata of a field of strings whose type is to be worked out, as in a CSV file."""


def read_parquet(
    source: Source, options: ReadOptions, limits: Limits, expected: Sequence[str] | None
) -> Table:
    import pyarrow.parquet

    try:
        with source.open() as stream:
            file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False)
            schema, about = file.schema_arrow, file.metadata
            limits.check_shape(about.num_rows, len(schema.names))
            groups = map(about.row_group, range(about.num_row_groups))
            limits.check_unpacked(sum(group.total_byte_size for group in groups))
            if not schema.names:
                raise InvalidInputError("the Parquet file has no columns")
            batches, size = [], 0
            for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
                size += batch.nbytes  # The sizes above count a repeated value only once.
                limits.check_unpacked(size)
                batches.append(batch)
        return read_arrow(pyarrow.Table.from_batches(batches, schema), options, limits)
    except InvalidInputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = clipped(" ".join(str(error).split()), 100)
        raise InvalidInputError(f"the Parquet file cannot be read ({cause})") from None


def read_arrow(
    data: Any, options: ReadOptions | None = None, limits: Limits | None = None
) -> Table:
    """Makes a table from a `pyarrow.Table`, keeping its types.

    Strings and dictionaries are never numbers, even if they are all digits. Lists and structs
    become JSON text. Of the options, only `missing_values` and `thousands` apply.

    Raises:
        InvalidInputError: There are no rows.
        TooLargeError: The table is past one of the limits.
    """
    options, limits = options or ReadOptions(), limits or Limits()
    limits.check_shape(data.num_rows, data.num_columns)
    if not data.num_rows:
        raise InvalidInputError("the table has column names but no rows")
    frame = _pandas_frame(data.schema)
    data = _with_named_range(data, frame)
    notices: list[Notice] = []
    names = distinct_names(data.column_names, notices)
    columns = []
    for name, field, values in zip(names, data.schema, data.columns, strict=True):
        is_typed = field.metadata != UNTYPED
        column = _column(name, values, options, is_typed).with_gaps_at(options.missing_values)
        column.declared = is_typed
        column.is_index |= field.name in frame.index
        if column.kind in ("number", "text"):
            column.kind = frame.kinds.get(field.name, column.kind)
        columns.append(column)

    def typed_rows() -> Iterator[list[str]]:
        for batch in data.to_batches(BATCH_ROWS):
            for row in zip(*(_strings(values).to_pylist() for values in batch), strict=True):
                yield [cell or "" for cell in row]

    return Table(columns, data.num_rows, options, notices, lambda row: f"row {row + 1}", typed_rows)


@dataclass
class Frame:
    """What pandas notes about a data frame, beyond Parquet's own types."""

    index: set[str]
    ranges: dict[str, range]
    """A named index that counts evenly is stored only as its bounds."""
    kinds: dict[str, Kind]
    """Categories and periods may be stored as plain numbers."""


def _pandas_frame(schema: Any) -> Frame:
    frame = Frame(set(), {}, {})
    # The notes may be absent, or another program's.
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        notes = schema.pandas_metadata
        for level in notes["index_columns"]:
            if isinstance(level, str):
                frame.index.add(level)
            elif isinstance(name := level["name"], str) and name not in schema.names:
                frame.ranges[name] = range(level["start"], level["stop"], level["step"])
                frame.index.add(name)
        for column in notes["columns"]:
            if column["pandas_type"] == "categorical":
                frame.kinds[column["field_name"]] = "text"
            elif str(column["numpy_type"]).startswith("period["):
                frame.kinds[column["field_name"]] = "date"
    return frame


def _with_named_range(data: Any, frame: Frame) -> Any:
    from separatrix.models.tables.arrow import integer_array

    for name, span in list(frame.ranges.items())[:1]:
        # The notes outlive a filter or a slice of the rows, and are then wrong.
        with suppress(OverflowError):
            if len(span) == data.num_rows:
                data = data.add_column(0, name, integer_array(np.fromiter(span, np.int64)))
    return data


def _column(name: str, values: Any, options: ReadOptions, is_typed: bool) -> Column:
    import pyarrow as pa

    from separatrix.models.tables.arrow import as_mask, distinct_cells, to_numpy

    def cells() -> Cells:
        found = distinct_cells(name, list(map(_strings, values.chunks)), options)
        found.style = Style(".", options.thousands)
        return found

    declared, types = values.type, pa.types
    if types.is_integer(declared) or types.is_floating(declared) or types.is_decimal(declared):
        present = values.combine_chunks().drop_null()
        if not (types.is_integer(declared) or types.is_float64(declared)):
            present = _strings(present)  # Widened directly, a float32 0.1 would be 0.100000001.
        numbers = np.full(len(values), np.nan)
        rows = as_mask(values.is_valid().combine_chunks())
        numbers[rows] = to_numpy(present.cast(pa.float64(), safe=False), np.float64)
        kind: Kind = "empty" if np.isnan(numbers).all() else "number"
        infinite = np.flatnonzero(np.isinf(numbers))
        numbers[infinite] = np.nan
        numbers.flags.writeable = False
        return Column(name, kind, lambda: (numbers, infinite), lambda: cells().text_of(kind))
    if (types.is_date(declared) or types.is_timestamp(declared)) and values.null_count < len(
        values
    ):
        _strings(values.drop_null().chunk(0)[:1])  # An unknown time zone is refused now.
        return Column(
            name,
            "date",
            lambda: cells().numbers(),
            lambda: cells().text_of("date"),
            zone=getattr(declared, "tz", None),
        )
    if types.is_duration(declared):
        from separatrix.models.tables.arrow import string_array

        ticks = values.cast(pa.int64()).to_pylist()
        spelt = string_array(["" if n is None else f"{n}{declared.unit}" for n in ticks])
        return distinct_cells(name, [spelt], options).column().as_duration()
    found = cells()
    is_text = found.kind == "number" and is_typed and not found.is_duration
    kind = "text" if is_text else found.kind
    return Column(name, kind, found.numbers, lambda: found.text_of(kind), found.unit)


def _strings(values: Any) -> Any:
    import pyarrow as pa

    from separatrix.models.tables.arrow import string_array

    try:
        return values.cast(pa.large_string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structs, raw bytes
        return string_array([cell_text(value) for value in values.to_pylist()])
