"""The rules that tell a column's role from its name, its values and its place in the table."""

import math
import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.columns.names import (
    Hint,
    is_default_name,
    is_id_like,
    may_have_a_point,
    name_hint,
)
from separatrix.models.features.category import MOST_CATEGORIES, RARE_BELOW_ROWS
from separatrix.models.features.choices import ChoicesFeature
from separatrix.models.features.feature import Hints
from separatrix.models.features.text import WORD, count_words
from separatrix.models.tables.dates import DIGIT
from separatrix.models.tables.durations import parse_duration
from separatrix.models.tables.numerals import split_unit
from separatrix.models.tables.table import Column, Table
from separatrix.models.tables.times import parse_time, possible_orders

Role = Literal[
    "number",
    "category",
    "code",
    "tick_box",
    "identifier",
    "row_number",
    "date",
    "text",
    "mixed",
    "sparse",
    "sparse_columns",
    "constant",
    "empty",
    "leak",
    "unused",
]
Rival = Literal["category", "text", "date", "number"]
LEFT_OUT: dict[Role, str] = {
    "identifier": "an identifier",
    "row_number": "a row number or identifier",
    "mixed": "a mix of numbers and words",
    "sparse": "mostly empty, with values that seldom repeat",
    "constant": "constant",
    "empty": "empty",
    "leak": "a giveaway of the label",
    "unused": "unused",
}
"""The roles that a model does not learn from, each with the reason that a version gives."""
KEYS: tuple[Role, ...] = ("identifier", "row_number")

# Text is no category if it has this many values, and most occur only once.
MANY_VALUES = 10
MOSTLY_DISTINCT = 0.7
NEARLY_DISTINCT = 0.9
WORDS_OF_FREE_TEXT = 4
# Below this, a mix such as 0, 1, 2, 3+ is a set of categories, not numbers with a slip.
FEWEST_MEASUREMENTS = 6
# With this share of text, a column is not one of numbers.
MUCH_TEXT = 0.2
# Up to this many values that repeat are categories, even if most of them are numbers.
FEW_VALUES = 20
MOST_CLOCK_TIMES = 24
# Real dates that repeat are at most about a month apart.
DAYS_BETWEEN_CODES = 40
# A category is tried as a text if this share of its rows have a value too rare to learn from.
RARE_SHARE = 0.05
# Up to this many values with leading zeros may be months, hours or days, which suit a category.
MOST_PADDED_CATEGORIES = 31
SIXTEEN_DIGITS = 1e15

_CLOCK_TIME = re.compile(r"\d\d?:\d\d[\d:.,]* ?([ap]m)?", re.IGNORECASE)
_LETTERED_CODE = re.compile(r"[A-Z][A-Z\d/._ -]*\d|[A-Za-z][\w/.-]*\d{4}|\d{4,}-?[A-Z]")
_THREE_PAIRS = re.compile(r"\d\d([.-])\d\d\1\d\d")
_UNIX_SECONDS = (6e8, 2.5e9)  # 1989 to 2049
_YEARS = (1800, 2100)


@dataclass(frozen=True)
class Verdict:
    role: Role
    reason: str
    may_be: Rival | None = None
    """Another reading, which held-out rows may prefer."""
    mixed: bool = False
    """Whether it has both numbers and words. With the role `number`, the words are a fault."""


def role_of_numbers(table: Table, column: Column, values: Floats, present: int) -> Verdict:
    """`values` are the distinct numbers in order, and `present` rows have one."""
    too_long = len(values) > 0 and values[-1] >= SIXTEEN_DIGITS and _is_all_digits(column)
    distinct = column.n_distinct() if too_long else len(values)
    if distinct == 1 and present < table.n_rows:
        # Filling its gaps with the median would erase it.
        return Verdict("tick_box", "one number and gaps, like a tick box")
    if verdict := _if_uninformative(distinct, table.n_rows - present):
        return verdict
    if _is_index(column, distinct, present):
        return Verdict("row_number", "the file's row index")
    hint = name_hint(column.name)
    if not (_are_whole(values[:100]) and _are_whole(values)):
        coded = hint == "code" and may_have_a_point(column.name) and values[0] >= 0
        if coded and distinct < MOSTLY_DISTINCT * present:
            return Verdict("code", "named as a code")
        return Verdict("number", "numbers")
    is_measured = hint == "quantity" or (hint is None and _are_unix_times(values))
    if not is_measured and not too_long and _numbers_the_rows(table, column, values, present):
        return Verdict("row_number", "whole numbers that count the rows")
    is_count = hint == "serial" and not too_long and _have_a_long_tail(values)
    if _is_named_key(hint, distinct, present) and not is_count:
        return _key(table, distinct, present, "named as a key, and its values hardly repeat")
    if too_long and not is_measured:
        if distinct >= MOSTLY_DISTINCT * present:
            return _key(table, distinct, present, "too many digits for a measurement")
        return Verdict("code", "too many digits for a measurement")
    # With two values, a number and a category make the same model.
    if distinct > 2 and hint in ("id", "code"):
        return Verdict("code", "named as a code" if hint == "code" else "an ID that repeats")
    is_quantity = is_measured or hint == "count" or column.unit or _are_amounts(column, values)
    may_be_code = 2 < distinct <= present / 2 and not is_quantity
    return Verdict("number", "numbers", "category" if may_be_code else None)


