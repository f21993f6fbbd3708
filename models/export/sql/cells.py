"""From a table's cells to raw values in SQL: numbers, durations and the codes of categories."""

from separatrix.models.export.spellings import LARGEST_WHOLE, Spellings
from separatrix.models.export.sql.query import Query, case, joined
from separatrix.models.features.feature import Feature
from separatrix.models.features.matching import TRUTHS, widened
from separatrix.models.features.number import NumberFeature
from separatrix.models.tables.cells import MISSING, numbers_among

UNREADABLE = 1e100
"""Stands for a cell that the service would refuse, and for any larger number.

No arithmetic on it overflows, which would be an error in PostgreSQL.
"""
# Stands for a gap until NULL no longer means that another reading is to be tried.
_GAP = -7e277


def read_number(query: Query, feature: NumberFeature) -> str:
    """A double, NULL for a gap, or `UNREADABLE`."""
    sql, cell = query.engine, query.column(feature.name)
    numbers, text = [sql.as_number(cell)], sql.trim(sql.as_text(cell))
    if feature.kind == "duration":
        text = query.let(text)
        numbers = [sql.as_number(text), _seconds(query, text)]
    words = {word: float(value) for word, value in TRUTHS.items()} if feature.takes_truth else {}
    otherwise = _by_word(query, feature, text, words)
    value = query.let(f"COALESCE({', '.join(numbers)}, {otherwise})")
    gaps = numbers_among(feature.missing_values)
    gaps = sorted({_GAP, *(gap for gap in (*gaps, *map(widened, gaps)) if abs(gap) < UNREADABLE)})
    is_gap = joined("OR", [f"{value} = {sql.number(gap)}" for gap in gaps])
    most = sql.number(UNREADABLE)
    return query.let(case([(is_gap, "NULL"), (f"ABS({value}) < {most}", value)], most))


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


def read_category(query: Query, feature: Feature) -> str:
    """Its code, as `Spellings` counts them. Each looser form is tried only if the last failed."""
    sql, spellings = query.engine, Spellings.of(feature)
    text = query.let(f"COALESCE({sql.as_text(query.column(feature.name))}, '')")
    trimmed = sql.trim(text)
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
    return query.let(f"COALESCE({', '.join(found)}, {spellings.unseen})")
