"""What a feature type must be able to do. Each type has a file, and `types.py` lists them.

A value takes two steps. An `Encoder` turns a cell into a raw value, in training and in prediction
alike. A `Block`, fitted inside each validation fold, turns raw values into a classifier's columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Protocol

from pydantic_core import CoreSchema

from ..base.arrays import Floats, Indices
from ..tables import Column
from .samples import Feature

Scaling = Literal["standard", "minmax", "none"]


class Block(Protocol):
    """The fitted steps of all the features of one type, applied together."""

    center: Floats
    scale: Floats
    """For each output column: its value in original units is `center + scale * x`."""

    def __init__(self, steps: Sequence[Any]) -> None: ...

    @staticmethod
    def fit(features: Sequence[Feature], columns: Floats, scaling: Scaling) -> Sequence[Any]:
        """A step to store for each feature, from its raw values, which are a row of `columns`."""

    def transform(self, raw: Floats) -> Floats:
        """The output columns for these features' raw values."""

    def column_names(self, features: Sequence[Feature]) -> list[str]:
        """A name for each output column."""


class Encoder(ABC):
    """Turns one feature's cells into raw values, wherever the cells came from."""

    block: ClassVar[type[Block]]
    cell_schema: CoreSchema
    """What Pydantic accepts as a value in a row, besides null."""

    def __init__(self, feature: Feature, missing_values: Sequence[str]) -> None:
        self.feature = feature

    @staticmethod
    @abstractmethod
    def describe(column: Column, missing_values: Sequence[str]) -> Feature:
        """The feature that a training column makes."""

    @abstractmethod
    def encode_cells(self, cells: Sequence[Any]) -> Sequence[float | None]:
        """The raw values of cells that `cell_schema` has accepted. None or NaN is a gap."""

    @abstractmethod
    def encode_column(self, column: Column) -> tuple[Floats, Indices]:
        """The raw values of a table's column, and the rows that hold no valid value."""