def role_of_text(table: Table, column: Column, values: list[str], present: int) -> Verdict:
    """`values` are the distinct cells that are not gaps, and `present` rows have one."""
    distinct, hint = len(values), name_hint(column.name)
    if distinct > 1 and _is_index(column, distinct, present):
        return Verdict("identifier", "the file's row index")
    if column.kind == "date":
        return _role_of_dates(values, present)
    if verdict := _if_uninformative(distinct, table.n_rows - present):
        return verdict
    if _is_named_key(hint, distinct, present):
        return _key(table, distinct, present, "named as a key, and its values hardly repeat")
    if hint == "code":
        return Verdict("code", "named as a code")
    may_be_padded = hint == "quantity" and distinct > MOST_PADDED_CATEGORIES and not column.declared
    if may_be_padded and not len(column.numbers()[1]):
        return Verdict("number", "named as a quantity, though it has leading zeros")
    if hint != "id" and (verdict := _if_numbers_and_words(column, distinct, present)):
        return verdict
    if ChoicesFeature.recognises(column, Hints()):
        return Verdict("category", "several choices a cell, which count one by one")
    has_sentences = np.mean(list(map(count_words, values[:1000]))) >= WORDS_OF_FREE_TEXT
    are_many = has_sentences and distinct > MOST_CATEGORIES
    if distinct < max(MANY_VALUES, MOSTLY_DISTINCT * present) and not are_many:
        may_be_text = _are_often_rare(column, present) and _are_made_of_words(values[:1000])
        return Verdict("category", "text that repeats", "text" if may_be_text else None)
    if has_sentences:
        return Verdict("text", "several words a cell, which seldom repeat")
    verdict = _key(table, distinct, present, "short text that seldom repeats")
    may_be_text = not is_id_like(column.name) and _are_made_of_words(values[:1000])
    return replace(verdict, may_be="text" if may_be_text else None)


def _role_of_dates(values: list[str], present: int) -> Verdict:
    if 1 < len(values) <= present / 2:
        if len(values) <= MOST_CLOCK_TIMES and all(map(_CLOCK_TIME.fullmatch, values)):
            return Verdict("code", "a few times of day that repeat")
        if all(map(_THREE_PAIRS.fullmatch, values)) and _are_far_apart(values):
            return Verdict("code", "codes that repeat, and only resemble dates", "date")
    may_be_durations = not any(math.isnan(parse_duration(value)) for value in values)
    return Verdict("date", "dates or times", "number" if may_be_durations else None)


def _are_far_apart(dates: list[str]) -> bool:
    """Whether they are few for the time that they span, in each order that they could have."""
    for order in possible_orders(dates) or ():
        days = [moment.toordinal() for date in dates if (moment := parse_time(date, order))]
        if days and max(days) - min(days) < DAYS_BETWEEN_CODES * len(dates):
            return False
    return True


def _are_made_of_words(values: list[str]) -> bool:
    """Names, addresses and titles are. In a key such as cust-0042, the digits do the work."""
    words = [word for value in values for word in re.findall(WORD, value) if not DIGIT.search(word)]
    return len(set(words)) > 2 and 3 * sum(map(len, words)) >= sum(map(len, values))


def _are_often_rare(column: Column, present: int) -> bool:
    codes = column.text().codes
    counts = np.bincount(codes[codes >= 0])
    rare = counts[counts < RARE_BELOW_ROWS].sum()
    return bool(len(counts) > FEW_VALUES and rare >= RARE_SHARE * present)


def _if_uninformative(distinct: int, missing: int) -> Verdict | None:
    if distinct == 0:
        return Verdict("empty", "no values")
    return Verdict("constant", "one value in every row") if distinct == 1 and not missing else None


def _is_index(column: Column, distinct: int, present: int) -> bool:
    """An index repeats where tables were joined, but a few values throughout are categories."""
    return column.is_index and (distinct > MANY_VALUES or 2 * distinct >= present)


def _is_named_key(hint: Hint | None, distinct: int, present: int) -> bool:
    if hint not in ("index", "id", "serial", "code"):
        return False
    share = MOSTLY_DISTINCT if hint == "id" else NEARLY_DISTINCT
    return distinct == present or distinct >= max(MANY_VALUES, share * present)


