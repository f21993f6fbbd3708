"""What each of Arrow's types becomes. Import this only when it is needed: PyArrow is large.

`simplified` leaves the types that Parquet can store, `spread` takes structs and lists apart, and
`as_column` reads what remains.
"""

import json
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfoNotFoundError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import types

from separatrix.models.errors import InvalidInputError
from separatrix.models.tables.arrow import (
    as_mask,
    distinct_cells,
    integer_array,
    string_array,
    take,
    to_numpy,
)
from separatrix.models.tables.dates import MONTH_NUMBERS, WEEKDAYS
from separatrix.models.tables.durations import SECONDS
from separatrix.models.tables.formats.records import cell_text
from separatrix.models.tables.inference import Cells
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.nested import checked_parent, item_names, list_width
from separatrix.models.tables.numerals import Style
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.table import Column, Kind
from separatrix.models.tables.times import zone_named
from separatrix.models.wording import quoted

DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
# pandas' names for a period's length, old and new, and NumPy's.
PERIOD_UNITS = {"D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s"}
PERIOD_MONTHS = {"Y": 12, "A": 12, "Q": 3, "M": 1}
BRACKETS = {"right": "(]", "left": "[)", "both": "[]", "neither": "()"}
LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)


def simplified(name: str, values: Any, metadata: dict[bytes, bytes] | None = None) -> Any:
    """An array without extension types, views or runs. `metadata` is that of its field."""
    declared = values.type
    # Without pandas in the process, its types arrive as their storage, with a note on the field.
    extension = (metadata or {}).get(b"ARROW:extension:name", b"").decode()
    about = (metadata or {}).get(b"ARROW:extension:metadata", b"")
    if isinstance(declared, pa.BaseExtensionType):
        extension = declared.extension_name
        about = declared.__arrow_ext_serialize__() if extension.startswith("pandas.") else b""
        return _from_extension(name, values.storage, extension, about)
    if extension:
        return _from_extension(name, values, extension, about)
    if types.is_dictionary(declared):
        known = simplified(name, values.dictionary)
        if types.is_temporal(known.type) or types.is_nested(known.type):
            return known.take(values.indices)
        return pa.DictionaryArray.from_arrays(values.indices, as_strings(known))
    if types.is_run_end_encoded(declared):
        return simplified(name, pc.run_end_decode(values))
    if types.is_string_view(declared) or types.is_binary_view(declared):
        return values.cast(pa.large_string() if declared == pa.string_view() else pa.large_binary())
    if types.is_union(declared) or types.is_interval(declared):
        raise _unreadable(name, f"the type {declared}")
    if isinstance(declared, LISTS) and not types.is_map(declared):
        offsets = integer_array(np.r_[0, _integers(pc.list_value_length(values)).cumsum()])
        items = simplified(name, values.flatten())
        return pa.LargeListArray.from_arrays(offsets, items, mask=values.is_null())
    return values


def _from_extension(name: str, storage: Any, extension: str, about: bytes) -> Any:
    if extension == "pandas.period":
        return _period_starts(name, storage, json.loads(about)["freq"])
    if extension == "pandas.interval":
        opening, closing = tuple(BRACKETS[json.loads(about)["closed"]])
        ends = zip(*(side.to_pylist() for side in storage.flatten()), strict=True)
        spelt = ["" if a is None else f"{opening}{a}, {b}{closing}" for a, b in ends]
        return string_array(spelt)
    if extension == "arrow.uuid":
        digits = [(cell or b"").hex() for cell in storage.to_pylist()]
        return string_array(
            [d and f"{d[:8]}-{d[8:12]}-{d[12:16]}-{d[16:20]}-{d[20:]}" for d in digits]
        )
    return storage.cast(pa.bool_()) if extension == "arrow.bool8" else simplified(name, storage)


def _period_starts(name: str, ordinals: Any, frequency: str) -> Any:
    """pandas counts periods from 1970. A frequency such as Q-JUN or W-SUN says how they end."""
    length, _, end = frequency.lstrip("0123456789").partition("-")
    counts = _integers(ordinals)
    if length in PERIOD_MONTHS:
        months = PERIOD_MONTHS[length] * counts + int(MONTH_NUMBERS.get(end.lower(), 12)) - 12
        starts = months.astype("M8[M]")
    elif length == "W":
        after_sunday = ([day[:3] for day in WEEKDAYS.split()].index(end.lower()) + 1) % 7
        starts = (7 * counts - 10 + after_sunday).astype("M8[D]")
    elif unit := PERIOD_UNITS.get(length):
        starts = counts.astype(f"M8[{unit}]")
    else:
        raise _unreadable(name, f"periods of frequency {quoted(frequency)}")
    seconds = integer_array(starts.astype("M8[s]").view(np.int64)).cast(pa.timestamp("s"))
    return pc.if_else(ordinals.is_valid(), seconds, pa.nulls(len(seconds), seconds.type))


def _unreadable(name: str, what: str) -> InvalidInputError:
    cause = f"column {quoted(name)} has {what}, which cannot be read; convert it or drop it"
    return InvalidInputError.at(["file", name], cause)


def _integers(values: Any) -> NDArray[np.int64]:
    """With zero for a null."""
    numbers = np.zeros(len(values), np.int64)
    numbers[as_mask(values.is_valid())] = to_numpy(values.drop_null().cast(pa.int64()), np.int64)
    return numbers


