"""Connections, transactions and migrations."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event, inspect, text
from sqlalchemy.exc import DBAPIError, IntegrityError

from app.errors import StartupError, StorageFullError, UnavailableError
from app.settings import Settings
from app.store.locks import locked
from app.store.schema import REVISION

LOCK_WAIT_SECONDS = 30


class Database:
    def __init__(self, settings: Settings) -> None:
        path = settings.database_file
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)), connect_args={"timeout": LOCK_WAIT_SECONDS}
        )
        event.listen(self._engine, "connect", _configure_sqlite)
        # Switching a new file to WAL does not wait for other processes as transactions do.
        with locked(path.parent):
            self._migrate()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A transaction that sees one state of the database."""
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that is the only writer, so that it may read, decide and then write."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    @contextmanager
    def _transaction(self, opening: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(opening)
                yield connection
        except IntegrityError:
            raise
        except DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            if "disk is full" in cause:
                raise StorageFullError("the database's disk is full; free some space") from error
            raise UnavailableError(f"the database is unavailable: {cause}") from error

    def _migrate(self) -> None:
        with self.reading() as connection:
            found = None
            if inspect(connection).has_table("alembic_version"):
                found = connection.scalar(text("SELECT version_num FROM alembic_version"))
        if found == REVISION:
            return
        if found and found > REVISION:
            raise StartupError("the database was written by a newer release; upgrade Separatrix")
        # Imported late: most starts have nothing to migrate.
        from alembic import command
        from alembic.config import Config

        config = Config()
        scripts = str(Path(__file__).with_name("migrations"))
        config.set_main_option("script_location", scripts.replace("%", "%%"))
        with self.writing() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, REVISION)

    def close(self) -> None:
        self._engine.dispose()


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    # The driver's own BEGIN comes too late to make a read-then-write safe; we send ours.
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def now(connection: Connection) -> float:
    """The time by the database's clock, in seconds since 1970."""
    return time.time()
