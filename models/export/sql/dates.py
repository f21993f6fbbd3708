"""Dates in SQL, by arithmetic on their text, so that no engine's calendar or settings count."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache
from itertools import pairwise, product
from zoneinfo import ZoneInfo

from separatrix.models.export.sql.cells import UNREADABLE, gap_or_unreadable
from separatrix.models.export.sql.query import Query, case, joined
from separatrix.models.features.date import DAY, EARLY_YEAR, DateFeature
from separatrix.models.features.date_spellings import PER_SECOND, SIZES, real_years
from separatrix.models.features.feature import DateFormat
from separatrix.models.tables.times import FIRST_SHORT_YEAR

_EPOCH = date(1970, 1, 1)
# Years that start in March end with their leap day. This many days of them came before 1970.
_DAYS_BEFORE_EPOCH = 719_468
_DAYS_IN_400_YEARS, _DAYS_IN_4_YEARS = 146_097, 1461
_TURN_OF_YEAR = "BETWEEN 304 AND 306"
_EXCEL_EPOCH = -25_569 * DAY
# A zone's changes of offset are written out for these years, and other dates there are unreadable.
_ZONE_YEARS = 1900, 2100
_HALF_HOUR = 1800


@dataclass(frozen=True)
class Moment:
    """Named values, in seconds since 1970. Both are NULL for a gap."""

    utc: str
    """Or `UNREADABLE`."""
    local: str
    """As the clocks of the feature's zone show it."""


def read_date(query: Query, feature: DateFeature) -> Moment:
    sql, form = query.engine, feature.date_format
    cell = query.column(feature.name)
    text = query.let(sql.trim(sql.as_text(cell)))
    iso = _as_iso(query, text, form)
    wall, offset = _written(query, iso)
    if form.unit in SIZES:
        counted = _counted(query, text, form)
        wall = query.let(f"COALESCE({wall}, {counted})")
        if form.unit != "excel":
            offset = query.let(case([(f"{counted} IS NOT NULL", sql.number(0))], offset))
    usual = sql.number(60 * form.utc_offset)
    if form.zone:
        usual = _offset_of_wall(query, wall, form.zone)
    offset = query.let(f"COALESCE({offset}, {usual})")

    year = f"SUBSTR({iso}, 1, 4)"
    gaps = [f"{year} = '{each}'" for each in ("0000", "0001", "4712", "9999")]
    gaps += _placeholder_tests(query, query.let(query.whole(wall, DAY)), form)
    gaps += [f"{text} = {sql.text(each)}" for each in feature.missing_values]
    tests = [(joined("OR", gaps), "NULL")]
    if form.zone:
        first, last = (sql.number(DAY * _days(date(year, 1, 1))) for year in _ZONE_YEARS)
        tests.append((f"{wall} NOT BETWEEN {first} AND {last}", sql.number(UNREADABLE)))
    if form.as_written and form.cycles:
        # The model uses the local hour as written, which a column of this type has lost.
        is_lost = f"{query.let(sql.has_type(cell, 'zoned'))} AND {text} IS NOT NULL"
        tests.append((is_lost, sql.number(UNREADABLE)))
    read = f"COALESCE({wall} - {offset}, {gap_or_unreadable(query, feature, text)})"
    utc = query.let(case(tests, read))
    if not form.as_written:
        offset = _offset_at(query, utc, form.zone) if form.zone else usual
    local = case([(f"{utc} < {sql.number(UNREADABLE)}", f"{utc} + {offset}")])
    return Moment(utc, query.let(local))


def month_of(query: Query, day: str) -> str:
    """From 0 for January, for a count of days since 1970."""
    return query.remainder(query.whole(f"5 * {_since_march(query, day)} + 2", 153) + " + 2", 12)


def _since_march(query: Query, day: str) -> str:
    """The days since the last first of March."""
    quarters = query.remainder(f"4 * ({day} + {_DAYS_BEFORE_EPOCH}) + 3", _DAYS_IN_400_YEARS)
    in_century = query.whole(quarters, 4)
    return query.let(query.whole(query.remainder(f"4 * {in_century} + 3", _DAYS_IN_4_YEARS), 4))


