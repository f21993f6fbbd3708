"""Finding the name or value that a user meant, however they spelt it this time."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import numpy as np

from separatrix.models.errors import InvalidInputError
from separatrix.models.numbers import parse_number
from separatrix.models.tables.cells import normalized
from separatrix.models.tables.formats.quotes import APOSTROPHE
from separatrix.models.wording import listed, quoted, suggestion

_WHOLE_NUMBER = re.compile(r"([+-]?(?:0|[1-9][0-9]{0,14}))(?:\.0*|,00?)?")
_AS_NUMPY_SAVES = re.compile(r"-?[0-9]\.[0-9]+e\+(?:0[0-9]|1[0-4])")
_DECIMAL_COMMA = re.compile(r"-?[0-9]+,[0-9]{1,2}")
_SINGLE_QUOTED = re.compile(r"'(.*)'")
_NO_AND_YES = (("false", "true"), ("f", "t"), ("no", "yes"), ("n", "y"), ("0", "1"))
TRUTHS = {word: value for pair in _NO_AND_YES for value, word in enumerate(pair)}
_LARGEST_WITH_A_FRACTION = 2**23  # as a 32-bit float


def whole_number(text: str) -> int | None:
    """The integer that `1`, `+1`, `1.0` and `1,0` all are. `007` is a code, and not one."""
    if _AS_NUMPY_SAVES.fullmatch(text) and float(text).is_integer():
        return int(float(text))
    match = _WHOLE_NUMBER.fullmatch(text)
    return int(match[1]) if match else None


def canonical(text: str) -> str:
    number = whole_number(text)
    return text if number is None else str(number)


def _folded(text: str) -> str:
    return normalized("NFKC", text).strip().casefold()


def _letters_and_digits(text: str) -> str:
    return re.sub(r"[\s_.-]+", "", _folded(text))


def _without_dot(text: str) -> str:
    return _folded(canonical(text.strip())).removesuffix(".")


def same_word(text: str) -> str:
    """What Yes, yes and yes. have in common.

    One letter is left as it is, however often repeated: grades and genotypes differ by case alone.
    """
    word = _without_dot(text)
    return word if len(set(word)) > 1 else text


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """For each value, the commonest of those that are the same word."""
    usual: dict[str, str] = {}
    ranked = sorted(counts, key=lambda value: (-counts[value], value))
    return {value: usual.setdefault(same_word(value), value) for value in ranked}


def _unquoted(text: str) -> str:
    """A model may know 'O''Neil' with its quotes, which another reading of the file drops."""
    match = _SINGLE_QUOTED.fullmatch(text)
    return APOSTROPHE.sub("'", match[1]).strip() if match else text


def as_number(text: str) -> str:
    if _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    number = parse_number(text)
    # A float cannot tell long codes apart.
    is_long_code = len(text) > 16 and text.lstrip("+-").isdecimal()
    return text if math.isnan(number) or is_long_code else repr(number)


class Matcher:
    """Looks a text up exactly, then in each looser form. An ambiguous form finds nothing."""

    def __init__(self, known: Iterable[str], forms: Sequence[Callable[[str], str]]) -> None:
        self._exact = {text: index for index, text in enumerate(known)}
        self._forms = forms
        self._by_form: dict[Callable[[str], str], dict[str, int | None]] = {}

    def find(self, text: str) -> int | None:
        if text in self._exact:
            return self._exact[text]
        for form in self._forms:
            index = self._index(form).get(form(text))
            if index is not None:
                return index
        return None

    def _index(self, form: Callable[[str], str]) -> dict[str, int | None]:
        if form not in self._by_form:
            index: dict[str, int | None] = {}
            for text, position in self._exact.items():
                index[form(text)] = None if form(text) in index else position
            self._by_form[form] = index
        return self._by_form[form]


def column_matcher(names: Iterable[str]) -> Matcher:
    return Matcher(names, [_folded, _letters_and_digits, _unquoted])


class MissingColumnsError(InvalidInputError):
    """Some of a model's features are not in the input. The `loc` ends with the first."""


