"""A table as a file to download, in no dialect: decimal points, ISO dates and empty gaps."""

import csv
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from separatrix.models.tables.append import cells_of
from separatrix.models.tables.cells import escape_formula
from separatrix.models.tables.table import Column, Table
from separatrix.models.tables.times import possible_orders

ExportFormat = Literal["csv", "parquet"]
BATCH_CELLS = 200_000


def export_table(table: Table, kind: ExportFormat, file: Path) -> None:
    """In CSV, text that a spreadsheet would run as a formula gets an apostrophe in front."""
    import pyarrow as pa
    import pyarrow.parquet

    cells_in = _typed if kind == "parquet" else _cells
    arrays = [cells_in(table, column) for column in table.columns]
    data = pa.Table.from_arrays(arrays, [column.name for column in table.columns])
    if kind == "parquet":
        pyarrow.parquet.write_table(data, file)
        return
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(map(escape_formula, data.column_names))
        for batch in data.to_batches(BATCH_CELLS // len(arrays) + 1):
            columns = (map(escape_formula, cells.to_pylist()) for cells in batch)
            writer.writerows(zip(*columns, strict=True))


def _cells(table: Table, column: Column, as_numbers: bool = False) -> Any:
    """Dates whose order is in doubt stay as they are."""
    orders = possible_orders(column.text().values) if column.kind == "date" else None
    return cells_of(table, column, as_numbers, orders[0] if orders and len(orders) == 1 else None)


def _typed(table: Table, column: Column) -> Any:
    """In the first of Arrow's types that holds every cell. A number with a unit stays text."""
    import pyarrow as pa

    cells = _cells(table, column, as_numbers=not column.unit)
    times = [pa.date32(), pa.timestamp("us", column.zone), pa.timestamp("ns", column.zone)]
    for arrow_type in {"date": times, "boolean": [pa.bool_()]}.get(column.kind, ()):
        with suppress(pa.ArrowInvalid):
            return cells.cast(arrow_type)
    return cells
