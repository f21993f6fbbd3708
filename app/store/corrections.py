"""Corrected labels of training rows. A model's next retraining makes them part of its table."""

from collections.abc import Mapping

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from separatrix.app.store.database import Database, now
from separatrix.app.store.registry import require_not_deleted
from separatrix.app.store.revision import Revision
from separatrix.app.store.schema import corrections
from separatrix.models.columns.origin import Origin
from separatrix.models.tables.corrections import Correction, outcome_row_name

_ROWS_AT_ONCE = 500


class CorrectedLabels:
    def __init__(self, database: Database) -> None:
        self._database = database

    def set(
        self,
        name: str,
        table: Revision,
        labels: Mapping[int, Correction | None],
        target: str,
        since: float,
    ) -> None:
        """`labels` are by position in the table, from 0. None takes a correction back."""
        which, rows = {"name": name, "sha256": table.sha256, "target": target}, list(labels)
        added = [
            {"position": row, "row_name": each.row, "label": each.label}
            for row, each in labels.items()
            if each
        ]
        with self._database.writing() as connection:
            require_not_deleted(connection, name, since)
            for first in range(0, len(rows), _ROWS_AT_ONCE):
                some = corrections.c.position.in_(rows[first : first + _ROWS_AT_ONCE])
                connection.execute(delete(corrections).filter_by(**which).where(some))
            if added:
                shared = which | {"upload": table.blob.sha256, "created_at": now(connection)}
                connection.execute(insert(corrections).values(shared), added)

    def of(self, name: str, origin: Origin) -> dict[int, str]:
        """Those that were made to the very table of a version."""
        query = select(corrections).filter_by(name=name, sha256=origin.sha256, target=origin.target)
        with self._database.reading() as connection:
            return {row.position: row.label for row in connection.execute(query)}

    def bearing_on(self, name: str, table: Revision) -> list[Correction]:
        """Those made to any table with the same upload. The latest is last."""
        query = select(corrections).filter_by(name=name, upload=table.blob.sha256)
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by("created_at", "position"))
            return [Correction(row=r.row_name, column=r.target, label=r.label) for r in rows]


def follow_outcomes(connection: Connection, name: str, labels: Mapping[str, str]) -> None:
    """Give the corrections of these predictions their newer labels, or the older would win."""
    by_row = {outcome_row_name(own): label for own, label in labels.items()}
    query = select(corrections.c.row_name).filter_by(name=name)
    if corrected := set(connection.scalars(query.where(corrections.c.row_name.in_(by_row)))):
        change = update(corrections).filter_by(name=name, row_name=bindparam("own"))
        connection.execute(change, [{"own": row, "label": by_row[row]} for row in corrected])
