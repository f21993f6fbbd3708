"""From a table's cells to raw values in SQL: numbers, durations and the codes of categories."""

import re

from separatrix.models.export.spellings import LARGEST_WHOLE, Spellings
from separatrix.models.export.sql.engine import ColumnType
from separatrix.models.export.sql.query import Query, case, joined
from separatrix.models.features.feature import Feature
from separatrix.models.features.matching import TRUTHS, widened
from separatrix.models.features.number import NumberFeature
from separatrix.models.tables.cells import BOOLEANS, MISSING, numbers_among
from separatrix.models.tables.options import Mark

UNREADABLE = 1e100
"""Stands for a cell that the service would refuse, and for any larger number.

No arithmetic on it overflows, which would be an error in PostgreSQL.
"""
# Stands for a gap until NULL no longer means that another reading is to be tried.
_GAP = -7e277
_AS_ENGINES_WRITE_TIMES = re.compile(r"(\d{4}-\d\d-\d\d)?( ?\d\d:\d\d:\d\d)?")


def read_number(query: Query, feature: NumberFeature, decimal: Mark | None) -> str:
    """A double, NULL for a gap, or `UNREADABLE`. `decimal` is the mark of training's file."""
    sql, cell = query.engine, query.column(feature.name)
    numbers, text = [sql.as_number(cell)], sql.trim(sql.as_text(cell))
    is_text = sql.has_type(cell, "text")
    if feature.unit or feature.kind == "duration":
        # Reading it takes several stages, and only the first sees the table.
        numbers, text, is_text = [query.let(numbers[0])], query.let(text), query.let(is_text)
    if feature.kind == "duration":
        numbers = [sql.as_number(text), _seconds(query, text)]
    elif decimal == ",":
        # As text, 1.234 is then over a thousand.
        written = _as_written(query, feature.unit, text, decimal)
        numbers = [case([(is_text, written)], numbers[0])]
    elif feature.unit or max(abs(feature.min or 0), abs(feature.max or 0)) >= 1000:
        numbers.append(_as_written(query, feature.unit, text, decimal))
    words = {word: float(value) for word, value in TRUTHS.items()} if feature.takes_truth else {}
    otherwise = _by_word(query, feature, text, words)
    value = query.let(f"COALESCE({', '.join(numbers)}, {otherwise})")
    gaps = numbers_among(feature.missing_values)
    gaps = sorted({_GAP, *(gap for gap in (*gaps, *map(widened, gaps)) if abs(gap) < UNREADABLE)})
    is_gap = joined("OR", [f"{value} = {sql.number(gap)}" for gap in gaps])
    most = sql.number(UNREADABLE)
    return query.let(case([(is_gap, "NULL"), (f"ABS({value}) < {most}", value)], most))


def _as_written(query: Query, unit: str, text: str, decimal: Mark | None) -> str:
    """The number in text such as `-$1,200.50` or `1.200,5 kg`, or else NULL."""
    sql = query.engine
    if unit:
        size = len(unit)
        bare = [
            (f"SUBSTR({text}, 1, {size})", unit, f"SUBSTR({text}, {size + 1})"),
            (f"SUBSTR({text}, 1, {size + 1})", f"-{unit}", f"'-' || SUBSTR({text}, {size + 2})"),
            (
                f"SUBSTR({text}, LENGTH({text}) - {size - 1})",
                unit,
                f"SUBSTR({text}, 1, LENGTH({text}) - {size})",
            ),
        ]
        tests = [(f"{part} = {sql.text(sought)}", rest) for part, sought, rest in bare]
        text = query.let(sql.trim(case(tests, text)))
    if decimal is None:  # So 1,200 may be either.
        return sql.as_number(text)
    mark = "," if decimal == "." else "."
    is_number = f"{sql.position(text, mark)} = 0 OR ({sql.is_in_thousands(text, mark, decimal)})"
    plain = f"REPLACE(REPLACE({text}, '{mark}', ''), ',', '.')"
    return case([(is_number, sql.as_number(plain))])


