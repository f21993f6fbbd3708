"""Models and their versions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError
from sqlalchemy import ColumnElement, Connection, Row, func, select, update

from separatrix.app.errors import ConflictError, DamagedError, NotFoundError
from separatrix.app.store.blobs import VersionBlob
from separatrix.app.store.database import Database
from separatrix.app.store.schema import logs, models, versions
from separatrix.app.store.snapshot import Deployment, LogRule, Snapshot, unknown_version
from separatrix.app.store.stamp import Stamp
from separatrix.models.artifact.card import Card
from separatrix.models.artifact.legacy import upgrade_card
from separatrix.models.columns.origin import Origin
from separatrix.models.evaluation.metrics import Metrics
from separatrix.models.messages import Notice
from separatrix.schemas.records import Canary, ModelDetail, ModelSummary, Version


class Registry:
    def __init__(self, database: Database, stamp: Stamp) -> None:
        self._database = database
        self._stamp = stamp

    @contextmanager
    def transaction(self, *, essential: bool = False) -> Iterator[Connection]:
        """A write that every worker on this host notices before its next answer."""
        with self._database.writing(essential=essential) as connection:
            yield connection
        self._stamp.touch()

    def changes(self) -> int:
        """A number that grows with every change to what is served."""
        with self._database.reading() as connection:
            return _changes(connection)

    def snapshot(self) -> Snapshot:
        with self._database.reading() as connection:
            blobs: dict[str, dict[int, VersionBlob]] = {}
            for row in connection.execute(
                select(
                    *versions.c["name", "version", "blob_key", "sha256", "size"],
                    *versions.c["encoder_key", "encoder_sha256", "encoder_size"],
                )
            ):
                blobs.setdefault(row.name, {})[row.version] = VersionBlob.of(row)
            rules = {r.name: LogRule(r.salt, r.sample) for r in connection.execute(select(logs))}
            deployed = {
                row.name: Deployment(
                    row.live_version, _canary(row), blobs[row.name], rules.get(row.name)
                )
                for row in connection.execute(select(models))
                if row.name in blobs
            }
            return Snapshot(_changes(connection), deployed)

    def page(self, limit: int, offset: int) -> tuple[list[ModelSummary], int]:
        with self._database.reading() as connection:
            names = _names(connection)
            page = [_summary(connection, name) for name in names[offset : offset + limit]]
            return page, len(names)

    def detail(self, name: str, limit: int = 20, offset: int = 0) -> ModelDetail:
        with self._database.reading() as connection:
            summary = _summary(connection, name)
            newest = find_versions(connection, versions.c.name == name, limit, offset)
            return ModelDetail(**dict(summary), versions=newest[::-1])

    def version(self, name: str, number: int) -> Version:
        with self._database.reading() as connection:
            require_version(connection, name, number)
            return find_versions(connection, is_version(name, number))[0]

    def blob(self, name: str, number: int) -> VersionBlob:
        with self._database.reading() as connection:
            require_version(connection, name, number)
            return VersionBlob.of(
                connection.execute(select(versions).where(is_version(name, number))).one()
            )

    def live(self, name: str) -> tuple[Version, VersionBlob] | None:
        is_live = (versions.c.name == name) & (versions.c.version == models.c.live_version)
        query = select(versions, models.c.live_version).join(models).where(is_live)
        with self._database.reading() as connection:
            row = connection.execute(query).first()
        return (_version(row), VersionBlob.of(row)) if row else None

    def current_version(self, name: str) -> Version | None:
        with self._database.reading() as connection:
            return current_version(connection, name)

    def last_deletion(self) -> float:
        with self._database.reading() as connection:
            return last_deletion(connection)

    def was_kept_back(self, name: str, number: int) -> bool:
        """Whether the gate still holds it back, for a reason other than `promote=false`."""
        with self._database.reading() as connection:
            reason = connection.scalar(select(versions.c.held_back).where(is_version(name, number)))
        return bool(reason and reason["code"] != "not_promoted")

    def live_origins(self) -> dict[str, Origin]:
        query = select(versions.c.name, versions.c.card).join(models)
        with self._database.reading() as connection:
            rows = connection.execute(query.where(versions.c.version == models.c.live_version))
            return {name: Origin.model_validate(card["origin"]) for name, card in rows}


def current_version(connection: Connection, name: str) -> Version | None:
    """The live version or, if none is, the newest."""
    current = func.coalesce(models.c.live_version, versions.c.version) == versions.c.version
    found = find_versions(connection, (versions.c.name == name) & current, limit=1)
    return found[0] if found else None


def last_deletion(connection: Connection) -> float:
    """When a model was last deleted, which a request notes as it begins.

    The time of the request would not do: a deletion bears a time before it is committed, and
    until then a later request still finds the model.
    """
    return connection.scalar(select(func.max(models.c.deleted_at))) or 0


def require_not_deleted(connection: Connection, name: str, since: float) -> None:
    """`since` is the `last_deletion` that the request noted."""
    if (connection.scalar(select(models.c.deleted_at).filter_by(name=name)) or 0) > since:
        raise ConflictError(f"{name} was deleted while this request was under way")


def change_model(connection: Connection, name: str, /, **values: object) -> None:
    change = update(models).where(models.c.name == name)
    connection.execute(change.values(changes=models.c.changes + 1, **values))


def card_of(connection: Connection, name: str, number: int) -> Card:
    return find_versions(connection, is_version(name, number))[0]


def is_version(name: str, number: int) -> ColumnElement[bool]:
    return (versions.c.name == name) & (versions.c.version == number)


def require_model(connection: Connection, name: str) -> tuple[Row[Any], list[int]]:
    """The model's row, and the numbers of its versions."""
    names = _names(connection)
    if name not in names:
        raise NotFoundError.among("model", name, names)
    numbers = connection.scalars(select(versions.c.version).where(versions.c.name == name))
    return connection.execute(select(models).where(models.c.name == name)).one(), sorted(numbers)


