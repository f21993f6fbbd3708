"""The types of what callers pass in, and its values as plain ones, with no frame library."""

import json
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal
from os import PathLike
from typing import Any, Protocol, TypeVar

Column_co = TypeVar("Column_co", covariant=True)


class Frame(Protocol[Column_co]):
    """A pandas or Polars frame, or an Arrow table."""

    @property
    def columns(self) -> Any: ...
    def __getitem__(self, name: str, /) -> Column_co: ...


class Array(Protocol):
    """A NumPy array or a Series."""

    def __array__(self) -> Any: ...


Rows = str | PathLike[str] | bytes | Sequence[Any] | Mapping[Any, Any]
"""A path, a file's bytes, a list of rows, or one row."""
Data = Rows | Frame[Any] | Array
FrameT = TypeVar("FrameT", bound=Frame[Any])
ColumnT = TypeVar("ColumnT")


def plain_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Options as JSON would hold them, from tuples, sets, arrays and NumPy's numbers."""
    return dict(_plain(options, lambda value: "inf" if value == math.inf else value))


def plain_rows(rows: Any) -> Any:
    """Rows in which every kind of gap is None."""
    return _plain(rows, _cell)


def to_json(rows: object) -> bytes:
    """Dates become text."""
    return json.dumps(plain_rows(rows), default=str).encode()


def _cell(value: Any) -> Any:
    if type(value).__name__ == "NAType" or value != value:
        return None
    return float(value) if isinstance(value, Decimal) else value


def _plain(value: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(value, str | int | bytes):
        return value
    if isinstance(value, Mapping):
        return {str(name): _plain(each, convert) for name, each in value.items()}
    if isinstance(value, Collection) and getattr(value, "ndim", None) != 0:
        return [_plain(each, convert) for each in value]
    # NumPy would turn a time or a duration in nanoseconds into an integer.
    is_numpy = hasattr(value, "item") and value.dtype.kind not in "Mm"
    return convert(value.item() if is_numpy else value)
