"""Numbers as people write them: 1,234.5 and 1.234,5, (12), $3 and 40 kg."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from separatrix.models.numbers import parse_number
from separatrix.models.tables.cells import normalized
from separatrix.models.tables.options import Mark

LEADING_ZERO = re.compile(r"^ *0\d+ *$", re.MULTILINE)
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR"
CURRENCY = re.compile(rf"[$€£¥₹]|[A-Z]{{1,2}}\$|(?:{_CODES}|kr\.?|Rs\.?)(?= )")
# Without a space, only these count as units: 12B and 4th are not amounts.
_ATTACHED = "mg|kg|g|lbs?|oz|mm|cm|km|m|mi|ft|m[lL]|ms|min|[kKMGT]B|kWh?|hp|cc|mph"
WITH_UNIT = re.compile(
    rf"(?P<sign>[-+(]?)(?P<before>(?:{CURRENCY.pattern}) *)?"
    r"(?P<digits>[-+(]?[\d.,' ]{0,40}\d|-)"
    rf"(?P<after> *[%$€£¥₹]| ?°[CF]?|{_ATTACHED}| kr\.| [^\W\d_]{{1,8}}(?:/[^\W\d_]{{1,3}})?[23]?)?"
    r"(?P<close>\)?)"
)
ZERO = re.compile(r"0(?:[.,]0*)?")
FRACTION = re.compile(r"[-+]?0?[.,]\d")
UNIT_SAMPLE = 50
TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})
LONGEST = 400


@dataclass(frozen=True)
class Style:
    """A way to write numbers: its decimal and thousands marks."""

    decimal: Mark = "."
    thousands: str | None = None
    """None allows any of the usual marks."""

    def parse(self, text: str) -> float:
        """NaN unless the text is a number."""
        if self.decimal == "." or "." not in text:
            number = parse_number(text if self.decimal == "." else text.replace(",", "."))
            if not math.isnan(number):
                return number
        if len(text) > LONGEST or text[:1].isalpha():
            return math.nan
        text = _plain(text)
        sign = 1
        if text[:1] == "(" and text[-1:] == ")":
            sign, text = -1, text[1:-1]
        elif text[-1:] == "-":
            sign, text = -1, text[:-1]
        found = _grammar(self).fullmatch(text)
        if not found or (sign < 0 and text[0] in "+-"):
            return math.nan
        if found["mark"]:
            text = text.replace(found["mark"], "")
        return sign * float(text.replace(",", "."))


def are_plain_numbers(values: Sequence[str]) -> bool:
    return all(map(math.isfinite, map(parse_number, values)))


POINT, COMMA = Style("."), Style(",")


@cache
def _grammar(style: Style) -> re.Pattern[str]:
    marks = (style.thousands or ",. '").replace("none", "").replace(style.decimal, "")
    mark = f"[{marks}]" if marks else "(?!)"
    # Groups of two are the Indian way: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?P<mark>{mark})(?:(?:\d{{3}}(?P=mark))*|(?<=,)(?:\d\d,)+)\d{{3}}"
    point = re.escape(style.decimal)
    number = rf"[-+]?(?:(?:{grouped}|\d+)(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
    return re.compile(number, re.ASCII)


def _plain(text: str) -> str:
    return text if text.isascii() else normalized("NFKC", text).translate(TYPOGRAPHY)


def split_unit(text: str) -> tuple[str, str]:
    """The number and the unit, currency or percent sign beside it, if there is one."""
    found = WITH_UNIT.fullmatch(_plain(text))
    if not found:
        return text, ""
    unit = (found["before"] or "") + (found["after"] or "")
    if found["digits"] == "-":  # Excel's Accounting format writes zero as $-.
        return ("0", unit.strip()) if CURRENCY.match(unit.strip()) else (text, "")
    return found["sign"] + found["digits"] + found["close"], unit.strip()


def shared_unit(values: Sequence[str]) -> str:
    """The unit that most of the first values have. A zero needs none."""
    sample = values[:UNIT_SAMPLE]
    if are_plain_numbers(sample):  # Spares most columns the slow search below.
        return ""
    units = Counter(split_unit(value)[1] for value in sample if not ZERO.fullmatch(value))
    return next((unit for unit, count in units.items() if 2 * count > units.total()), "")


def without_unit(text: str, unit: str) -> str:
    """The bare number, or nothing if it has another unit or none, and so is not comparable."""
    number, own = split_unit(text)
    if unit == "%" and not own and not FRACTION.match(text):
        return text  # 45 is 45%, while 0.45 may be a spreadsheet's way to store it.
    return number if own == unit or ZERO.fullmatch(text) else ""


def is_number(text: str) -> bool:
    """Whether this is a number in any style."""
    if text[:1].isalpha() and not CURRENCY.match(text):
        return text.lower() in ("inf", "infinity")
    if not math.isnan(POINT.parse(text)):
        return True
    text = split_unit(text)[0]
    return not (math.isnan(POINT.parse(text)) and math.isnan(COMMA.parse(text)))
