"""Copying one store into another that is empty: a backup, a restore, or a move."""

from contextlib import closing

from sqlalchemy import delete, exists, insert, select

from separatrix.app.errors import ConflictError
from separatrix.app.settings import Settings
from separatrix.app.store.blobs import Blob
from separatrix.app.store.schema import datasets, files, jobs, metadata, models, parts, versions
from separatrix.app.store.store import Store


def copy_store(source: Settings, destination: Settings) -> int:
    """Copy one consistent state, even of a running service. Returns the number of versions."""
    source.require_existing_store()
    with closing(Store(source)) as original, closing(Store(destination)) as copy:
        return _copy(original, copy)


def _copy(source: Store, destination: Store) -> int:
    with destination.database.reading() as connection:
        if any(connection.scalar(select(exists(table))) for table in (models, datasets, jobs)):
            raise ConflictError("the destination already holds data; copy into an empty one")
    with source.blobs.sweep_paused(), destination.blobs.sweep_paused():
        with source.database.reading() as connection:
            tables = [table for table in metadata.sorted_tables if table is not files]
            rows = {table: connection.execute(select(table)).all() for table in tables}
        stored = {Blob.of(row): f"{row.name} version {row.version}" for row in rows[versions]}
        stored |= {Blob.of(row): f"revision {row.revision} of {row.name}" for row in rows[parts]}
        for blob, what in stored.items():
            with destination.scratch.subfolder() as folder:
                destination.blobs.put_copy(source.blobs.fetch(blob, what), blob.key, folder)
        with destination.registry.transaction() as connection:
            for table, records in rows.items():
                connection.execute(delete(table))
                if records:
                    connection.execute(insert(table), [row._asdict() for row in records])
    return len(rows[versions])