def _is_numeric(declared: Any) -> bool:
    return any(test(declared) for test in (types.is_integer, types.is_floating, types.is_decimal))


def spread(
    name: str, values: Any, known: Collection[str], limits: Limits
) -> Iterator[tuple[str, Any]]:
    """A struct as its fields, and lists of one length as their numbers, each with its name."""
    declared = values.type
    if name not in known and types.is_struct(declared):
        for field, part in zip(declared, values.flatten(), strict=True):
            inner = f"{checked_parent(name)}.{field.name}"
            yield from spread(inner, simplified(inner, part, field.metadata), known, limits)
        return
    is_list = types.is_large_list(declared) and _is_numeric(declared.value_type)
    if is_list or (types.is_null(declared) and known):
        lengths = pc.list_value_length(values).drop_null().unique().to_pylist() if is_list else []
        if width := list_width(name, lengths, known):
            limits.check_shape(len(values), width)
            for index, item in enumerate(item_names(name, width)):
                yield item, _items_at(values, index) if is_list else values
            return
    yield name, values


def _items_at(lists: Any, index: int) -> Any:
    places = pc.if_else(lists.is_valid(), lists.offsets[:-1], pa.nulls(len(lists), pa.int64()))
    return lists.values[index:].take(places)


def as_column(name: str, values: Any, options: ReadOptions, is_typed: bool) -> Column:
    """Unless `is_typed`, strings may be numbers."""
    declared = values.type

    def cells() -> Cells:
        if types.is_dictionary(declared):
            used = pc.dictionary_encode(values.indices, null_encoding="encode")
            found = distinct_cells(name, [values.dictionary.take(used.dictionary)], options)
            found.codes = found.codes[to_numpy(used.indices, np.int32)]
        else:
            found = distinct_cells(name, [as_strings(values)], options)
        found.style = Style(".", options.thousands)
        return found

    if _is_numeric(declared) or types.is_duration(declared):
        present, unit, scale = values.drop_null(), "", 1
        if types.is_duration(declared):
            present, unit, scale = present.cast(pa.int64()), SECONDS, 10 ** DIGITS[declared.unit]
        elif not (types.is_integer(declared) or types.is_float64(declared)):
            present = as_strings(present)  # Widened directly, a float32 0.1 would be 0.100000001.
        numbers = np.full(len(values), np.nan)
        floats = to_numpy(present.cast(pa.float64(), safe=False), np.float64)
        numbers[as_mask(values.is_valid())] = floats / scale
        kind: Kind = "empty" if np.isnan(numbers).all() else "number"
        infinite = np.flatnonzero(np.isinf(numbers))
        numbers[infinite] = np.nan
        numbers.flags.writeable = False
        return Column(name, kind, lambda: (numbers, infinite), lambda: cells().text_of(kind), unit)
    is_date = types.is_date(declared) or types.is_timestamp(declared)
    if is_date and values.null_count < len(values):
        if zone := getattr(declared, "tz", None):
            try:
                zone_named(zone)
            except (ValueError, OSError, ZoneInfoNotFoundError):
                raise _unreadable(name, f"the time zone {quoted(zone)}") from None
        return Column(
            name, "date", lambda: cells().numbers(), lambda: cells().text_of("date"), zone=zone
        )
    found = cells()
    kind = "text" if found.kind == "number" and is_typed and not found.is_duration else found.kind
    return Column(name, kind, found.numbers, lambda: found.text_of(kind), found.unit)


def as_strings(values: Any) -> Any:
    """Durations are written as in ISO 8601, and what has parts as JSON."""
    declared = values.type
    if types.is_dictionary(declared):
        return values.dictionary.take(values.indices)
    if types.is_duration(declared):
        ticks, digits = values.cast(pa.int64()).to_pylist(), DIGITS[declared.unit]
        return string_array(
            ["" if n is None else f"PT{Decimal(n).scaleb(-digits).normalize():f}S" for n in ticks]
        )
    if types.is_timestamp(declared) and declared.tz:
        return _local_times(values)
    try:
        return values.cast(pa.large_string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structs, raw bytes
        return string_array([cell_text(value) for value in values.to_pylist()])


def _local_times(moments: Any) -> Any:
    """With their offsets. PyArrow would ask the system's zones, of which slim images lack some."""
    zone, per_second = zone_named(moments.type.tz), 10 ** DIGITS[moments.type.unit]
    ticks, epoch = _integers(moments), datetime(1970, 1, 1, tzinfo=UTC)
    # Clocks change on a quarter of an hour, and Python's years run from 1 to 9999.
    quarters, places = np.unique_inverse((ticks // per_second).clip(-6e10, 2.5e11) // 900)
    local = [(epoch + timedelta(minutes=15 * n)).astimezone(zone) for n in quarters.tolist()]
    minutes = [(each.utcoffset() or timedelta()) // timedelta(minutes=1) for each in local]
    offsets = [f"{'+-'[n < 0]}{abs(n) // 60:02}{abs(n) % 60:02}" for n in minutes]
    if moments.type.tz == "UTC":
        offsets = ["Z"] * len(offsets)
    shifted = ticks + 60 * per_second * np.array(minutes, np.int64)[places]
    clocks = integer_array(shifted).cast(pa.timestamp(moments.type.unit)).cast(pa.large_string())
    nothing = string_array([""])[0]
    joined = pc.binary_join_element_wise(clocks, take(string_array(offsets), places), nothing)
    return pc.if_else(moments.is_valid(), joined, nothing)
