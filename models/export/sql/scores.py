"""A classifier's linear scores in SQL, arranged so that an engine does little work for a row.

All the terms of one column become one look-up, and terms that share a factor multiply by it once.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.basis.terms import Rule
from separatrix.models.export.sql.inputs import Column, Discrete
from separatrix.models.export.sql.query import Query, case, joined

# A few products cost less than a look-up, and a test pays only if it can skip this many.
_MIN_FOLDED = 4
_MIN_SKIPPED = 12


@dataclass(frozen=True)
class Ramp:
    value: str
    start: float
    end: float


@dataclass(frozen=True)
class Lookup:
    code: str
    values: tuple[float, ...]


Factor = Ramp | Lookup | str
Term = tuple[tuple[Factor, ...], float]


def linear_scores(
    query: Query,
    columns: Sequence[Column],
    rules: Sequence[Rule] | None,
    coef: Floats,
    intercept: Floats,
    room: int,
) -> list[str]:
    """A named value for each row of `coef`, whose columns are the `rules`, or else the `columns`.

    At most `room` factors get a name of their own, since a subquery has only so many columns.
    """
    products: list[tuple[Factor, ...]]
    if rules is None:
        products = [(_as_factor(column),) for column in columns]
    else:
        products = [_factors(rule, columns) for rule in rules]
    used = np.flatnonzero(coef.any(axis=0)).tolist()
    uses = Counter(factor for i in used if len(products[i]) > 1 for factor in products[i])
    rank = {factor: place for place, (factor, _) in enumerate(uses.most_common())}
    products = [tuple(sorted(each, key=lambda f: rank.get(f, 0))) for each in products]
    values = Counter(f.value for i in used for f in products[i] if isinstance(f, Ramp))
    names = {value: query.let(value) for value, _ in values.most_common(room // 2)}
    sums = _Sums(query, names)
    for factor, count in uses.most_common(room - len(names)):
        if count * len(coef) > 1:
            sums.name(factor)
    return [
        query.let(sums.of([((), offset), *((products[i], own[i]) for i in used if own[i])]))
        for own, offset in zip(coef.tolist(), intercept.tolist(), strict=True)
    ]


def _as_factor(column: Column) -> Factor:
    return column if isinstance(column, str) else Lookup(column.code, (*column.values.tolist(),))


def _factors(rule: Rule, columns: Sequence[Column]) -> tuple[Factor, ...]:
    ramps, tables = [], dict[str, Floats]()
    for index, start, end in rule:
        if isinstance(column := columns[index], Discrete):
            with np.errstate(over="ignore"):
                values = np.clip((column.values - start) / (end - start), 0, 1)
            tables[column.code] = values * tables.get(column.code, 1)
        else:
            ramps.append(Ramp(column, start, end))
    return (*ramps, *(_as_factor(Discrete(*table)) for table in tables.items()))


class _Sums:
    def __init__(self, query: Query, value_names: dict[str, str]) -> None:
        self._query, self._sql, self._value_names = query, query.engine, value_names
        self._names: dict[Factor, str] = {}

    def name(self, factor: Factor) -> None:
        self._names[factor] = self._query.let(self._factor(factor))

    def of(self, terms: Sequence[Term]) -> str:
        """The sum of the terms, whose commonest factors come first."""
        number, constant, parts = self._sql.number, 0.0, []
        by_first: dict[Factor, list[Term]] = defaultdict(list)
        lookups: dict[str, list[tuple[Lookup, float]]] = defaultdict(list)
        ramps: dict[str, list[tuple[Ramp, float]]] = defaultdict(list)
        for factors, weight in terms:
            match factors:
                case ():
                    constant += weight
                case (Lookup() as lookup,):
                    lookups[lookup.code].append((lookup, weight))
                case (Ramp() as ramp,):
                    ramps[ramp.value].append((ramp, weight))
                case _:
                    by_first[factors[0]].append((factors[1:], weight))
        for code, own in lookups.items():
            if self._is_worth_folding([lookup for lookup, _ in own], by_first):
                table = sum(np.multiply(lookup.values, weight) for lookup, weight in own)
                parts.append(self._sql.element(np.asarray(table).tolist(), code))
            else:
                for lookup, weight in own:
                    by_first[lookup].append(((), weight))
        for value, each in ramps.items():
            if self._is_worth_folding([ramp for ramp, _ in each], by_first):
                parts.append(self._curve(self._value_names.get(value, value), each))
            else:
                for ramp, weight in each:
                    by_first[ramp].append(((), weight))
        for first, rest in by_first.items():
            product = f"{self._factor(first)} * {self.of(rest)}"
            if len(rest) >= _MIN_SKIPPED and first in self._names:
                product = case([(f"{self._names[first]} > 0", product)], number(0))
            parts.append(product)
        if constant or not parts:
            parts.append(number(constant))
        return f"({parts[0]})" if len(parts) == 1 and by_first else joined("+", parts)

    def _is_worth_folding(
        self, factors: Sequence[Factor], needed: dict[Factor, list[Term]]
    ) -> bool:
        unnamed = sum(factor not in self._names for factor in factors)
        return unnamed > 1 or sum(factor not in needed for factor in factors) >= _MIN_FOLDED

    def _factor(self, factor: Factor) -> str:
        if factor in self._names or isinstance(factor, str):
            return self._names.get(factor, str(factor))
        if isinstance(factor, Lookup):
            return self._sql.element(factor.values, factor.code)
        value = self._value_names.get(factor.value, factor.value)
        return self._sql.ramp(value, factor.start, factor.end)

    def _curve(self, value: str, ramps: Sequence[tuple[Ramp, float]]) -> str:
        """Ramps on one value add up to straight pieces between their ends."""
        number = self._sql.number
        starts, ends, weights = np.array([(r.start, r.end, weight) for r, weight in ramps]).T
        knots = np.unique([starts, ends])
        with np.errstate(over="ignore"):
            heights = (
                np.clip((knots[:, None] - starts) / (ends - starts), 0, 1) @ weights
            ).tolist()
        pieces = [
            number(low)
            if low == high
            else f"{number(low)} + {self._sql.share(value, *span)} * {number(high - low)}"
            for span, (low, high) in zip(pairwise(knots.tolist()), pairwise(heights), strict=True)
        ]
        results = [number(heights[0]), *pieces, number(heights[-1])]
        return self._sql.search(value, [*map(number, knots)], results)
