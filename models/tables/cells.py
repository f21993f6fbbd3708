"""What the text of a cell means, numbers aside."""

import math
import re
import unicodedata
from collections.abc import Collection
from typing import Literal

from separatrix.models.numbers import parse_number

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
REGIONS = frozenset({"EU", "EMEA", "APAC", "APJ", "LATAM", "ANZ", "MEA", "ASIA", "EUROPE"})
CONTINENTS = frozenset({"AF", "AN", "AS", "OC", "SA"})
DEGREES = frozenset(
    {"low", "medium", "high", "mild", "moderate", "severe", "slight", "minor", "major", "light"}
    | {"heavy", "weak", "strong", "little", "few", "some", "many", "all", "partial", "full"}
    | {"basic", "small", "large", "one", "both"}
)
# Combining marks are among these, and NFKC turns the two letters into marks.
_RUN_OF_MARKS = re.compile(r"((?:[^\w\0-\x7f]|[\uff9e\uff9f]){30})")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_NEGATIVE_AMOUNT = re.compile(r"-[0-9][0-9.,]*%?")


def normalized(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """`unicodedata.normalize` in linear time.

    Sorting a run of combining marks is quadratic, so a run longer than any language has is taken
    in pieces.
    """
    if text.isascii():
        return text
    return "".join([unicodedata.normalize(form, piece) for piece in _RUN_OF_MARKS.split(text)])


def tidy(cell: str) -> str:
    cell = cell.strip()
    if cell.isascii():
        return cell
    return normalized("NFC", cell.replace("\xa0", " ").replace("\u202f", " "))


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


def has_meaning_among(spelling: str, values: Collection[str]) -> bool:
    """Whether a column's other words show that this spelling of a gap is one of its values."""
    if spelling == "NA":
        return not REGIONS.isdisjoint(values) or len(CONTINENTS.intersection(values)) > 1
    if spelling.lower() in ("none", "nil"):
        return not DEGREES.isdisjoint(map(str.lower, values))
    return spelling[0] in "-\u2013\u2014" and ("+" in values or "++" in values)


def escape_formula(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS):
        is_number = cell == cell.strip() and math.isfinite(parse_number(cell))
        return cell if is_number or _NEGATIVE_AMOUNT.fullmatch(cell) else "'" + cell
    return cell