def require_version(connection: Connection, name: str, number: int) -> Row[Any]:
    """The model's row, if it has this version."""
    model, numbers = require_model(connection, name)
    if number not in numbers:
        raise unknown_version(name, number, numbers)
    return model


def find_versions(
    connection: Connection, where: ColumnElement[bool], limit: int | None = None, offset: int = 0
) -> list[Version]:
    """Newest first."""
    query = select(versions, models.c.live_version).join(models).where(where)
    rows = connection.execute(query.order_by(versions.c.version.desc()).limit(limit).offset(offset))
    return [_version(row) for row in rows]


def _version(row: Row[Any]) -> Version:
    warnings = row.card["warnings"] + ([row.held_back] if row.held_back else [])
    state = {"live": row.version == row.live_version, "warnings": warnings}
    state["score"] = row.card.get("metrics", {}).get(row.card.get("metric", "accuracy"))
    try:
        return Version.model_validate(row.card | row._asdict() | state)
    except ValidationError:
        raise DamagedError(
            f"this release cannot read the record of {row.name} version {row.version}; "
            "if a newer one wrote it, upgrade Separatrix"
        ) from None


def _changes(connection: Connection) -> int:
    return int(connection.scalar(select(func.sum(models.c.changes))) or 0)


def _names(connection: Connection) -> list[str]:
    return sorted(connection.scalars(select(versions.c.name).distinct()))


def _canary(model: Row[Any]) -> Canary | None:
    if model.canary_version is None:
        return None
    return Canary(version=model.canary_version, percent=model.canary_percent)


def _summary(connection: Connection, name: str) -> ModelSummary:
    model, numbers = require_model(connection, name)
    shown = is_version(name, model.live_version or numbers[-1])
    card = upgrade_card(connection.execute(select(versions.c.card).where(shown)).scalar_one())
    metrics, metric = Metrics.model_validate(card["metrics"]), card["metric"]
    return ModelSummary(
        name=name,
        live_version=model.live_version,
        canary=_canary(model),
        rollback_version=model.previously_live[-1] if model.previously_live else None,
        version_count=len(numbers),
        algorithm=card["algorithm"],
        blend=bool(card.get("blend")),
        accuracy=metrics.accuracy,
        metric=metric,
        score=getattr(metrics, metric),
        interval=metrics.intervals.get(metric),
        serious_warnings=[w for w in map(Notice.model_validate, card["warnings"]) if w.is_serious],
    )
