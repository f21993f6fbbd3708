"""Parquet files and Arrow tables, whose columns keep the types that they declare."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import Notice
from separatrix.models.tables.columns import distinct_names, zone_notices
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.nested import with_lists_spread
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.source import Source
from separatrix.models.tables.table import Table
from separatrix.models.wording import clipped

BATCH_ROWS = 1024
UNTYPED = {b"separatrix": b"untyped"}
"""The metadata of a field of strings whose type is to be worked out, as in a CSV file."""


def read_parquet(
    source: Source, options: ReadOptions, limits: Limits, expected: Sequence[str] | None
) -> Table:
    import pyarrow.parquet

    try:
        with source.seekable() as stream:
            # Spark's INT96 holds years such as 9999, which nanoseconds cannot.
            file = pyarrow.parquet.ParquetFile(
                stream, pre_buffer=False, coerce_int96_timestamp_unit="us"
            )
            about, width = file.metadata, len(file.schema_arrow)
            limits.check_shape(about.num_rows, width)
            groups = map(about.row_group, range(about.num_row_groups))
            limits.check_unpacked(sum(group.total_byte_size for group in groups))
            if not width:
                raise InvalidInputError("the Parquet file has no columns")
            data = _whole_file(file, limits)
        return read_arrow(data, options, limits, expected)
    except InvalidInputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
        cause = clipped(" ".join(str(error).split()), 100)
        raise InvalidInputError(f"the Parquet file cannot be read ({cause})") from None


def _whole_file(file: Any, limits: Limits) -> Any:
    """A file's sizes count a repeated value only once, so its rows are measured as they come.

    Dictionaries stay packed and are read at once, since each batch would hold them again.
    """
    import pyarrow as pa

    schema = file.schema_arrow
    names = schema.names
    packed = {field.name for field in schema if pa.types.is_dictionary(field.type)}
    if len(set(names)) < len(names):
        packed = set()  # Such columns cannot be asked for by name.
    others = [name for name in names if name not in packed] if packed else None
    batches, size = [], 0
    for batch in file.iter_batches(BATCH_ROWS, columns=others, use_threads=False):
        size += batch.nbytes
        limits.check_unpacked(size)
        batches.append(batch)
    if not (packed and batches):
        return pa.Table.from_batches(batches, schema)
    rest, whole = pa.Table.from_batches(batches), file.read(list(packed), use_threads=False)
    return pa.table([(whole if n in packed else rest)[n] for n in names], schema=schema)


def simple_table(data: Any) -> Any:
    """The Arrow table with only such types as Parquet stores, and each column in one piece."""
    import pyarrow as pa

    from separatrix.models.tables.formats.arrow_types import simplified

    fields, arrays = [], []
    for field, values in zip(data.schema, data.columns, strict=True):
        if field.type == pa.string():  # One piece of it holds no more than 2 GB.
            values = values.cast(pa.large_string())
        elif pa.types.is_dictionary(field.type) and values.num_chunks > 1:
            values = values.cast(pa.dictionary(pa.int32(), field.type.value_type))
        whole = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
        arrays.append(simplified(field.name, whole, field.metadata))
        mark = UNTYPED if field.metadata == UNTYPED else None
        fields.append(pa.field(field.name, arrays[-1].type, metadata=mark))
    return pa.table(arrays, schema=pa.schema(fields, data.schema.metadata))


def read_arrow(
    data: Any,
    options: ReadOptions | None = None,
    limits: Limits | None = None,
    expected: Sequence[str] | None = None,
) -> Table:
    """Makes a table from a `pyarrow.Table`, keeping its types.

    Strings and dictionaries are never numbers, even if they are all digits. A struct, or lists of
    numbers of one length, become a column for each part, unless `expected` names the whole. Of the
    options, only `missing_values` and `thousands` apply.

    Raises:
        InvalidInputError: There are no rows, or a column's type cannot be read.
        TooLargeError: The table is past one of the limits.
    """
    from separatrix.models.tables.formats.arrow_types import as_column, as_strings, spread

    options, limits = options or ReadOptions(), limits or Limits()
    limits.check_shape(data.num_rows, data.num_columns)
    if not data.num_rows:
        raise InvalidInputError("the table has column names but no rows")
    frame = _pandas_frame(data.schema)
    data, known = simple_table(_with_named_range(data, frame)), set(expected or ())
    parts = []
    for field, values in zip(data.schema, data.columns, strict=True):
        parts += [(field, *part) for part in spread(field.name, values.chunk(0), known, limits)]
        limits.check_shape(data.num_rows, len(parts))
    notices: list[Notice] = []
    names = distinct_names([name for _, name, _ in parts], notices)
    columns = []
    for name, (field, _, values) in zip(names, parts, strict=True):
        is_typed = field.metadata != UNTYPED
        column = as_column(name, values, options, is_typed).with_gaps_at(options.missing_values)
        column.declared = is_typed
        column.is_index |= field.name in frame.index
        if column.kind == "number" and field.name in frame.categories:
            column.kind = "text"
        columns.append(column)
        if "string" in str(values.type):
            notices += zone_notices([column])

    def typed_rows() -> Iterator[list[str]]:
        for start in range(0, data.num_rows, BATCH_ROWS):
            batch = (as_strings(values.slice(start, BATCH_ROWS)) for _, _, values in parts)
            for row in zip(*(cells.to_pylist() for cells in batch), strict=True):
                yield [cell or "" for cell in row]

    table = Table(
        columns, data.num_rows, options, notices, lambda row: f"row {row + 1}", typed_rows
    )
    return with_lists_spread(table, limits, expected)


@dataclass
class PandasNotes:
    """What pandas notes about a data frame, beyond Parquet's own types."""

    index: set[str]
    ranges: dict[str, range]
    """A named index that counts evenly is stored only as its bounds."""
    categories: set[str]
    """These may be stored as plain numbers."""


def _pandas_frame(schema: Any) -> PandasNotes:
    frame = PandasNotes(set(), {}, set())
    # The notes may be absent, or another program's.
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        notes, names = schema.pandas_metadata, set(schema.names)
        for level in notes["index_columns"]:
            if isinstance(level, str):
                frame.index.add(level)
            elif isinstance(name := level["name"], str) and name not in names:
                frame.ranges[name] = range(level["start"], level["stop"], level["step"])
                frame.index.add(name)
        for column in notes["columns"]:
            if column["pandas_type"] == "categorical":
                frame.categories.add(column["field_name"])
    return frame


def _with_named_range(data: Any, frame: PandasNotes) -> Any:
    from separatrix.models.tables.arrow import integer_array

    for name, span in list(frame.ranges.items())[:1]:
        # The notes outlive a filter or a slice of the rows, and are then wrong.
        with suppress(OverflowError):
            if len(span) == data.num_rows:
                data = data.add_column(0, name, integer_array(np.fromiter(span, np.int64)))
    return data
