"""All that differs between SQLite and PostgreSQL."""

import sqlite3
from dataclasses import dataclass

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from separatrix.app.errors import StartupError
from separatrix.app.extras import require_extra
from separatrix.app.settings import Settings

LOCK_WAIT_SECONDS = 30
CONNECT_SECONDS = 3
_WRITER_LOCK = int.from_bytes(b"separatr")
# Otherwise a replica that freezes during a write would block the others for ever. It is set for
# each transaction, since behind a pooler the session is shared with other clients.
_END_IF_IDLE = f"SET LOCAL idle_in_transaction_session_timeout = '{LOCK_WAIT_SECONDS}s'"
# A restore makes the table anew, and a clone the database or the server. A standby keeps all three.
_WHICH_COPY = """
SELECT concat_ws('-', system_identifier, oid, 'identity'::regclass::oid)
FROM pg_control_system(), pg_database WHERE datname = current_database()
"""


@dataclass(frozen=True)
class Dialect:
    """The statements that open each kind of transaction, and the one that tells the time."""

    read: str
    write: str
    clock: str


DIALECTS = {
    "sqlite": Dialect(
        read="BEGIN",
        write="BEGIN IMMEDIATE",
        clock="SELECT (julianday('now') - julianday('1970-01-01')) * 86400",
    ),
    # Writes are few and short, so PostgreSQL takes them one at a time too, and both behave alike.
    "postgresql": Dialect(
        read=f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; {_END_IF_IDLE}",
        write=f"{_END_IF_IDLE}; SELECT pg_advisory_xact_lock({_WRITER_LOCK})",
        clock="SELECT extract(epoch FROM clock_timestamp())",
    ),
}


def open_engine(settings: Settings) -> Engine:
    if settings.database_url:
        return _postgresql(settings.database_url.get_secret_value())
    url = URL.create("sqlite", database=str(settings.database_file))
    engine = create_engine(url, connect_args={"timeout": LOCK_WAIT_SECONDS})
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def name_of_copy(connection: Connection, settings: Settings) -> str:
    """Tells this database from a restored or cloned one that may share its files."""
    if settings.database_url:
        return str(connection.exec_driver_sql(_WHICH_COPY).scalar_one())
    if settings.storage_url:
        return f"{settings.database_file.resolve()}-{settings.database_file.stat().st_ino}"
    return "embedded"  # A copy of the folder has files of its own.


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    # The driver's own BEGIN comes too late to make a read-then-write safe; we send ours.
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _postgresql(text: str) -> Engine:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    # A stray @ would put part of the password in the host, and so in error messages.
    if not url or url.get_backend_name() not in ("postgresql", "postgres") or text.count("@") > 1:
        raise StartupError(
            "SEPARATRIX_DATABASE_URL must look like postgresql://user:password@host/database, "
            "with any special characters percent-encoded"
        )
    require_extra("postgres", "psycopg", "DATABASE_URL")
    return create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_pre_ping=True,
        pool_timeout=LOCK_WAIT_SECONDS,
        connect_args={
            "connect_timeout": CONNECT_SECONDS,
            "tcp_user_timeout": 10_000,
            # A prepared statement belongs to a session, which a pooler may swap at each commit.
            "prepare_threshold": None,
        },
    )
