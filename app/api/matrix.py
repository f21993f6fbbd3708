"""Reading a long JSON matrix of numbers, the commonest large request, with no list for each row.

Making, checking and freeing those lists would take most of such a request's time.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from pydantic_core import from_json

from separatrix.models.rows.from_values import Row

# A shorter document is read sooner in the usual way.
MATRIX_BYTES = 2048
_NUMBERS_AND_SPACES = b"0123456789+-.eE "
_PLACEHOLDER = b"[[]]"


class JsonMatrix(Sequence[Row]):
    """The rows of a JSON document's only array."""

    def __init__(self, cells: list[int | float], width: int, rest: bytes) -> None:
        self._cells, self._width = cells, width
        self.array = np.frombuffer(struct.pack(f"{len(cells)}d", *cells)).reshape(-1, width)
        self.rest = rest
        """The document with one empty row in their place."""

    @classmethod
    def within(cls, document: bytes) -> Self | None:
        """None unless the document's only array is rows of numbers, all of one length.

        They must be written as `[[1,2],[3,4]]` or `[[1, 2], [3, 4]]`.
        """
        start, end = document.find(b"["), document.rfind(b"]") + 1
        if start < 0 or not document.startswith(b"[[", start):
            return None
        # The brackets and commas that are left give the shape. Anything else fails the comparison.
        outline = document[start:end].translate(None, _NUMBERS_AND_SPACES)
        row = b"[" + b"," * (outline.find(b"]") - 2) + b"]"
        height = len(outline) // (len(row) + 1)
        if outline != b"[" + (row + b",") * (height - 1) + row + b"]":
            return None
        # With what is between the rows replaced by commas, the parser checks one flat array.
        between = b"], [" if document.startswith(b"], ", document.find(b"]", start)) else b"],["
        width, rest = len(row) - 1, document[:start] + _PLACEHOLDER + document[end:]
        try:
            cells = from_json(document[start + 1 : end - 1].replace(between, b","))
            return cls(cells, width, rest) if len(cells) == height * width else None
        except (ValueError, struct.error):
            return None

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[Row]:
        cells, width = self._cells, self._width
        return (cells[start : start + width] for start in range(0, len(cells), width))

    def __getitem__(self, row: Any) -> Any:
        start = range(len(self))[row] * self._width
        return self._cells[start : start + self._width]