def _as_iso(query: Query, text: str, form: DateFormat) -> str:
    """With its day as 2030-12-31, if it is in numbers. The rest is unchanged."""
    shape = query.let(f"REPLACE(REPLACE({query.engine.shape(text)}, '.', '-'), '/', '-')")

    def rearranged(order: str, widths: dict[str, int]) -> tuple[str, str]:
        pattern = "-".join("0" * widths[part] for part in order)
        starts = {part: 1 + sum(widths[p] + 1 for p in order[:i]) for i, part in enumerate(order)}
        parts = [
            ("'0' || " if widths[part] == 1 else "")
            + f"SUBSTR({text}, {starts[part]}, {widths[part]})"
            for part in "ymd"
        ]
        if widths["y"] == 2:
            is_early = f"{parts[0]} >= '{FIRST_SHORT_YEAR % 100}'"
            parts[0] = case([(is_early, "'19'")], "'20'") + f" || {parts[0]}"
        day = " || '-' || ".join(parts)
        return f"{shape} LIKE '{pattern}%'", f"{day} || SUBSTR({text}, {len(pattern) + 1})"

    forms = [("ymd", 4), *([(form.order, 4), (form.order, 2)] if form.order else [])]
    tests = [
        rearranged(order, {"y": year, "m": month, "d": day})
        for (order, year), month, day in product(dict.fromkeys(forms), (2, 1), (2, 1))
    ]
    tests += [(f"{shape} LIKE '{hour}:00%'", f"'1970-01-01 ' || {text}") for hour in ("0", "00")]
    tests.append((f"{shape} = '0000-00' AND {text} LIKE '%-%'", f"{text} || '-01'"))
    if form.unit not in PER_SECOND:
        year, month, day, *clock = (
            f"SUBSTR({text}, {start}, {4 if start == 1 else 2})" for start in (1, 5, 7, 9, 11, 13)
        )
        day = f"{year} || '-' || {month} || '-' || {day}"
        tests.append((f"{shape} = '{'0' * 8}' OR {shape} = '{'0' * 8}-0'", day))
        for count in (1, 2, 3) if form.unit == "digits" else ():
            fits = f"{shape} = '{'0' * (8 + 2 * count)}' AND {year} BETWEEN '1800' AND '2199'"
            time = " || ':' || ".join([*clock[:count], "'00'"][: max(2, count)])
            tests.append((fits, f"{day} || ' ' || {time}"))
    return query.let(case(tests))


def _written(query: Query, iso: str) -> tuple[str, str]:
    """The seconds that its date and clock show, or NULL, and its offset if it has one."""
    sql, let = query.engine, query.let
    has_clock = f"(SUBSTR({iso}, 11, 1) = ' ' OR SUBSTR({iso}, 11, 1) = 'T')"
    clock = let(
        case(
            [
                (f"LENGTH({iso}) = 10", "'00:00'"),
                (f"{has_clock} AND SUBSTR({iso}, 13, 1) = ':'", f"'0' || SUBSTR({iso}, 12)"),
                (has_clock, f"SUBSTR({iso}, 12)"),
            ]
        )
    )
    padded = f"SUBSTR({clock}, 1, 5) || ':00' || SUBSTR({clock}, 6)"
    clock = let(case([(f"SUBSTR({clock}, 6, 1) = ':'", clock)], padded))
    after_fraction = f"LTRIM(SUBSTR({clock}, 10), '0123456789')"
    zone = case([(f"SUBSTR({clock}, 9, 1) = '.'", after_fraction)], f"SUBSTR({clock}, 9)")
    ending = let(f"UPPER(REPLACE(REPLACE({zone}, ' ', ''), ':', ''))")
    has_half = f"{ending} IN ('AM', 'PM')"
    zone = let(case([(has_half, "''")], f"REPLACE(REPLACE({ending}, 'Z', '+00'), 'UTC', '+00')"))
    zone_shape = let(f"REPLACE({sql.shape(zone)}, '-', '+')")
    is_zone = " OR ".join(f"{zone_shape} = '{shape}'" for shape in ("", "+00", "+0000"))
    is_whole = let(f"{let(sql.shape(clock))} LIKE '00:00:00%' AND ({is_zone})")

    def digits(text: str, start: int, count: int = 2) -> str:
        part = f"CAST(NULLIF(SUBSTR({text}, {start}, {count}), '') AS {sql.double})"
        return let(case([(is_whole, part)]))

    year, month, day = digits(iso, 1, 4), digits(iso, 6), digits(iso, 9)
    hour, minute, second = digits(clock, 1), digits(clock, 4), digits(clock, 7)
    of_half = query.remainder(hour, 12) + " + " + case([(f"{ending} = 'PM'", "12")], "0")
    hour = let(case([(f"{has_half} AND {hour} < 24", of_half)], hour))
    years = let(case([(f"{month} < 3", f"{year} - 1")], year))
    leaps = f"{query.whole(years, 4)} - {query.whole(years, 100)} + {query.whole(years, 400)}"
    since_march = query.whole(f"153 * {query.remainder(f'{month} + 9', 12)} + 2", 5)
    days = let(f"365 * {years} + {leaps} + {since_march} + {day} - {_DAYS_BEFORE_EPOCH + 1}")
    is_real = f"{month_of(query, days)} + 1 = {month} AND {hour} < 24"
    is_real += f" AND {minute} < 60 AND {second} < 60"
    wall = case([(is_real, f"{DAY} * {days} + 3600 * {hour} + 60 * {minute} + {second}")])
    sign = case([(f"{zone} LIKE '-%'", "-1")], "1")
    offset = f"{sign} * (3600 * {digits(zone, 2)} + 60 * COALESCE({digits(zone, 4)}, 0))"
    return let(wall), let(offset)


