"""LIBSVM's sparse format: a label, then index:value for each value that is not zero."""

import math
import re
from array import array
from collections.abc import Iterator, Sequence

import numpy as np

from separatrix.models.errors import InvalidInputError, TooLargeError
from separatrix.models.messages import Notice, setting
from separatrix.models.numbers import parse_number
from separatrix.models.sparse_matrix import Sparse
from separatrix.models.tables.inference import Cells, encode_text
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.source import Source
from separatrix.models.tables.sparse_columns import sparse_columns
from separatrix.models.tables.table import Table, Text
from separatrix.models.wording import quoted

LABEL = "label"
MAX_INDEX = 2**32
INDEX = re.compile(r"[-+]?\d{1,4000}")  # int() refuses more digits
LINE_START = re.compile(r"(?:[^\s:,;]++\s++)?(?:qid:\S++\s++)?\d+:(?:[-+.\deE]++|nan)(?:\s|$)")
# A row of zeros has no pairs. A word alone is not one, since it may be a header above times.
ZERO_ROW = re.compile(r"[-+.\d][-+.\deE]*+|(?:[^\s:,;]++\s++)?qid:\S++")


def looks_like_libsvm(start: str) -> bool:
    lines = (line.partition("#")[0].strip() for line in start.split("\n"))
    first = next((line for line in lines if line and not ZERO_ROW.fullmatch(line)), "")
    return bool(LINE_START.match(first)) and ":" in first.split()[-1]


def read_libsvm(
    source: Source, options: ReadOptions, limits: Limits, expected: Sequence[str] | None
) -> Table:
    def entries() -> Iterator[tuple[int, str, list[str]]]:
        for number, line in source.lines():
            if number > (options.skip_rows or 0) and (pairs := line.split("#")[0].split()):
                label = "" if ":" in pairs[0] else pairs.pop(0)
                yield number, label, pairs[1:] if pairs and pairs[0].startswith("qid:") else pairs

    lines, counts, indices, values = array("q"), array("q"), array("q"), array("d")
    labels = []
    highest, line_with_zero = 0, None
    for number, label, pairs in entries():
        row = _parse(number, pairs)
        highest = max(highest, max(row, default=0))
        limits.check_shape(len(lines) + 1, 0, cells=len(values) + len(row))
        if highest >= MAX_INDEX:
            raise TooLargeError(f"line {number} has an index past the limit of {MAX_INDEX - 1:,}")
        if 0 in row:
            line_with_zero = line_with_zero or number
        lines.append(number)
        labels.append(label)
        counts.append(len(row))
        indices.extend(row)
        values.extend(row.values())
    if not lines:
        raise InvalidInputError("the file has no rows")
    if line_with_zero and options.zero_based is False:
        raise InvalidInputError.at(
            ["zero_based"], f"line {line_with_zero} has index 0", setting("zero_based", True)
        )
    zero_based = bool(options.zero_based or line_with_zero)
    first = 0 if zero_based else 1
    # A file of hashed features has far more indices than it uses.
    used = np.arange(first, highest + 1) if highest <= limits.max_columns else np.unique(indices)
    limits.check_sparse_columns(len(used))
    matrix = Sparse.of_rows(counts, used.searchsorted(indices), values, len(used))

    def text(column: int) -> Text:
        rows = ({int(i): v for i, v in (p.split(":") for p in pairs)} for *_, pairs in entries())
        cells = [row.get(used[column], "0") for row in rows]
        return Cells("", *encode_text(cells), options).text()

    names = [f"x{index + 1 - first}" for index in used.tolist()]
    columns, stored = sparse_columns(names, matrix, text, options)
    if any(labels):
        columns.append(Cells(LABEL, *encode_text(labels), options).column())
    notices = []
    if zero_based and options.zero_based is None:
        message = f"line {line_with_zero} has index 0, so that is column x1"
        notices.append(Notice.of("zero_based", message, line=line_with_zero))
    return Table(
        columns,
        len(lines),
        options.using(zero_based=zero_based),
        notices,
        lambda row: f"line {lines[row]}",
        sparse=True,
        places=lines,
        stored=stored,
        target=LABEL if any(labels) else None,
    )


def _parse(number: int, pairs: list[str]) -> dict[int, float]:
    row = {}
    for pair in pairs:
        left, _, right = pair.partition(":")
        index, value = int(left) if INDEX.fullmatch(left) else -1, parse_number(right)
        if index < 0 or not (math.isfinite(value) or right.lower() in ("nan", "+nan", "-nan")):
            raise InvalidInputError(
                f"line {number}: {quoted(pair)} is not index:number",
                remedies=[setting("format", None, "if this is not a LIBSVM file")],
            )
        if index in row:
            raise InvalidInputError(f"line {number} gives index {index} twice")
        row[index] = value
    return row
