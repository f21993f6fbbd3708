"""Uploaded tables, kept byte for byte. Uploading under a name again adds a revision."""

from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, delete, func, insert, select, update

from separatrix.app.errors import ConflictError, NotFoundError
from separatrix.app.store.blobs import Blob, OwnedBlobs
from separatrix.app.store.database import Database, now
from separatrix.app.store.jobs import UNFINISHED
from separatrix.app.store.revision import Revision
from separatrix.app.store.schema import datasets, jobs
from separatrix.models.columns.origin import Origin
from separatrix.schemas.records import Dataset, DatasetId, TableSummary


class Datasets:
    def __init__(self, database: Database, blobs: OwnedBlobs) -> None:
        self._database = database
        self._blobs = blobs

    def add(
        self,
        name: str,
        file: Path,
        summary: TableSummary,
        *,
        for_model: str | None = None,
        only_first: bool = False,
    ) -> Revision:
        with self._blobs.adding([file]) as (blob,), self._database.writing() as connection:
            last = connection.scalar(
                select(func.max(datasets.c.revision)).where(datasets.c.name == name)
            )
            if not (last and only_first):
                connection.execute(
                    insert(datasets).values(
                        name=name,
                        revision=(last or 0) + 1,
                        **blob.columns(),
                        rows=summary.rows,
                        summary=summary.model_dump(mode="json"),
                        uploaded_for=for_model,
                        created_at=now(connection),
                    )
                )
            return _revision(_revisions(connection, name)[-1])

    def revision(self, name: str, number: int | None = None) -> Revision:
        with self._database.reading() as connection:
            return _revision(_numbered(connection, name, number))

    def trained_on(self, origin: Origin) -> Revision | None:
        """The very table that a version came from, if it is stored."""
        query = select(datasets).filter_by(sha256=origin.sha256).order_by(datasets.c.revision)
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
        own = [row for row in rows if (row.name, row.revision) == (origin.dataset, origin.revision)]
        return _revision((own or rows)[-1]) if rows else None

    def latest_for(self, model: str, origin: Origin) -> Revision:
        """Skips revisions that were uploaded for other models, as two files may share a name."""
        with self._database.reading() as connection:
            rows = _revisions(connection, origin.dataset)
        own = [r for r in rows if r.uploaded_for in (None, model) or r.sha256 == origin.sha256]
        if not own:
            raise NotFoundError(
                f"the table that {model} was trained on is not stored here, and the data set "
                f"{origin.dataset} is another model's; send a file, or name a dataset"
            )
        return _revision(own[-1])

    def reserve(self, revision: Revision, model: str) -> None:
        """Note that a revision is meant for this model, unless it is already another's."""
        free = {"name": revision.name, "revision": revision.number, "uploaded_for": None}
        with self._database.writing() as connection:
            connection.execute(update(datasets).filter_by(**free).values(uploaded_for=model))

    def get(self, name: str, revision: int | None = None) -> Dataset:
        with self._database.reading() as connection:
            row = _numbered(connection, name, revision)
        return Dataset.model_validate(row.summary | row._asdict())

    def page(self, limit: int, offset: int) -> tuple[list[DatasetId], int]:
        query = select(*datasets.c[tuple(DatasetId.model_fields)]).order_by(datasets.c.revision)
        with self._database.reading() as connection:
            newest = {row.name: row for row in connection.execute(query)}
        names = sorted(newest)[offset : offset + limit]
        return [DatasetId.model_validate(newest[name]._asdict()) for name in names], len(newest)

    def delete(self, name: str) -> None:
        with self._database.writing(essential=True) as connection:
            _revisions(connection, name)
            for job in connection.execute(select(jobs.c.id, jobs.c.spec).where(UNFINISHED)):
                if name in (job.spec["data"]["name"], (job.spec.get("holdout") or {}).get("name")):
                    raise ConflictError(f"job {job.id} is using {name}; wait for it, or cancel it")
            connection.execute(delete(datasets).where(datasets.c.name == name))


def _revisions(connection: Connection, name: str) -> list[Row[Any]]:
    names = list(connection.scalars(select(datasets.c.name).distinct()))
    if name not in names:
        raise NotFoundError.among("data set", name, names)
    query = select(datasets).where(datasets.c.name == name).order_by(datasets.c.revision)
    return list(connection.execute(query))


def _numbered(connection: Connection, name: str, number: int | None) -> Row[Any]:
    rows = _revisions(connection, name)
    if number is not None and number > len(rows):
        raise NotFoundError(f"{name} has no revision {number}; its newest is {len(rows)}")
    return rows[(number or len(rows)) - 1]


def _revision(row: Row[Any]) -> Revision:
    return Revision(row.name, row.revision, Blob.of(row), row.summary["reading"])
