"""A body or a file, in memory or on disk, and whether reading it is work for a helper process."""

from pathlib import Path

from separatrix.models.tables.formats.libsvm import looks_like_libsvm
from separatrix.models.tables.sparse import MAX_SEPARATE_COLUMNS

LIGHT_BYTES = 256 * 1024
_LIGHT_CELLS = 4_000_000
# gzip, zip (xlsx), OLE (xls) and Parquet: a small one may unpack to anything.
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1")


def bytes_of(content: bytes | Path) -> bytes:
    return content if isinstance(content, bytes) else content.read_bytes()


def is_heavy(file: bytes | Path) -> bool:
    if (len(file) if isinstance(file, bytes) else file.stat().st_size) > LIGHT_BYTES:
        return True
    content = bytes_of(file)
    return content.startswith(_PACKED) or _may_fill_many_cells(content)


def _may_fill_many_cells(content: bytes) -> bool:
    """JSON, ARFF and LIBSVM may leave out a row's empty cells, which reading then fills in."""
    # In the first two, a brace starts each such row, and a colon or an @ names each column.
    if content.count(b"{") * (content.count(b":") + content.count(b"@")) > _LIGHT_CELLS:
        return True
    is_long = content.count(b"\n") * MAX_SEPARATE_COLUMNS > _LIGHT_CELLS
    return is_long and b":" in content and looks_like_libsvm(content.decode("latin-1"))
