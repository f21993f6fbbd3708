"""The columns that a classifier or its basis starts from, in SQL, in the order of `Inputs`.

A ramp may be as steep as one rounding error, so each takes the very steps that NumPy does.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.basis.inputs import Inputs
from separatrix.models.basis.pair_columns import OPERATIONS, Cross, Formula
from separatrix.models.export.spellings import codes_in
from separatrix.models.export.sql.cells import UNREADABLE, read_category, read_number
from separatrix.models.export.sql.dates import Moment, month_of, read_date
from separatrix.models.export.sql.query import Query, case, joined
from separatrix.models.features.category import CategoryStep
from separatrix.models.features.date import DAY, HARMONICS, Cycle, DateFeature, DateStep
from separatrix.models.features.feature import Feature
from separatrix.models.features.number import NumberFeature, NumberStep
from separatrix.models.tables.options import Mark


@dataclass(frozen=True, eq=False)
class Discrete:
    """A column that has a value for each of a few codes."""

    code: str
    values: Floats


Column = str | Discrete


class Row:
    """The raw values of the table's row, and the columns made from them."""

    def __init__(self, query: Query, features: Sequence[Feature], decimal: Mark | None) -> None:
        self._query, self._sql, self._features = query, query.engine, features
        self._raw: dict[int, str] = {}
        self._dates: dict[int, Moment] = {}
        self._in_formulas: set[str] = set()
        self._category_tests: list[str] = []
        for index, feature in enumerate(features):
            if isinstance(feature, DateFeature):
                self._dates[index] = read_date(query, feature)
            elif isinstance(feature, NumberFeature):
                self._raw[index] = read_number(query, feature, decimal)
            else:
                self._raw[index], is_trusted = read_category(query, feature)
                self._category_tests.append(is_trusted)

    def columns(self, inputs: Inputs) -> list[Column]:
        steps, raw, query = inputs.preprocessor.steps, self._raw, self._query
        columns: list[Column] = [
            self._scaled(raw[index], step)
            for index, step in enumerate(steps)
            if isinstance(step, NumberStep)
        ]
        for index, step in enumerate(steps):
            if isinstance(step, DateStep):
                columns += self._parts_of_date(self._dates[index], step)
        for index, table in inputs.encodings.items():
            columns += [query.let(self._sql.element(odds, raw[index])) for odds in table.T.tolist()]
        columns += map(self._formula, inputs.pairs.formulas)
        for pair, cross in inputs.pairs.crosses.items():
            columns += self._cross(*pair, cross)
        for index in inputs.one_hot:
            step = steps[index]
            assert isinstance(step, CategoryStep)
            slots = [slot + 1 for slot in (*step.slots, step.gap_slot, step.unseen_slot)]
            code = raw[index]
            if len(slots) > 2 * step.width + 2:
                code = query.let(self._sql.element(slots, code))
                slots = list(range(step.width + 1))
            columns += [Discrete(code, 1.0 * np.equal(slots, s + 1)) for s in range(step.width)]
        return columns + [self._is_gap(raw[index]) for index in inputs.with_gaps.tolist()]

    @cached_property
    def is_readable(self) -> str:
        """Ask only after all the `columns`."""
        most, least = self._sql.number(UNREADABLE), self._sql.number(1 / UNREADABLE)
        numbers = [raw for i, raw in self._raw.items() if self._features[i].is_quantity]
        numbers += [moment.utc for moment in self._dates.values()]
        tests = [f"COALESCE({number}, 0) < {most}" for number in numbers] + self._category_tests
        tests += [
            f"ABS(COALESCE(NULLIF({number}, 0), 1)) >= {least}"
            for number in sorted(self._in_formulas)
        ]
        return self._query.let(joined("AND", tests))

    def _scaled(self, value: str, step: NumberStep) -> str:
        number = self._sql.number
        value = f"COALESCE({value}, {number(step.fill)})"
        if (step.center, step.scale) == (0, 1):
            return value
        return f"(({value} - {number(step.center)}) / {number(step.scale)})"

    def _is_gap(self, value: str) -> str:
        return case([(f"{value} IS NULL", self._sql.number(1))], self._sql.number(0))

    def _parts_of_date(self, moment: Moment, step: DateStep) -> list[Column]:
        day, dates = self._sql.number(DAY), list(self._dates.values())
        parts = [wave for cycle in step.cycles for wave in self._waves(cycle, moment.local)]
        others = [f"{moment.utc} / {day}"] * step.trend + [self._is_gap(moment.utc)] * step.has_gaps
        others += [f"({moment.utc} - {dates[other].utc}) / {day}" for other in step.spans]
        return [*parts, *map(self._scaled, others, step.numbers[len(parts) :])]

    def _waves(self, cycle: Cycle, local: str) -> Iterator[Column]:
        """They are never scaled, and a gap is at 0."""
        query, number = self._query, self._sql.number
        speeds = 2 * np.pi * np.arange(1, HARMONICS + 1)
        if cycle == "hour":
            turns = query.let(f"{query.remainder(local, DAY)} / {number(DAY)}")
            for wave in "SIN", "COS":
                yield from (f"COALESCE({wave}({number(s)} * {turns}), 0)" for s in speeds)
            return
        day, count = query.let(query.whole(local, DAY)), 7 if cycle == "weekday" else 12
        place = query.remainder(f"{day} + 3", 7) if cycle == "weekday" else month_of(query, day)
        code = query.let(f"COALESCE(CAST({place} AS INTEGER), {count})")
        angles = speeds[:, None] * (np.arange(count) / count)
        yield from (Discrete(code, np.append(it, 0)) for it in (*np.sin(angles), *np.cos(angles)))

    def _formula(self, formula: Formula) -> str:
        first, second = self._raw[formula.first], self._raw[formula.second]
        sign, least = list(OPERATIONS)[formula.operation], self._sql.number(1 / UNREADABLE)
        if sign == "-":
            return self._query.let(f"COALESCE({first} - {second}, 0)")
        # With a smaller number, the result could leave the range of a double.
        self._in_formulas |= {first, second}
        in_range = f"ABS({first}) >= {least} AND ABS({second}) >= {least}"
        return self._query.let(case([(in_range, f"{first} {sign} {second}")], self._sql.number(0)))

    def _cross(self, first: int, second: int, cross: Cross) -> list[str]:
        """Its sparse table is packed into one array, in which each row has a start of its own."""
        query, sql = self._query, self._sql
        rows, columns = codes_in(cross, self._features[first], self._features[second])
        n_rows, n_columns = (len(self._features[i].categories) + 2 for i in (first, second))
        starts = _packed(rows, columns, n_rows)
        owners = np.full(starts.max() + n_columns, -1)
        odds = np.zeros((len(owners), cross.odds.shape[1]))
        owners[starts[rows] + columns], odds[starts[rows] + columns] = rows, cross.odds
        row = self._raw[first]
        place = query.let(f"{sql.element(starts.tolist(), row)} + {self._raw[second]}")
        is_known = query.let(f"{sql.element(owners.tolist(), place)} = {row}")
        return [
            query.let(case([(is_known, sql.element(values, place))], sql.number(0)))
            for values in odds.T.tolist()
        ]


def _packed(rows: Indices, columns: Indices, n_rows: int) -> Indices:
    """For each row, the first start at which its cells meet none of an earlier row's."""
    by_row: list[list[int]] = [[] for _ in range(n_rows)]
    for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
        by_row[row].append(column)
    starts, used = np.zeros(n_rows, np.intp), 0
    for row in sorted(range(n_rows), key=lambda row: -len(by_row[row])):
        blocked = 0
        for column in by_row[row]:
            blocked |= used >> column
        starts[row] = start = (blocked ^ (blocked + 1)).bit_length() - 1
        used |= sum(1 << column for column in by_row[row]) << start
    return starts
