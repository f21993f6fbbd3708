"""Connections, transactions and migrations."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlalchemy import Connection, inspect, text
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from app.errors import StartupError, StorageFullError, UnavailableError
from app.settings import Settings
from app.store.engines import DIALECTS, open_engine
from app.store.locks import locked
from app.store.schema import REVISION


class Database:
    def __init__(self, settings: Settings) -> None:
        self._engine = open_engine(settings)
        self._dialect = DIALECTS[self._engine.dialect.name]
        # Switching a new SQLite file to WAL does not wait for other processes as transactions do.
        with locked(settings.data_dir):
            self._migrate()

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one state of the database."""
        return self._transaction(self._dialect.read)

    def writing(self) -> AbstractContextManager[Connection]:
        """A transaction that is the only writer, so that it may read, decide and then write."""
        return self._transaction(self._dialect.write)

    @contextmanager
    def _transaction(self, opening: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(opening)
                yield connection
        except IntegrityError:
            raise
        except PoolTimeoutError:
            raise UnavailableError("the database is unavailable: no connection is free") from None
        except DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            if "disk is full" in cause or "No space left" in cause:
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


def now(connection: Connection) -> float:
    """Seconds since 1970 by the database's clock, the one that all hosts agree on."""
    return float(connection.exec_driver_sql(DIALECTS[connection.dialect.name].clock).scalar_one())
