"""From a table's target column to classes."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from separatrix.models.arrays import Indices
from separatrix.models.columns.survey import ColumnSummary
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.matching import same_word, whole_number
from separatrix.models.messages import Notice, setting
from separatrix.models.records import Label
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.table import Column
from separatrix.models.wording import count_rows, listed, quoted

MOST_GRADES = 20
ROWS_OF_A_NUMBERED_CLASS = 5


@dataclass(frozen=True)
class Labels:
    """`y` is -1 for a row with no label."""

    classes: list[Label]
    y: Indices
    warnings: list[Notice]


def read_labels(
    column: Column, summary: ColumnSummary, forced: bool, limits: Limits, earlier: Collection[Label]
) -> Labels:
    """`forced` takes every value as a class. `earlier` are the classes of the version before."""
    name = quoted(column.name)
    if not (forced or summary.role == "code") and (summary.problem or is_continuous(column)):
        cause = summary.problem or (
            f"{name} is a quantity with {summary.distinct:,} different values, so this is a "
            "regression problem and not classification; choose another target, or group the values"
        )
        remedies = [setting("categorical", [column.name], "if they really are classes")]
        if summary.problem:
            remedies.append(setting("missing_values", None, "to the words that mean no label"))
        raise InvalidInputError.at(["target"], cause, *remedies)
    if summary.distinct > limits.max_classes:
        raise InvalidInputError.at(
            ["target"],
            f"{name} has {summary.distinct:,} different values, and the limit is "
            f"{limits.max_classes:,} classes ({limits.setting('max_classes')}); is it the right "
            "target?",
        )
    text = column.text()
    rows = text.present()
    numbers = {value: n for value in rows if (n := whole_number(value)) is not None}
    label_of: dict[str, Label] = {v: v for v in rows} if len(numbers) < len(rows) else {**numbers}
    merged = [] if forced or len(numbers) == len(rows) else _spellings(rows, set(earlier))
    label_of |= {spelling: group[0] for group in merged for spelling in group}
    classes = sorted(set(label_of.values()))
    if len(classes) < 2:
        has = f"only the class {quoted(classes[0])}" if classes else "no values"
        if text.missing:
            has += f" ({_as_no_label(text.missing)})"
        raise InvalidInputError.at(["target"], f"{name} has {has}; a classifier needs two or more")
    place = {label: index for index, label in enumerate(classes)}
    index_of = {value: place[label] for value, label in label_of.items()}
    y = np.array([*(index_of.get(value, -1) for value in text.values), -1])[text.codes]
    return Labels(classes, y, _warnings(column.name, merged, y, text.missing))


def _spellings(rows: dict[str, int], earlier: set[Label]) -> list[list[str]]:
    """The groups of labels that are one word but for case or a trailing dot.

    The first of each names the class: the spelling that callers know, or else the commonest.
    """
    groups: dict[str, list[str]] = {}
    for label in sorted(rows, key=lambda label: (label not in earlier, -rows[label], label)):
        groups.setdefault(same_word(label), []).append(label)
    return [group for group in groups.values() if len(group) > 1]


def is_continuous(column: Column) -> bool:
    if column.kind != "number":
        return False
    numbers, _ = column.numbers()
    present = numbers[~np.isnan(numbers)]
    values = np.unique(present)
    if (values != values.round()).any():
        return len(values) > min(MOST_GRADES, max(2, len(present) / 2))
    if len(values) <= MOST_GRADES:
        return len(values) == len(present) > MOST_GRADES / 4
    numbered = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    return not (numbered and len(present) >= ROWS_OF_A_NUMBERED_CLASS * len(values))


def _warnings(
    target: str, merged: list[list[str]], y: Indices, gaps: frozenset[str]
) -> list[Notice]:
    warnings = [
        Notice.of(
            "similar_labels",
            f"the labels {listed([quoted(label) for label in group])} differ only in case or a "
            f"trailing dot, so they are one class, {quoted(group[0])}",
            setting("categorical", [target], "to keep them apart"),
            labels=group,
        )
        for group in merged
    ]
    if (y < 0).any():
        message = f"{target} has no label in {count_rows(np.flatnonzero(y < 0))}, left out"
        message += f"; {_as_no_label(gaps)}" if gaps else "; label them to have them count"
        warnings.append(Notice.of("unlabelled_rows", message, column=target))
    return warnings


def _as_no_label(gaps: frozenset[str]) -> str:
    return f"{listed(sorted(gaps))} counted as no label, which missing_values changes"
