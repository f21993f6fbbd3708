"""Uploaded tables, kept byte for byte. Uploading under a name again adds a revision."""

from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, delete, func, insert, select

from app.errors import ConflictError, NotFoundError
from app.store.blobs import Blob, Blobs
from app.store.database import Database, now
from app.store.jobs import UNFINISHED
from app.store.records import Dataset, DatasetId, Revision, TableSummary
from app.store.schema import datasets, jobs


class Datasets:
    def __init__(self, database: Database, blobs: Blobs) -> None:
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

    def latest(self, name: str, for_model: str | None = None) -> Revision:
        """With `for_model`, passing over namesakes that were uploaded to train other models."""
        with self._database.reading() as connection:
            rows = _revisions(connection, name)
        own = [row for row in rows if row.uploaded_for in (None, for_model)]
        return _revision((own if for_model and own else rows)[-1])

    def get(self, name: str, revision: int | None = None) -> Dataset:
        with self._database.reading() as connection:
            rows = _revisions(connection, name)
        if revision is not None and revision > len(rows):
            raise NotFoundError(f"{name} has no revision {revision}; its newest is {len(rows)}")
        row = rows[(revision or len(rows)) - 1]
        return Dataset.model_validate(row.summary | row._asdict())

    def page(self, limit: int, offset: int) -> tuple[list[DatasetId], int]:
        query = select(*datasets.c[tuple(DatasetId.model_fields)]).order_by(datasets.c.revision)
        with self._database.reading() as connection:
            newest = {row.name: row for row in connection.execute(query)}
        names = sorted(newest)[offset : offset + limit]
        return [DatasetId.model_validate(newest[name]._asdict()) for name in names], len(newest)

    def delete(self, name: str) -> None:
        with self._database.writing() as connection:
            _revisions(connection, name)
            for job in connection.execute(select(jobs.c.id, jobs.c.spec).where(UNFINISHED)):
                if job.spec["data"]["name"] == name:
                    raise ConflictError(f"job {job.id} is using {name}; wait for it, or cancel it")
            connection.execute(delete(datasets).where(datasets.c.name == name))


def _revisions(connection: Connection, name: str) -> list[Row[Any]]:
    names = list(connection.scalars(select(datasets.c.name).distinct()))
    if name not in names:
        raise NotFoundError.among("data set", name, names)
    query = select(datasets).where(datasets.c.name == name).order_by(datasets.c.revision)
    return list(connection.execute(query))


def _revision(row: Row[Any]) -> Revision:
    return Revision(row.name, row.revision, Blob.of(row), row.summary["reading"])
