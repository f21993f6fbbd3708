"""Lengths of time, as ISO 8601, pandas, Python, PostgreSQL, Go and people write them."""

import math
import re
from collections.abc import Iterable

SECONDS = "seconds"
"""The unit of a column of durations."""

_LONGEST = 100
_UNITS = {
    spelling: seconds
    for spellings, seconds in {
        "w week weeks": 604_800,
        "d day days": 86_400,
        "h hr hrs hour hours": 3600,
        "m min mins minute minutes": 60,
        "s sec secs second seconds": 1,
        "ms millisecond milliseconds": 1e-3,
        "us µs μs microsecond microseconds": 1e-6,
        "ns nanosecond nanoseconds": 1e-9,
    }.items()
    for spelling in spellings.split()
}
_AMOUNT = r"\d+(?:\.\d+)?"
_PART = re.compile(rf"([-+]?{_AMOUNT}) ?([a-zµμ]+),? ?")
_CLOCK = re.compile(r"([-+]?)(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")
# Years and months have no fixed length, so an M before the T is not taken.
_ISO = re.compile(rf"[-+]?P(?:-?{_AMOUNT}[WD])*(?:T(?:-?{_AMOUNT}[HMS])+)?")


def parse_duration(text: str) -> float:
    """The seconds in `1 days 02:12:01`, `PT2H12M`, `2h 12min` or `02:12:01`, or else NaN."""
    if len(text) > _LONGEST:
        return math.nan
    sign = 1
    if _ISO.fullmatch(text):
        sign = -1 if text[0] == "-" else 1
        text = text.lstrip("-+P").replace("T", "").lower()
    elif text.startswith("-") and ":" not in text and "-" not in text[1:]:
        sign, text = -1, text[1:]  # The sign of -1h30m is that of the whole.
    seconds, at = 0.0, 0
    while (part := _PART.match(text, at)) and part[2] in _UNITS:
        seconds, at = seconds + float(part[1]) * _UNITS[part[2]], part.end()
    if clock := _CLOCK.fullmatch(text, at):
        elapsed = 3600 * int(clock[2]) + 60 * int(clock[3]) + float(clock[4])
        seconds += -elapsed if clock[1] == "-" else elapsed
    elif not 0 < at == len(text):
        return math.nan
    return round(sign * seconds, 9)


def are_durations(values: Iterable[str]) -> bool:
    """Whether all are durations, and one can be nothing else.

    `00:04:12` may be a time of day, and `3m` or `2d` a size or a code.
    """
    sure = False
    for value in values:
        if math.isnan(parse_duration(value)):
            return False
        if not sure:
            clock = _CLOCK.fullmatch(value)
            is_time_of_day = clock and not clock[1] and int(clock[2]) <= 24
            sure = not (is_time_of_day or re.fullmatch(r"[\d.]+[a-z]", value))
    return sure