def gap_or_unreadable(query: Query, feature: Feature, text: str) -> str:
    """The raw value of trimmed text that holds no value."""
    return f"NULLIF({_by_word(query, feature, text, {})}, {query.engine.number(_GAP)})"


def _by_word(query: Query, feature: Feature, text: str, words: dict[str, float]) -> str:
    sql = query.engine
    found = [sql.find(f"LOWER(COALESCE({text}, ''))", dict.fromkeys(sorted(MISSING), _GAP) | words)]
    own = sorted({*feature.gap_spellings, *feature.missing_values})
    if own := [spelling for spelling in own if spelling.lower() not in MISSING]:
        found.append(sql.find(text, dict.fromkeys(own, _GAP)))
    return f"COALESCE({', '.join(found)}, {sql.number(UNREADABLE)})"


def _seconds(query: Query, text: str) -> str:
    """Of `2 days`, `02:12:01.5` or both, which is how engines write an interval."""
    sql = query.engine
    text = query.let(f"REPLACE(REPLACE(REPLACE({text}, ' days', 'd'), ' day', 'd'), 'd,', 'd')")
    end = sql.position(text, "d")
    days = query.let(case([(f"{end} > 0", f"SUBSTR({text}, 1, {end} - 1)")], "'0'"))
    clock = query.let(
        case([(f"{text} LIKE '%d'", "'0:00:00'")], sql.trim(f"SUBSTR({text}, {end} + 1)"))
    )
    colon = query.let(f"NULLIF({sql.position(clock, ':')}, 0)")
    pieces = f"1, {colon} - 1", f"{colon} + 1, 2", f"{colon} + 4"
    hours, minutes, seconds, days = (
        query.let(sql.as_number(each))
        for each in (*(query.let(f"SUBSTR({clock}, {piece})") for piece in pieces), days)
    )
    sign = case([(f"{clock} LIKE '-%'", "-1")], "1")
    is_clock = f"{sql.shape(clock)} LIKE '%0:00:00%' AND {minutes} < 60 AND {seconds} < 60"
    elapsed = f"{days} * 86400 + {sign} * (3600 * ABS({hours}) + 60 * {minutes} + {seconds})"
    return case([(is_clock, elapsed)])


def read_category(query: Query, feature: Feature) -> tuple[str, str]:
    """Its code, as `Spellings` counts them, and a test of whether that can be trusted.

    Each looser form is tried only if the last failed.
    """
    sql, spellings, cell = query.engine, Spellings.of(feature), query.column(feature.name)
    text = query.let(f"COALESCE({sql.as_text(cell)}, '')")
    trimmed = sql.trim(sql.with_plain_spaces(text))
    found = [sql.find(text, spellings.exact)]
    if cased := {
        key: code
        for key, code in spellings.exact.items()
        if spellings.lowered.get(key.lower()) != code
    }:
        found.append(sql.find(trimmed, cased))
    found.append(sql.find(f"LOWER({trimmed})", spellings.lowered))
    if spellings.numeric:
        number = sql.as_number(trimmed)
        tests = [
            (f"ABS({number}) >= {sql.number(LARGEST_WHOLE)}", "NULL"),
            (f"{number} = FLOOR({number})", sql.as_text(f"CAST({number} AS BIGINT)")),
        ]
        found.append(sql.find(case(tests, sql.as_text(number)), spellings.numeric))
    code = query.let(f"COALESCE({', '.join(found)}, {spellings.unseen})")
    # A loader that takes the code 20.04.02 for a date, or the sex F for false, has lost the value.
    lossy: list[ColumnType] = []
    if not any(map(_AS_ENGINES_WRITE_TIMES.fullmatch, feature.categories)):
        lossy += ["temporal", "zoned"]
    if spellings.lowered.keys().isdisjoint(BOOLEANS):
        lossy.append("boolean")
    is_lossy = query.let(sql.has_type(cell, *lossy))
    return code, f"({code} <> {spellings.unseen} OR NOT {is_lossy})"
