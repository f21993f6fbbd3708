"""Where each engine differs from plain SQL."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from separatrix.models.export.sql.engine import FEW, NAN, SOURCE, Engine, Plan, Stage, chained

_MOST_ARGUMENTS = 100
_LONG = 250_000
# A key or a long number. Other quoted text, and a CASE's result, are matched to be passed over.
_OPERAND = re.compile(
    r"""WHEN (?P<key>(?:'[^']*')+)(?= THEN)|'[^']*'|"[^"]*"|(?:THEN|ELSE) \(?-?[\d.]+(?:e.\d+)?"""
    r"|\b(?P<number>\d[\d.]{2,}(?:e.\d+)?|\de.\d+)"
)


class Snowflake(Engine):
    def as_number(self, cell: str) -> str:
        """It has only doubles, and their text may have fewer digits."""
        return f"CASE WHEN {super().as_number(cell)} IS NOT NULL THEN CAST({cell} AS DOUBLE) END"


class DuckDB(Engine):
    types: ClassVar = {
        "text": ["VARCHAR"],
        "boolean": ["BOOLEAN"],
        "temporal": ["DATE", "TIME", "TIMESTAMP", "TIMESTAMP_NS", "INTERVAL"],
        "zoned": ["TIMESTAMP WITH TIME ZONE"],
    }

    def number(self, value: float) -> str:
        """Without an exponent it would be a DECIMAL."""
        text = repr(float(value)).removesuffix(".0")
        return _signed(text if "e" in text else f"{text}e0")

    def as_number(self, cell: str) -> str:
        """The planner keeps only the branch for the column's type."""
        is_rounded = f"typeof({cell}) = 'FLOAT' OR typeof({cell}) LIKE 'DECIMAL%'"
        direct = f"NULLIF(TRY_CAST({cell} AS DOUBLE), {NAN})"
        return f"CASE WHEN {is_rounded} THEN {super().as_number(cell)} ELSE {direct} END"

    def element(self, values: Sequence[float], index: str) -> str:
        kind = "INTEGER" if isinstance(values[0], int) else "DOUBLE"
        return f"CAST('{json.dumps(values)}' AS {kind}[])[{index} + 1]"

    def find(self, text: str, values: Mapping[str, float]) -> str:
        if len(values) <= FEW:
            return super().find(text, values)
        # An ENUM is a hash table.
        place = f"enum_code(TRY_CAST({text} AS ENUM({', '.join(map(self.text, values))})))"
        return self.element(list(values.values()), f"CAST({place} AS INTEGER)")


class Postgres(Engine):
    double = "FLOAT8"
    most_columns = 1600
    longest_name = 63
    types: ClassVar = {
        "text": ["text", "character varying", "character"],
        "boolean": ["boolean"],
        "temporal": ["date", "time without time zone", "timestamp without time zone", "interval"],
        "zoned": ["timestamp with time zone"],
    }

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

    def type_of(self, cell: str) -> str:
        return f"CAST(pg_typeof({cell}) AS TEXT)"

    def matches(self, text: str, pattern: str) -> str:
        return f"{text} ~ {self.text(pattern)}"

    def trim(self, text: str) -> str:
        return f"BTRIM({text}, {self.spaces})"

    def share(self, value: str, start: float, end: float) -> str:
        """It stops short of zero, since a product of tiny ones would raise an underflow error."""
        return self.greatest([super().share(value, start, end), self.number(1e-30)])

    def element(self, values: Sequence[float], index: str) -> str:
        kind = "INTEGER" if isinstance(values[0], int) else "FLOAT8"
        return f"('{{{json.dumps(values)[1:-1]}}}'::{kind}[])[{index} + 1]"

    def find(self, text: str, values: Mapping[str, float]) -> str:
        if len(values) <= FEW:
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
            f"{chained(_fenced(plan, 'OFFSET 0'), last)}\n) AS scored\n"
            "-- Every row passes. The planner expects few to, and so spends no time on JIT.\n"
            f"WHERE {passes}"
        )


class SQLite(Engine):
    double = "REAL"
    spaces = "CHAR(32, 9, 10, 13, 160)"
    most_columns = 2000
    character = "CHAR"
    types: ClassVar = {"text": ["text"]}

    def number(self, value: float) -> str:
        """Its parser needs all 17 digits to land on the same double."""
        text = f"{value:.17g}"
        return _signed(f"{text}.0" if text.lstrip("-").isdecimal() else text)

    def as_number(self, cell: str) -> str:
        """The comparison turns text into a number only if all of it is one."""
        return f"CASE WHEN CAST({cell} AS NUMERIC) = {cell} THEN CAST({cell} AS REAL) END"

    def as_text(self, cell: str) -> str:
        """Joining drops the column's collation."""
        return f"({cell} || '')"

    def is_in_thousands(self, text: str, mark: str, point: str) -> str:
        """It has no regular expressions, so this rules out each wrong place for the mark."""
        wrong = [
            f"*[^0-9]{mark}*",
            f"*[0-9][0-9][0-9][0-9]{mark}*",
            f"*{mark}[0-9][0-9][0-9][0-9]*",
            *(f"*{mark}{'[0-9]' * count}[^0-9]*" for count in range(3)),
            f"*[{point}eE]*{mark}*",
            "*[-+^]0*",
        ]
        return " AND ".join(f"'^' || {text} || '$' NOT GLOB '{each}'" for each in wrong)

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
            f"{chained(_fenced(plan, 'LIMIT -1 OFFSET 0'), last)}\n)) AS scored"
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


def _fenced(plan: Plan, fence: str) -> list[str]:
    """Stages for one row. Without a fence, a value would be worked out again for each use."""
    sources = ["", *(f"FROM {stage.name} " for stage in plan.stages)]
    return [
        f"{stage.name} AS ({stage.select(stage.kept)}\n  {source}{fence})"
        for stage, source in zip(plan.stages, sources, strict=False)
    ]


def _in_parts(values: Sequence[str]) -> list[Sequence[str]]:
    return [values[i : i + _MOST_ARGUMENTS] for i in range(0, len(values), _MOST_ARGUMENTS)]


def _signed(number: str) -> str:
    """Two minus signs in a row would start a comment."""
    return f"({number})" if number.startswith("-") else number
