"""Handing outcomes to a retraining, and deciding which worker starts an automatic one."""

import json
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, exists, insert, literal, select, update

from separatrix.app.errors import ConflictError
from separatrix.app.feedback.log import IS_LABELLED, new_outcomes, require_log
from separatrix.app.inference.capture import ROWS_AT_ONCE
from separatrix.app.store.database import Database, now
from separatrix.app.store.jobs import unfinished_jobs_of
from separatrix.app.store.schema import logs, predictions, taken_outcomes

# If the worker that claimed a retraining dies before it has queued the job, another tries then.
CLAIM_SECONDS = 600
_IS_TAKEN = (taken_outcomes.c.name == predictions.c.name) & (
    taken_outcomes.c.id == predictions.c.id
)


@dataclass(frozen=True)
class Claim:
    """The right to start one automatic retraining. It ends when any job takes the outcomes."""

    name: str
    until: float


def take_outcomes(database: Database, name: str, file: Path) -> float:
    """Write what `write_outcomes` reads, and note the rows as taken. Returns the time of that."""
    row, taken = predictions.c, taken_outcomes.c
    labelled = (row.name == name) & IS_LABELLED
    with database.writing() as connection:
        require_log(connection, name)
        moment = now(connection)
        again = update(taken_outcomes).filter_by(name=name).where(taken.withdrawn_at.is_not(None))
        connection.execute(
            again.where(exists().where(_IS_TAKEN, labelled)).values(withdrawn_at=None)
        )
        new = select(row.name, row.id, row.digest, literal(moment))
        new = new.where(labelled, ~exists().where(_IS_TAKEN))
        connection.execute(
            insert(taken_outcomes).from_select(["name", "id", "digest", "taken_at"], new)
        )
    current = select(row.id, row.label, row.labelled_at, row.features).join(
        taken_outcomes, _IS_TAKEN
    )
    current = current.where(labelled).order_by(row.labelled_at, row.id)
    # Withdrawn from any model, since this one's table may hold another model's outcomes.
    gone = select(taken.id, literal(None), literal(0), literal("null"))
    with database.reading() as connection, file.open("w", encoding="utf-8") as stream:
        for query in (gone.where(taken.withdrawn_at.is_not(None)), current):
            for own, label, labelled_at, features in connection.execute(
                query.execution_options(yield_per=ROWS_AT_ONCE)
            ):
                stream.write(f'["{own}", {json.dumps(label)}, {labelled_at}, {features}]\n')
    return moment


def note_job(
    name: str, moment: float, claim: Claim | None, connection: Connection, job: str
) -> None:
    """In the transaction that queues the job, so that a claim makes one job or none."""
    change = update(logs).filter_by(name=name)
    change = change.filter_by(claimed_until=claim.until) if claim else change
    done = {"taken_at": moment, "last_job": job, "claimed_until": None, "retrain_error": None}
    if not connection.execute(change.values(done)).rowcount:
        raise ConflictError(f"the log of {name} was turned off or retrained on meanwhile")


def claim_next(database: Database) -> Claim | None:
    with database.reading() as connection:
        if not _due(connection):
            return None
    with database.writing() as connection:
        if not (name := _due(connection)):
            return None
        claim = Claim(name, now(connection) + CLAIM_SECONDS)
        connection.execute(
            update(logs).filter_by(name=name).values(claimed_until=claim.until, retrain_error=None)
        )
        return claim


def give_up(database: Database, claim: Claim, error: str | None, pause: float) -> None:
    """End a claim that made no job. The next may be made after `pause` seconds."""
    with database.writing() as connection:
        held = update(logs).filter_by(name=claim.name, claimed_until=claim.until)
        connection.execute(held.values(claimed_until=now(connection) + pause, retrain_error=error))


def _due(connection: Connection) -> str | None:
    """A model with enough new outcomes, which is not being trained."""
    for log in connection.execute(select(logs).where(logs.c.retrain_after.is_not(None))).all():
        is_free = (log.claimed_until or 0) <= now(connection)
        is_due = is_free and new_outcomes(connection, log) >= log.retrain_after
        if is_due and not unfinished_jobs_of(connection, log.name):
            return str(log.name)
    return None