def _key(table: Table, distinct: int, present: int, reason: str) -> Verdict:
    if distinct < present < table.n_rows / 2:
        return Verdict("sparse", "too empty for a key, and too varied for a category")
    return Verdict("identifier", reason)


def _numbers_the_rows(table: Table, column: Column, values: Floats, present: int) -> bool:
    """Whether whole numbers are a counter, though rows were dropped, repeated or shuffled."""
    distinct, span = len(values), float(values[-1]) - float(values[0]) + 1
    hint = name_hint(column.name)
    if hint is None and _YEARS[0] <= values[0] and values[-1] <= _YEARS[1]:
        return False
    stands_as_index = hint == "index" or (
        is_default_name(column.name) and any(column is other for other in table.columns[:2])
    )
    if stands_as_index and distinct >= MANY_VALUES:
        steps = np.diff(column.numbers()[0])
        rises = np.mean(steps > 0) >= NEARLY_DISTINCT
        if rises and (hint == "index" or np.median(steps) <= 2):
            return True
    if distinct == present == span:
        # A handful of measurements can be consecutive by chance, but hardly in order too.
        return distinct >= FEWEST_MEASUREMENTS or bool((np.diff(column.numbers()[0]) == 1).all())
    # Measurements packed this closely would coincide about this often.
    expected_repeats = present**2 / (2 * span)
    repeats = present - distinct
    return (
        hint != "code"
        and span <= 10 * distinct
        and distinct >= NEARLY_DISTINCT * present
        and expected_repeats >= 10 * max(1, repeats)
        and bool(np.diff(values).min() == 1)
    )


def _are_whole(values: Floats) -> bool:
    return bool((values == values.round()).all())


def _is_all_digits(column: Column) -> bool:
    """Tells a long key from a large measurement such as 6e24."""
    text = column.text()
    return all(value.isdecimal() or value in text.missing for value in text.values[:100])


def _are_unix_times(values: Floats) -> bool:
    """In seconds, or in any of the usual fractions of one."""
    low, high = _UNIX_SECONDS
    return any(low <= values[0] / per and values[-1] / per <= high for per in (1, 1e3, 1e6, 1e9))


def _have_a_long_tail(values: Floats) -> bool:
    """Tells `followers_num` from `order_num`, since keys are spread about evenly."""
    low, median, high = np.quantile(values, [0.1, 0.5, 0.9])
    return bool(len(values) >= 3 * MANY_VALUES and 3 * low <= median <= high / 3)


def _are_amounts(column: Column, values: Floats) -> bool:
    """Whether they are years, or go below the -1 that often marks a gap, or are mostly zero."""
    if values[0] < -1 or (_YEARS[0] <= values[0] and values[-1] <= _YEARS[1]):
        return True
    return len(values) > FEW_VALUES and bool(np.mean(column.numbers()[0] == 0) > 0.5)


def _are_lettered_codes(words: list[str]) -> bool:
    """Such as V45 or PC 17599, but not EUR 12. One alone may be a slip."""
    sample = words[:1000]
    codes = sum(bool(_LETTERED_CODE.fullmatch(word)) and not split_unit(word)[1] for word in sample)
    return codes >= max(2, MOSTLY_DISTINCT * len(sample))


def _if_numbers_and_words(column: Column, distinct: int, present: int) -> Verdict | None:
    numbers, strays = column.numbers()
    if not 0 < len(strays) < present:
        return None
    numbers, text = numbers[np.isfinite(numbers)], column.text()
    words = [text.values[code] for code in np.unique(text.codes[strays]).tolist()]
    mostly_distinct = distinct >= max(MANY_VALUES, MOSTLY_DISTINCT * present)
    if not column.unit and _are_lettered_codes(words):
        return None if mostly_distinct else Verdict("code", "digits, some with a letter")
    different = len(np.unique(numbers))
    are_few = distinct <= min(FEW_VALUES, present / 2)
    measured = different >= max(FEWEST_MEASUREMENTS, 2 * len(words)) and not are_few
    if len(strays) < MUCH_TEXT * present:
        if measured and (mostly_distinct or not column.declared):
            return Verdict("number", "numbers, with a few words", mixed=True)
    elif (
        measured
        and different >= max(MANY_VALUES, MOSTLY_DISTINCT * len(numbers))
        # A word such as "unknown" repeats, while each key with letters is different.
        and (len(words) <= len(strays) / 2 or not _are_whole(numbers))
    ):
        return Verdict("mixed", "measurements, with words in a fifth or more", mixed=True)
    if mostly_distinct or len(numbers) <= len(strays):
        return None
    return Verdict("category", "numbers and words that repeat", mixed=True)
