"""What is done with a table before anything is stored or queued. It may run in a helper."""

import csv
import io
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from separatrix.app.settings import Settings
from separatrix.app.store.tables import TableFiles
from separatrix.models.artifact.card import Card
from separatrix.models.columns.roles import (
    Previous,
    Roles,
    assign_roles,
    obvious_target,
    target_candidates,
)
from separatrix.models.columns.survey import survey
from separatrix.models.recipe import Recipe
from separatrix.models.records import Label
from separatrix.models.rows.reading import read_for_prediction, read_like
from separatrix.models.tables.append import PartFile, with_parts
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.read import read_table
from separatrix.models.tables.table import Table
from separatrix.models.training.append import Appended, write_part
from separatrix.models.training.constraints import constrained
from separatrix.models.training.data import prepare
from separatrix.models.training.embedding import require_encoders
from separatrix.models.training.options import goal_of
from separatrix.models.training.outcomes import TableHistory, write_outcomes
from separatrix.models.training.subset import without_erased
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
    files: TableFiles,
    request: TrainRequest,
    previous: Previous | None,
    settings: Settings,
    is_upload: bool,
    save_as: Path,
) -> DryRun:
    """Take the job's steps up to the first fit, so that what it would refuse is refused now."""
    if request.embedding:
        require_encoders()
    reading, limits = files.reading, settings.table_limits()
    read = partial(read_table, files.source, limits=limits)
    table = read_like(previous.origin, read, reading) if previous and is_upload else read(reading)
    table = with_parts(table, files.parts, limits)
    summary = _summary(table, reading)
    roles = assign_roles(table, summary.columns, request, previous)
    data = prepare(table, summary.columns, roles, limits)
    goal = goal_of(request, data.samples, settings.time_limit, data.splitter)
    cutoff = constrained(data.samples, goal, data.origin, request)[1].cutoff
    try:
        with save_as.open("wb") as file:
            data.save(file)
    except OSError:
        save_as.unlink(missing_ok=True)  # With no room for it, the job reads the table again.
    classes = list(data.samples.classes)
    return DryRun(summary, roles, classes, classes[cutoff.positive] if cutoff else None)


def append_rows(
    old: TableFiles, new: TableFiles, card: Card, recipe: Recipe, settings: Settings, save_as: Path
) -> Appended:
    """Write the new rows as the next part of the stored table."""
    limits, origin = settings.table_limits(), card.origin
    assert origin
    read = partial(read_table, new.source, limits=limits, expected=origin.columns)
    table = read_for_prediction(origin, len(origin.columns), read, new.reading)
    first = read_table(old.source, old.reading, limits)
    table = without_erased(with_parts(table, new.parts, limits))
    return write_part(first, old.parts, table, card, recipe, limits, save_as)


def add_outcomes(
    old: TableFiles,
    times: list[float],
    before: PartFile | None,
    card: Card,
    recipe: Recipe,
    settings: Settings,
    folder: Path,
) -> Appended:
    """Write the outcomes in the folder's `log` as the part that takes the place of `before`."""
    limits = settings.table_limits()
    table = TableHistory(read_table(old.source, old.reading, limits), old.parts, times, before)
    return write_outcomes(table, folder / "log", card, recipe, limits)


def _summary(table: Table, given: ReadOptions) -> TableSummary:
    columns = survey(without_erased(table))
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
