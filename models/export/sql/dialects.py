"""What engines spell differently, and how each works out named values for a row of a table.

A column's type is unknown, so whatever reads one must be valid for a number, a boolean and text.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from separatrix.models.errors import InvalidInputError
from separatrix.models.records import Label
from separatrix.models.wording import quoted

SOURCE = "source"
_NAN = "CAST('NaN' AS DOUBLE)"
_FEW = 8
_MOST_ARGUMENTS = 100
_LONG = 250_000
# A key or a long number. Other quoted text, and a CASE's result, are matched to be passed over.
_OPERAND = re.compile(
    r"""WHEN (?P<key>(?:'[^']*')+)(?= THEN)|'[^']*'|"[^"]*"|(?:THEN|ELSE) \(?-?[\d.]+(?:e.\d+)?"""
    r"|\b(?P<number>\d[\d.]{2,}(?:e.\d+)?|\de.\d+)"
)


@dataclass(frozen=True)
class Stage:
    """A subquery: the values that it works out, and those of earlier ones that it passes on."""

    name: str
    values: dict[str, str]
    kept: list[str]

    def select(self, rest: Sequence[str]) -> str:
        own = [f"{expression} AS {name}" for name, expression in self.values.items()]
        return "SELECT\n    " + ",\n    ".join([*own, ", ".join(rest)] if rest else own)


@dataclass(frozen=True)
class Plan:
    table: str
    first_column: str
    stages: list[Stage]
    outputs: dict[str, str]
    """By quoted name: the named value that it shows."""


