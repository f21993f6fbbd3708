"""The sizes past which a table is refused."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from separatrix.models.errors import InvalidInputError, TooLargeError

ESCAPE = re.compile(rb"\\.", re.DOTALL)
NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
DEPTH_STEP = np.zeros(256, np.int8)
DEPTH_STEP[list(b"[{")] = 1
DEPTH_STEP[list(b"]}")] = -1
BLOCK = 1 << 20
SPARSE_WIDENING = 50


@dataclass(frozen=True)
class Limits:
    """The sizes past which `read_table` raises an error instead of reading on.

    Attributes:
        max_unpacked_mb: The size of a gzip, xlsx or Parquet file once it is unpacked.
        max_rows: Rows of data.
        max_columns: Columns. A sparse file may use 50 times as many.
        max_cells: Rows times columns, or the values that a sparse file holds.
        max_json_depth: How deep JSON's lists and objects may be nested.
        max_classes: Classes of a target that is trained on.
        settings: What a message calls each limit above, for a program that has its own names.
    """

    max_unpacked_mb: float = 2048
    max_rows: int = 10_000_000
    max_columns: int = 20_000
    max_cells: int = 200_000_000
    max_json_depth: int = 32
    max_classes: int = 300
    settings: Mapping[str, str] = field(default_factory=dict)

    def check_unpacked(self, n_bytes: int) -> None:
        """Raises `TooLargeError` if a file may not unpack to this size."""
        if n_bytes > self.max_unpacked_mb * 2**20:
            problem = f"the file unpacks to more than {self.max_unpacked_mb:g} MB"
            raise self.error(problem, "max_unpacked_mb")

    def check_shape(self, rows: int, columns: int, cells: int = 0) -> None:
        """Raises `TooLargeError` if a table may not have this many rows, columns or cells."""
        if columns > self.max_columns:
            raise self.error(f"the table has more than {self.max_columns:,} columns", "max_columns")
        if rows > self.max_rows:
            raise self.error(f"the table has more than {self.max_rows:,} rows", "max_rows")
        if max(rows * columns, cells) > self.max_cells:
            raise self.error(f"the table has more than {self.max_cells:,} cells", "max_cells")

    def check_sparse_columns(self, columns: int) -> None:
        """As `check_shape`, for a file that leaves out its zeros and so may be wider."""
        if columns > (most := SPARSE_WIDENING * self.max_columns):
            problem = f"the sparse table has more than {most:,} columns"
            raise self.error(f"{problem}, {SPARSE_WIDENING} times a dense one's", "max_columns")

    def setting(self, limit: str) -> str:
        """What the user must change to raise a limit, such as "max_rows"."""
        return self.settings.get(limit, f"Limits.{limit}")

    def error(self, problem: str, limit: str) -> TooLargeError:
        """The error for input that is past a limit."""
        return TooLargeError(f"{problem}; the limit is set by {self.setting(limit)}")


def check_json_depth(data: bytes, max_depth: int, setting: str) -> None:
    """Raises `InvalidInputError`, naming `setting`, if the JSON is nested deeper than `max_depth`.

    Call it before a recursive parser sees the data. Brackets in strings do not count.
    """
    if data.count(b"[") + data.count(b"{") <= max_depth:
        return
    # Leaving out the innermost arrays, such as rows of numbers, takes off one level at most.
    outer = data.translate(None, NOT_STRUCTURE).replace(b"[]", b"")
    if outer.count(b"[") + outer.count(b"{") < max_depth:
        return
    for _, depths in _nesting(data):
        if depths.max() > max_depth:
            raise InvalidInputError(
                f"the JSON is nested more than {max_depth} deep; the limit is set by {setting}"
            )


def check_json_rows(data: bytes, limits: Limits) -> None:
    """Raises `TooLargeError` if one array holds more arrays or objects than there may be rows.

    Parsing them would take thirty times the memory of their text.
    """
    if data.count(b"[") + data.count(b"{") <= limits.max_rows:
        return
    opened = np.concatenate([depths[steps > 0] for steps, depths in _nesting(data)])
    for depth in range(2, min(opened.max(initial=0), limits.max_json_depth) + 1):
        parents = np.cumsum(opened == depth - 1, dtype=np.int32)[opened == depth]
        # They are sorted, so a run of more than `max_rows` begins and ends with the same parent.
        if (parents[limits.max_rows :] == parents[: -limits.max_rows]).any():
            raise TooLargeError(
                f"the JSON has more rows than the limit of {limits.max_rows:,} "
                f"({limits.setting('max_rows')}); send them in parts"
            )


def _nesting(data: bytes) -> Iterator[tuple[NDArray[np.int8], NDArray[np.int32]]]:
    """Block by block: how each bracket or quote changes the depth, and the depth after it."""
    unescaped = ESCAPE.sub(b"", data) if b"\\" in data else data
    marks = np.frombuffer(unescaped.translate(None, NOT_STRUCTURE), np.uint8)
    outside = ~np.logical_xor.accumulate(marks == ord('"'))
    depth = np.int32(0)
    for start in range(0, len(marks), BLOCK):
        block = slice(start, start + BLOCK)
        steps = DEPTH_STEP[marks[block]] * outside[block]
        depths = depth + np.cumsum(steps, dtype=np.int32)
        yield steps, depths
        depth = depths[-1]
