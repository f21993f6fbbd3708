"""One table's rows followed by another's, as a new file."""

import csv
import io
from collections.abc import Iterator, Sequence

import numpy as np

from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.table import Column, Table


def as_csv(
    names: Sequence[str], parts: Sequence[tuple[Table, Sequence[Column | None]]]
) -> tuple[bytes, ReadOptions]:
    """Each part is a table, with its column for each name or None. Also gives how to read it."""
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(names)
    for table, columns in parts:
        cells = [_cells(table, column) if column else [""] * table.n_rows for column in columns]
        writer.writerows(zip(*cells, strict=True))
    layout = {"header": True, "skip_rows": 0, "units_row": False, "skip_footer": 0}
    reading = ReadOptions(format="csv", encoding="utf-8", separator=",", quote='"', decimal=".")
    missing = parts[-1][0].reading.missing_values or parts[0][0].reading.missing_values
    return file.getvalue().encode(), reading.using(**layout, missing_values=missing)


def _cells(table: Table, column: Column) -> list[str]:
    """As typed, but with gaps empty and with decimal points, since the two files may differ."""
    text = column.text()
    values = ["" if value in text.missing else value for value in text.values]
    if table.reading.decimal != "." and any("," in value or "." in value for value in values):
        numbers, by_code = column.numbers()[0], np.full(len(values) + 1, np.nan)
        by_code[text.codes] = numbers
        for code in np.flatnonzero(~np.isnan(by_code[:-1])).tolist():
            if "," in values[code] or "." in values[code]:
                values[code] = f"{by_code[code].item()!r} {column.unit}".rstrip()
    cells: list[str] = np.array([*values, ""], object)[text.codes].tolist()
    return cells


def libsvm_lines(table: Table, zero_based: bool) -> Iterator[str]:
    """A LIBSVM table's rows. One without a label gets 0, or a row of zeros would be lost."""
    assert table.stored
    matrix, labels = table.stored.matrix, ["0"] * table.n_rows
    if table.target:
        labels = _cells(table, table.columns[-1])
    indices = [int(name[1:]) - zero_based for name in table.stored.names]
    for row, label in enumerate(labels):
        own = slice(*matrix.indptr[row : row + 2])
        pairs = zip(matrix.indices[own].tolist(), matrix.data[own].tolist(), strict=True)
        yield " ".join([label, *(f"{indices[column]}:{value}" for column, value in pairs)])
