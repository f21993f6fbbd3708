"""Stored tables. An upload is kept byte for byte, and each later one, or append, is a revision."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, delete, exists, func, insert, select, update

from separatrix.app.errors import ConflictError, NotFoundError
from separatrix.app.store.blobs import Blob, OwnedBlobs
from separatrix.app.store.database import Database, now
from separatrix.app.store.jobs import UNFINISHED, TableChangedError, require_stored, tables_in
from separatrix.app.store.revision import Part, Revision
from separatrix.app.store.schema import datasets, jobs, parts, taken_outcomes
from separatrix.models.columns.origin import Origin
from separatrix.models.tables.append import PartFile
from separatrix.models.wording import listed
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
            if only_first and (found := _rows(connection, name)):
                return _revision(connection, found[-1])
            return _insert(connection, Revision(name, 0, blob, summary.reading), summary, for_model)

    def append(
        self,
        name: str,
        to: Revision,
        part: PartFile,
        summary: TableSummary,
        model: str,
        outcomes_at: float | None = None,
    ) -> Revision:
        """A revision with the rows of `to` and then the part's. Only the part is stored."""
        with self._blobs.adding([part.path]) as (blob,), self._database.writing() as connection:
            require_stored(connection, to)
            if outcomes_at:
                _require_none_withdrawn(connection, outcomes_at)
            longer = replace(
                to, name=name, appended=(*to.appended, Part(blob, part.key, outcomes_at))
            )
            summary = summary.model_copy(update={"reading": to.reading})
            if any(each.outcomes_at for each in longer.appended):
                summary = _with_examples_of(_numbered(connection, to.name, to.number), summary)
            return _insert(connection, longer, summary, model)

    def revision(self, name: str, number: int | None = None) -> Revision:
        with self._database.reading() as connection:
            return _revision(connection, _numbered(connection, name, number))

    def times_of(self, table: Revision) -> list[float]:
        """When each of its files was added or, for one of outcomes, when those were taken."""
        query = select(func.coalesce(parts.c.outcomes_at, parts.c.added_at))
        query = query.filter_by(name=table.name, revision=table.number).order_by(parts.c.position)
        with self._database.reading() as connection:
            require_stored(connection, table)
            return list(connection.scalars(query))

    def trained_on(self, origin: Origin) -> Revision | None:
        """The very table that a version came from, if it is stored."""
        query = select(datasets).filter_by(sha256=origin.sha256).order_by(datasets.c.revision)
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
            own = [r for r in rows if (r.name, r.revision) == (origin.dataset, origin.revision)]
            return _revision(connection, (own or rows)[-1]) if rows else None

    def holding(self, origin: Origin) -> str | None:
        """The data set that a version came from, if its newest revision still has those columns."""
        if not (own := self.trained_on(origin)):
            return None
        then, newest = self.get(own.name, own.number).columns, self.get(own.name).columns
        return own.name if {c.name for c in then} <= {c.name for c in newest} else None

    def latest_for(self, model: str, origin: Origin) -> Revision:
        """A version's own table, or a later upload that nothing has been trained on.

        The others belong to other models, or to versions that were kept back or rolled back.
        """
        with self._database.reading() as connection:
            rows = _revisions(connection, origin.dataset)
            own = [r for r in rows if r.uploaded_for is None or r.sha256 == origin.sha256]
            if not own:
                raise NotFoundError(
                    f"the table that {model} was trained on is not stored here, and the data set "
                    f"{origin.dataset} is another model's or version's; send a file, or name a "
                    "dataset"
                )
            return _revision(connection, own[-1])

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

    def delete(self, name: str, revision: int | None = None) -> None:
        """One revision, or all. A file stays for as long as another revision has its rows."""
        with self._database.writing(essential=True) as connection:
            _numbered(connection, name, revision)
            for job in connection.execute(select(jobs.c.id, jobs.c.spec).where(UNFINISHED)):
                for used in tables_in(job.spec):
                    if used["name"] == name and (revision is None or revision == used["number"]):
                        raise ConflictError(
                            f"job {job.id} is using {name}; wait for it, or cancel it"
                        )
            doomed = delete(datasets).filter_by(name=name)
            if revision:
                highest = _last_number(_rows(connection, name))
                connection.execute(
                    update(datasets).filter_by(name=name).values(last_number=highest)
                )
                doomed = doomed.filter_by(revision=revision)
            connection.execute(doomed)


