"""Adding the labelled rows of a model's log to the table that it was trained on."""

import difflib
import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from separatrix.models.artifact.card import Card
from separatrix.models.columns.weights import usual_weight
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.matching import canonical, same_word
from separatrix.models.messages import Notice, setting
from separatrix.models.numbers import parse_number
from separatrix.models.recipe import Recipe
from separatrix.models.records import Label
from separatrix.models.splits import FOLDS
from separatrix.models.tables.append import OUTCOME_ID, PartFile, cells_of, with_parts
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.read import read_table
from separatrix.models.tables.table import Table
from separatrix.models.training.append import Appended, Typing, has_same_rows
from separatrix.models.wording import listed, quoted

# A slip such as "lte" is made again and again, so a label that resembles a class needs more rows.
ROWS_OF_A_LOOKALIKE = 30
_ALIKE = 0.75


@dataclass(frozen=True)
class TableHistory:
    """A stored table's files, and when each was added: `first`, and then each of `parts`."""

    first: Table
    parts: Sequence[PartFile]
    times: Sequence[float]
    outcomes: PartFile | None
    """Which of `parts` has the outcomes that were taken before."""


class _Outcome(NamedTuple):
    cells: dict[str, Any]
    labelled_at: float


def rows_for_new_class(label: str, classes: Sequence[Label]) -> int:
    """How many outcomes must have this label before it counts as a class and not as a slip."""
    known = [str(each).casefold() for each in classes]
    is_alike = difflib.get_close_matches(label[:100].casefold(), known, 1, _ALIKE)
    return ROWS_OF_A_LOOKALIKE if is_alike else FOLDS


def write_outcomes(
    table: TableHistory, log: Path, card: Card, recipe: Recipe, limits: Limits
) -> Appended:
    """Write, beside `log`, a part with the earlier outcomes as the log corrects and adds to them.

    Each line of `log` is `[ID, label, time, features]`, oldest first. A null label removes the row.
    """
    import pyarrow.parquet

    from separatrix.models.tables.arrow import string_array

    assert card.origin
    old, before, target = (
        with_parts(table.first, table.parts, limits),
        table.outcomes,
        card.origin.target,
    )
    if old.sparse or any(feature.columns for feature in card.features):
        raise InvalidInputError.at(["outcomes"], "outcomes cannot be added to a sparse table")
    typing, outcomes = Typing(old, card, recipe), _gathered(table, log, target)
    if not (outcomes or before):
        raise InvalidInputError.at(["outcomes"], "no logged prediction has an outcome yet")
    rows = _not_superseded(outcomes, table, typing.key, target)
    rows, warnings = _without_slips(rows, target, card.classes)
    if typing.weight:
        usual = usual_weight(old.columns[typing.names.index(typing.weight)])
        for row in rows.values():
            weight = parse_number(str(row.get(typing.weight)))
            row[typing.weight] = weight if 0 <= weight < math.inf else usual
    earlier = _not_erased(before).select([*typing.names, OUTCOME_ID]) if before else None
    cells = None if earlier is None else earlier.slice(0, 0)
    if rows:
        with (lines_file := log.with_suffix(".jsonl")).open("w", encoding="utf-8") as stream:
            for row in rows.values():
                print(
                    json.dumps({name: _flat(row.get(name)) for name in typing.names}), file=stream
                )
        new = read_table(lines_file, ReadOptions(missing_values=old.reading.missing_values), limits)
        cells = typing.typed(new, typing.match(new, needs_key=False)[0])
        cells = cells.append_column(OUTCOME_ID, string_array(list(rows)))
    if cells is None or (before and before.key == typing.key and has_same_rows(cells, earlier)):
        cause = "the table already has every outcome that it can take, so nothing was added"
        return Appended(None, [*warnings, Notice.of("already_appended", cause, rows=len(rows))])
    pyarrow.parquet.write_table(cells, log.with_suffix(".parquet"), compression="zstd")
    return Appended(PartFile(log.with_suffix(".parquet"), typing.key), warnings)


def _gathered(table: TableHistory, log: Path, target: str) -> dict[str, _Outcome]:
    """By ID. Those that the log no longer has count as labelled when they were last taken."""
    found = {}
    if before := table.outcomes:
        taken_at = table.times[1 + table.parts.index(before)]
        for row in _not_erased(before).to_pylist():
            found[row[OUTCOME_ID]] = _Outcome(row, taken_at)
    with log.open(encoding="utf-8", newline="\n") as lines:
        for own, label, labelled_at, features in map(json.loads, lines):
            found.pop(own, None)
            if label is not None:
                found[own] = _Outcome(features | {target: label}, labelled_at)
    return found


def _not_erased(part: PartFile) -> Any:
    cells = part.cells()
    return cells.filter(cells.column(OUTCOME_ID).is_valid())


def _not_superseded(
    outcomes: dict[str, _Outcome], table: TableHistory, key: str | None, target: str
) -> dict[str, dict[str, Any]]:
    """An outcome gives way to a labelled row with its key that the user has sent since."""
    sent_at = dict(_labelled_keys(table, key, target)) if key else {}
    return {
        own: cells
        for own, (cells, labelled_at) in outcomes.items()
        if not key or labelled_at >= sent_at.get(canonical(str(cells.get(key)).strip()), 0)
    }


def _labelled_keys(table: TableHistory, key: str, target: str) -> Iterator[tuple[str, float]]:
    """Each with the time at which it was sent, the latest last."""
    first = {column.name: column for column in table.first.columns}
    files = [({n: cells_of(table.first, first[n], False) for n in (key, target)}, table.times[0])]
    for part, time in zip(table.parts, table.times[1:], strict=True):
        if part != table.outcomes and not part.corrections:
            files.append((part.cells(), time))
    for cells, time in files:
        for own in cells[key].filter(cells[target].is_valid()).drop_null().to_pylist():
            yield canonical(str(own)), time


def _without_slips(
    rows: dict[str, dict[str, Any]], target: str, classes: Sequence[Label]
) -> tuple[dict[str, dict[str, Any]], list[Notice]]:
    """Rows with an unknown label wait in the log until there are enough of them to be a class."""
    words = {own: same_word(canonical(str(row[target]))) for own, row in rows.items()}
    known = {same_word(canonical(str(each))) for each in classes}
    waiting = {
        word: f"{quoted(word)} ({count} of {needed})"
        for word, count in Counter(words.values()).most_common()
        if word not in known and count < (needed := rows_for_new_class(word, classes))
    }
    if not waiting:
        return rows, []
    kept = {own: row for own, row in rows.items() if words[own] not in waiting}
    cause = (
        "outcomes were left out, since their labels have too few rows to be a new class: "
        f"{listed(list(waiting.values()), 5)}"
    )
    remedy = setting("label", None, "again if it is a slip")
    return kept, [Notice.of("new_class", cause, remedy, rows=len(rows) - len(kept))]


def _flat(cell: object) -> object:
    """JSON may send a row's several choices as an array, which a table writes with commas."""
    return ", ".join(map(str, cell)) if isinstance(cell, list) else cell
