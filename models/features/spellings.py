"""Values that are one and the same, though each program writes them in its own way."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from separatrix.models.features.matching import as_number, canonical
from separatrix.models.numbers import parse_number

_NO_AND_YES = (("false", "true"), ("f", "t"), ("no", "yes"), ("n", "y"), ("0", "1"))
_TRUTH = {word: value for pair in _NO_AND_YES for value, word in enumerate(pair)}
_LARGEST_WITH_A_FRACTION = 2**23  # as a 32-bit float


def _word(text: str) -> str:
    return canonical(text.strip()).lower()


def truth(text: str) -> int | None:
    """1 for any spelling of yes, 0 for any spelling of no, and None for other text."""
    return _TRUTH.get(_word(text))


def truth_codes(categories: Sequence[str]) -> dict[int | None, int]:
    """The category that each truth value is. Empty unless they are yes and no, or only yes."""
    values = [truth(category) for category in categories[:3]]
    return {v: i for i, v in enumerate(values)} if values in ([0, 1], [1, 0], [1]) else {}


def one_spelling_each(categories: Collection[str]) -> list[str]:
    """The categories in order, cut to two if they are only spellings of yes and no.

    Each spelling's opposite must be there too: in 0, 1, N the N is probably a third value.
    """
    ordered = sorted(categories)
    if len(ordered) <= 2 or any(truth(category) is None for category in ordered):
        return ordered
    words = set(map(_word, ordered))
    if any((no in words) != (yes in words) for no, yes in _NO_AND_YES):
        return ordered
    no = next(category for category in ordered if not truth(category))
    opposite = dict(_NO_AND_YES)[_word(no)]
    return sorted([no, next(category for category in ordered if _word(category) == opposite)])


def widened(number: float) -> float:
    """What a fraction becomes by way of a 32-bit float: 0.2 gives 0.20000000298023224.

    Other numbers are left as they are, since neighbouring whole codes would become one.
    """
    return float(np.float32(number)) if abs(number) < _LARGEST_WITH_A_FRACTION else number


class Float32Matcher:
    """Finds a decimal code that went through a 32-bit float, in training or since."""

    def __init__(self, categories: Sequence[str]) -> None:
        self._numbers = [parse_number(as_number(category)) for category in categories]
        self._codes: dict[float, int | None] = {}
        for code, number in enumerate(self._numbers):
            if math.isfinite(number):
                key = widened(number)
                self._codes[key] = None if key in self._codes else code

    def find(self, text: str) -> int | None:
        number = parse_number(text)
        key = widened(number)
        code = self._codes.get(key)
        if code is None or key.is_integer():
            return None
        # Two codes that are merely close are different: one must be exactly the other's widening.
        return code if key in (number, self._numbers[code]) else None
