"""What a feature type must be able to do. Each type has a file, and `types.py` lists them.

A value takes two steps. An `Encoder` turns a cell into a raw value, in training and in prediction
alike. A `Block`, fitted inside each validation fold, turns raw values into a classifier's columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Protocol

from pydantic_core import CoreSchema

from separatrix.models.arrays import Floats, Indices
from separatrix.models.features.samples import Feature
from separatrix.models.fields import Scaling as Scaling
from separatrix.models.sparse_matrix import Sparse
from separatrix.models.tables.table import Column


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

    def sources(self) -> list[tuple[int, ...]]:
        """For each output column, the features that it is made from, counted within the block."""


class BagBlock(Protocol):
    """The fitted step of one feature whose output columns are sparse."""

    width: int
    scale: Floats
    """For each output column: its value in original units is `scale * x`."""

    def __init__(self, step: Any) -> None: ...

    @staticmethod
    def fit(feature: Feature, bag: Sparse, scaling: Scaling, text_weight: float) -> Any:
        """The step to store."""

    def transform(self, bag: Sparse) -> Sparse: ...

    def column_names(self, feature: Feature) -> list[str]: ...


class Encoder(ABC):
    """Turns one feature's cells into raw values, wherever the cells came from."""

    block: ClassVar[Any]
    """A `Block`, or a `BagBlock` for a `BagEncoder`."""
    cell_schema: CoreSchema
    """What Pydantic accepts as a value in a row, besides null."""

    expected = ""
    """What a message says that a value must be."""

    def __init__(self, feature: Feature, missing_values: Sequence[str]) -> None:
        self.feature = feature

    def decode(self, raw: float) -> float | str | None:
        """A raw value as a user would write it, or None if it does not tell."""
        return None

    @abstractmethod
    def encode_cells(self, cells: Sequence[Any]) -> Sequence[float | None]:
        """The raw values of cells that `cell_schema` has accepted. None or NaN is a gap."""

    @abstractmethod
    def encode_column(self, column: Column) -> tuple[Floats, Indices]:
        """The raw values of a table's column, and the rows that hold no valid value."""


class BagEncoder(Encoder):
    """A feature that also has a bag, as `samples.py` describes."""

    @abstractmethod
    def bag_of_cells(self, cells: Sequence[Any]) -> Sparse:
        """For cells that `cell_schema` has accepted."""

    @abstractmethod
    def bag_of_column(self, column: Column) -> Sparse: ...
