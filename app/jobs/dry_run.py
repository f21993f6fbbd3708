"""What is done with a table before anything is stored or queued. It may run in a helper."""

import csv
import io
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from app.jobs.columns import Roles, assign_roles, obvious_target, target_candidates
from app.jobs.goal import goal_of
from app.jobs.prepare import prepare
from app.jobs.reading import read_like, table_limits
from app.jobs.request import TrainRequest
from app.jobs.survey import survey
from app.settings import Settings
from app.store.records import TableSummary
from models.base.records import Label
from models.features.origin import Origin
from models.tables import ReadOptions, Table, read_table


def summarise(source: bytes | Path, reading: ReadOptions, settings: Settings) -> TableSummary:
    return _summary(read_table(source, reading, table_limits(settings)))


@dataclass(frozen=True)
class Rehearsal:
    summary: TableSummary
    roles: Roles
    positive: Label | None


def rehearse(
    source: bytes | Path,
    reading: ReadOptions,
    request: TrainRequest,
    previous: Origin | None,
    settings: Settings,
    is_upload: bool,
) -> Rehearsal:
    """Take the job's steps up to the first fit, so that what it would refuse is refused now."""
    read = partial(read_table, source, limits=table_limits(settings))
    table = read_like(previous, read, reading) if previous and is_upload else read(reading)
    summary = _summary(table)
    roles = assign_roles(table, summary.columns, request, previous)
    samples = prepare(table, summary.columns, roles, settings).samples
    cutoff = goal_of(request, samples, settings.time_limit).cutoff
    return Rehearsal(summary, roles, samples.classes[cutoff.positive] if cutoff else None)


def _summary(table: Table) -> TableSummary:
    columns = survey(table)
    return TableSummary(
        rows=table.n_rows,
        columns=columns,
        target=obvious_target(table),
        target_candidates=target_candidates(columns),
        reading=table.reading.model_dump(mode="json", exclude_none=True),
        warnings=table.notices,
    )


def iris_csv() -> bytes:
    """Fisher's Iris data. Call it in a helper: it imports scikit-learn."""
    from sklearn.datasets import load_iris

    iris, file = load_iris(), io.StringIO()
    names = [name.removesuffix(" (cm)").replace(" ", "_") for name in iris.feature_names]
    rows = zip(iris.data.tolist(), iris.target_names[iris.target], strict=True)
    csv.writer(file).writerows([[*names, "species"], *([*row, label] for row, label in rows)])
    return file.getvalue().encode()
