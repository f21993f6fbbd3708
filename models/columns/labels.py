"""From a table's target column to classes."""

from dataclasses import dataclass

import numpy as np

from separatrix.models.arrays import Indices
from separatrix.models.columns.survey import ColumnSummary
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.matching import similar_labels, whole_number
from separatrix.models.messages import Notice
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


def read_labels(column: Column, summary: ColumnSummary, forced: bool, limits: Limits) -> Labels:
    name = quoted(column.name)
    if not (forced or summary.role == "code") and (summary.problem or is_continuous(column)):
        raise InvalidInputError.at(
            ["target"],
            summary.problem
            or f"{name} is a quantity with {summary.distinct:,} different values, so this is a "
            "regression problem and not classification; choose another target, group the values, "
            "or name the column in categorical if they really are classes",
        )
    if summary.distinct > limits.max_classes:
        raise InvalidInputError.at(
            ["target"],
            f"{name} has {summary.distinct:,} different values, and the limit is "
            f"{limits.max_classes:,} classes ({limits.setting('max_classes')}); is it the right "
            "target?",
        )
    text = column.text()
    used = [text.values[code] for code in np.unique(text.codes).tolist() if code >= 0]
    typed = [value for value in used if value not in text.missing]
    numbers = {value: n for value in typed if (n := whole_number(value)) is not None}
    label_of: dict[str, Label] = {v: v for v in typed} if len(numbers) < len(typed) else {**numbers}
    classes = sorted(set(label_of.values()))
    if len(classes) < 2:
        has = f"only the class {quoted(classes[0])}" if classes else "no values"
        if text.missing:
            has += f" ({_as_no_label(text.missing)})"
        raise InvalidInputError.at(["target"], f"{name} has {has}; a classifier needs two or more")
    index_of = {value: classes.index(label) for value, label in label_of.items()}
    y = np.array([*(index_of.get(value, -1) for value in text.values), -1])[text.codes]
    return Labels(classes, y, _warnings(column.name, classes, y, text.missing))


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


def _warnings(target: str, classes: list[Label], y: Indices, gaps: frozenset[str]) -> list[Notice]:
    warnings = [
        Notice(
            code="similar_labels",
            message=f"the labels {listed([quoted(label) for label in group])} differ only in case "
            "or a trailing dot, and were trained as separate classes; if they are one, spell "
            "them alike in the file",
        )
        for group in similar_labels(map(str, classes))
    ]
    if (y < 0).any():
        message = f"{target} has no label in {count_rows(np.flatnonzero(y < 0))}, left out"
        message += f"; {_as_no_label(gaps)}" if gaps else "; label them to have them count"
        warnings.append(Notice(code="unlabelled_rows", message=message))
    return warnings


def _as_no_label(gaps: frozenset[str]) -> str:
    return f"{listed(sorted(gaps))} counted as no label, which missing_values changes"
