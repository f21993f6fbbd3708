"""Copying one store into another that is empty: a backup, a restore, or a move."""

import pickle
from contextlib import closing

from sqlalchemy import delete, exists, insert, select

from separatrix.app.errors import ConflictError
from separatrix.app.settings import Settings
from separatrix.app.store.blobs import Blob, VersionBlob
from separatrix.app.store.schema import datasets, files, jobs, metadata, models, parts, versions
from separatrix.app.store.store import Store

ROWS_AT_ONCE = 1000


def copy_store(source: Settings, destination: Settings) -> int:
    """Copy one consistent state, even of a running service. Returns the number of versions."""
    source.require_existing_store()
    with closing(Store(source)) as original, closing(Store(destination)) as copy:
        return _copy(original, copy)


def _copy(source: Store, destination: Store) -> int:
    with destination.database.reading() as connection:
        if any(connection.scalar(select(exists(table))) for table in (models, datasets, jobs)):
            raise ConflictError("the destination already holds data; copy into an empty one")
    tables, batches = [table for table in metadata.sorted_tables if table is not files], []
    with (
        source.blobs.sweep_paused(),
        destination.blobs.sweep_paused(),
        destination.scratch.subfolder() as scratch,
        (scratch / "rows").open("w+b") as spool,  # A log may hold more rows than memory does.
    ):
        with source.database.reading() as connection:
            rows = {table: connection.execute(select(table)).all() for table in (versions, parts)}
            for table in tables:
                query = select(table).execution_options(yield_per=ROWS_AT_ONCE)
                for batch in connection.execute(query).partitions():
                    pickle.dump([row._asdict() for row in batch], spool)
                    batches.append(table)
        spool.seek(0)
        stored = {Blob.of(row): f"{row.name} version {row.version}" for row in rows[versions]}
        stored |= {Blob.of(row): f"revision {row.revision} of {row.name}" for row in rows[parts]}
        encoders = (VersionBlob.of(row).encoder for row in rows[versions])
        stored |= dict.fromkeys(filter(None, encoders), "a text encoder")
        for blob, what in stored.items():
            with destination.scratch.subfolder() as folder:
                destination.blobs.put_copy(source.blobs.fetch(blob, what), blob.key, folder)
        with destination.registry.transaction() as connection:
            for table in tables:
                connection.execute(delete(table))
            for table in batches:
                connection.execute(insert(table), pickle.load(spool))
    return len(rows[versions])
