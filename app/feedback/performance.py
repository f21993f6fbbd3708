"""How a model does in service, by the date of its predictions."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from datetime import date, timedelta

import numpy as np
from sqlalchemy import Connection, select

from separatrix.app.feedback.log import IS_LABELLED, require_log, version_of
from separatrix.app.feedback.tallies import DAY
from separatrix.app.store.database import Database
from separatrix.app.store.schema import logs, predictions, tallies, versions
from separatrix.models.evaluation import decay
from separatrix.models.evaluation.decay import Judgement, Labelled, Score, Stratum
from separatrix.models.evaluation.intervals import Z
from separatrix.schemas.feedback import Performance, Period, PeriodScore

ESTIMATE_NOTE = (
    "`estimate` is the mean probability of the predicted classes. It falls when the input grows "
    "harder, but cannot see a change in what the right answer is, a new class, or input unlike any "
    "in training. Only labels show those."
)

_Cells = dict[tuple[int, int, str], Stratum]
"""By day, version and stratum."""


def performance(database: Database, name: str, period: Period) -> Performance:
    with database.reading() as connection:
        require_log(connection, name)
        return _performance(connection, name, period)


def of_every_log(database: Database) -> list[Performance]:
    with database.reading() as connection:
        names = connection.scalars(select(logs.c.name)).all()
        return [_performance(connection, name, "day") for name in names]


def _performance(connection: Connection, name: str, period: Period) -> Performance:
    current, cells = version_of(connection, name), _cells(connection, name)
    number = current.version
    held_out = _held_out(connection, name, {number, *(version for _, version, _ in cells)})
    by_start: dict[date, _Cells] = defaultdict(dict)
    for place, cell in cells.items():
        by_start[_start(place[0], period)][place] = cell
    days: decay.Days = {(d, kind): cell for (d, v, kind), cell in cells.items() if v == number}
    labelled = sum(cell.labelled for cell in days.values())
    labels = _latest_labels(connection, name, number, min(labelled, decay.HISTORY))
    found = decay.judge_stream(labels, days, held_out[number])
    is_judged = found.status != "insufficient_data"
    return Performance(
        model=name,
        version=number if current.live else None,
        period=period,
        status=found.status,
        message=_message(found, number, labelled),
        score=found.score.accuracy if found.score and is_judged else None,
        expected=found.expected.accuracy,
        estimate_note=ESTIMATE_NOTE,
        periods=[_period(start, by_start[start], held_out) for start in sorted(by_start)],
    )


def _cells(connection: Connection, name: str) -> _Cells:
    cells: _Cells = defaultdict(Stratum)
    for row in connection.execute(select(tallies).filter_by(name=name)):
        known = row.state != "unlabelled"
        right = row.rows * (row.state == "right")
        sums = row.probability, row.squares, row.probability * known
        cells[row.day, row.version, row.stratum].add(
            Stratum(row.rows, row.rows * known, right, *sums)
        )
    return cells


def _held_out(connection: Connection, name: str, numbers: set[int]) -> dict[int, Score]:
    query = select(versions.c.version, versions.c.card["metrics"]).filter_by(name=name)
    scores = {}
    for number, metrics in connection.execute(query.where(versions.c.version.in_(numbers))):
        accuracy, rows = metrics["accuracy"], metrics["rows"]
        low, high = metrics.get("intervals", {}).get("accuracy", (0, 0))
        if high > low and 0 < accuracy < 1:  # Rows in groups tell less than their number.
            rows = min(rows, accuracy * (1 - accuracy) * (2 * Z / (high - low)) ** 2)
        if metrics.get("weight"):
            # The log has no weights. Its rows may be like those of training, or like those that
            # they stood for, so only a fall below both scores is a sure one.
            accuracy = min(accuracy, np.trace(metrics["confusion_matrix"]) / metrics["rows"])
        scores[number] = Score(accuracy, rows)
    return scores


def _latest_labels(connection: Connection, name: str, version: int, count: int) -> list[Labelled]:
    row = predictions.c
    query = select(row.created_at, row.stratum, row.label == row.prediction).where(IS_LABELLED)
    query = query.filter_by(name=name, version=version).order_by(row.id.desc()).limit(count)
    return [Labelled(int(at // DAY), kind, right) for at, kind, right in connection.execute(query)]


def _start(day: int, period: Period) -> date:
    own = date(1970, 1, 1) + timedelta(day)
    return own - timedelta({"day": 0, "week": own.weekday(), "month": own.day - 1}[period])


def _period(start: date, cells: _Cells, held_out: dict[int, Score]) -> PeriodScore:
    strata: dict[Hashable, Stratum] = defaultdict(Stratum)
    by_version: Counter[int] = Counter()
    for (_, version, kind), cell in cells.items():
        strata[kind].add(cell)
        by_version[version] += cell.labelled
    rows, labelled = sum(each.rows for each in strata.values()), by_version.total()
    score, expected = decay.stratified(strata.values()), None
    # Each version counts by its share of the labels, or equally while there are none.
    weights = {
        number: n if labelled else 1 for number, n in by_version.items() if n or not labelled
    }
    if weights.keys() <= held_out.keys():
        mean = sum(held_out[number].accuracy * n for number, n in weights.items())
        expected = Score(mean / sum(weights.values()), min(held_out[n].rows for n in weights))
    estimated = [cell for cell in cells.values() if cell.probability]
    probability = sum(cell.probability for cell in estimated)
    return PeriodScore(
        start=start,
        predictions=rows,
        labelled=labelled,
        share_labelled=labelled / rows,
        score=score.accuracy if score else None,
        interval=score.interval if score else None,
        estimate=probability / sum(cell.rows for cell in estimated) if estimated else None,
        expected=expected.accuracy if expected else None,
        status=decay.judge(score, expected),
    )


def _message(found: Judgement, version: int, labelled: int) -> str:
    if found.score and found.status != "insufficient_data":
        verdict = "a real fall" if found.status == "decayed" else "no sure fall"
        return (
            f"version {version} is right on {found.score.accuracy:.1%} of its latest labelled "
            f"predictions, against {found.expected.accuracy:.1%} expected: {verdict}"
        )
    if labelled < decay.FEWEST_LABELS:
        return (
            f"{labelled} of version {version}'s predictions have a label, and a verdict needs "
            f"{decay.FEWEST_LABELS} or more"
        )
    return (
        f"version {version}'s {labelled:,} labelled predictions were mostly chosen by their doubt, "
        "so they do not stand for the rest; label more rows that are drawn at random"
    )
