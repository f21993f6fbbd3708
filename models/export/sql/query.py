"""Named values that build on each other, and the chain of subqueries that works them out."""

import re
from collections.abc import Collection, Iterable, Sequence

from separatrix.models.export.sql.engine import SOURCE, Engine, Stage

# Engines limit the depth of an expression, and each operator in a row adds to it.
_MOST_IN_A_ROW = 24


class Query:
    """Collects values. Each goes into the first stage that has all that it needs.

    Args:
        taken: The names of the table and its columns, which those of values stay clear of.
    """

    def __init__(self, engine: Engine, taken: Collection[str]) -> None:
        self.engine, self._prefix = engine, "_sx"
        while any(name.lower().startswith(self._prefix) for name in taken):
            self._prefix += "x"
        # Quoted text is matched too, so that what looks like a name inside it is passed over.
        self._reference = re.compile(rf"""'[^']*'|"[^"]*"|({self._prefix}\d+)""")
        self._names: dict[str, str] = {}
        self._needs: dict[str, set[str]] = {}
        self._levels: dict[str, int] = {}

    def column(self, name: str) -> str:
        """A column of the table. Only a value that needs no other value may read one."""
        return f"{SOURCE}.{self.engine.name(name)}"

    def let(self, expression: str) -> str:
        """A name for the expression, which is then worked out once however often it is used."""
        if expression in self._levels:
            return expression
        if expression not in self._names:
            name = self._names[expression] = f"{self._prefix}{len(self._names) + 1}"
            needs = self._needs[name] = set(self._reference.findall(expression)) - {""}
            self._levels[name] = 1 + max((self._levels[each] for each in needs), default=-1)
        return self._names[expression]

    def stages(self, results: Collection[str]) -> list[Stage]:
        """With only the values that the results need, each passed on no further than it is used."""
        count = 1 + max(self._levels[name] for name in results)
        last_use = dict.fromkeys(results, count)
        for name in reversed(self._levels):
            for needed in self._needs[name] if name in last_use else ():
                last_use[needed] = max(last_use.get(needed, 0), self._levels[name])
        stages = [Stage(f"{self._prefix}_stage{level + 1}", {}, []) for level in range(count)]
        for expression, name in self._names.items():
            if name in last_use:
                stages[self._levels[name]].values[name] = expression
                for stage in stages[self._levels[name] + 1 : last_use[name]]:
                    stage.kept.append(name)
        return stages

    def remainder(self, value: str, divisor: int) -> str:
        """As Python's `%`, for doubles, which SQL's is not."""
        value, by = self.let(value), self.engine.number(divisor)
        return f"({value} - {by} * FLOOR({value} / {by}))"

    def whole(self, value: str, divisor: int) -> str:
        """As Python's `//`."""
        return f"FLOOR(({value}) / {self.engine.number(divisor)})"


def joined(operator: str, parts: Sequence[str]) -> str:
    """The parts with the operator between them, in parentheses, nested if they are many."""
    if len(parts) > _MOST_IN_A_ROW:
        starts = range(0, len(parts), _MOST_IN_A_ROW)
        return joined(operator, [joined(operator, parts[i : i + _MOST_IN_A_ROW]) for i in starts])
    return parts[0] if len(parts) == 1 else f"({f' {operator} '.join(parts)})"


def case(tests: Iterable[tuple[str, str]], otherwise: str = "NULL") -> str:
    """The result of the first test that holds."""
    branches = " ".join(f"WHEN {test} THEN {result}" for test, result in tests)
    return f"CASE {branches} ELSE {otherwise} END" if branches else otherwise
