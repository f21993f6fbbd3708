"""Dates that are not what they look like: numbers that are dates, and dates that are gaps."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from statistics import median_low

from separatrix.models.features.feature import TimeUnit

_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EXCEL_EPOCH = datetime(1899, 12, 30)
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_MILLISECONDS_A_DAY = 86_400_000
# The sizes that tell a unit. Serial numbers are from 1927 to 2173, and Unix times reach 2286.
SIZES: dict[TimeUnit, tuple[float, float]] = {
    "excel": (1e4, 1e5),
    "s": (1e8, 1e10),
    "ms": (1e10, 1e13),
    "us": (1e14, 1e16),
    "ns": (1e17, 1e19),
}
_YEARS_OF_DIGITS = range(1800, 2200)

_MOST_PLACEHOLDERS_AT_AN_END = 3
_MIN_REAL_DAYS = 10
_PLACEHOLDER_DISTANCE = timedelta(days=5 * 365)
_PLACEHOLDER_SPACINGS = 20
_PLACEHOLDER_YEARS = 20
_FAR_FUTURE = 2099
_TURN_OF_YEAR = ((12, 30), (12, 31), (1, 1))


def unit_among(numbers: Sequence[float]) -> TimeUnit | None:
    """What a column's numbers count, if they can be dates."""
    if 10 * sum(_of_digits(number) is None for number in numbers) <= len(numbers):
        return "digits"
    return _unit_by_size(median_low(map(abs, numbers)))


def moment_of_number(number: float, unit: TimeUnit | None, early: bool) -> datetime | None:
    """A Unix time, Excel's serial number, or digits such as 20301231. Only the first has a zone.

    The number's size tells its unit, except near 1970. So if training had `early` dates, their
    `unit` holds for any number that is not too large for it, and pandas' for a whole day.
    """
    is_day = 1e7 <= number < 1e8 and not (early and unit in PER_SECOND)
    if (unit == "digits" or is_day) and (moment := _of_digits(number)):
        return moment
    if early and unit in SIZES and abs(number) < SIZES[unit][1]:
        chosen: TimeUnit | None = unit
    elif early and number % _MILLISECONDS_A_DAY == 0 and abs(number) < SIZES["ms"][1]:
        chosen = "ms"
    else:
        chosen = _unit_by_size(number)
    if chosen == "excel":
        return _EXCEL_EPOCH + timedelta(seconds=round(number * 86_400))
    if chosen is None:
        return None
    # A float holds nanoseconds only roughly, so a whole second may fall just short.
    return _UNIX_EPOCH + timedelta(seconds=round(number / PER_SECOND[chosen], 3))


def _unit_by_size(number: float) -> TimeUnit | None:
    unit = next((u for u, (low, high) in SIZES.items() if low <= abs(number) < high), None)
    return None if unit == "excel" and number < 0 else unit


def _of_digits(number: float) -> datetime | None:
    """From the year to the day, hour, minute or second."""
    digits = f"{number:.0f}"
    if number > 0 and number.is_integer() and len(digits) in (8, 10, 12, 14):
        with suppress(ValueError):
            moment = datetime.fromisoformat(f"{digits[:8]}T{digits[8:] or '00'}")
            return moment if len(digits) == 8 or moment.year in _YEARS_OF_DIGITS else None
    return None


def is_placeholder(moment: datetime, years: Sequence[int]) -> bool:
    """Whether it is a day such as 1900-01-01, far from training's first and last `years`."""
    if (moment.month, moment.day) not in _TURN_OF_YEAR or not (real := real_years(years)):
        return False
    return moment.year not in real


def real_years(years: Sequence[int]) -> range | None:
    """Those in which no day is a placeholder, given training's first and last. None for all."""
    # Times of day alone are all in 1970, and other programs put them on such days too.
    if list(years) in ([], [1970, 1970]):
        return None
    return range(years[0] - _PLACEHOLDER_YEARS, max(years[-1] + _PLACEHOLDER_YEARS, _FAR_FUTURE))


def placeholders_among(rows: Mapping[date, int]) -> set[date]:
    """The first or last few days, such as 1900-01-01, if they stand far from all the others.

    One that is in a single row may be real, so it must be twice as far off as the others spread.
    """
    found: set[date] = set()
    for days in sorted(rows), sorted(rows, reverse=True):
        for count in range(1, min(_MOST_PLACEHOLDERS_AT_AN_END, len(days) - _MIN_REAL_DAYS) + 1):
            # The far end may have placeholders too, and they are no part of the spread.
            real = days[count:-_MOST_PLACEHOLDERS_AT_AN_END]
            distance, spread = abs(real[0] - days[count - 1]), abs(real[-1] - real[0])
            repeats = all(rows[day] > 1 for day in days[:count])
            least = _PLACEHOLDER_SPACINGS * spread / len(real) if repeats else 2 * spread
            if distance > max(_PLACEHOLDER_DISTANCE, least):
                found.update(days[:count])
    return found
