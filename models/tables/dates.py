"""Tells dates and times, as common programs write them, from codes that resemble them."""

import re
from calendar import monthrange
from collections.abc import Iterable

MONTHS = "january february march april may june july august september october november december"
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
MONTH_NUMBERS = {name[:3]: str(number) for number, name in enumerate(MONTHS.split(), 1)}
ORDERS = ("dmy", "mdy", "ymd")
MOST_WORDS = 3
HIGHEST_SCORE = 29


def _any_of(names: str) -> str:
    return "(?:" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in names.split()) + r")\.?"


_MONTH = _any_of(f"{MONTHS} sept")
_WEEKDAY = _any_of(f"{WEEKDAYS} tues thurs")
_NTH = r"\d\d?(?:st|nd|rd|th)?"
_YEAR = r"\d\d(?:\d\d)?"
_DAY = (
    r"\d{4}(?:-\d\d?-|/\d\d?/|\.\d\d?\.)\d\d?"
    rf"|\d\d?(?:-\d\d?-|/\d\d?/){_YEAR}|\d\d?\. ?\d\d?\. ?\d{{4}}|\d\d\.\d\d\.\d\d|\d{{8}}(?=t)"
    rf"|{_NTH}\.?[-/ ]?{_MONTH},?[-/ ]?{_YEAR}|{_MONTH}[-/ ] ?{_NTH}(?:, ?|[-/ ]){_YEAR}"
    rf"|\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?"
)
_HALF = r"(?: ?[ap]\.?m\.?)?"
_OFFSET = r"[-+]\d\d?(?::?\d\d)?"
_ZONE = rf"(?: ?(?:z|utc|gmt))?(?: ?{_OFFSET})?(?: (?-i:[A-Z]{{1,4}}T|UTC|MS[KD]|[A-Z]\w+/[\w/]+))?"
# The usual hh:mm:ss is tried first only for speed.
_TIME = (
    r"(?:(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d\Z|(?=\d\d?[:.]|\d{4})"
    rf"(?:[01]?\d|2[0-4])[:.]?[0-5]\d(?:[:.]?[0-6]\d(?:[.,:]\d+)?)?(?:z?\Z|{_HALF}{_ZONE}))"
)
# With seconds, the hours may be elapsed ones. Without them, 09:00-12:00 is a range.
_TIME_ALONE = rf"\d\d?:[0-5]\d(?::[0-5]\d(?:[.,]\d+)?{_HALF}{_ZONE}| ?(?:[ap]m|z|utc|gmt))"
DATE = re.compile(
    rf"(?:(?!\d){_WEEKDAY},? )?(?P<day>{_DAY})(?:(?:[-t: ]|,? +){_TIME})?"
    rf"|(?P<clock>\d\d?:\d\d)|{_TIME_ALONE}"
    rf"|{_WEEKDAY} {_MONTH} +[0-3]?\d {_TIME} \d{{4}}",
    re.IGNORECASE | re.ASCII,
)
"""The form of a date or a time, whether or not the calendar has it."""
_CENTURY = r"(?:1[89]|2[01])\d\d"
_MM = r"(?:0[1-9]|1[0-2])"
# These are also common as column names, so a row that has them may still be the header.
PART_OF_DATE = re.compile(
    rf"{_CENTURY}[-/m]{_MM}|(?:{_MM}|[1-9])/{_CENTURY}|{_MM}-{_CENTURY}"
    rf"|{_MONTH}(?:[-/ ]?{_CENTURY}|[-/ ]?\d\d)|{_CENTURY}[-/ ]?{_MONTH}|[0-3]?\d-{_MONTH}",
    re.IGNORECASE | re.ASCII,
)
PARTS = re.compile(rf"\d+|{'|'.join(MONTH_NUMBERS)}")
DIGIT = re.compile(r"\d")


def words_among_dates(values: Iterable[str]) -> list[str] | None:
    """The few values without a digit, such as "unknown", if all the others are dates or times."""
    words: list[str] = []
    days, clocks = set(), set()
    for value in values:
        if found := DATE.fullmatch(value):
            if day := found["day"]:
                days.add(day)
            else:
                clocks.add(found["clock"])
        elif not PART_OF_DATE.fullmatch(value):
            words.append(value)
            if len(words) > MOST_WORDS or DIGIT.search(value):
                return None
    parts = list(map(day_parts, days))
    real = any(all(_is_real(each, fixed or order) for each, fixed in parts) for order in ORDERS)
    return words if real and _are_clock_times(clocks) else None


def day_parts(day: str) -> tuple[list[str], str | None]:
    """A day's three numbers, and their order if the spelling leaves no doubt of it."""
    parts = [day[:4], day[4:6], day[6:]] if day.isdecimal() else PARTS.findall(day.lower())
    order = None
    if len(parts[0]) == 4:
        order = "ymd"
    elif parts[0] in MONTH_NUMBERS:
        order = "mdy"
    elif parts[1] in MONTH_NUMBERS and len(parts[2]) == 4:
        order = "dmy"
    return [MONTH_NUMBERS.get(part, part) for part in parts], order


def _is_real(parts: list[str], order: str) -> bool:
    written_year = parts[order.index("y")]
    year, month, day = (int(parts[order.index(part)]) for part in "ymd")
    if len(written_year) == 2:
        year += 2000
    # Databases write 0000-00-00, or the first or last year that they can hold, for "no date".
    if year == month == day == 0:
        return True
    likely = len(written_year) > 1 and (1500 <= year < 3000 or year in (1, 4712, 9999))
    return likely and 1 <= month <= 12 and 1 <= day <= monthrange(year, month)[1]


def _are_clock_times(clocks: set[str | None]) -> bool:
    """None stands for a longer time. Scores such as 3:15 are small and have no leading zero."""
    times = [clock.split(":") for clock in clocks if clock]
    if any(int(minute) > 59 or int(hour + minute) > 2400 for hour, minute in times):
        return False
    return (
        not times
        or None in clocks
        or any(hour[0] == "0" != hour or not 10 <= int(m) <= HIGHEST_SCORE for hour, m in times)
    )
