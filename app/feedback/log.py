"""A model's log: turning it on and off, reading it, and expiring its rows."""

import csv
import io
import json
import secrets
import time
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select, update

from separatrix.app.errors import ConflictError
from separatrix.app.feedback.tallies import COUNTED, DAY, Tally, counts
from separatrix.app.feedback.writer import LATEST_SECONDS
from separatrix.app.inference.capture import (
    ROWS_AT_ONCE,
    as_key,
    digest_of,
    first_id_at,
    key_column,
    other_columns,
)
from separatrix.app.store.database import now
from separatrix.app.store.registry import change_model, current_version, require_model
from separatrix.app.store.schema import (
    early_outcomes,
    erasures,
    logs,
    predictions,
    versions,
)
from separatrix.app.store.store import Store
from separatrix.models.artifact.card import Card
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.matching import whole_number
from separatrix.models.messages import calling, setting
from separatrix.models.names import apart_from
from separatrix.models.records import Label
from separatrix.models.tables.cells import escape_formula
from separatrix.schemas.feedback import (
    Log,
    LoggedPrediction,
    LogOptions,
)
from separatrix.schemas.records import Version

IS_LABELLED = predictions.c.label.is_not(None)
HAS_KEY = predictions.c.key.is_not(None)
_OWN_COLUMNS = [name for name in LoggedPrediction.model_fields if name not in ("features", "key")]


class Logs:
    def __init__(self, store: Store) -> None:
        self._database, self._registry = store.database, store.registry

    def get(self, name: str) -> Log:
        with self._database.reading() as connection:
            key = key_column(version_of(connection, name))
            if not (row := connection.execute(select(logs).filter_by(name=name)).first()):
                return Log(model=name, enabled=False, key=key)
            rows, labelled = counts(connection, name)
            state = {"model": name, "enabled": True, "key": key, "predictions": rows}
            state |= {"labelled": labelled, "new_outcomes": new_outcomes(connection, row)}
            return Log.model_validate(row._asdict() | state)

    def turn_on(self, name: str, options: LogOptions) -> None:
        """If the log is on already, this changes its options and keeps its rows."""
        with self._registry.transaction() as connection:
            require_model(connection, name)
            values = dict(options)
            if not connection.execute(update(logs).filter_by(name=name).values(values)).rowcount:
                fresh = {"name": name, "salt": secrets.randbits(31), "dropped": 0, "taken_at": 0}
                connection.execute(insert(logs).values(values | fresh))
            failed = update(logs).filter_by(name=name).where(logs.c.retrain_error.is_not(None))
            connection.execute(failed.values(retrain_error=None, claimed_until=None))
            change_model(connection, name)
        self.expire()

    def turn_off(self, name: str) -> None:
        with self._database.reading() as connection:
            require_model(connection, name)
        self._erase_before(name, time.time())
        with self._registry.transaction(essential=True) as connection:
            connection.execute(delete(logs).filter_by(name=name))
            change_model(connection, name)

    def expire(self) -> None:
        with self._database.reading() as connection:
            moment, kept = now(connection), connection.execute(select(logs)).all()
        for each in kept:
            self._erase_before(each.name, moment - each.keep_days * DAY)
        if kept:
            with self._database.writing() as connection:
                for table in (early_outcomes, erasures):
                    is_old = table.c.created_at < moment - 2 * LATEST_SECONDS
                    connection.execute(delete(table).where(is_old))

    def _erase_before(self, name: str, moment: float) -> None:
        """In small steps, which leave turns for other writers and need little room on the disk."""
        old = select(predictions.c.id).filter_by(name=name)
        old = old.where(predictions.c.id < first_id_at(moment)).order_by(predictions.c.id)
        while True:
            with self._database.reading() as connection:
                if not (ids := connection.scalars(old.limit(ROWS_AT_ONCE)).all()):
                    return
            with self._database.writing(essential=True) as connection:
                delete_rows(connection, name, predictions.c.id <= ids[-1])

    def page(
        self, name: str, key: str | None, labelled: bool | None, limit: int, offset: int
    ) -> tuple[list[LoggedPrediction], int]:
        """Newest first."""
        where = _chosen(name, key, labelled)
        newest = select(predictions).where(*where).order_by(_by_id(key).desc())
        with self._database.reading() as connection:
            require_log(connection, name)
            classes = version_of(connection, name).classes
            rows = connection.execute(newest.limit(limit).offset(offset)).all()
            every, known = counts(connection, name)
            total = {None: every, True: known, False: every - known}[labelled]
            if key is not None:
                total = connection.execute(select(func.count()).where(*where)).scalar_one()
        return [_logged(row, classes) for row in rows], total

    def as_csv(self, name: str, key: str | None, labelled: bool | None) -> Iterator[str]:
        """Oldest first, with the features of every version. Errors come before the first piece."""
        with self._database.reading() as connection:
            require_log(connection, name)
            stored = select(versions.c.card).filter_by(name=name).order_by(versions.c.version)
            cards = list(map(Card.model_validate, connection.scalars(stored)))
        names = list(dict.fromkeys(chain.from_iterable(map(_logged_columns, cards[::-1]))))
        heading = _as_csv([[*_OWN_COLUMNS, *apart_from(names, _OWN_COLUMNS)]])
        return chain([heading], self._lines(name, key, labelled, names))

    def _lines(
        self, name: str, key: str | None, labelled: bool | None, names: list[str]
    ) -> Iterator[str]:
        query = select(predictions).where(*_chosen(name, key, labelled)).order_by(_by_id(key))
        last = ""
        while True:
            with self._database.reading() as connection:
                after = query.where(_by_id(key) > last).limit(ROWS_AT_ONCE)
                if not (rows := connection.execute(after).all()):
                    return
            last, found = rows[-1].id, (_logged(row, ()).model_dump(mode="json") for row in rows)
            yield _as_csv(
                [
                    [*map(each.get, _OWN_COLUMNS), *map(each["features"].get, names)]
                    for each in found
                ]
            )


