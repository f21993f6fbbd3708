"""The queue of training jobs. A worker holds a job by a lease, which it must keep renewing."""

import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, get_args

from pydantic import TypeAdapter
from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    delete,
    exists,
    func,
    insert,
    select,
    true,
    update,
)

from separatrix.app.errors import BusyError, ConflictError, NotFoundError, Problem
from separatrix.app.settings import Settings
from separatrix.app.store.blobs import Blob
from separatrix.app.store.database import Database, now
from separatrix.app.store.registry import (
    Registry,
    current_version,
    find_versions,
    is_version,
    last_deletion,
    require_not_deleted,
)
from separatrix.app.store.revision import Revision
from separatrix.app.store.schema import jobs, models, parts
from separatrix.models.errors import SeparatrixError
from separatrix.models.wording import quoted
from separatrix.schemas.records import Job, JobProgress, JobStatus

UNFINISHED = jobs.c.status.in_(["queued", "running"])
_REVISION = TypeAdapter(Revision)


class LeaseLostError(SeparatrixError):
    """The job was cancelled, or given to another worker."""


class TableChangedError(ConflictError):
    """A training that starts from a model's rows would lose those of another."""


@dataclass(frozen=True)
class Lease:
    job_id: str
    token: str
    spec: dict[str, Any]
    attempt: int


