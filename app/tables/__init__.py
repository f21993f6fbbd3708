"""Reads a table as people really save it, reporting each guess and refusing what is ambiguous."""

from app.tables.cells import is_missing_spelling, numbers_among
from app.tables.limits import Limits, check_json_depth
from app.tables.options import ReadOptions
from app.tables.read import read_table
from app.tables.table import Column, Kind, Table, Text

__all__ = [
    "Column",
    "Kind",
    "Limits",
    "ReadOptions",
    "Table",
    "Text",
    "check_json_depth",
    "is_missing_spelling",
    "numbers_among",
    "read_table",
]
