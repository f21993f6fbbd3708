"""A version's held-out predictions beside the rows of its stored table. It runs in a helper."""

from separatrix.app.inference.cache import model_cache
from separatrix.app.inference.evaluating import VersionAndData, read_stored
from separatrix.app.inference.model import ServedModel
from separatrix.app.settings import Settings
from separatrix.app.store.blobs import Blobs
from separatrix.app.store.revision import Revision
from separatrix.app.store.tables import files_of
from separatrix.models.artifact.held_out import held_out_rows, rows_as_csv, suspects
from separatrix.models.tables.append import row_names
from separatrix.models.tables.read import read_table
from separatrix.models.tables.table import Table
from separatrix.schemas.replies import HeldOutRows, Suspects


def held_out_text(chosen: VersionAndData, page: slice, as_csv: bool, settings: Settings) -> str:
    rows, total = held_out_rows(*_opened(chosen, settings), page)
    return rows_as_csv(rows) if as_csv else HeldOutRows(total=total, rows=rows).model_dump_json()


def suspects_text(
    chosen: VersionAndData, page: slice, corrected: dict[int, str], settings: Settings
) -> str:
    model, table = _opened(chosen, settings)
    found, total = suspects(model, table, page)
    classes = {str(label): label for label in model.card.classes}
    labels = {row + 1: classes.get(text, text) for row, text in corrected.items()}
    rows = [each.model_copy(update={"corrected": labels.get(each.row)}) for each in found]
    return Suspects(total=total, rows=rows).model_dump_json()


def names_at(stored: Revision, rows: list[int], settings: Settings) -> list[str]:
    """The lasting names of the rows at these positions."""
    files = files_of(stored, Blobs(settings))
    first = read_table(files.source, files.reading, settings.table_limits())
    names = row_names(first, files.parts)
    return [names[row] for row in rows]


def _opened(chosen: VersionAndData, settings: Settings) -> tuple[ServedModel, Table | None]:
    model = model_cache(settings).load(chosen.version)
    return model, read_stored(chosen.data, settings) if chosen.data else None
