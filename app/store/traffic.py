"""Counts of recent input, which every worker adds to. No feature value is stored."""

import zlib
from collections.abc import Mapping

import numpy as np
from sqlalchemy import delete, exists, insert, select

from app.store.database import Database, now
from app.store.registry import is_version
from app.store.schema import traffic
from models.base.arrays import Indices

PERIOD_SECONDS = 60
KEPT_MINUTES = 24 * 60


class Traffic:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, counts: Mapping[tuple[str, int], Indices]) -> None:
        with self._database.writing() as connection:
            period = int(now(connection) // PERIOD_SECONDS)
            connection.execute(delete(traffic).where(traffic.c.period < period - KEPT_MINUTES))
            for (name, version), added in counts.items():
                if not connection.scalar(select(exists().where(is_version(name, version)))):
                    continue
                key = {"name": name, "version": version, "period": period}
                taken = delete(traffic).filter_by(**key).returning(traffic.c.counts)
                total = sum(map(_unpacked, connection.scalars(taken).all()), added)
                packed = zlib.compress(total.astype("<i8").tobytes(), 1)
                connection.execute(insert(traffic).values(counts=packed, **key))

    def recent(self, name: str, version: int, minutes: int) -> Indices | None:
        with self._database.reading() as connection:
            first = int(now(connection) // PERIOD_SECONDS) - minutes
            query = select(traffic.c.counts).filter_by(name=name, version=version)
            parts = map(_unpacked, connection.scalars(query.where(traffic.c.period >= first)))
            total = next(parts, None)
            return None if total is None else sum(parts, total)


def _unpacked(packed: bytes) -> Indices:
    return np.frombuffer(zlib.decompress(packed), "<i8")
