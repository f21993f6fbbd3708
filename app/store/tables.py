"""Reading a stored table, with no database."""

from dataclasses import dataclass
from pathlib import Path

from separatrix.app.store.blobs import Blobs
from separatrix.app.store.revision import Revision
from separatrix.models.tables.append import PartFile, with_parts
from separatrix.models.tables.export import ExportFormat, export_table
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.read import read_table
from separatrix.models.tables.table import Table
from separatrix.models.training.subset import without_erased


@dataclass(frozen=True)
class TableFiles:
    """A file, how to read it, and what has been appended. Parts need PyArrow, and so a helper."""

    source: bytes | Path
    reading: ReadOptions
    parts: tuple[PartFile, ...] = ()

    def read(self, limits: Limits) -> Table:
        return without_erased(self.read_in_place(limits))

    def read_in_place(self, limits: Limits) -> Table:
        """Each row is where versions and corrections expect it, and so an erased one is empty."""
        return with_parts(read_table(self.source, self.reading, limits), self.parts, limits)


def export(files: TableFiles, kind: ExportFormat, limits: Limits, save_as: Path) -> None:
    table = files.read(limits)
    limits.check_shape(table.n_rows, len(table.columns))  # A sparse table is written whole.
    export_table(table, kind, save_as)


def files_of(stored: Revision, blobs: Blobs) -> TableFiles:
    first, *parts = (PartFile(blobs.fetch(p.blob, str(stored)), p.key) for p in stored.parts)
    return TableFiles(first.path, ReadOptions.model_validate(stored.reading), tuple(parts))
