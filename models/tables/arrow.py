"""Columns that are held by PyArrow. Import this module only when it is needed: PyArrow is large.

Arrays cross to and from NumPy by their buffers, since PyArrow's conversions import pandas.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from separatrix.models.arrays import Floats, Indices
from separatrix.models.tables.inference import Cells, encode_text
from separatrix.models.tables.numerals import Style, is_number
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.table import NO_ROWS, Column, Text

SAMPLE_ROWS = 1000
FEW_VALUES = 100
HASH_FACTORS = np.cumprod(np.full(6, 0x9E3779B97F4A7C15, np.uint64))  # powers of an odd number
STYLES = [Style(".", "none"), Style(",", "none"), Style(".", ","), Style(",", ".")]
# The numbers that have two readings, such as 1.234 and 1,234.
AMBIGUOUS = {".": r"^[-+]?[1-9]\d{0,2}\.\d{3}$", ",": r"^[-+]?[1-9]\d{0,2},\d{3}([eE].*)?$"}


def to_numpy(array: Any, dtype: type) -> NDArray[Any]:
    """A read-only view of an Arrow array of numbers that has no nulls."""
    return np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))[
        array.offset :
    ]


def integer_array(numbers: NDArray[Any]) -> Any:
    buffer = pa.py_buffer(np.ascontiguousarray(numbers, np.int64))
    return pa.Array.from_buffers(pa.int64(), len(numbers), [None, buffer])


def take(array: Any, rows: NDArray[Any]) -> Any:
    return array.take(integer_array(rows))


def as_mask(flags: Any) -> NDArray[np.bool_]:
    return to_numpy(flags.cast(pa.uint8()), np.bool_)


def string_array(cells: Sequence[str]) -> Any:
    encoded = list(map(str.encode, cells))
    offsets = pa.py_buffer(np.cumsum([0, *map(len, encoded)], dtype=np.int64))
    return pa.LargeStringArray.from_buffers(len(cells), offsets, pa.py_buffer(b"".join(encoded)))


def _joined(chunks: Sequence[Any]) -> Any:
    return pa.concat_arrays([chunk.cast(pa.large_string()) for chunk in chunks])


def _trimmed(cells: Any) -> Any:
    has_spaces = _bytes_of(cells)[0].min(initial=255) <= ord(" ")
    return pc.utf8_trim_whitespace(cells) if has_spaces else cells


def distinct_cells(name: str, chunks: Sequence[Any], options: ReadOptions) -> Cells:
    """Only the distinct values become Python strings. A null is an empty cell."""
    return _distinct_cells(name, _trimmed(_joined(chunks)), options)


def _distinct_cells(name: str, cells: Any, options: ReadOptions, unique: bool = False) -> Cells:
    distinct, may_be_gaps = cells, None
    if not unique:
        encoded = pc.dictionary_encode(cells, null_encoding="encode")
        distinct = encoded.dictionary
    if pc.string_is_ascii(distinct).false_count or _trimmed(distinct) != distinct:
        codes, values = encode_text([value or "" for value in distinct.to_pylist()])
    else:  # Trimmed ASCII is already tidy, which saves much time on a column of IDs.
        filled = np.diff(_bytes_of(distinct)[1]) > 0
        codes = np.where(filled, np.cumsum(filled, dtype=np.int32) - 1, np.int32(-1))
        values = take(distinct, np.flatnonzero(filled)).to_pylist()
        may_be_gaps = take(distinct, np.flatnonzero(filled & _may_be_gap(distinct))).to_pylist()
    codes = codes if unique else codes[to_numpy(encoded.indices, np.int32)]
    return Cells(name, codes, values, options, may_be_gaps)


def _surely_distinct(cells: Any) -> bool:
    """Whether the hashes of short cells all differ. It takes far less time than encoding them."""
    words = int(np.diff(_bytes_of(cells)[1]).max()) // 8 + 1
    if words > len(HASH_FACTORS):
        return False
    padded = _bytes_of(pc.ascii_rpad(cells, 8 * words))[0][: 8 * words * len(cells)]
    hashes = padded.view(np.uint64).reshape(-1, words) @ HASH_FACTORS[:words]
    return bool(np.diff(np.sort(hashes)).all())


def read_cells(name: str, chunks: Sequence[Any], options: ReadOptions) -> Cells:
    """A column from its text. Varied numbers are parsed in bulk, if they are all written alike."""
    cells = _joined(chunks)
    sampled = np.arange(0, len(cells), len(cells) // SAMPLE_ROWS + 1)
    sample = _trimmed(take(cells, sampled)).unique()
    if len(sample) <= FEW_VALUES:  # Only the distinct values need trimming.
        return _distinct_cells(name, cells, options)
    cells = _trimmed(cells)
    if any(map(is_number, sample[:10].to_pylist())):
        is_gap, gaps = _find_gaps(cells, options)
        present = take(cells, np.flatnonzero(~is_gap)) if is_gap.any() else cells
        for style in STYLES if len(present) else ():
            with suppress(pa.ArrowInvalid):
                _parse(take(present, np.arange(min(len(present), SAMPLE_ROWS))), style)  # a trial
                numbers = parsed = _parse(present, style)
                if present is not cells:
                    numbers = np.full(len(cells), np.nan)
                    numbers[~is_gap] = parsed
                examples = [*_examples(present, parsed, style, options), *gaps]
                return BulkNumbers(name, examples, options, chunks, numbers, style)
    unique = len(sample) == len(sampled) and _surely_distinct(cells)
    return _distinct_cells(name, cells, options, unique)


class BulkNumbers(Cells):
    """A column of numbers that PyArrow has parsed, supposing them to be in `parsed_as` style.

    `Cells` still decides what the column means, from an example of each form that is in it.
    """

    def __init__(
        self,
        name: str,
        examples: list[str],
        options: ReadOptions,
        chunks: Sequence[Any],
        numbers: Floats,
        parsed_as: Style,
    ) -> None:
        super().__init__(name, *encode_text(examples), options)
        self.whole = partial(distinct_cells, name, chunks, options)
        self.all_numbers, self.parsed_as = numbers, parsed_as
        numbers.flags.writeable = False

    def numbers(self) -> tuple[Floats, Indices]:
        return self.all_numbers, NO_ROWS

    def text(self) -> Text:
        return self.whole().text_of("number")

    def column(self) -> Column:
        if self.parsed == [self.parsed_as.parse(value) for value in self.bare]:
            return super().column()
        whole = self.whole()  # The options or the other columns called for another style.
        whole.style = self.style
        return whole.column()

    def first_row(self, value: str) -> int:
        return self.whole().first_row(value)


def _bytes_of(cells: Any) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The text of all the cells, and the offsets at which each starts and the last ends."""
    _, offsets, data = cells.buffers()
    return np.frombuffer(data or b"", np.uint8), np.frombuffer(offsets, np.int64, len(cells) + 1)


