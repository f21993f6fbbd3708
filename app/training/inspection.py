"""What is done with a table before anything is stored or queued. It may run in a helper."""

import csv
import io
from pathlib import Path

from app.reading import table_limits
from app.settings import Settings
from app.store.records import TableSummary
from app.tables import ReadOptions, Table, read_table
from app.training.columns import Roles, assign_roles, obvious_target, target_candidates
from app.training.goal import goal_of
from app.training.prepare import prepare
from app.training.request import TrainRequest
from app.training.survey import survey
from models.origin import Origin


def summarise(source: bytes | Path, reading: ReadOptions, settings: Settings) -> TableSummary:
    return _summary(read_table(source, reading, table_limits(settings)))


def rehearse(
    source: bytes | Path,
    reading: ReadOptions,
    request: TrainRequest,
    previous: Origin | None,
    settings: Settings,
) -> tuple[TableSummary, Roles]:
    """Take the job's steps up to the first fit, so that what it would refuse is refused now."""
    table = read_table(source, reading, table_limits(settings))
    summary = _summary(table)
    roles = assign_roles(table, summary.columns, request, previous)
    goal_of(request, prepare(table, summary.columns, roles, settings).samples, settings.time_limit)
    return summary, roles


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
