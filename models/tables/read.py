"""Recognises a file's format by its content and hands it to that format's reader."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import Notice
from separatrix.models.tables.columns import SHARED_GAPS
from separatrix.models.tables.formats.arff import looks_like_arff, read_arff
from separatrix.models.tables.formats.delimited import read_delimited
from separatrix.models.tables.formats.libsvm import looks_like_libsvm, read_libsvm
from separatrix.models.tables.formats.parquet import read_parquet
from separatrix.models.tables.formats.records import json_format, read_json
from separatrix.models.tables.formats.workbook import read_workbook
from separatrix.models.tables.inference import given_mark
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.options import Format, ReadOptions
from separatrix.models.tables.source import Source
from separatrix.models.tables.table import Table

Reader = Callable[[Source, ReadOptions, Limits, Sequence[str] | None], Table]

READERS: dict[Format, Reader] = {
    "csv": read_delimited,
    "xlsx": read_workbook,
    "xls": read_workbook,
    "json": read_json,
    "jsonl": read_json,
    "arff": read_arff,
    "libsvm": read_libsvm,
    "parquet": read_parquet,
}
SIGNATURES: dict[bytes, Format] = {
    b"PK\x03\x04": "xlsx",
    b"\xd0\xcf\x11\xe0": "xls",
    b"PAR1\x15": "parquet",
}
NOT_TABLES = {
    b"%pdf-": "a PDF",
    b"\x89png": "an image",
    b"\xff\xd8\xff": "an image",
    b"<!doctype": "a web page",
    b"<html": "a web page",
    b"<?xml": "XML",
    b"\xfd7zxz": "an xz archive",
    b"bzh91ay": "a bzip2 archive",
    b"sqlite format": "a database",
}
SNIFFED_CHARACTERS = 1 << 18


def read_table(
    source: bytes | Path,
    options: ReadOptions | None = None,
    limits: Limits | None = None,
    expected: Sequence[str] | None = None,
) -> Table:
    """Reads a table in any of the supported formats, which is recognised by its content.

    Args:
        source: The file's bytes, or its path. A file must outlive `Table.typed_rows`.
        options: What to use instead of the reader's guesses.
        limits: The sizes past which the file is refused.
        expected: A model's column names, which help to tell a header from data.

    Raises:
        InvalidInputError: The file is broken or ambiguous. The message gives the line and the fix.
        TooLargeError: The file is past one of the limits.

    Example:
        >>> table = read_table(b"size;kind\\n1,5;tea\\n2;coffee\\n")
        >>> [(column.name, column.kind) for column in table.columns]
        [('size', 'number'), ('kind', 'text')]
    """
    options, limits = options or ReadOptions(), limits or Limits()
    # A request that inherits the options has fields that `Table.reading` must not repeat.
    options = ReadOptions(**{name: getattr(options, name) for name in ReadOptions.model_fields})
    given_mark(options)
    table = _read(Source(source, limits), options, limits, expected)
    if expected or table.reading.format == "arff":  # The model or the file says what a gap is.
        table = replace(table, notices=[n for n in table.notices if n.code != SHARED_GAPS])
    return replace(table, columns=[c.with_gaps_at(options.missing_values) for c in table.columns])


def _read(
    file: Source, options: ReadOptions, limits: Limits, expected: Sequence[str] | None
) -> Table:
    found = options.format or _binary_format(file)
    if found is not None and found in SIGNATURES.values():
        if file.packed:
            raise InvalidInputError(f"gzip is read only around text; unpack this {found} file")
        return READERS[found](file, options.using(format=found), limits, expected)

    file.choose_encoding(options.encoding)
    encoding = file.encoding
    found = found or _text_format(file.start(SNIFFED_CHARACTERS), options)
    table = READERS[found](file, options.using(format=found, encoding=encoding), limits, expected)
    if encoding == "cp1252" and not options.encoding:
        message = (
            "the file is not UTF-8 and was read as cp1252; if letters look wrong, set encoding"
        )
        table.notices.insert(0, Notice(code="encoding", message=message))
    return table


def _binary_format(file: Source) -> Format | None:
    head = file.head(64)
    for signature, kind in NOT_TABLES.items():
        if head.lstrip().lower().startswith(signature):
            raise InvalidInputError(f"the file is {kind}, not a table; export it as CSV or xlsx")
    return next((name for start, name in SIGNATURES.items() if head.startswith(start)), None)


def _text_format(start: str, options: ReadOptions) -> Format:
    if options.separator:
        return "csv"
    if looks_like_arff(start):
        return "arff"
    return json_format(start) or ("libsvm" if looks_like_libsvm(start) else "csv")
