"""What is done with a table before anything is stored or queued. It may run in a helper."""

import csv
import io
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from separatrix.app.inference.evaluating import read_stored
from separatrix.app.settings import Settings
from separatrix.app.store.revision import Revision
from separatrix.models.columns.origin import Origin
from separatrix.models.columns.roles import (
    Previous,
    Roles,
    assign_roles,
    obvious_target,
    target_candidates,
)
from separatrix.models.columns.survey import survey
from separatrix.models.messages import Notice
from separatrix.models.records import Label
from separatrix.models.rows.reading import read_for_prediction, read_like
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.read import read_table
from separatrix.models.tables.table import Table
from separatrix.models.training.append import appended
from separatrix.models.training.data import prepare
from separatrix.models.training.options import goal_of
from separatrix.schemas.records import TableSummary
from separatrix.schemas.requests import TrainRequest


def summarise(source: bytes | Path, reading: ReadOptions, settings: Settings) -> TableSummary:
    return _summary(read_table(source, reading, settings.table_limits()), reading)


@dataclass(frozen=True)
class DryRun:
    summary: TableSummary
    roles: Roles
    classes: list[Label]
    positive: Label | None


def dry_run(
    source: bytes | Path,
    reading: ReadOptions,
    request: TrainRequest,
    previous: Previous | None,
    settings: Settings,
    is_upload: bool,
    save_as: Path,
) -> DryRun:
    """Take the job's steps up to the first fit, so that what it would refuse is refused now."""
    read = partial(read_table, source, limits=settings.table_limits())
    table = read_like(previous.origin, read, reading) if previous and is_upload else read(reading)
    summary = _summary(table, reading)
    roles = assign_roles(table, summary.columns, request, previous)
    data = prepare(table, summary.columns, roles, settings.table_limits())
    cutoff = goal_of(request, data.samples, settings.time_limit, data.splitter).cutoff
    try:
        with save_as.open("wb") as file:
            data.save(file)
    except OSError:
        save_as.unlink(missing_ok=True)  # With no room for it, the job reads the table again.
    classes = list(data.samples.classes)
    return DryRun(summary, roles, classes, classes[cutoff.positive] if cutoff else None)


def append_rows(
    old: Revision,
    origin: Origin,
    needed: set[str],
    source: bytes | Path,
    reading: ReadOptions,
    settings: Settings,
    save_as: Path,
) -> tuple[ReadOptions, list[Notice]]:
    """Write the stored table followed by the new rows. Returns how to read that."""
    limits = settings.table_limits()
    read = partial(read_table, source, limits=limits, expected=origin.columns)
    new = read_for_prediction(origin, len(origin.columns), read, reading)
    content, together, warnings = appended(read_stored(old, settings), new, needed, limits)
    save_as.write_bytes(content)
    return together, warnings


def _summary(table: Table, given: ReadOptions) -> TableSummary:
    columns = survey(table)
    return TableSummary(
        rows=table.n_rows,
        columns=columns,
        target=obvious_target(table),
        target_candidates=target_candidates(columns),
        reading=table.reading.model_dump(mode="json", exclude_none=True),
        options=given.reading_given(),
        sheets=list(table.sheets),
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