def require_log(connection: Connection, name: str) -> Row[Any]:
    require_model(connection, name)
    if row := connection.execute(select(logs).filter_by(name=name)).first():
        return row
    raise ConflictError(f"the log of {name} is off").adding(calling(f"PUT /models/{name}/log"))


def version_of(connection: Connection, name: str) -> Version:
    """The live version or, if none is, the newest."""
    require_model(connection, name)
    version = current_version(connection, name)
    assert version
    return version


def require_key(version: Version) -> str:
    if key := key_column(version):
        return key
    cause = f"{version.name} has no key column, so its rows go by prediction_id"
    raise InvalidInputError.at(["key"], cause, setting("key", None, "in a retraining"))


def new_outcomes(connection: Connection, log: Row[Any]) -> int:
    query = select(func.count()).where(predictions.c.name == log.name, IS_LABELLED)
    return connection.execute(query.where(predictions.c.labelled_at > log.taken_at)).scalar_one()


def has_key(text: str) -> ColumnElement[bool]:
    key = as_key(text) or ""
    return (predictions.c.digest == digest_of(key)) & HAS_KEY & (predictions.c.key == key)


def as_label(text: str, classes: Sequence[Label]) -> Label:
    """Labels are stored as text, and a model's classes may be whole numbers."""
    number = whole_number(text) if classes and isinstance(classes[0], int) else None
    return text if number is None else number


def _chosen(name: str, key: str | None, labelled: bool | None) -> list[ColumnElement[bool]]:
    where = [predictions.c.name == name]
    where += [] if key is None else [has_key(key)]
    return where if labelled is None else [*where, IS_LABELLED if labelled else ~IS_LABELLED]


def _by_id(key: str | None) -> ColumnElement[str]:
    """With a key, this hides the ID's index, or SQLite would scan the whole log to avoid a sort."""
    return predictions.c.id if key is None else predictions.c.id + ""


def _logged(row: Row[Any], classes: Sequence[Label]) -> LoggedPrediction:
    values = row._asdict() | {"prediction_id": row.id, "features": json.loads(row.features)}
    for column in ("prediction", "label"):
        values[column] = values[column] and as_label(values[column], classes)
    return LoggedPrediction.model_validate(values)


def _logged_columns(card: Card) -> list[str]:
    others = other_columns(card)
    return [*others, *(each.name for each in card.features)]


def _as_csv(rows: list[list[Any]]) -> str:
    def written(cell: object) -> object:
        is_nested = isinstance(cell, list | dict)
        return escape_formula(json.dumps(cell, ensure_ascii=False) if is_nested else cell)

    file = io.StringIO()
    csv.writer(file).writerows(map(written, row) for row in rows)
    return file.getvalue()


def delete_rows(connection: Connection, name: str, which: ColumnElement[bool]) -> list[str]:
    doomed = delete(predictions).filter_by(name=name).where(which)
    rows, tally = connection.execute(doomed.returning(predictions.c.id, *COUNTED)).all(), Tally()
    tally.remove(rows)
    tally.save(connection, name)
    return [row.id for row in rows]