def match_columns(
    wanted: Sequence[str], given: Sequence[str], optional: Collection[str] = ()
) -> list[int | None]:
    """Each wanted name's position among those given. Only an `optional` one may be absent."""
    found = find_columns(wanted, given)
    if error := missing_columns(wanted, given, found, optional):
        raise error
    return found


def find_columns(wanted: Sequence[str], given: Sequence[str]) -> list[int | None]:
    """Where each wanted name is among those given, if it is there."""
    matcher, exact = column_matcher(given), set(wanted)
    found = zip(wanted, map(matcher.find, wanted), strict=True)
    # A column that has one feature's very name cannot stand in for another's too.
    return [None if i is None or (given[i] != n and given[i] in exact) else i for n, i in found]


def missing_columns(
    wanted: Sequence[str],
    given: Sequence[str],
    found: Sequence[int | None],
    optional: Collection[str] = (),
) -> MissingColumnsError | None:
    """The error for the names that were not `found`. It points out a near miss among `given`."""
    absent = (name for name, index in zip(wanted, found, strict=True) if index is None)
    if not (missing := [name for name in absent if name not in optional]):
        return None
    message = f"{listed(missing)} {'is' if len(missing) == 1 else 'are'} missing"
    used = set(found)
    for name in [name for index, name in enumerate(given) if index not in used][:10]:
        if near := suggestion(name, missing[:50]):
            message += f", and {quoted(name)} is not a feature{near}"
            break
    return MissingColumnsError.at(["file", missing[0]], message)


def are_positions(given: Iterable[object], trained: Sequence[str]) -> bool:
    """Whether these are only the 0, 1, 2 that pandas gives unnamed columns, and not real names."""
    names = [str(name) for name in given]
    return names == [str(n) for n in range(len(names))] and set(names).isdisjoint(trained)


def find_column(names: Sequence[str], reference: str | int, option: str) -> int:
    """A column by its name, as `first` or `last`, or by its position from 1."""
    text = str(reference).strip()
    index = column_matcher(names).find(text) if isinstance(reference, str) else None
    if index is not None:
        return index
    position = {"first": 1, "last": len(names)}.get(text) or whole_number(text)
    if position is not None and 1 <= position <= len(names):
        return position - 1
    raise InvalidInputError.at(
        [option],
        f"{option}: there is no column {quoted(text)}{suggestion(text, names)}; "
        f"the columns are {listed(names)}",
    )


def category_matcher(values: Iterable[str]) -> Matcher:
    return Matcher(values, [str.strip, _folded, canonical, as_number, _unquoted, same_word])


def label_matcher(classes: Iterable[object]) -> Matcher:
    return Matcher(map(str, classes), [canonical, _without_dot, _unquoted])


def _word(text: str) -> str:
    return canonical(text.strip()).lower()


def truth(text: str) -> int | None:
    """1 for any spelling of yes, 0 for any spelling of no, and None for other text."""
    return TRUTHS.get(_word(text))


def truth_codes(categories: Sequence[str]) -> dict[int | None, int]:
    """The category that each truth value is. Empty unless they are yes and no, or only yes."""
    values = [truth(category) for category in categories[:3]]
    return {v: i for i, v in enumerate(values)} if values in ([0, 1], [1, 0], [1]) else {}


def boolean_codes(categories: Sequence[str]) -> dict[str, int]:
    """The categories that `false` and `true` are, where a no and its yes stand among others.

    A loader makes booleans of a batch that happens to have only Yes and No, and no Maybe.
    """
    words = [_word(category) for category in categories]
    pairs = [pair for pair in _NO_AND_YES[:-1] if all(words.count(word) == 1 for word in pair)]
    if len(pairs) != 1:
        return {}
    return dict(zip(_NO_AND_YES[0], map(words.index, pairs[0]), strict=True))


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
