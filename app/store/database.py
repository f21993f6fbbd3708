"""Connections, transactions and migrations."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path

from sqlalchemy import Connection, inspect, text
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from separatrix.app.errors import StartupError, StorageFullError, UnavailableError
from separatrix.app.settings import Settings
from separatrix.app.store.engines import DIALECTS, copy_sqlite, empty_sqlite_journal, open_engine
from separatrix.app.store.locks import locked
from separatrix.app.store.reserve import using_reserve
from separatrix.app.store.schema import REVISION, metadata


class Database:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._engine = open_engine(settings)
        self._dialect = DIALECTS[self._engine.dialect.name]
        # Switching a new SQLite file to WAL does not wait for other processes as transactions do.
        with locked(settings.data_dir), ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._migrate()
            on_failure.pop_all()

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one state of the database."""
        return self._transaction(self._dialect.read)

    @contextmanager
    def writing(self, *, essential: bool = False) -> Iterator[Connection]:
        """A transaction that is the only writer, so that it may read, decide and then write.

        An `essential` one is small, and must succeed on a full disk.
        """
        on_this_disk = not self._settings.database_url
        reserve = using_reserve(self._settings) if essential and on_this_disk else nullcontext()
        with reserve, self._transaction(self._dialect.write) as connection:
            yield connection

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
            found = _revision(connection)
        if found == REVISION:
            return
        if found and found > REVISION:
            raise StartupError("the database was written by a newer release; upgrade Separatrix")
        if found and not self._settings.database_url:
            file = self._settings.database_file
            copy_sqlite(file, file.with_name(f"{file.stem}-{found}.db"))
        # Imported late: most starts have nothing to migrate.
        from alembic import command
        from alembic.config import Config

        config = Config()
        scripts = str(Path(__file__).with_name("migrations"))
        config.set_main_option("script_location", scripts.replace("%", "%%"))
        with self.writing() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, REVISION)

    def drop_deleted_bytes(self) -> None:
        """SQLite overwrites what is deleted, but its write-ahead log has the earlier pages."""
        if not self._settings.database_url:
            empty_sqlite_journal(self._settings.database_file)

    def close(self) -> None:
        self._engine.dispose()


def _revision(connection: Connection) -> str | None:
    """None for a database that has none of our tables yet."""
    taken = {*inspect(connection).get_table_names()} & {"alembic_version", *metadata.tables}
    if not taken:
        return None
    if not taken >= {"alembic_version", "identity", "versions"}:
        raise StartupError(
            f"the database has another application's tables ({', '.join(sorted(taken))}); "
            "give Separatrix a database or a schema of its own"
        )
    return connection.execute(text("SELECT version_num FROM alembic_version")).scalar()


def now(connection: Connection) -> float:
    """Seconds since 1970 by the database's clock, the one that all hosts agree on."""
    return float(connection.exec_driver_sql(DIALECTS[connection.dialect.name].clock).scalar_one())
