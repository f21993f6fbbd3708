"""Reads a table as people really save it, reporting each guess and refusing what is ambiguous."""

from .cells import is_missing_spelling, numbers_among
from .formats.parquet import read_arrow
from .limits import Limits, check_json_depth
from .options import ReadOptions
from .read import read_table
from .table import Column, Kind, Table, Text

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
    "read_arrow",
    "read_table",
]
