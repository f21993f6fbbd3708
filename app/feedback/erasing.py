"""Erasing a person's rows: from a model's log, and from the tables that retrainings put them in.

The files of outcomes are written anew first. One transaction then takes them into use and deletes
the logged rows, so a crash leaves all of it done or none.
"""

import asyncio
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from separatrix.app.feedback.log import delete_rows, has_key, require_key, version_of
from separatrix.app.inference.capture import as_key, digest_of
from separatrix.app.store.blobs import Blob
from separatrix.app.store.database import now
from separatrix.app.store.datasets import replace_file
from separatrix.app.store.jobs import restart_jobs_with
from separatrix.app.store.registry import require_model
from separatrix.app.store.schema import (
    corrections,
    early_outcomes,
    erasures,
    logs,
    parts,
    predictions,
    taken_outcomes,
)
from separatrix.app.store.store import Store
from separatrix.app.workers.pool import ProcessPool
from separatrix.models.errors import InvalidInputError
from separatrix.models.tables.append import PartFile, erase_rows
from separatrix.models.tables.corrections import outcome_row_name
from separatrix.schemas.feedback import Erased, RowChoice


@dataclass(frozen=True)
class _Copies:
    """The chosen rows that retrainings took, and the files that may hold them."""

    ids: set[str]
    files: dict[Blob, str | None]
    """Each with the name of its key column."""


class Eraser:
    def __init__(self, store: Store, helpers: ProcessPool) -> None:
        self._store, self._helpers = store, helpers
        self._turn = asyncio.Lock()  # Two at once would make each other start again.

    async def erase(self, name: str, choice: RowChoice) -> Erased:
        """It works with the log off too, since a retraining may have taken the rows before."""
        if (choice.prediction_id is None) == (choice.key is None):
            raise InvalidInputError.at(["key"], "give either prediction_id or key")
        async with self._turn, self._store.blobs.kept():
            while (erased := await self._attempt(name, choice)) is None:
                pass
        await asyncio.to_thread(self._store.sweep_local)
        await asyncio.to_thread(self._store.database.drop_deleted_bytes)
        return Erased(erased=len(erased))

    async def _attempt(self, name: str, choice: RowChoice) -> set[str] | None:
        """The erased rows' IDs, or None if a retraining or another erasure got in between."""
        copies = await asyncio.to_thread(self._find, name, choice)
        with self._store.scratch.subfolder() as folder:
            emptied, rewritten = set[str](), dict[Blob, Path]()
            for blob, key in copies.files.items():
                path = await asyncio.to_thread(self._store.blobs.fetch, blob, "a table of outcomes")
                work = partial(erase_rows, PartFile(path, key), copies.ids, folder / blob.key)
                if found := await self._helpers.run(work):
                    emptied |= found
                    rewritten[blob] = folder / blob.key
            logged = await asyncio.to_thread(self._commit, name, choice, copies, rewritten)
        return None if logged is None else emptied.union(logged)

    def _find(self, name: str, choice: RowChoice) -> _Copies:
        with self._store.database.reading() as connection:
            return _copies(connection, name, choice)

    def _commit(
        self, name: str, choice: RowChoice, copies: _Copies, rewritten: dict[Blob, Path]
    ) -> list[str] | None:
        store, files = self._store, list(rewritten.values())
        with (
            store.blobs.adding(files) as blobs,
            store.database.writing(essential=True) as connection,
        ):
            if _copies(connection, name, choice) != copies:
                return None
            logged = _erase_from_log(connection, name, choice)
            if choice.key is not None and not (logged or copies.ids):
                require_key(version_of(connection, name))
            # This stops a retraining that has read the rows and has yet to store them.
            withdrawn = update(taken_outcomes).where(_is_taken(name, choice))
            connection.execute(withdrawn.values(withdrawn_at=now(connection)))
            corrected = corrections.c.row_name.in_(map(outcome_row_name, copies.ids))
            connection.execute(delete(corrections).where(corrected))
            for old, new in zip(rewritten, blobs, strict=True):
                replace_file(connection, old, new)
                for parsed in restart_jobs_with(connection, old, new):
                    store.scratch.discard_parsed_table(parsed)
        return logged


def _digest(choice: RowChoice) -> int:
    return digest_of(as_key(choice.key) or "")


def _is_taken(name: str, choice: RowChoice) -> ColumnElement[bool]:
    row = taken_outcomes.c
    chosen = row.id == choice.prediction_id if choice.key is None else row.digest == _digest(choice)
    return (row.name == name) & chosen


def _copies(connection: Connection, name: str, choice: RowChoice) -> _Copies:
    """Looks at every model's files, since one model may have been trained on another's table."""
    require_model(connection, name)
    taken = _is_taken(name, choice)
    since = select(func.min(taken_outcomes.c.taken_at)).where(taken).scalar_subquery()
    later = connection.execute(select(parts).where(parts.c.outcomes_at >= since))
    files = {Blob.of(row): row.key_column for row in later}
    return _Copies(set(connection.scalars(select(taken_outcomes.c.id).where(taken))), files)


def _erase_from_log(connection: Connection, name: str, choice: RowChoice) -> list[str]:
    """Delete the rows, and leave a note so that workers drop any that they have yet to write."""
    if choice.key is None:
        subject, which = str(choice.prediction_id), predictions.c.id == choice.prediction_id
    else:
        subject, which = str(_digest(choice)), has_key(str(choice.key))
    ids, moment = delete_rows(connection, name, which), now(connection)
    if connection.execute(select(logs).filter_by(name=name)).first():
        for each in (subject, *ids):
            connection.execute(delete(erasures).filter_by(name=name, subject=each))
            connection.execute(insert(erasures).values(name=name, subject=each, created_at=moment))
        connection.execute(delete(early_outcomes).filter_by(name=name, id=subject))
    return ids
