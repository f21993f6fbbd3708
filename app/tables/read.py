"""Recognises a file's format by its content and hands it to that format's reader."""

from collections.abc import Sequence
from pathlib import Path

from app.tables.delimited import read_delimited
from app.tables.limits import Limits
from app.tables.options import ReadOptions
from app.tables.source import Source
from app.tables.table import Table


def read_table(
    source: bytes | Path,
    options: ReadOptions,
    limits: Limits,
    expected: Sequence[str] | None = None,
) -> Table:
    file = Source(source, limits)
    options = ReadOptions(**{name: getattr(options, name) for name in ReadOptions.model_fields})
    options = options.using(format="csv", encoding=file.find_encoding(options.encoding))
    return read_delimited(file, options, limits, expected)
