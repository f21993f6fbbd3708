"""Parquet."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ...base.messages import clipped
from ...errors import InvalidInputError
from ..columns import Row, build_table
from ..limits import Limits
from ..options import ReadOptions
from ..source import Source
from ..table import Table
from .records import cell_text

BATCH_ROWS = 1024


def read_parquet(
    source: Source, options: ReadOptions, limits: Limits, expected: Sequence[str] | None
) -> Table:
    with _opened(source) as file:
        names, about = file.schema_arrow.names, file.metadata
        limits.check_shape(about.num_rows, len(names))
        groups = map(about.row_group, range(about.num_row_groups))
        limits.check_unpacked(sum(group.total_byte_size for group in groups))
    if not names:
        raise InvalidInputError("the Parquet file has no columns")

    def rows() -> Iterator[Row]:
        number = size = 0
        with _opened(source) as file:
            for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
                size += batch.nbytes
                limits.check_unpacked(size)
                for row in zip(*map(_texts, batch.columns), strict=True):
                    number += 1
                    yield number, list(row)

    table = build_table(names, rows, "row", options.using(decimal="."), limits)
    return replace(table, reading=options)


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    import pyarrow.parquet

    with source.open() as file:
        try:
            yield pyarrow.parquet.ParquetFile(file, pre_buffer=False)
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            cause = clipped(" ".join(str(error).split()), 100)
            raise InvalidInputError(f"the Parquet file cannot be read ({cause})") from None


def _texts(column: Any) -> list[str]:
    import pyarrow

    try:
        return [text or "" for text in column.cast(pyarrow.string()).to_pylist()]
    except (pyarrow.ArrowNotImplementedError, pyarrow.ArrowInvalid):  # lists, structs, raw bytes
        return [cell_text(value) for value in column.to_pylist()]
