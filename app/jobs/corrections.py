"""Making a model's corrected labels part of its table, as a new revision of the data set."""

from separatrix.app.store.revision import Revision
from separatrix.app.store.store import Store
from separatrix.app.store.tables import files_of
from separatrix.models.tables.append import PartFile
from separatrix.models.tables.corrections import Corrections
from separatrix.schemas.records import TableSummary


def with_corrections(store: Store, model: str, table: Revision, dataset: str) -> Revision:
    """`table` itself if it has them all. A new revision goes in the data set `dataset`."""
    if not (wanted := store.corrections.bearing_on(model, table)):
        return table
    made = (part.corrections for part in reversed(files_of(table, store.blobs).parts))
    if next(filter(None, made), None) == wanted:
        return table
    about = store.datasets.get(table.name, table.number)
    with store.scratch.as_file(Corrections(corrections=wanted).model_dump_json().encode()) as file:
        summary = TableSummary.model_validate(dict(about))
        return store.datasets.append(dataset, table, PartFile(file), summary, model)
