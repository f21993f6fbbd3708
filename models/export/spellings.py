"""The spellings of a category's values, as tables for an engine that has none of our matching.

Every entry is what the feature itself answers for that spelling. A code is a position among the
feature's categories, and the two after them stand for a gap and for an unseen value.
"""

import math
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from separatrix.models.arrays import Indices
from separatrix.models.basis.pair_columns import Cross, cross_cells
from separatrix.models.features.feature import UNSEEN, Feature
from separatrix.models.features.matching import TRUTHS, as_number, widened
from separatrix.models.numbers import parse_number
from separatrix.models.tables.cells import MISSING

NO_BREAK_SPACES = "\xa0\u202f"
"""A file's reader turns these into plain ones, so no category has them."""
LARGEST_WHOLE = 1e15
"""Below this, a double holds every whole number, and engines write all its digits."""
_FULL_WIDTH = {code: code + 0xFEE0 for code in range(ord("!"), ord("~") + 1)}


@dataclass(frozen=True)
class Spellings:
    """An engine tries these in order. What none of them has is unseen."""

    exact: dict[str, int]
    lowered: dict[str, int]
    """For trimmed text in lower case, whether or not the engine lowers letters beyond ASCII."""
    numeric: dict[str, int]
    """For a number as the engine writes it again: a whole one with no point."""
    gap: int
    unseen: int

    @classmethod
    def of(cls, feature: Feature) -> Self:
        gap, unseen = len(feature.categories), len(feature.categories) + 1

        def code(text: str) -> int:
            (raw,) = feature.encode_cells([text])
            return gap if raw is None or math.isnan(raw) else unseen if raw == UNSEEN else int(raw)

        def seen(codes: dict[str, int]) -> dict[str, int]:
            return {key: value for key, value in sorted(codes.items()) if value != unseen}

        known = ["", *feature.categories, *feature.gap_spellings, *feature.missing_values]
        exact, lowered, numeric = {text: code(text) for text in known}, {}, {}
        for text in sorted(_variants([*known, *MISSING, *TRUTHS])):
            # Only a spelling that is not itself known tells how the other cases of it are taken.
            cases = (each for each in (text, text.lower(), text.upper()) if each not in exact)
            found = code(next(cases, text))
            for key in text.lower(), text.encode().lower().decode():
                lowered[key] = found
        for number in {0.0, 1.0, *(parse_number(as_number(text)) for text in known)}:
            if number.is_integer() and abs(number) < LARGEST_WHOLE:
                numeric[str(int(number))] = code(f"{int(number)}.0")
            elif abs(number) < LARGEST_WHOLE:
                for value in number, widened(number):
                    numeric[repr(value)] = numeric[f"{value:.15g}"] = code(repr(value))
        return cls(exact, seen(lowered), seen(numeric), gap, unseen)


def codes_in(cross: Cross, first: Feature, second: Feature) -> tuple[Indices, Indices]:
    """The two codes of each of its cells."""

    def codes(ranks: Indices, feature: Feature) -> Indices:
        # A cell counts a gap, then an unseen value, then the categories.
        return np.asarray((ranks - 2) % (len(feature.categories) + 2))

    high, low = np.divmod(cross.cells, cross_cells(np.array(UNSEEN), np.array(np.nan)))
    return codes(high, first), codes(low, second)


def _variants(texts: Iterable[str]) -> set[str]:
    """With and without a last dot or quotes, and in the usual cases and forms of Unicode."""
    found: set[str] = set()
    for text in texts:
        for bare in text.strip(), text.strip("'").replace("''", "'"):
            found |= {bare, bare.removesuffix("."), f"{bare}."} if bare else {bare}
    for text in [each for each in found if not each.isascii()]:
        narrow = unicodedata.normalize("NFKC", text)
        found |= {narrow, narrow.translate(_FULL_WIDTH)}
    for text in [each for each in found if not each.isascii()]:
        cases = text, text.lower(), text.upper(), text.title(), text.capitalize(), text.casefold()
        found |= {*cases, *(unicodedata.normalize("NFD", each) for each in cases)}
    return found
