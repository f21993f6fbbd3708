"""Counts of recent input, which every worker adds to. No feature value is stored.

A row holds a minute. After a day it is added to the row of its day's first minute.
"""

import zlib
from collections.abc import Mapping

import numpy as np
from sqlalchemy import Connection, delete, exists, insert, select

from separatrix.app.store.database import Database, now
from separatrix.app.store.registry import is_version
from separatrix.app.store.schema import latest_batches, traffic
from separatrix.models.arrays import Indices

PERIOD_SECONDS = 60
DAY_MINUTES = 24 * 60
KEPT_MINUTES = 90 * DAY_MINUTES

Counts = Mapping[tuple[str, int], Indices]
"""By model and version."""


class Traffic:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, counts: Counts, batches: Counts | None = None) -> None:
        """`batches` has the counts of each version's latest large request."""
        with self._database.writing() as connection:
            moment = now(connection)
            period = int(moment // PERIOD_SECONDS)
            _roll_up(connection, period)
            for (name, version), added in counts.items():
                if not connection.scalar(select(exists().where(is_version(name, version)))):
                    continue
                _add(connection, name, version, period, added)
                if batches and (name, version) in batches:
                    key = {"name": name, "version": version}
                    row = key | {"counts": _packed(batches[name, version]), "created_at": moment}
                    connection.execute(delete(latest_batches).filter_by(**key))
                    connection.execute(insert(latest_batches).values(row))

    def recent(self, name: str, version: int, minutes: int) -> Indices | None:
        """A window of over a day starts with the whole of its first day."""
        with self._database.reading() as connection:
            first = int(now(connection) // PERIOD_SECONDS) - minutes
            first -= first % DAY_MINUTES if minutes > DAY_MINUTES else 0
            query = select(traffic.c.counts).filter_by(name=name, version=version)
            parts = map(_unpacked, connection.scalars(query.where(traffic.c.period >= first)))
            total = next(parts, None)
            return None if total is None else sum(parts, total)

    def latest_batch(self, name: str, version: int) -> tuple[float, Indices] | None:
        """When it was counted, and its counts."""
        query = select(latest_batches).filter_by(name=name, version=version)
        with self._database.reading() as connection:
            row = connection.execute(query).first()
        return (row.created_at, _unpacked(row.counts)) if row else None


def _add(connection: Connection, name: str, version: int, period: int, added: Indices) -> None:
    key = {"name": name, "version": version, "period": period}
    taken = delete(traffic).filter_by(**key).returning(traffic.c.counts)
    total = sum(map(_unpacked, connection.scalars(taken).all()), added)
    connection.execute(insert(traffic).values(counts=_packed(total), **key))


def _roll_up(connection: Connection, period: int) -> None:
    connection.execute(
        delete(traffic).where(traffic.c.period < period - KEPT_MINUTES - DAY_MINUTES)
    )
    old = delete(traffic).where(
        traffic.c.period < period - DAY_MINUTES, traffic.c.period % DAY_MINUTES != 0
    )
    days: dict[tuple[str, int, int], Indices] = {}
    for row in connection.execute(old.returning(traffic)).all():
        key = row.name, row.version, row.period - row.period % DAY_MINUTES
        days[key] = days.get(key, 0) + _unpacked(row.counts)
    for key, counts in days.items():
        _add(connection, *key, counts)


def _packed(counts: Indices) -> bytes:
    return zlib.compress(counts.astype("<i8").tobytes(), 1)


def _unpacked(packed: bytes) -> Indices:
    return np.frombuffer(zlib.decompress(packed), "<i8")
