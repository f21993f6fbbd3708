"""What the training process does. It writes files and returns; its parent publishes them."""

import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from app.jobs.goal import goal_of
from app.jobs.prepare import Prepared, prepare
from app.jobs.reading import table_limits
from app.jobs.spec import JobSpec
from app.jobs.survey import IDENTIFIER, ROW_NUMBER, survey
from app.settings import Settings
from app.store.blobs import Blobs
from models.artifact.card import Card
from models.artifact.format import write_artifact
from models.base.progress import Progress
from models.errors import InvalidInputError, ModelError
from models.features.matching import is_id_like
from models.features.origin import Origin
from models.parallel.processes import tell_parent
from models.tables import ReadOptions, read_table
from models.training.fit import train
from models.tuning import RunTasks, run_here


@dataclass(frozen=True)
class Trained:
    card: Card
    file: Path


def run_job(spec: JobSpec, folder: Path, settings: Settings) -> list[Trained]:
    deadline = time.monotonic() + spec.time_limit
    tell_parent(("reading", 0.0))
    prepared, origin = _read(spec, settings)
    results, progress = [], Progress(lambda *note: tell_parent(note))
    for index, plan in enumerate(spec.plans):
        goal = goal_of(plan.request, prepared.samples, deadline - time.monotonic())
        try:
            with _task_runner(settings) as run:
                artifact = train(prepared.samples, goal, progress.step(index, len(spec.plans)), run)
        except ModelError as error:
            raise InvalidInputError(str(error)) from None
        additions = {
            "ignored": prepared.ignored,
            "warnings": [*spec.warnings, *prepared.warnings, *artifact.card.warnings],
            "origin": origin.model_copy(update={"algorithm": plan.request.algorithm}),
        }
        card, path = artifact.card.model_copy(update=additions), folder / f"{index}.zip"
        with path.open("wb") as file:
            write_artifact(replace(artifact, card=card), file)
        results.append(Trained(card, path))
    return results


def _task_runner(settings: Settings) -> AbstractContextManager[RunTasks]:
    if settings.dask_scheduler is None:
        return nullcontext(run_here)
    from app.jobs.dask import tasks_on

    return tasks_on(settings.dask_scheduler.get_secret_value())


def _read(spec: JobSpec, settings: Settings) -> tuple[Prepared, Origin]:
    """A function of its own, so that the table's memory is free before the first fit."""
    source = Blobs(settings).fetch(spec.data.blob, str(spec.data))
    reading = ReadOptions.model_validate(spec.data.reading)
    table = read_table(source, reading, table_limits(settings))
    summaries = survey(table)
    prepared = prepare(table, summaries, spec.roles, settings)
    ignored = {column.name for column in prepared.ignored}
    return prepared, Origin(
        dataset=spec.data.name,
        revision=spec.data.number,
        sha256=spec.data.blob.sha256,
        algorithm="auto",
        target=spec.roles.target,
        columns=[column.name for column in table.columns],
        id_columns=[
            column.name
            for column in summaries
            if column.name in ignored
            and (column.left_out in (IDENTIFIER, ROW_NUMBER) or is_id_like(column.name))
        ],
        ignore=spec.roles.ignore,
        keep=spec.roles.keep,
        categorical=spec.roles.categorical,
        missing_values=reading.missing_values or [],
        units={column.name: column.unit for column in table.columns if column.unit},
        separator=reading.separator,
        decimal=reading.decimal,
        zero_based=reading.zero_based,
    )