def _is_digit(characters: NDArray[np.uint8]) -> NDArray[np.bool_]:
    return (characters >= ord("0")) & (characters <= ord("9"))


def _may_be_gap(cells: Any) -> NDArray[np.bool_]:
    """No usual spelling of a gap ends in a digit, so few numbers or IDs need a closer look."""
    data, offsets = _bytes_of(cells)
    empty: NDArray[np.bool_] = offsets[1:] == offsets[:-1]
    return empty | ~_is_digit(data[offsets[1:] - 1]) if len(data) else empty


def _find_gaps(cells: Any, options: ReadOptions) -> tuple[NDArray[np.bool_], frozenset[str]]:
    """Whether each cell is a gap, and how the gaps are spelt."""
    suspect = _may_be_gap(cells)
    if options.missing_values:
        suspect |= as_mask(pc.is_in(cells, value_set=string_array(options.missing_values)))
    found = _distinct_cells("", take(cells, np.flatnonzero(suspect)), options)
    suspect[suspect] = np.array([*(v in found.gaps for v in found.values), True])[found.codes]
    return suspect, found.gaps


def _parse(cells: Any, style: Style) -> Floats:
    """Raises `ArrowInvalid` unless every cell is a finite number in this style, and not a 007."""
    if style.thousands != "none":
        whole = rf"\d{{1,99}}|[1-9]\d{{0,2}}(\{style.thousands}\d{{3}}){{1,30}}"
        matches = pc.match_substring_regex(cells, rf"^[-+]?({whole})(\{style.decimal}\d{{1,99}})?$")
        if matches.false_count:
            raise pa.ArrowInvalid
        cells = pc.replace_substring(cells, style.thousands, "")
    if style.decimal == ",":
        # The marks are swapped, so that a point fails to parse. They differ by 2.
        data, offsets = _bytes_of(cells)
        swapped = np.frombuffer(pa.allocate_buffer(len(data)), np.uint8)  # PyArrow reuses memory.
        np.equal(np.bitwise_or(data, 2, out=swapped), ord("."), out=swapped.view(np.bool_))
        swapped += swapped
        swapped ^= data
        cells = pa.LargeStringArray.from_buffers(len(cells), *map(pa.py_buffer, (offsets, swapped)))
    numbers = to_numpy(cells.cast(pa.float64()), np.float64)
    data, offsets = _bytes_of(cells)
    whole_rows = np.flatnonzero(numbers == np.floor(numbers))
    starts = offsets[whole_rows][offsets[whole_rows + 1] - offsets[whole_rows] > 1]
    padded = (data[starts] == ord("0")) & _is_digit(data[starts + 1])
    if padded.any() or not np.isfinite(numbers).all():
        raise pa.ArrowInvalid
    return numbers


def _examples(cells: Any, numbers: Floats, style: Style, options: ReadOptions) -> list[str]:
    """Values from which `Cells` concludes what it would from all of them."""
    first: list[str] = cells[:10].to_pylist()
    zero: list[str] = take(cells, np.flatnonzero(numbers == 0)[:1]).to_pylist()
    if style.thousands == "none" and Cells("", *encode_text(first), options).evidence.mark:
        return first + zero
    examples = first[:1]
    for mark, pattern in AMBIGUOUS.items():
        if (_bytes_of(cells)[0] == ord(mark)).any():
            marked = cells.filter(pc.match_substring(cells, mark))
            ambiguous = pc.match_substring_regex(marked, pattern)
            distinct = marked.filter(ambiguous).unique()
            for part in (distinct[:1], distinct[-1:], marked.filter(pc.invert(ambiguous))[:1]):
                examples += part.to_pylist()
    return examples + zero
