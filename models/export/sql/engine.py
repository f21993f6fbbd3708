"""What a statement needs of an engine: its spellings, and how it works out named values.

A column's type is unknown, so whatever reads one must be valid for a number, a boolean and text.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, Literal

import numpy as np

from separatrix.models.errors import InvalidInputError
from separatrix.models.export.spellings import NO_BREAK_SPACES
from separatrix.models.records import Label
from separatrix.models.wording import quoted

SOURCE = "source"
NAN = "CAST('NaN' AS DOUBLE)"
ColumnType = Literal["text", "boolean", "temporal", "zoned"]
FEW = 8
"""Up to this many tests in a row cost less than a look-up."""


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
    character = "CHR"
    types: ClassVar[Mapping[ColumnType, Sequence[str]]] = {}
    """What `type_of` calls them. An engine that has none of a kind leaves it out."""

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
        return f"NULLIF(TRY_CAST({self.as_text(cell)} AS DOUBLE), {NAN})"

    def type_of(self, cell: str) -> str:
        return f"typeof({cell})"

    def has_type(self, cell: str, *kinds: ColumnType) -> str:
        names = [self.text(name) for kind in kinds for name in self.types.get(kind, ())]
        return f"{self.type_of(cell)} IN ({', '.join(names)})" if names else "1 = 0"

    def trim(self, text: str) -> str:
        return f"TRIM({text}, {self.spaces})"

    def with_plain_spaces(self, text: str) -> str:
        for space in NO_BREAK_SPACES:
            text = f"REPLACE({text}, {self.character}({ord(space)}), ' ')"
        return text

    def matches(self, text: str, pattern: str) -> str:
        return f"REGEXP_MATCHES({text}, {self.text(pattern)})"

    def is_in_thousands(self, text: str, mark: str, point: str) -> str:
        """Whether `mark` stands only between groups of three digits, as in 1,234,567.8."""
        groups = f"[1-9][0-9]?[0-9]?([{mark}][0-9][0-9][0-9])+"
        return self.matches(text, f"^[-+]?{groups}([{point}][0-9]*)?$")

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
        if len(results) > FEW:
            ends = np.linspace(0, len(results), FEW // 2 + 1).astype(int).tolist()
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
        if len(results := set(values.values())) <= FEW < len(values):
            tests = (
                f"WHEN {text} IN ({', '.join(self.text(k) for k in values if values[k] == each)}) "
                f"THEN {self._constant(each)}"
                for each in sorted(results)
            )
            return f"CASE {' '.join(tests)} END"
        if len(values) > 2 * FEW:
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
        inner = chained(stages, f"SELECT * FROM {source}")
        return f"SELECT {_all_but(held)},\n  {outputs}\nFROM (\n{inner}\n) AS scored"

    def _switch(self, text: str, results: Mapping[str, str]) -> str:
        tests = (f"WHEN {self.text(key)} THEN {result}" for key, result in results.items())
        return f"CASE {text} {' '.join(tests)} END"

    def _constant(self, value: float) -> str:
        return str(value) if isinstance(value, int) else self.number(value)


def _best_split(values: Mapping[str, float]) -> tuple[int, Mapping[str, Mapping[str, float]]]:
    """The place whose character leaves the smallest groups of keys, and those groups."""

    def largest(place: int) -> int:
        return max(Counter(key[place : place + 1] for key in values).values())

    place = min(range(max(map(len, values))), key=largest)
    groups: dict[str, dict[str, float]] = defaultdict(dict)
    for key, value in values.items():
        groups[key[place : place + 1]][key] = value
    return place, groups


def _all_but(names: Sequence[str]) -> str:
    return f"* EXCLUDE ({', '.join(names)})" if names else "*"


def chained(stages: Sequence[str], last: str) -> str:
    return "  WITH " + ",\n  ".join(stages) + f"\n  {last}"


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise InvalidInputError(f"SQL cannot hold the NUL character in {quoted(text)}")
    return text