class Jobs:
    def __init__(self, database: Database, registry: Registry, settings: Settings) -> None:
        self._database = database
        self._registry = registry
        self._settings = settings

    def submit(
        self,
        spec: dict[str, Any],
        since: float | None = None,
        also: Callable[[Connection, str], None] | None = None,
    ) -> str:
        """`since` is the `last_deletion` as the request began. What was deleted later stays so.

        `also` is given the transaction and the job's ID.
        """
        with self._database.writing() as connection:
            self._require_room(connection)
            if since is not None:
                for plan in spec["plans"]:
                    require_not_deleted(connection, plan["name"], since)
                for used in tables_in(spec):
                    require_stored(connection, _REVISION.validate_python(used))
            if table := spec.get("builds_on"):
                _require_turn(connection, spec["plans"][0]["name"], table)
            newest_first = select(jobs.c.id).where(~UNFINISHED).order_by(jobs.c.finished_at.desc())
            stale = newest_first.offset(self._settings.kept_jobs).scalar_subquery()
            connection.execute(delete(jobs).where(jobs.c.id.in_(stale)))
            job_id = _insert(connection, spec)
            if also:
                also(connection, job_id)
            return job_id

    def require_room(self) -> float:
        """Returns the `last_deletion`, for `submit`."""
        with self._database.reading() as connection:
            self._require_room(connection)
            return last_deletion(connection)

    def require_turn(self, name: str, table: str) -> None:
        """Raises `TableChangedError` unless this is the model's table, and no job may change it."""
        with self._database.reading() as connection:
            _require_turn(connection, name, table)

    def _require_room(self, connection: Connection) -> None:
        queued = _count(connection, jobs.c.status == "queued")
        if queued >= self._settings.max_queued_jobs:
            raise BusyError(
                f"{queued} jobs are queued, which is the limit (SEPARATRIX_MAX_QUEUED_JOBS); "
                "retry later, or cancel one"
            )

    def first_is_needed(self) -> bool:
        with self._database.reading() as connection:
            return not connection.scalar(select(exists(models)))

    def submit_first(self, spec: dict[str, Any]) -> str | None:
        """If the store has never held a model, queue this job, unless one is under way already."""
        with self._database.writing() as connection:
            if connection.scalar(select(exists(models))):
                return None
            pending = connection.scalar(select(jobs.c.id).where(UNFINISHED))
            return pending or _insert(connection, spec)

    def get(self, job_id: str) -> Job:
        with self._database.reading() as connection:
            return _job(connection, _require(connection, job_id))

    def page(self, status: JobStatus | None, limit: int, offset: int) -> tuple[list[Job], int]:
        """Newest first."""
        where = jobs.c.status == status if status else true()
        query = select(jobs).where(where).order_by(jobs.c.created_at.desc())
        with self._database.reading() as connection:
            rows = connection.execute(query.limit(limit).offset(offset)).all()
            return [_job(connection, row) for row in rows], _count(connection, where)

    def parsed_tables(self) -> set[str]:
        """The names of the parsed tables that unfinished jobs may still read."""
        with self._database.reading() as connection:
            specs = connection.scalars(select(jobs.c.spec).where(UNFINISHED))
            return {spec["parsed"] for spec in specs if spec.get("parsed")}

    def request_for(self, name: str, version: int) -> dict[str, Any] | None:
        """The request that made a version, while its job is kept."""
        query = select(jobs.c.spec, jobs.c.published).filter_by(status="succeeded")
        with self._database.reading() as connection:
            for spec, published in connection.execute(query):
                if [name, version] in published:
                    return dict(spec["plans"][published.index([name, version])]["request"])
        return None

    def counts(self) -> dict[str, int]:
        query = select(jobs.c.status, func.count()).group_by(jobs.c.status)
        with self._database.reading() as connection:
            found = {row[0]: row[1] for row in connection.execute(query)}
        return {status: found.get(status, 0) for status in get_args(JobStatus)}

    def cancel(self, job_id: str) -> Job:
        """A running job's worker finds out when it next renews its lease."""
        with self._database.writing(essential=True) as connection:
            cancel = update(jobs).where(jobs.c.id == _require(connection, job_id).id, UNFINISHED)
            connection.execute(cancel.values(status="cancelled", finished_at=now(connection)))
            job = _job(connection, _require(connection, job_id))
        if job.status != "cancelled":
            raise ConflictError(f"job {job.id} has already {job.status}")
        return job

    def claim(self) -> Lease | None:
        """Take the oldest job that is queued, or whose worker has stopped renewing its lease."""
        with self._database.reading() as connection:
            if _claimable(connection) is None:
                return None
        with self._database.writing() as connection:
            row = _claimable(connection)
            if row is None:
                return None
            lease = Lease(row.id, uuid.uuid4().hex, row.spec, row.attempts + 1)
            moment = now(connection)
            connection.execute(
                update(jobs)
                .where(jobs.c.id == row.id)
                .values(
                    status="running",
                    phase="starting",
                    fraction=0,
                    attempts=lease.attempt,
                    lease=lease.token,
                    lease_until=moment + self._settings.lease_seconds,
                    started_at=moment,
                )
            )
            return lease

    def renew(self, lease: Lease, progress: JobProgress) -> None:
        with self._database.writing() as connection:
            until = now(connection) + self._settings.lease_seconds
            _change(connection, lease, lease_until=until, **dict(progress))

    def requeue(self, lease: Lease, *, attempt_counts: bool) -> None:
        with self._database.writing() as connection:
            attempts = lease.attempt if attempt_counts else lease.attempt - 1
            _change(connection, lease, status="queued", phase="queued", attempts=attempts)

    def fail(self, lease: Lease, problem: Problem) -> None:
        with self._database.writing(essential=True) as connection:
            ending = {"status": "failed", "finished_at": now(connection)}
            _change(connection, lease, problem=problem.model_dump(), **ending)

    def succeed(self, lease: Lease, publish: Callable[[Connection], list[tuple[str, int]]]) -> None:
        """Publish the versions and finish the job as one step, or do neither."""
        with self._registry.transaction() as connection:
            spec, plan = lease.spec, lease.spec["plans"][0]
            if (table := spec.get("builds_on")) and plan["request"]["promote"] is not False:
                _require_table(connection, plan["name"], table, _table(spec))
            published = publish(connection)
            ending = {"status": "succeeded", "finished_at": now(connection)}
            _change(connection, lease, published=published, phase="done", fraction=1, **ending)


def unfinished_jobs_of(connection: Connection, name: str) -> list[Row[Any]]:
    found = connection.execute(select(jobs.c.id, jobs.c.spec).where(UNFINISHED))
    return [job for job in found if any(plan["name"] == name for plan in job.spec["plans"])]


def tables_in(spec: dict[str, Any]) -> list[dict[str, Any]]:
    """The revisions that a job reads: its training table, and any holdout."""
    return list(filter(None, (spec["data"], spec.get("holdout"))))


def _require_turn(connection: Connection, name: str, table: str) -> None:
    for job in unfinished_jobs_of(connection, name):
        if _table(job.spec) != table:
            raise TableChangedError(
                f"job {job.id} is training {name} on other rows, which this would lose; send it "
                "again once that has finished"
            )
    _require_table(connection, name, table)