class Engine:
    """Plain SQL in DuckDB's spelling, which sqlglot can translate for other engines."""

    double = "DOUBLE"
    spaces = "' ' || CHR(9) || CHR(10) || CHR(13) || CHR(160)"
    most_columns = 10_000
    longest_name: int | None = None
    """In bytes."""

    def name(self, text: str) -> str:
        return '"' + _without_nul(text).replace('"', '""') + '"'

    def text(self, value: str) -> str:
        return "'" + _without_nul(value).replace("'", "''") + "'"

    def label(self, value: Label) -> str:
        return self.text(value) if isinstance(value, str) else str(value)

    def number(self, value: float) -> str:
        return f"CAST({self.text(repr(float(value)))} AS {self.double})"

    def as_text(self, cell: str) -> str:
        return f"CAST({cell} AS TEXT)"

    def as_number(self, cell: str) -> str:
        """NULL unless it is a number in plain notation, which NaN is not.

        By way of its text, a 32-bit float gives the decimal that it stands for, as in training.
        """
        return f"NULLIF(TRY_CAST({self.as_text(cell)} AS DOUBLE), {_NAN})"

    def trim(self, text: str) -> str:
        return f"TRIM({text}, {self.spaces})"

    def position(self, text: str, part: str) -> str:
        return f"STRPOS({text}, {self.text(part)})"

    def shape(self, text: str) -> str:
        """With 0 for every digit."""
        return f"TRANSLATE({text}, '123456789', '000000000')"

    def clip(self, value: str, low: float, high: float) -> str:
        return f"LEAST({self.greatest([value, self.number(low)])}, {self.number(high)})"

    def greatest(self, values: Sequence[str]) -> str:
        return f"GREATEST({', '.join(values)})"

    def share(self, value: str, start: float, end: float) -> str:
        """How far the value is along the way from `start` to `end`."""
        return f"({value} - {self.number(start)}) / {self.number(end - start)}"

    def ramp(self, value: str, start: float, end: float) -> str:
        """Twice as fast as clipping the share."""
        before, after = ("<=", ">=") if start < end else (">=", "<=")
        return (
            f"CASE WHEN {value} {before} {self.number(start)} THEN {self.number(0)} "
            f"WHEN {value} {after} {self.number(end)} THEN {self.number(1)} "
            f"ELSE {self.share(value, start, end)} END"
        )

    def search(self, value: str, cuts: Sequence[str], results: Sequence[str]) -> str:
        """The result after the last of the rising `cuts` that the value has reached."""
        if not cuts:
            return results[0]
        if len(results) > _FEW:
            ends = np.linspace(0, len(results), _FEW // 2 + 1).astype(int).tolist()
            results = [self.search(value, cuts[a : b - 1], results[a:b]) for a, b in pairwise(ends)]
            cuts = [cuts[end - 1] for end in ends[1:-1]]
        tests = (f"WHEN {value} < {cut} THEN {it}" for cut, it in zip(cuts, results, strict=False))
        return f"CASE {' '.join(tests)} ELSE {results[-1]} END"

    def element(self, values: Sequence[float], index: str) -> str:
        """`values[index]`, for an index that is in range."""
        changes = (np.flatnonzero(np.diff(values)) + 1).tolist()
        results = [self._constant(values[place]) for place in (0, *changes)]
        return self.search(index, list(map(str, changes)), results)

    def find(self, text: str, values: Mapping[str, float]) -> str:
        """`values.get(text)`. Many keys are split by the character that tells them apart best."""
        if len(results := set(values.values())) <= _FEW < len(values):
            tests = (
                f"WHEN {text} IN ({', '.join(self.text(k) for k in values if values[k] == each)}) "
                f"THEN {self._constant(each)}"
                for each in sorted(results)
            )
            return f"CASE {' '.join(tests)} END"
        if len(values) > 2 * _FEW:
            place, groups = _best_split(values)
            # Splits that leave larger groups than this could nest too deeply.
            if 4 * max(map(len, groups.values())) <= len(values):
                branches = {letter: self.find(text, own) for letter, own in groups.items()}
                return self._switch(f"SUBSTR({text}, {place + 1}, 1)", branches)
        return self._switch(text, {key: self._constant(value) for key, value in values.items()})

    def select(self, plan: Plan) -> str:
        """The table's columns pass through every stage."""
        stages, source, held = [], f"{plan.table} AS {SOURCE}", list[str]()
        for stage in plan.stages:
            kept = set(stage.kept)
            rest = _all_but([name for name in held if name not in kept])
            stages.append(f"{stage.name} AS ({stage.select([rest])}\n  FROM {source})")
            source, held = stage.name, [*stage.values, *stage.kept]
        outputs = ",\n  ".join(f"{value} AS {name}" for name, value in plan.outputs.items())
        inner = _with(stages, f"SELECT * FROM {source}")
        return f"SELECT {_all_but(held)},\n  {outputs}\nFROM (\n{inner}\n) AS scored"

    def _switch(self, text: str, results: Mapping[str, str]) -> str:
        tests = (f"WHEN {self.text(key)} THEN {result}" for key, result in results.items())
        return f"CASE {text} {' '.join(tests)} END"

    def _constant(self, value: float) -> str:
        return str(value) if isinstance(value, int) else self.number(value)


class Snowflake(Engine):
    def as_number(self, cell: str) -> str:
        """It has only doubles, and their text may have fewer digits."""
        return f"CASE WHEN {super().as_number(cell)} IS NOT NULL THEN CAST({cell} AS DOUBLE) END"


class DuckDB(Engine):
    def number(self, value: float) -> str:
        """Without an exponent it would be a DECIMAL."""
        text = repr(float(value)).removesuffix(".0")
        return _signed(text if "e" in text else f"{text}e0")

    def as_number(self, cell: str) -> str:
        """The planner keeps only the branch for the column's type."""
        is_rounded = f"typeof({cell}) = 'FLOAT' OR typeof({cell}) LIKE 'DECIMAL%'"
        direct = f"NULLIF(TRY_CAST({cell} AS DOUBLE), {_NAN})"
        return f"CASE WHEN {is_rounded} THEN {super().as_number(cell)} ELSE {direct} END"

    def element(self, values: Sequence[float], index: str) -> str:
        kind = "INTEGER" if isinstance(values[0], int) else "DOUBLE"
        return f"CAST('{json.dumps(values)}' AS {kind}[])[{index} + 1]"

    def find(self, text: str, values: Mapping[str, float]) -> str:
        if len(values) <= _FEW:
            return super().find(text, values)
        # An ENUM is a hash table.
        place = f"enum_code(TRY_CAST({text} AS ENUM({', '.join(map(self.text, values))})))"
        return self.element(list(values.values()), f"CAST({place} AS INTEGER)")


class Postgres(Engine):
    double = "FLOAT8"
    most_columns = 1600
    longest_name = 63

    def text(self, value: str) -> str:
        """A backslash means the same in an E string whatever the server's settings."""
        plain = super().text(value)
        return "E" + plain.replace("\\", "\\\\") if "\\" in value else plain

    def number(self, value: float) -> str:
        return f"'{float(value)!r}'::FLOAT8"

    def as_number(self, cell: str) -> str:
        """A cast raises an error for text that is no number, or is out of a double's range."""
        text, digits = self.as_text(cell), "([0-9]+[.]?[0-9]*|[.][0-9]+)"
        in_range = f"{digits}([eE][-+]?0?[0-9][0-9]?)?|[1-9][.]?[0-9]*[eE]-[12][0-9][0-9]"
        return (
            f"CASE WHEN LENGTH({text}) > 99 THEN NULL "
            f"WHEN {text} ~ '^ *[-+]?({in_range}) *$' THEN CAST({text} AS FLOAT8) "
            f"WHEN {text} ~ '^ *[-+]?{digits}[eE]-3[0-9][0-9] *$' THEN {self.number(1e-300)} END"
        )

    def trim(self, text: str) -> str:
        return f"BTRIM({text}, {self.spaces})"

    def share(self, value: str, start: float, end: float) -> str:
        """It stops short of zero, since a product of tiny ones would raise an underflow error."""
        return self.greatest([super().share(value, start, end), self.number(1e-30)])

    def element(self, values: Sequence[float], index: str) -> str:
        kind = "INTEGER" if isinstance(values[0], int) else "FLOAT8"
        return f"('{{{json.dumps(values)[1:-1]}}}'::{kind}[])[{index} + 1]"

    def find(self, text: str, values: Mapping[str, float]) -> str:
        if len(values) <= _FEW:
            return super().find(text, values)
        kind = "INTEGER" if isinstance(next(iter(values.values())), int) else "FLOAT8"
        table = self.text(json.dumps(values, ensure_ascii=False))
        return f"CAST({table}::JSONB ->> {text} AS {kind})"

    def select(self, plan: Plan) -> str:
        shown = ",\n  ".join(f"scored.{value} AS {name}" for name, value in plan.outputs.items())
        last = f"SELECT * FROM {plan.stages[-1].name}"
        passes = " AND ".join(f"num_nulls({plan.first_column}) / {n} = 0" for n in (2, 3, 4))
        return (
            f"SELECT {SOURCE}.*,\n  {shown}\nFROM {plan.table} AS {SOURCE}, LATERAL (\n"
            f"{_with(_fenced(plan, 'OFFSET 0'), last)}\n) AS scored\n"
            "-- Every row passes. The planner expects few to, and so spends no time on JIT.\n"
            f"WHERE {passes}"
        )


class SQLite(Engine):
    double = "REAL"
    spaces = "CHAR(32, 9, 10, 13, 160)"
    most_columns = 2000

    def number(self, value: float) -> str:
        """Its parser needs all 17 digits to land on the same double."""
        text = f"{value:.17g}"
        return _signed(f"{text}.0" if text.lstrip("-").isdecimal() else text)

    def as_number(self, cell: str) -> str:
        """The comparison turns text into a number only if all of it is one."""
        return f"CASE WHEN CAST({cell} AS REAL) = {cell} THEN CAST({cell} AS REAL) END"

    def as_text(self, cell: str) -> str:
        """Joining drops the column's collation."""
        return f"({cell} || '')"

    def position(self, text: str, part: str) -> str:
        return f"INSTR({text}, {self.text(part)})"

    def shape(self, text: str) -> str:
        for digit in "123456789":
            text = f"REPLACE({text}, '{digit}', '0')"
        return text

    def clip(self, value: str, low: float, high: float) -> str:
        return f"MIN(MAX({value}, {self.number(low)}), {self.number(high)})"

    def greatest(self, values: Sequence[str]) -> str:
        parts = [f"MAX({', '.join(p)})" if len(p) > 1 else p[0] for p in _in_parts(values)]
        return parts[0] if len(parts) == 1 else self.greatest(parts)

    def select(self, plan: Plan) -> str:
        """It has no LATERAL, but `json_each` takes a subquery, and gives its one item as a row."""
        if sum(len(each) for stage in plan.stages for each in stage.values.values()) > _LONG:
            plan = replace(plan, stages=[*map(self._without_constants, plan.stages)])
        parts = _in_parts(list(plan.outputs.values()))
        arrays = ", ".join(f"json_array({', '.join(part)})" for part in parts)
        last = f"SELECT json_array(json_array({arrays})) FROM {plan.stages[-1].name}"
        shown = ",\n  ".join(
            "json_extract(scored.value, '$[{}][{}]') AS {}".format(
                *divmod(i, _MOST_ARGUMENTS), name
            )
            for i, name in enumerate(plan.outputs)
        )
        return (
            f"SELECT {SOURCE}.*,\n  {shown}\nFROM {plan.table} AS {SOURCE}, json_each((\n"
            f"{_with(_fenced(plan, 'LIMIT -1 OFFSET 0'), last)}\n)) AS scored"
        )

    def _without_constants(self, stage: Stage) -> Stage:
        """SQLite compares each constant with all before it, which takes minutes in a large model.

        It does not take `IFNULL(1.5, RANDOM())` for one, though the call is never made.
        """

        def hidden(found: re.Match[str]) -> str:
            if found["key"]:
                return f"WHEN IFNULL({found['key']}, RANDOM())"
            return f"IFNULL({found[0]}, RANDOM())" if found["number"] else found[0]

        values = {name: _OPERAND.sub(hidden, value) for name, value in stage.values.items()}
        return replace(stage, values=values)


ENGINES: dict[str, Engine] = {"duckdb": DuckDB(), "postgres": Postgres(), "sqlite": SQLite()}
TRANSLATED: dict[str, Engine] = {"bigquery": Engine(), "snowflake": Snowflake(), "spark": Engine()}


def _best_split(values: Mapping[str, float]) -> tuple[int, Mapping[str, Mapping[str, float]]]:
    """The place whose character leaves the smallest groups of keys, and those groups."""

    def largest(place: int) -> int:
        return max(Counter(key[place : place + 1] for key in values).values())

    place = min(range(max(map(len, values))), key=largest)
    groups: dict[str, dict[str, float]] = defaultdict(dict)
    for key, value in values.items():
        groups[key[place : place + 1]][key] = value
    return place, groups


def _fenced(plan: Plan, fence: str) -> list[str]:
    """Stages for one row. Without a fence, a value would be worked out again for each use."""
    sources = ["", *(f"FROM {stage.name} " for stage in plan.stages)]
    return [
        f"{stage.name} AS ({stage.select(stage.kept)}\n  {source}{fence})"
        for stage, source in zip(plan.stages, sources, strict=False)
    ]


def _all_but(names: Sequence[str]) -> str:
    return f"* EXCLUDE ({', '.join(names)})" if names else "*"


def _with(stages: Sequence[str], last: str) -> str:
    return "  WITH " + ",\n  ".join(stages) + f"\n  {last}"


def _in_parts(values: Sequence[str]) -> list[Sequence[str]]:
    return [values[i : i + _MOST_ARGUMENTS] for i in range(0, len(values), _MOST_ARGUMENTS)]


def _signed(number: str) -> str:
    """Two minus signs in a row would start a comment."""
    return f"({number})" if number.startswith("-") else number


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise InvalidInputError(f"SQL cannot hold the NUL character in {quoted(text)}")
    return text
