"""What the text of a cell means, numbers aside."""

import math
import re
import unicodedata
from collections.abc import Collection

from ..base.numbers import parse_number

ALWAYS_MISSING = frozenset(
    {"?", "n/a", "n.a.", "#n/a", "#na", "<na>", "null", "(null)", "\\n"}
    | {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
# Among words these may be real: None beside Low and High, - beside +, Na beside K.
MISSING_AMONG_VALUES = frozenset(
    {"", "na", "nan", "-nan", "nat", "none", "nil", "missing", ".", "-", "--", "\u2013", "\u2014"}
)
MISSING = ALWAYS_MISSING | MISSING_AMONG_VALUES
BOOLEANS = frozenset({"true", "false"})
CAPITALISED_WORDS = frozenset({"YES", "NO", "MALE", "TRUE", "FALSE", "LOW", "HIGH"})
CODE = re.compile(r"[A-Z]{2,5}")

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?)?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d"
    rf"|\d\d?\.?[- ]{_MONTH}[- ]\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}}"
)
DATE = re.compile(rf"(?:{_DAY})(?:(?:t|,? ){_TIME})?|{_TIME}", re.IGNORECASE)


def tidy(cell: str) -> str:
    cell = cell.strip()
    return cell if cell.isascii() else unicodedata.normalize("NFC", cell.replace("\xa0", " "))


def is_missing_spelling(text: str) -> bool:
    """Whether this would be a gap in a column of numbers."""
    return text.strip().lower() in MISSING


def numbers_among(missing_values: Collection[str]) -> list[float]:
    """The numbers that these spellings of a gap stand for: -999 for `["-999", "?"]`."""
    return [number for number in map(parse_number, missing_values) if not math.isnan(number)]


def missing_among_words(values: Collection[str]) -> frozenset[str]:
    missing = {value for value in values if value.lower() in ALWAYS_MISSING}
    missing.update(value for value in values if value in ("NaN", "nan"))
    if "NA" in values:
        others = [value for value in values if not is_missing_spelling(value)]
        codes = sum(bool(CODE.fullmatch(v)) and v not in CAPITALISED_WORDS for v in others)
        if 2 * codes < len(others):
            missing.add("NA")
    return frozenset(missing)
