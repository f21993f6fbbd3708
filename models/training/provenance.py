"""What a card records so that a training can be traced: the data's checksum, and the software."""

import hashlib
import json
import platform
from collections.abc import Iterator
from importlib.metadata import version
from os import PathLike
from pathlib import Path

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.columns.origin import Checksum
from separatrix.models.tables.table import Column, Table
from separatrix.version import __version__


def software_versions(*, with_encoder: bool) -> dict[str, str]:
    """Of all that can sway a model: by reading the table, encoding it, or doing arithmetic."""
    packages = ["numpy", "pyarrow", *["onnxruntime", "tokenizers"] * with_encoder]
    own = {"separatrix": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in packages}


def checksum_of(data: Table | bytes | str | PathLike[str]) -> Checksum:
    """A file's is what `sha256sum` prints. A table's is the same whichever library held it."""
    if isinstance(data, bytes):
        return Checksum(sha256=hashlib.sha256(data).hexdigest(), of="file")
    if not isinstance(data, Table):
        with Path(data).open("rb") as file:
            return Checksum(sha256=hashlib.file_digest(file, "sha256").hexdigest(), of="file")
    digest = hashlib.sha256()
    for column in data.columns:
        for part in _content(column):
            digest.update(len(part).to_bytes(8) + part)
    return Checksum(sha256=digest.hexdigest(), of="cells")


def _content(column: Column) -> Iterator[bytes]:
    yield json.dumps([column.name, column.unit]).encode()
    if column.sparse:
        matrix = column.sparse.matrix
        yield json.dumps(column.sparse.names).encode()
        yield from (np.asarray(part, "<i8").tobytes() for part in (matrix.counts, matrix.indices))
        yield _float_bytes(matrix.data)
    elif column.kind == "number":
        yield _float_bytes(column.numbers()[0])
    else:
        # A categorical column lists its values in an order of its own, and may list unused ones.
        text = column.text()
        used = sorted(np.unique(text.codes[text.codes >= 0]).tolist(), key=text.values.__getitem__)
        ranks = np.full(len(text.values) + 1, -1, "<i8")
        ranks[used] = np.arange(len(used))
        yield json.dumps([text.values[code] for code in used]).encode()
        yield ranks[text.codes].tobytes()


def _float_bytes(values: Floats) -> bytes:
    """NaN has many bit patterns, so every gap is given the same one."""
    return np.where(np.isnan(values), np.nan, values).astype("<f8").tobytes()
