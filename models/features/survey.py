"""What each column of a table is, and whether a model should learn from it."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from ..base.arrays import Floats, Indices
from ..base.messages import quoted
from ..tables import Column, Table
from .names import is_id_like

IDENTIFIER = "an identifier"
ROW_NUMBER = "a row number or identifier"

EXAMPLES = 5
# Text is no category if it has this many values, and most occur only once.
MANY_VALUES = 10
MOSTLY_DISTINCT = 0.7
WORDS_OF_FREE_TEXT = 4
# Below this, a mix such as 0, 1, 2, 3+ is a set of categories, not numbers with a slip.
FEWEST_MEASUREMENTS = 6


class ColumnSummary(BaseModel):
    """What a column holds, as `/datasets` shows it."""

    name: str
    type: Literal["number", "category", "date"]
    missing: int
    distinct: int
    examples: list[str]
    left_out: str | None = Field(description="Why training skips it, unless it is in `keep`.")
    problem: str | None = Field(default=None, description="Why training would refuse it.")
    mixed: bool = Field(default=False, description="Mostly numbers, with some text.")


def survey(table: Table) -> list[ColumnSummary]:
    return [
        (_of_numbers if column.kind == "number" else _of_text)(table, column)
        for column in table.columns
    ]


def _of_numbers(table: Table, column: Column) -> ColumnSummary:
    numbers, infinite = column.numbers()
    present = numbers[~np.isnan(numbers)]
    values = np.unique(present)
    missing = len(numbers) - len(present)
    left_out = _if_uninformative(len(values), missing)
    if not left_out and len(values) == len(present) and (values == values.round()).all():
        if values[-1] - values[0] == len(values) - 1:
            left_out = ROW_NUMBER
        elif is_id_like(column.name):
            left_out = IDENTIFIER
    return ColumnSummary(
        name=column.name,
        # A tick box: filling its gaps with the median would erase it.
        type="category" if len(values) == 1 and missing else "number",
        missing=missing,
        distinct=len(values),
        examples=[f"{value:.15g}" for value in dict.fromkeys(present[:50].tolist())][:EXAMPLES],
        left_out=left_out,
        problem=_problem(table, column, infinite, "not finite") if len(infinite) else None,
    )


def _of_text(table: Table, column: Column) -> ColumnSummary:
    text = column.text()
    counts = np.bincount(text.codes + 1, minlength=len(text.values) + 1)[1:].tolist()
    rows_of = {
        v: n for v, n in zip(text.values, counts, strict=True) if n and v not in text.missing
    }
    values, present = list(rows_of), sum(rows_of.values())
    left_out = _if_uninformative(len(values), table.n_rows - present)
    kind: Literal["category", "date"] = "date" if column.kind == "date" else "category"
    if kind == "date":
        left_out = "a date"
    elif not left_out and len(values) == present and is_id_like(column.name):
        left_out = IDENTIFIER
    problem, mixed = (None, False) if left_out else _stray_text(table, column)
    if not (left_out or problem) and len(values) >= max(MANY_VALUES, MOSTLY_DISTINCT * present):
        words = np.mean([len(value.split()) for value in values[:1000]])
        left_out = "free text" if words >= WORDS_OF_FREE_TEXT else IDENTIFIER
    return ColumnSummary(
        name=column.name,
        type=kind,
        missing=table.n_rows - present,
        distinct=len(values),
        examples=[value[:80] for value in values[:EXAMPLES]],
        left_out=left_out,
        problem=problem,
        mixed=mixed,
    )


def _if_uninformative(distinct: int, missing: int) -> str | None:
    if distinct == 0:
        return "empty"
    return "constant" if distinct == 1 and not missing else None


def _stray_text(table: Table, column: Column) -> tuple[str | None, bool]:
    """Why a column of measurements with a few words cannot be used, and if it mixes the two."""
    numbers, strays = column.numbers()
    present: Floats = numbers[np.isfinite(numbers)]
    if not len(strays) or len(present) <= len(strays):
        return None, False
    text = column.text()
    if len(np.unique(present)) < max(FEWEST_MEASUREMENTS, 2 * len(np.unique(text.codes[strays]))):
        return None, True
    among = f"not in {quoted(column.unit)}" if column.unit else "text among numbers"
    return _problem(table, column, strays, among), True


def _problem(table: Table, column: Column, rows: Indices, what: str) -> str:
    text = column.text()
    value = text.values[text.codes[rows[0]]]
    others = f" (as are {len(rows) - 1:,} more cells)" if len(rows) > 1 else ""
    return (
        f"{table.locate(int(rows[0]))}, column {quoted(column.name)}: {quoted(value)} is "
        f"{what}{others}; correct it, list it in missing_values if it means a gap, or name the "
        "column in categorical or ignore"
    )
