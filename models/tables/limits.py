"""The sizes past which a table is refused."""

import re
from dataclasses import dataclass

import numpy as np

from ..errors import InvalidInputError, TooLargeError

ESCAPE = re.compile(rb"\\.", re.DOTALL)
NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
DEPTH_STEP = np.zeros(256, np.int8)
DEPTH_STEP[list(b"[{")] = 1
DEPTH_STEP[list(b"]}")] = -1
BLOCK = 1 << 20


@dataclass(frozen=True)
class Limits:
    max_unpacked_mb: float
    max_rows: int
    max_columns: int
    max_cells: int
    max_json_depth: int
    rows_setting: str = "MAX_ROWS"

    def check_unpacked(self, n_bytes: int) -> None:
        if n_bytes > self.max_unpacked_mb * 2**20:
            problem = f"the file unpacks to more than {self.max_unpacked_mb:g} MB"
            raise too_large(problem, "MAX_UNPACKED_MB")

    def check_shape(self, rows: int, columns: int, cells: int = 0) -> None:
        if columns > self.max_columns:
            raise too_large(f"the table has more than {self.max_columns:,} columns", "MAX_COLUMNS")
        if rows > self.max_rows:
            raise too_large(f"the table has more than {self.max_rows:,} rows", self.rows_setting)
        if max(rows * columns, cells) > self.max_cells:
            raise too_large(f"the table has more than {self.max_cells:,} cells", "MAX_CELLS")


def too_large(problem: str, setting: str) -> TooLargeError:
    return TooLargeError(f"{problem}; the limit is set by SEPARATRIX_{setting}")


def check_json_depth(data: bytes, max_depth: int) -> None:
    """Refuses deep nesting before a recursive parser meets it. Brackets in strings don't count."""
    if data.count(b"[") + data.count(b"{") <= max_depth:
        return
    marks = np.frombuffer(ESCAPE.sub(b"", data).translate(None, NOT_STRUCTURE), np.uint8)
    outside = ~np.logical_xor.accumulate(marks == ord('"'))
    depth = 0
    for start in range(0, len(marks), BLOCK):
        block = slice(start, start + BLOCK)
        depths = depth + np.cumsum(DEPTH_STEP[marks[block]] * outside[block])
        if depths.max() > max_depth:
            raise InvalidInputError(
                f"the JSON is nested more than {max_depth} deep; "
                "the limit is set by SEPARATRIX_MAX_JSON_DEPTH"
            )
        depth = depths[-1]
