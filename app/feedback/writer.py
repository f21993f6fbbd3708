"""Logged rows on their way to the database. A prediction never waits for them."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from itertools import chain

from sqlalchemy import Connection, delete, select, update

from separatrix.app.errors import as_service_error
from separatrix.app.feedback.tallies import Tally
from separatrix.app.inference.capture import ROWS_AT_ONCE, Entry, Parcel
from separatrix.app.settings import MB, Settings
from separatrix.app.store.database import Database, now
from separatrix.app.store.schema import early_outcomes, erasures, logs, predictions

log = logging.getLogger(__name__)

FLUSH_SECONDS = 0.25
LATEST_SECONDS = 3600
"""A row that is not written by this age never is."""
_ROWS_PER_STATEMENT = 100


class LogWriter:
    def __init__(
        self, database: Database, settings: Settings, on_drop: Callable[[str, int], None]
    ) -> None:
        self._database, self._on_drop = database, on_drop
        self._room = settings.log_buffer_mb * MB
        self._waiting: deque[Parcel] = deque()
        self._dropped: Counter[tuple[str, int]] = Counter()
        self._changing, self._flushing = threading.Lock(), threading.Lock()

    def add(self, parcel: Parcel) -> None:
        with self._changing:
            if parcel.content and parcel.size <= self._room:
                self._room -= parcel.size
                self._waiting.append(parcel)
                return
        parcel.discard()
        self._drop(parcel.name, parcel.salt, parcel.rows)

    def flush(self) -> None:
        """Write all that was added before the call, or count it as dropped."""
        with self._flushing:
            with self._changing:
                parcels, self._waiting = self._waiting, deque()
            by_log: dict[tuple[str, int], list[Parcel]] = {key: [] for key in self._dropped.copy()}
            for parcel in parcels:
                by_log.setdefault((parcel.name, parcel.salt), []).append(parcel)
            for (name, salt), own in by_log.items():
                self._flush_log(name, salt, own)

    def _flush_log(self, name: str, salt: int, parcels: list[Parcel]) -> None:
        left = sum(parcel.rows for parcel in parcels)
        try:
            for entries in _joined(parcels):
                self._write(name, salt, entries)
                left -= len(entries)
        except Exception as error:
            if left:
                log.warning(
                    "%d rows of %s were not logged: %s", left, name, as_service_error(error)
                )
                self._drop(name, salt, left)
        for parcel in parcels:
            parcel.discard()
        with self._changing:
            self._room += sum(parcel.size for parcel in parcels)

    def _drop(self, name: str, salt: int, rows: int) -> None:
        with self._changing:
            self._dropped[name, salt] += rows
        self._on_drop(name, rows)

    def _write(self, name: str, salt: int, entries: list[Entry]) -> None:
        dropped, is_ours = self._dropped[name, salt], {"name": name, "salt": salt}
        if not (entries or dropped):
            return
        if entries and entries[0].created_at < time.time() - LATEST_SECONDS:
            raise TimeoutError("they waited for too long")
        with self._database.writing() as connection:
            counted = update(logs).filter_by(**is_ours).values(dropped=logs.c.dropped + dropped)
            # Otherwise the log was turned off while these rows waited.
            if connection.execute(counted).rowcount and entries:
                _insert(connection, name, _not_erased(connection, name, entries))
        with self._changing:
            self._dropped -= Counter({(name, salt): dropped})


def _joined(parcels: list[Parcel]) -> Iterator[list[Entry]]:
    """Lists that are each worth a transaction. The last may be empty."""
    joined: list[Entry] = []
    for entries in chain.from_iterable(parcel.lists() for parcel in parcels):
        joined += entries
        if len(joined) >= ROWS_AT_ONCE:
            yield joined
            joined = []
    yield joined


def _not_erased(connection: Connection, name: str, entries: list[Entry]) -> list[Entry]:
    """An erasure also covers the rows that were then waiting, on any worker."""
    query = select(erasures.c.subject, erasures.c.created_at).filter_by(name=name)
    since = erasures.c.created_at >= min(each.created_at for each in entries) - LATEST_SECONDS
    if not (erased := {row[0]: row[1] for row in connection.execute(query.where(since))}):
        return entries
    return [
        e for e in entries if e.id not in erased and e.created_at > erased.get(str(e.digest), 0)
    ]


def _insert(connection: Connection, name: str, entries: list[Entry]) -> None:
    if not entries:
        return
    # Many rows to a statement, since the driver would wait for the interpreter's lock after each.
    mark = "?" if connection.dialect.paramstyle == "qmark" else "%s"
    columns = ", ".join(f'"{column}"' for column in Entry._fields)
    values = f"({', '.join([mark] * len(Entry._fields))})"
    for start in range(0, len(entries), _ROWS_PER_STATEMENT):
        some = entries[start : start + _ROWS_PER_STATEMENT]
        statement = f"INSERT INTO predictions ({columns}) VALUES {', '.join([values] * len(some))}"
        connection.exec_driver_sql(statement, tuple(chain.from_iterable(some)))
    ids = {each.id for each in entries}
    near = select(early_outcomes).where(
        early_outcomes.c.id >= min(ids), early_outcomes.c.id <= max(ids)
    )
    early = {r.id: r.label for r in connection.execute(near.filter_by(name=name)) if r.id in ids}
    for own, label in early.items():
        row = {"name": name, "id": own}
        labelled = {"label": label, "labelled_at": now(connection)}
        connection.execute(update(predictions).filter_by(**row).values(labelled))
        connection.execute(delete(early_outcomes).filter_by(**row))
    tally = Tally()
    for each in entries:
        tally.add(each, early.get(each.id))
    tally.save(connection, name)