def _counted(query: Query, text: str, form: DateFormat) -> str:
    """The seconds of a Unix time or Excel's serial number, if its size fits training's unit."""
    assert form.unit
    sql, (low, high) = query.engine, SIZES[form.unit]
    number = query.let(sql.as_number(text))
    size = number if form.unit == "excel" else f"ABS({number})"
    fits = f"ABS({number}) < {sql.number(high)}"
    if not (form.years and form.years[0] < EARLY_YEAR):
        fits += f" AND {size} >= {sql.number(low)}"
    if form.unit == "excel":
        seconds = f"FLOOR({number} * {DAY} + {sql.number(0.5)}) + {sql.number(_EXCEL_EPOCH)}"
    else:
        seconds = f"FLOOR({number} / {sql.number(PER_SECOND[form.unit])} + {sql.number(0.0005)})"
    return query.let(case([(fits, seconds)]))


def _placeholder_tests(query: Query, day: str, form: DateFormat) -> list[str]:
    tests = [f"{day} = {_days(date.fromisoformat(each))}" for each in form.placeholders]
    if years := real_years(form.years):
        first, end = (_days(date(min(max(y, 1), 9999), 1, 1)) for y in (years.start, years.stop))
        is_far = f"{day} NOT BETWEEN {first} AND {end - 1}"
        tests.append(f"({is_far} AND {_since_march(query, day)} {_TURN_OF_YEAR})")
    return tests


def _offset_of_wall(query: Query, wall: str, zone: str) -> str:
    """An hour that the clocks skip or repeat has the offset from before the change."""
    changes, offsets = _changes(zone)
    cuts = [at + max(pair) for at, pair in zip(changes, pairwise(offsets), strict=True)]
    return _step(query, wall, cuts, offsets)


def _offset_at(query: Query, utc: str, zone: str) -> str:
    """As the model takes it: by the half hour, and before 1970 as at the start of that year."""
    changes, offsets = _changes(zone)
    cuts = [-(-at // _HALF_HOUR) * _HALF_HOUR for at in changes if at > 0]
    return _step(query, utc, cuts, offsets[-len(cuts) - 1 :])


def _step(query: Query, value: str, cuts: list[int], results: list[int]) -> str:
    number = query.engine.number
    return query.let(query.engine.search(value, [*map(number, cuts)], [*map(number, results)]))


@cache
def _changes(name: str) -> tuple[list[int], list[int]]:
    """The moments at which a zone's offset changes, and its offsets before, between and after."""
    zone = ZoneInfo(name)

    def offset(at: int) -> int:
        moment = datetime.fromtimestamp(at, UTC).astimezone(zone)
        return round((moment.replace(tzinfo=UTC) - moment).total_seconds())

    first, last = (DAY * _days(date(year, 1, 1)) for year in _ZONE_YEARS)
    changes, offsets = [], [offset(first)]
    for end in range(first, last + 4 * DAY, 4 * DAY):
        if offset(end) != offsets[-1]:
            around = range(end - 4 * DAY, end + 1)
            changes.append(
                around[bisect_left(around, True, key=lambda s: offset(s) != offsets[-1])]
            )
            offsets.append(offset(end))
    return changes, offsets


def _days(day: date) -> int:
    return (day - _EPOCH).days
