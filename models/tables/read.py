"""Recognises a file's format by its content and hands it to that format's reader."""

import codecs
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import Notice, setting
from separatrix.models.tables.formats.arff import looks_like_arff, read_arff
from separatrix.models.tables.formats.delimited import read_delimited
from separatrix.models.tables.formats.libsvm import looks_like_libsvm, read_libsvm
from separatrix.models.tables.formats.parquet import read_parquet
from separatrix.models.tables.formats.records import json_format, read_json
from separatrix.models.tables.formats.workbook import read_workbook
from separatrix.models.tables.inference import given_mark
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.nested import with_lists_spread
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
# By how a file starts: what it is, and how to get a table out of it.
EXPORT = "export it as CSV or xlsx"
NOT_TABLES = {
    rb"%PDF-": f"a PDF, not a table; {EXPORT}",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|(<[?!][^>]*+>\s*+)*+<svg\b": (
        f"an image, not a table; {EXPORT}"
    ),
    rb"(?i)<!doctype|<html": f"a web page, not a table; {EXPORT}",
    rb"<\?xml": f"XML, not a table; {EXPORT}",
    rb"\xfd7zXZ": "an xz archive; unpack it first",
    rb"BZh\d1AY": "a bzip2 archive; unpack it first",
    rb"SQLite format": f"a database, not a table; {EXPORT}",
    rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\0": "a Stata data set; save it with export delimited",
    rb"\$FL[23]@": "an SPSS data set; save it as CSV with File > Export",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB": "a SAS data set; use PROC EXPORT for a CSV",
}
SNIFFED_CHARACTERS = 1 << 18


def read_table(
    source: bytes | str | PathLike[str],
    options: ReadOptions | None = None,
    limits: Limits | None = None,
    expected: Sequence[str] | None = None,
    keep_uneven: bool = False,
) -> Table:
    """Reads a table in any of the supported formats, which is recognised by its content.

    Args:
        source: The file's bytes, or its path. A file must outlive `Table.typed_rows`.
        options: What to use instead of the reader's guesses.
        limits: The sizes past which the file is refused.
        expected: A model's column names, which help to tell a header from data.
        keep_uneven: With `expected`, whether a row with too few or too many fields is listed in
            `Table.uneven`, and does not stop the reading.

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
    content = source if isinstance(source, bytes) else Path(source)
    table = _read(Source(content, limits), options, limits, expected)
    if table.uneven and not keep_uneven:
        raise next(iter(table.uneven.values()))
    if not table.sparse and table.reading.format != "parquet":
        table = with_lists_spread(table, limits, expected)
    if expected or table.reading.format == "arff":  # The model or the file says what a gap is.
        table = replace(table, notices=[n for n in table.notices if n.code != "shared_gaps"])
    return replace(table, columns=[c.with_gaps_at(options.missing_values) for c in table.columns])


def _read(
    file: Source, options: ReadOptions, limits: Limits, expected: Sequence[str] | None
) -> Table:
    found = options.format or _binary_format(file)
    if found is not None and found in SIGNATURES.values():
        return READERS[found](file, options.using(format=found), limits, expected)

    file.choose_encoding(options.encoding)
    encoding = file.encoding
    found = found or _text_format(file.start(SNIFFED_CHARACTERS), options)
    table = READERS[found](file, options.using(format=found, encoding=encoding), limits, expected)
    if not (options.encoding or encoding.startswith("utf")):
        cause = f"the file is not UTF-8 and was read as {encoding}"
        remedy = setting("encoding", None, "if letters look wrong")
        table.notices.insert(0, Notice.of("encoding", cause, remedy, encoding=encoding))
    return table


def _binary_format(file: Source) -> Format | None:
    head = file.head(1024)
    for signature, kind in NOT_TABLES.items():
        if re.match(signature, head.removeprefix(codecs.BOM_UTF8).lstrip(), re.DOTALL):
            raise InvalidInputError(f"the file is {kind}")
    return next((name for start, name in SIGNATURES.items() if head.startswith(start)), None)


def _text_format(start: str, options: ReadOptions) -> Format:
    if options.separator:
        return "csv"
    if looks_like_arff(start):
        return "arff"
    return json_format(start) or ("libsvm" if looks_like_libsvm(start) else "csv")