def _require_table(connection: Connection, name: str, *tables: str) -> None:
    """Raises unless the model's current version was trained on one of these."""
    current = current_version(connection, name)
    if current and current.origin and current.origin.sha256 not in tables:
        raise TableChangedError(
            f"{name} changed to version {current.version} meanwhile, whose rows are not those that "
            "this started from; no version was made, so send it again"
        )


def _table(spec: dict[str, Any]) -> str:
    return _REVISION.validate_python(spec["data"]).sha256


def require_stored(connection: Connection, table: Revision) -> None:
    """Refuses to build on a revision that was deleted, or erased from, since it was looked up."""
    query = select(parts.c.blob_key).filter_by(name=table.name, revision=table.number)
    if table.blob.key not in (stored := set(connection.scalars(query))):
        raise ConflictError(f"{table} was deleted meanwhile")
    if any(part.blob.key not in stored for part in table.appended):
        raise TableChangedError(f"rows were erased from {table} meanwhile, so send it again")


def restart_jobs_with(connection: Connection, old: Blob, new: Blob) -> list[str]:
    """Jobs that use the old file begin again with the new one. Returns their parsed tables."""
    parsed: list[str] = []
    for job in connection.execute(select(jobs).where(UNFINISHED)).all():
        appended = (part for table in tables_in(job.spec) for part in table.get("appended", ()))
        if stale := [part for part in appended if part["blob"]["key"] == old.key]:
            for part in stale:
                part["original_sha256"] = part["original_sha256"] or old.sha256
                part["blob"] = asdict(new)
            parsed += filter(None, [job.spec.pop("parsed", None)])
            anew = {"status": "queued", "phase": "queued", "fraction": 0, "attempts": 0}
            connection.execute(update(jobs).filter_by(id=job.id).values(spec=job.spec, **anew))
    return parsed


def cancel_jobs_of(connection: Connection, name: str) -> None:
    """Otherwise a model that is deleted while it trains would come back."""
    for job in unfinished_jobs_of(connection, name):
        cancel = update(jobs).filter_by(id=job.id)
        connection.execute(cancel.values(status="cancelled", finished_at=now(connection)))


def _insert(connection: Connection, spec: dict[str, Any]) -> str:
    job_id = uuid.uuid4().hex
    connection.execute(
        insert(jobs).values(
            id=job_id,
            status="queued",
            spec=spec,
            phase="queued",
            fraction=0,
            attempts=0,
            published=[],
            created_at=now(connection),
        )
    )
    return job_id


def _count(connection: Connection, where: ColumnElement[bool]) -> int:
    return connection.execute(select(func.count()).select_from(jobs).where(where)).scalar_one()


def _claimable(connection: Connection) -> Row[Any] | None:
    abandoned = (jobs.c.status == "running") & (jobs.c.lease_until < now(connection))
    waiting = select(jobs).where((jobs.c.status == "queued") | abandoned)
    return connection.execute(waiting.order_by(jobs.c.created_at).limit(1)).first()


def _change(connection: Connection, lease: Lease, /, **values: object) -> None:
    held = (jobs.c.id == lease.job_id) & (jobs.c.lease == lease.token)
    change = update(jobs).where(held, jobs.c.status == "running").values(**values)
    if not connection.execute(change).rowcount:
        raise LeaseLostError(f"job {lease.job_id} is no longer this worker's")


def _require(connection: Connection, job_id: str) -> Row[Any]:
    row = None
    if job_id.isalnum():
        row = connection.execute(select(jobs).where(jobs.c.id == job_id)).first()
    if row is None:
        raise NotFoundError(f"no job has the id {quoted(job_id)}")
    return row


def _job(connection: Connection, row: Row[Any]) -> Job:
    problem = row.problem or {}
    versions = [
        version
        for name, number in row.published
        for version in find_versions(connection, is_version(name, number))
    ]
    return Job.model_validate(
        row._asdict()
        | {
            "names": [plan["name"] for plan in row.spec["plans"]],
            "progress": JobProgress(phase=row.phase, fraction=row.fraction),
            "error": problem.get("error"),
            "code": problem.get("code"),
            "cause": problem.get("cause"),
            "remedies": problem.get("remedies", []),
            "summary": [version.in_a_line() for version in versions],
            "models": versions,
        }
    )