def replace_file(connection: Connection, old: Blob, new: Blob) -> None:
    """Swap a file in every revision. Each keeps its checksum, since versions find it by that."""
    original = func.coalesce(parts.c.original_sha256, parts.c.sha256)
    change = update(parts).filter_by(blob_key=old.key)
    connection.execute(change.values(original_sha256=original, **new.columns()))


def _require_none_withdrawn(connection: Connection, since: float) -> None:
    if connection.scalar(select(exists().where(taken_outcomes.c.withdrawn_at >= since))):
        raise TableChangedError("an outcome was erased or taken back meanwhile, so send it again")


def _with_examples_of(earlier: Row[Any], summary: TableSummary) -> TableSummary:
    """Keep the earlier example cells, since a logged row could not be erased from a summary."""
    examples = {column["name"]: column["examples"] for column in earlier.summary["columns"]}
    columns = [c.model_copy(update={"examples": examples.get(c.name, [])}) for c in summary.columns]
    return summary.model_copy(update={"columns": columns})


def _insert(
    connection: Connection, table: Revision, summary: TableSummary, for_model: str | None
) -> Revision:
    """Stores the table under the next number."""
    table = replace(table, number=_last_number(_rows(connection, table.name)) + 1)
    which = {"name": table.name, "revision": table.number}
    connection.execute(
        insert(datasets).values(
            **which,
            sha256=table.sha256,
            size=sum(part.blob.size for part in table.parts),
            rows=summary.rows,
            summary=summary.model_dump(mode="json"),
            uploaded_for=for_model,
            created_at=now(connection),
        )
    )
    shared = select(parts).where(parts.c.blob_key.in_([part.blob.key for part in table.parts]))
    added_at, moment = {r.blob_key: r.added_at for r in connection.execute(shared)}, now(connection)
    files = [
        {**which, "position": position, **part.blob.columns()}
        | {"key_column": part.key, "outcomes_at": part.outcomes_at}
        | {"original_sha256": part.original_sha256, "added_at": added_at.get(part.blob.key, moment)}
        for position, part in enumerate(table.parts)
    ]
    connection.execute(insert(parts), files)
    return table


def _last_number(rows: list[Row[Any]]) -> int:
    return max((max(row.revision, row.last_number or 0) for row in rows), default=0)


def _rows(connection: Connection, name: str) -> list[Row[Any]]:
    query = select(datasets).where(datasets.c.name == name).order_by(datasets.c.revision)
    return list(connection.execute(query))


def _revisions(connection: Connection, name: str) -> list[Row[Any]]:
    names = list(connection.scalars(select(datasets.c.name).distinct()))
    if name not in names:
        raise NotFoundError.among("data set", name, names)
    return _rows(connection, name)


def _numbered(connection: Connection, name: str, number: int | None) -> Row[Any]:
    rows = {row.revision: row for row in _revisions(connection, name)}
    if number is not None and number not in rows:
        raise NotFoundError(f"{name} has no revision {number}; it has {listed([*rows][::-1])}")
    return rows[number or max(rows)]


def _revision(connection: Connection, row: Row[Any]) -> Revision:
    query = select(parts).filter_by(name=row.name, revision=row.revision).order_by(parts.c.position)
    first, *appended = (
        Part(Blob.of(each), each.key_column, each.outcomes_at, each.original_sha256)
        for each in connection.execute(query)
    )
    return Revision(row.name, row.revision, first.blob, row.summary["reading"], tuple(appended))
