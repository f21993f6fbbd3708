"""The list of files that this database has stored, which are the only ones that it may remove."""

import logging
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING

from sqlalchemy import bindparam, delete, exists, insert, select, update

from separatrix.app.errors import StorageFullError
from separatrix.app.store.database import Database, now
from separatrix.app.store.heartbeats import Heartbeats
from separatrix.app.store.schema import files, parts, versions

if TYPE_CHECKING:
    from separatrix.app.store.bucket import Bucket

log = logging.getLogger(__name__)

_REFERENCED = select(versions.c.blob_key).union(
    select(parts.c.blob_key),
    select(versions.c.encoder_key).where(versions.c.encoder_key.is_not(None)),
)


class FileList:
    """A row's `owner` names one copy of the database, so a clone does not own what it inherits.

    Rows with no owner, which a migration or an operator leaves, are adopted here.
    """

    def __init__(self, database: Database, owner: str) -> None:
        self._database = database
        self._owner = owner
        self._reported = 0
        with database.reading() as connection:
            unowned = connection.scalar(select(exists().where(files.c.owner.is_(None))))
        if unowned:
            with database.writing() as connection:
                connection.execute(update(files).filter_by(owner=None).values(owner=owner))

    def heartbeats(self, bucket: "Bucket", identity: str) -> Heartbeats:
        """They detect a copy of the database with the same `owner`, as after a disk snapshot."""
        return Heartbeats(self._database, bucket, identity)

    def add(self, keys: Collection[str]) -> None:
        """Call it before the files are written, so that a crash leaves none unlisted."""
        with self._database.writing() as connection:
            row = {"owner": self._owner, "created_at": now(connection)}
            connection.execute(delete(files).where(files.c.key.in_(keys)))
            connection.execute(insert(files), [row | {"key": key} for key in keys])

    def referenced(self) -> set[str]:
        with self._database.reading() as connection:
            return set(connection.scalars(_REFERENCED))

    def removable(self, age: timedelta | None = None) -> list[str]:
        """This database's own files that no record points to, if they are at least so old."""
        unused = select(files).where(files.c.key.not_in(_REFERENCED))
        with self._database.reading() as connection:
            if age is not None:
                unused = unused.where(files.c.created_at <= now(connection) - age.total_seconds())
            rows = connection.execute(unused).all()
        own = [row.key for row in rows if row.owner == self._owner]
        if (inherited := len(rows) - len(own)) > self._reported:
            self._reported = inherited
            log.warning(
                "this database is a copy, so it leaves in place %d unused files of the original; "
                "see 'Restoring or cloning the database' in docs/guides/scaling.md",
                inherited,
            )
        return own

    def forget(self, keys: Collection[str]) -> None:
        """Take these off the list. On a full disk, that is left to the next sweep."""
        if keys:
            one = delete(files).where(files.c.key == bindparam("gone"))
            with suppress(StorageFullError), self._database.writing() as connection:
                connection.execute(one, [{"gone": key} for key in keys])
