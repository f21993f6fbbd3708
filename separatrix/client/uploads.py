"""Whatever a caller gives as a table, as a file to send."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from separatrix.client.transport import Upload
from separatrix.model import frames


@contextmanager
def as_upload(data: Any) -> Iterator[Upload | None]:
    if data is None or isinstance(data, bytes):
        yield None if data is None else ("upload", data)
    elif isinstance(data, str | PathLike):
        with Path(data).open("rb") as file:
            yield Path(data).name, file
    elif frames.library_of(data):
        yield as_parquet(frames.to_arrow(data))
    else:
        yield "upload", frames.to_file(data)


def as_parquet(table: Any) -> Upload:
    """Parquet keeps the types of an Arrow table's columns."""
    import pyarrow.parquet

    file = io.BytesIO()
    pyarrow.parquet.write_table(table, file)
    return "upload", file.getvalue()
