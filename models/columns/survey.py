"""A summary of each column of a table: its values, its role, and the reason for that role."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from separatrix.models.arrays import Indices
from separatrix.models.columns.recognition import (
    LEFT_OUT,
    SIXTEEN_DIGITS,
    Rival,
    Role,
    Verdict,
    role_of_numbers,
    role_of_text,
)
from separatrix.models.messages import Remedy, setting
from separatrix.models.tables.sparse_columns import joined
from separatrix.models.tables.table import Column, Table
from separatrix.models.wording import quoted

EXAMPLES = 5


class ColumnSummary(BaseModel):
    """What a column holds, as `/datasets` shows it."""

    name: str
    type: Literal["number", "category", "date"]
    missing: int
    distinct: int
    examples: list[str]
    left_out: str | None = Field(description="Why training skips it, unless it is in `keep`.")
    problem: str | None = Field(default=None, description="Why training would refuse it.")
    mixed: bool = Field(default=False, description="Numbers, with some text.")
    role: Role | None = Field(default=None, description="What it is taken for.")
    reason: str | None = Field(default=None, description="Why it has that role.")
    may_be: Rival | None = Field(
        default=None, description="Another reading, which training takes if it predicts better."
    )


def survey(table: Table) -> list[ColumnSummary]:
    """The columns of a wide sparse table have one summary together."""
    return [summarise(table, column) for column in joined(table)]


def summarise(table: Table, column: Column) -> ColumnSummary:
    if column.sparse:
        reason = f"{len(column.sparse.names):,} columns of a sparse table"
        distinct = len(np.unique(column.sparse.matrix.data))
        facts = {"name": column.name, "type": "number", "missing": 0, "distinct": distinct}
        return _summary(Verdict("sparse_columns", reason), **facts, examples=[])
    return (_of_numbers if column.kind == "number" else _of_text)(table, column)


def _of_numbers(table: Table, column: Column) -> ColumnSummary:
    numbers, infinite = column.numbers()
    present = numbers[~np.isnan(numbers)]
    first = present[:50].tolist()
    present.sort()
    values = np.concatenate((present[:1], present[1:][present[1:] != present[:-1]]))
    verdict = role_of_numbers(table, column, values, len(present))
    distinct, examples = len(values), [f"{value:.15g}" for value in dict.fromkeys(first)]
    if distinct and values[-1] >= SIXTEEN_DIGITS and verdict.role != "number":
        text = column.text()
        distinct = column.n_distinct()
        examples = [value[:80] for value in text.values[:50] if value not in text.missing]
    return _summary(
        verdict,
        name=column.name,
        type="category" if verdict.role in ("code", "tick_box") else "number",
        missing=len(numbers) - len(present),
        distinct=distinct,
        examples=examples[:EXAMPLES],
        problem=_problem(table, column, infinite, "not finite") if len(infinite) else None,
    )


def _of_text(table: Table, column: Column) -> ColumnSummary:
    rows_of = column.text().present()
    values, present = list(rows_of), sum(rows_of.values())
    verdict = role_of_text(table, column, values, present)
    problem, kind = None, "date" if verdict.role == "date" else "category"
    if verdict.role == "number" and not verdict.mixed:
        kind = "number"
    elif verdict.role == "number":
        among = f"not in {quoted(column.unit)}" if column.unit else "text among numbers"
        problem = _problem(table, column, column.numbers()[1], among)
    return _summary(
        verdict,
        name=column.name,
        type=kind,
        missing=table.n_rows - present,
        distinct=len(values),
        examples=[value[:80] for value in values[:EXAMPLES]],
        problem=problem,
    )


def _summary(verdict: Verdict, **facts: object) -> ColumnSummary:
    left_out = LEFT_OUT.get(verdict.role)
    return ColumnSummary.model_validate({**facts, **vars(verdict), "left_out": left_out})


def _problem(table: Table, column: Column, rows: Indices, what: str) -> str:
    text = column.text()
    value = text.values[text.codes[rows[0]]]
    others = f" (as are {len(rows) - 1:,} more cells)" if len(rows) > 1 else ""
    return (
        f"{table.locate(int(rows[0]))}, column {quoted(column.name)}: {quoted(value)} is "
        f"{what}{others}"
    )


def remedies_for_problem(name: str) -> list[Remedy]:
    return [
        setting("numeric", [name], "to count such cells as gaps"),
        setting("missing_values", None, "to the words that mean a gap"),
        setting("categorical", [name]),
        setting("ignore", [name]),
    ]
