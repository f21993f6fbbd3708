"""From the text of a date or a time to the moment that it names."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from separatrix.models.tables.cells import tidy
from separatrix.models.tables.dates import DATE, MONTH_NUMBERS, PART_OF_DATE, PARTS, day_parts

Order = Literal["dmy", "mdy", "ymd"]

# As in POSIX, a year of two digits is between 1969 and 2068.
FIRST_SHORT_YEAR = 1969
_MANY_DAYS = 20
# One zone for each common rule of summer time.
_SUMMER_TIME_ZONES = (
    "America/Anchorage America/Los_Angeles America/Denver America/Chicago America/New_York "
    "America/Halifax America/Santiago Europe/London Europe/Paris Europe/Athens Asia/Jerusalem "
    "Australia/Adelaide Australia/Sydney Pacific/Auckland"
)
# Databases write the first or last year that they can hold, or zeros, for "no date".
_NO_YEAR = "(?:0000|0001|4712|9999)"
_NO_DATE = re.compile(rf"{_NO_YEAR}[-/.]|(?:\w+[-/.] ?\w+[-/.]|\w+[-/]){_NO_YEAR}\b")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:.*)?", re.ASCII)
_CLOCK = re.compile(
    r"[-t:, ]*(?P<hour>\d\d?)[:.]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d)(?:[.,:]\d+)?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<utc>z|utc|gmt)? ?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)? ?(?P<zone>[\w/]+)?",
    re.IGNORECASE | re.ASCII,
)
_UNIX_DATE = re.compile(r"\w+\.? (\w+\.? +\d\d?) (.+) (\d{4})")
# In hours. Those with several common meanings, such as IST, count as no zone.
# CST is North America's.
_ABBREVIATIONS = {
    "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3,
    "SAST": 2, "HKT": 8, "SGT": 8, "AWST": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11,
    "NZST": 12, "NZDT": 13, "BRT": -3, "EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6,
    "MST": -7, "PDT": -7, "PST": -8, "AKDT": -8, "AKST": -9, "HST": -10,
}  # fmt: skip


def zone_named(name: str) -> tzinfo:
    """The zone that `Column.zone` names: one of the tz database's, or an offset such as +02:00."""
    if name[:1] in ("+", "-"):
        return datetime.fromisoformat(f"2000-01-01T00:00{name}").tzinfo or UTC
    return ZoneInfo(name)


def unknown_zone(text: str) -> str | None:
    """The abbreviation that a time ends with, if it gives no offset."""
    name = text.rpartition(" ")[2]
    if name.isdecimal():  # The Unix form ends with the year.
        name = text[: -len(name) - 1].rpartition(" ")[2]
    is_zone = name.isalpha() and name.isupper() and len(name) > 2 and ":" in text
    return name if is_zone and name not in _ABBREVIATIONS else None


def is_no_date(text: str) -> bool:
    return bool(_NO_DATE.match(text))


def parse_time(text: str, order: Order | None) -> datetime | None:
    """None if it is no date in that order, or could be two without one.

    A time alone is on 1 January 1970, and a month alone on its first day.
    """
    text = text if text.isascii() else tidy(text)
    if _ISO.fullmatch(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    try:
        found = DATE.fullmatch(text)
        if not found:
            return _month(text) if PART_OF_DATE.fullmatch(text) else None
        if found["day"]:
            days = _readings(found["day"], order)
            return _at(days.pop(), text[found.end("day") :]) if len(days) == 1 else None
        if unix := _UNIX_DATE.fullmatch(text):
            return parse_time(f"{' '.join(unix[1].split())} {unix[3]} {unix[2]}", order)
        return _at(date(1970, 1, 1), text)
    except (ValueError, OverflowError, OSError, ZoneInfoNotFoundError):
        return None


def possible_orders(values: Collection[str]) -> list[Order] | None:
    """The orders in which the most of these are real days. None if no value depends on one."""
    found = (DATE.fullmatch(value) for value in values if not _ISO.fullmatch(value))
    days = {each["day"] for each in found if each and each["day"]}
    parts = [numbers for numbers, fixed in map(day_parts, days) if not fixed]
    if not parts:
        return None
    orders: list[Order] = ["dmy", "mdy", "ymd"]
    real = {order: sum(_day(each, order) is not None for each in parts) for order in orders}
    best = [order for order in orders if real[order] == max(real.values())]
    if len(best) == 1 or "ymd" not in best:
        return best
    # A year of two digits seldom comes first, unless the last number varies as only a day does.
    firsts, _, lasts = (len(set(numbers)) for numbers in zip(*parts, strict=True))
    return ["ymd"] if lasts >= _MANY_DAYS and 2 * firsts <= lasts else best[:-1]


def zone_of(moments: Collection[datetime]) -> str | None:
    """A zone that gives each of these its own offset, if they have more than one."""
    if len({moment.utcoffset() for moment in moments}) > 1:
        for name in _SUMMER_TIME_ZONES.split():
            with suppress(ZoneInfoNotFoundError, OverflowError):
                zone = ZoneInfo(name)
                if all(each.astimezone(zone).utcoffset() == each.utcoffset() for each in moments):
                    return name
    return None


def _readings(day: str, order: Order | None) -> set[date]:
    parts, fixed = day_parts(day)
    if settled := fixed or order:
        return {each for each in [_day(parts, settled)] if each}
    is_named = any(map(str.isalpha, day))
    orders = ["dmy"] if is_named else ["dmy", "mdy"]
    return {each for possible in orders if (each := _day(parts, possible))}


def _day(parts: list[str], order: str) -> date | None:
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    try:
        return date(_year(year), int(month), int(day)) if len(year) > 1 else None
    except ValueError:
        return None


def _year(digits: str) -> int:
    number = int(digits)
    return number if len(digits) > 2 else FIRST_SHORT_YEAR + (number - FIRST_SHORT_YEAR) % 100


def _month(text: str) -> datetime | None:
    first, second = PARTS.findall(text.lower())
    if second in MONTH_NUMBERS and len(first) < 4:
        return None  # A day of some year.
    year, month = (first, second) if len(first) == 4 else (second, first)
    return datetime(_year(year), int(MONTH_NUMBERS.get(month, month)), 1)


def _at(day: date, clock: str) -> datetime | None:
    midnight = datetime(day.year, day.month, day.day)
    if not clock:
        return midnight
    if not (found := _CLOCK.fullmatch(clock)):
        return None
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].lower() == "p")
    elapsed = timedelta(hours=hour, minutes=int(found["minute"]), seconds=int(found["second"] or 0))
    return (midnight + elapsed).replace(tzinfo=_zone(found))


def _zone(found: re.Match[str]) -> tzinfo | None:
    if found["sign"]:
        offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        return timezone(-offset if found["sign"] == "-" else offset)
    if name := found["zone"]:
        if name in _ABBREVIATIONS:
            return timezone(timedelta(hours=_ABBREVIATIONS[name]))
        return ZoneInfo(name) if "/" in name else None
    return UTC if found["utc"] else None
