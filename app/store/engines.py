"""All that differs between SQLite and PostgreSQL."""

import re
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from separatrix.app.errors import StartupError
from separatrix.app.settings import Settings, require_extra

LOCK_WAIT_SECONDS = 30
CONNECT_SECONDS = 3
# The first with RETURNING and DROP COLUMN.
OLDEST_SQLITE = (3, 35)
# The types of file system whose files are on another machine, as `mount` names them.
_REMOTE = re.compile(
    r"nfs\d?|cifs|smb(3|fs)|afpfs|webdav|ceph|lustre"
    r"|fuse\.(ceph-fuse|glusterfs|sshfs|s3fs|gcsfuse|rclone)"
)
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
    _require_safe_sqlite(settings)
    url = URL.create("sqlite", database=str(settings.database_file))
    engine = create_engine(url, connect_args={"timeout": LOCK_WAIT_SECONDS})
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _require_safe_sqlite(settings: Settings) -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise StartupError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and Separatrix needs 3.35 or newer; "
            "use a newer Python build or the Docker image, or set SEPARATRIX_DATABASE_URL"
        )
    folder = settings.data_dir.resolve()
    mounts = {Path(each.mountpoint): each.fstype for each in psutil.disk_partitions(all=True)}
    kind = next((mounts[path] for path in (folder, *folder.parents) if path in mounts), "")
    if _REMOTE.fullmatch(kind) and not settings.allow_network_folder:
        raise StartupError(
            f"the data folder {folder} is on a network file system ({kind}), where SQLite can be "
            "corrupted; use a local disk or SEPARATRIX_DATABASE_URL, or set "
            "SEPARATRIX_ALLOW_NETWORK_FOLDER=true if only one machine will ever open it"
        )


def copy_sqlite(source: Path, destination: Path) -> None:
    """A whole copy, with what is still in the write-ahead log, or none."""
    partial = destination.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    try:
        with (
            closing(sqlite3.connect(source, timeout=LOCK_WAIT_SECONDS)) as original,
            closing(sqlite3.connect(partial)) as copy,
        ):
            original.backup(copy)
        partial.replace(destination)
    except sqlite3.Error as error:
        partial.unlink(missing_ok=True)
        raise StartupError(
            f"the database was not migrated, since it cannot be copied to {destination}: {error}"
        ) from None


def empty_sqlite_journal(file: Path) -> None:
    """It waits only briefly for readers, such as a backup, since writers wait for it in turn."""
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(file, timeout=2)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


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
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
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
    defaults = {"connect_timeout": str(CONNECT_SECONDS), "tcp_user_timeout": "10000"}
    return create_engine(
        url.set(drivername="postgresql+psycopg", query={**defaults, **url.query}),
        pool_pre_ping=True,
        pool_timeout=LOCK_WAIT_SECONDS,
        # A prepared statement belongs to a session, which a pooler may swap at each commit.
        connect_args={"prepare_threshold": None},
    )
