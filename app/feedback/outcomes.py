"""The true classes of logged predictions, as they become known."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, delete, insert, select, update

from separatrix.app.feedback.log import HAS_KEY, require_key, require_log, version_of
from separatrix.app.feedback.tallies import COUNTED, DAY, Tally
from separatrix.app.feedback.writer import FLUSH_SECONDS, LATEST_SECONDS
from separatrix.app.inference.capture import ROWS_AT_ONCE, as_key, digest_of, issued_at, key_column
from separatrix.app.store.corrections import follow_outcomes
from separatrix.app.store.database import Database, now
from separatrix.app.store.schema import early_outcomes, erasures, predictions, taken_outcomes
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.matching import canonical, column_matcher, label_matcher, truth
from separatrix.models.messages import Notice, setting
from separatrix.models.records import Label
from separatrix.models.tables.table import EXACT_FLOATS, Column, Table
from separatrix.models.training.outcomes import rows_for_new_class
from separatrix.models.wording import listed, quoted
from separatrix.schemas.feedback import Outcome, OutcomesReply
from separatrix.schemas.records import Version

# How long a request waits for other workers to write the rows that it names.
PATIENCE_SECONDS = 4 * FLUSH_SECONDS
_ROW = select(predictions.c.id, predictions.c.key, *COUNTED)


class Given(NamedTuple):
    """An outcome, as text. `subject` is a key if `by_key`, and otherwise an ID."""

    by_key: bool
    subject: str
    label: str | None
    number: str | None = None
    """The key as a plain number, since a spreadsheet may have saved 12345 as 12,345."""


def of_json(outcomes: Sequence[Outcome]) -> list[Given]:
    for index, each in enumerate(outcomes):
        if isinstance(each.label, str) and each.label.isspace():
            message = f"outcome {index + 1}: the label is blank; null takes an outcome back"
            raise InvalidInputError.at(["outcomes", index, "label"], message)
    return [
        Given(
            each.key is not None,
            each.prediction_id or as_key(each.key) or "",
            None if each.label is None else str(each.label).strip(),
        )
        for each in outcomes
    ]


def of_table(table: Table, version: Version) -> tuple[list[Given], list[Notice]]:
    """A row with an empty label is passed over, since in a file that means "not known yet"."""
    assert version.origin
    subjects = _column(table, "prediction_id", key_column(version))
    labels = _cells(_column(table, version.origin.target, "label"))
    by_key = column_matcher([subjects.name]).find("prediction_id") is None
    given = [
        Given(by_key, (as_key(subject) if by_key else subject) or "", label, number)
        for subject, label, number in zip(_cells(subjects), labels, _whole(subjects), strict=True)
        if label
    ]
    warnings = list(table.notices)
    if unlabelled := table.n_rows - len(given):
        cause = f"{unlabelled:,} rows have no label, and were passed over"
        warnings.append(Notice.of("unlabelled_rows", cause))
    return given, warnings


def _column(table: Table, *names: str | None) -> Column:
    """The first of these that the table has."""
    present, wanted = [column.name for column in table.columns], list(filter(None, names))
    for index in map(column_matcher(present).find, wanted):
        if index is not None:
            return table.columns[index]
    message = f"the table needs a column {' or '.join(wanted)}; it has {listed(present)}"
    raise InvalidInputError.at(["file"], message)


def _cells(column: Column) -> list[str | None]:
    text = column.text()
    values = [None if each in text.missing else each.replace("\0", "") for each in text.values]
    return [values[code] if code >= 0 else None for code in text.codes.tolist()]


def _whole(column: Column) -> Iterator[str | None]:
    """Each cell as a whole number, unless it is bare digits: 007 and 7 are different keys."""
    is_plain = column.kind == "number" and not column.unit
    for cell, number in zip(_cells(column), column.numbers()[0].tolist(), strict=True):
        is_whole = is_plain and abs(number) < EXACT_FLOATS and number % 1 == 0
        yield f"{number:.0f}" if is_whole and cell and not cell.isdigit() else None


@dataclass
class _Counts:
    matched: int = 0
    changed: int = 0
    added: int = 0
    pending: int = 0
    unmatched: list[str] = field(default_factory=list)


class Outcomes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def version(self, name: str) -> Version:
        """The one whose key, target and classes the outcomes are read by."""
        with self._database.reading() as connection:
            require_log(connection, name)
            return version_of(connection, name)

    def record(self, version: Version, given: list[Given]) -> OutcomesReply:
        """They are on disk when this returns. Sending the same ones again changes nothing."""
        name = version.name
        if any(each.by_key for each in given):
            require_key(version)
        spelling = _spellings({each.label for each in given if each.label}, version.classes)
        given = [each._replace(label=each.label and spelling[each.label]) for each in given]
        deadline, counts = time.monotonic() + PATIENCE_SECONDS, _Counts()
        for start in range(0, len(given), ROWS_AT_ONCE):
            some = given[start : start + ROWS_AT_ONCE]
            while time.monotonic() < deadline and self._may_be_early(name, some):
                time.sleep(FLUSH_SECONDS / 4)
            with self._database.writing() as connection:
                _apply(connection, name, some, counts)
        new = sorted({*spelling.values()} - {*map(str, version.classes)})
        return OutcomesReply(
            **vars(counts) | {"unmatched": len(counts.unmatched)},
            warnings=list(_warnings(counts, new, version)),
        )

    def _may_be_early(self, name: str, given: list[Given]) -> bool:
        with self._database.reading() as connection:
            found = _find(connection, name, given)
            absent = [each for each in given if each[:2] not in found]
            return any(each.by_key for each in absent) or bool(_awaited(connection, name, absent))


def _spellings(labels: set[str], classes: Sequence[Label]) -> dict[str, str]:
    """Each label as the model spells that class. Any other is a new class."""
    matcher, truths = label_matcher(classes), [truth(str(each)) for each in classes]
    found = {}
    for label in labels:
        index = matcher.find(label)
        if index is None and truths in ([0, 1], [1, 0]) and truth(label) is not None:
            index = truths.index(truth(label))
        found[label] = canonical(label) if index is None else str(classes[index])
    return found


def _find(connection: Connection, name: str, given: list[Given]) -> dict[Any, Row[Any]]:
    """By `Given[:2]`. A key has one outcome: on the row that has it already, or else its newest."""
    own = _ROW.filter_by(name=name)
    ids = {each.subject for each in given if not each.by_key}
    keys = {each.subject: each.number or each.subject for each in given if each.by_key}
    digests = set(map(digest_of, {*keys, *keys.values()}))
    found = {(False, r.id): r for r in connection.execute(own.where(predictions.c.id.in_(ids)))}
    keyed = connection.execute(own.where(predictions.c.digest.in_(digests), HAS_KEY))
    best_last = sorted(keyed, key=lambda row: (row.label is not None, row.id))
    rows = {row.key: row for row in best_last}
    matches = ((key, rows.get(key) or rows.get(number)) for key, number in keys.items())
    return found | {(True, key): row for key, row in matches if row}


def _awaited(connection: Connection, name: str, absent: list[Given]) -> set[str]:
    """The IDs that this log gave out so lately that their rows may yet be written."""
    log = require_log(connection, name)
    since = now(connection) - min(LATEST_SECONDS, log.keep_days * DAY)
    ids = {each.subject for each in absent if not each.by_key}
    ids = {each for each in ids if (issued_at(each, log.salt) or 0) > since}
    erased = select(erasures.c.subject).filter_by(name=name).where(erasures.c.subject.in_(ids))
    return ids.difference(connection.scalars(erased))


def _apply(connection: Connection, name: str, given: list[Given], counts: _Counts) -> None:
    found, moment = _find(connection, name, given), now(connection)
    awaited = _awaited(connection, name, [each for each in given if each[:2] not in found])
    latest: dict[str, tuple[Row[Any], str | None]] = {}
    early: dict[str, str | None] = {}
    for each in given:
        if row := found.get(each[:2]):
            latest[row.id] = row, each.label
        elif each.subject in awaited:
            early[each.subject] = each.label
            counts.pending += 1
        else:
            counts.unmatched.append(each.subject)
            continue
        counts.matched += 1

    tally, changes = Tally(), []
    for row, label in latest.values():
        if label != row.label:
            tally.remove([row])
            tally.add(row, label)
            changes.append({"own": row.id, "label": label, "labelled_at": label and moment})
            counts.added += row.label is None
            counts.changed += row.label is not None
    if changes:
        change = update(predictions).filter_by(name=name, id=bindparam("own"))
        connection.execute(change, changes)
        tally.save(connection, name)
        follow_outcomes(connection, name, {c["own"]: c["label"] for c in changes if c["label"]})
    if undone := [each["own"] for each in changes if each["label"] is None]:
        taken = update(taken_outcomes).filter_by(name=name).where(taken_outcomes.c.id.in_(undone))
        connection.execute(taken.values(withdrawn_at=moment))
    if early:
        replaced = delete(early_outcomes).filter_by(name=name)
        connection.execute(replaced.where(early_outcomes.c.id.in_(early)))
        common = {"name": name, "created_at": moment}
        if rows := [common | {"id": own, "label": label} for own, label in early.items() if label]:
            connection.execute(insert(early_outcomes), rows)


def _warnings(counts: _Counts, new: list[str], version: Version) -> Iterator[Notice]:
    if counts.unmatched:
        examples = listed([quoted(each) for each in counts.unmatched[:3]])
        cause = (
            f"{len(counts.unmatched):,} outcomes, such as {examples}, name no logged prediction: "
            "it was never logged, has expired or was erased"
        )
        yield Notice.of("unmatched_outcomes", cause, rows=len(counts.unmatched))
    if new:
        needs = [
            f"{quoted(each)} at {rows_for_new_class(each, version.classes)} rows"
            for each in new[:5]
        ]
        cause = (
            f"version {version.version} has no class {listed([quoted(each) for each in new], 5)}, "
            f"so those predictions count as wrong; a retraining learns {listed(needs)}"
        )
        yield Notice.of("new_class", cause, setting("label", None, "again if it is a slip"))
