"""Short ways to read a table and look at it."""

import io
import math
from dataclasses import replace

import openpyxl
import pyarrow.parquet
import pytest
import xlwt

from separatrix.models.errors import InvalidInputError
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.read import read_table

LIMITS = Limits(
    max_unpacked_mb=20, max_rows=200_000, max_columns=500, max_cells=5_000_000, max_json_depth=16
)


def read(content, expected=None, limits=None, **options):
    source = content.encode() if isinstance(content, str) else content
    return read_table(source, ReadOptions(**options), replace(LIMITS, **limits or {}), expected)


def force_bulk(monkeypatch, block=2000):
    """Sends even a short file through PyArrow, in blocks of this many characters."""
    monkeypatch.setattr("separatrix.models.tables.source.SMALL_BYTES", 0)
    monkeypatch.setattr("separatrix.models.tables.formats.delimited.BLOCK_CHARACTERS", block)
    monkeypatch.setattr("separatrix.models.tables.columns.BATCH_CELLS", 0)
    monkeypatch.setattr("separatrix.models.tables.columns.BATCH_ROWS", 3)
    monkeypatch.setattr("separatrix.models.tables.arrow.FEW_VALUES", 0)


def refusal(content, error=InvalidInputError, **options):
    with pytest.raises(error) as raised:
        read(content, **options)
    return str(raised.value)


def cells(column):
    """Numbers or text as the kind says, with None for a gap."""
    if column.kind == "number":
        return [None if math.isnan(number) else number for number in column.numbers()[0].tolist()]
    return [None if cell in column.text().missing else cell for cell in typed(column)]


def typed(column):
    text = column.text()
    return [None if code < 0 else text.values[code] for code in text.codes]


def contents(table):
    return {column.name: cells(column) for column in table.columns}


def messages(table):
    return "\n".join(notice.message for notice in table.notices)


def xlsx(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book)


def xls(rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for r, row in enumerate(rows):
        for c, value in enumerate(row):
            sheet.write(r, c, value)
    return saved(book)


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def parquet(columns):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), file)
    return file.getvalue()
