"""The columns of a wide sparse table, which together are one feature and stay sparse."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field
from pydantic_core import CoreSchema, core_schema

from separatrix.models.arrays import Floats, Indices
from separatrix.models.errors import NumericalError
from separatrix.models.features.feature import Feature, Hints
from separatrix.models.features.number import NUMBER
from separatrix.models.features.samples import Samples
from separatrix.models.fields import Scaling
from separatrix.models.records import Record
from separatrix.models.sparse_matrix import Sparse
from separatrix.models.tables.table import NO_ROWS, Column, SparseColumns


class SparseStep(Record):
    type: Literal["sparse"] = "sparse"
    scale: list[Annotated[float, Field(gt=0)]]

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def fit(cls, feature: Feature, bag: Sparse, scaling: Scaling, weights: Floats | None) -> Self:
        zeros = len(bag) - np.bincount(bag.indices, minlength=bag.width)
        low = np.where(zeros > 0, 0, np.inf)
        high = -low
        np.minimum.at(low, bag.indices, bag.data)
        np.maximum.at(high, bag.indices, bag.data)
        scale = np.ones(bag.width) if scaling == "none" else (high - low) / 2
        if scaling == "standard":
            weights = np.ones(len(bag)) if weights is None else weights
            own, total = weights.repeat(bag.counts), weights.sum()
            mean = np.bincount(bag.indices, own * bag.data, bag.width) / total
            squares = np.bincount(bag.indices, own * (bag.data - mean[bag.indices]) ** 2, bag.width)
            of_zeros = np.maximum(total - np.bincount(bag.indices, own, bag.width), 0)
            scale = np.sqrt((squares + of_zeros * mean**2) / total)
        if not np.isfinite(scale).all():
            name = feature.terms[int(np.isfinite(scale).argmin())]
            raise NumericalError(f"the values of {name} are too large to compute with; rescale it")
        return cls(scale=np.where((low == high) | (scale == 0), 1, scale).tolist())


class SparseTransformer:
    """Scales each column as a number's is, but does not centre it."""

    step = SparseStep

    def __init__(self, step: SparseStep) -> None:
        self.scale, self.width = np.array(step.scale), len(step.scale)
        self.vocabulary, self.vector_scale = range(self.width), np.empty(0)

    @np.errstate(over="ignore")  # The classifier detects an overflow, and marks the row.
    def transform(self, bag: Sparse) -> Sparse:
        return Sparse(
            bag.dense, bag.indptr, bag.indices, bag.data / self.scale[bag.indices], self.width
        )


class SparseFeature(Feature):
    """A cell is an object of the values that are not zero. A raw value is how many there are.

    A gap counts as zero.
    """

    type: Literal["number"] = "number"
    kind: Literal["sparse"] = "sparse"

    role = "sparse"
    transformer = SparseTransformer
    has_bag = True

    @classmethod
    def of(cls, column: Column, hints: Hints) -> Self:
        names = _sparse(column).names
        return cls(name=column.name, columns=len(names), terms=names)

    @property
    def cell_schema(self) -> CoreSchema:
        values = core_schema.nullable_schema(NUMBER)
        return core_schema.dict_schema(core_schema.str_schema(), values, strict=True)

    @property
    def expected(self) -> str:
        return "finite numbers"

    def encode_cells(self, cells: Sequence[Any]) -> list[float]:
        return [len(self._known(cell)) for cell in cells]

    def encode_column(self, column: Column) -> tuple[Floats, Indices]:
        return self.bag_of_column(column).counts.astype(np.float64), NO_ROWS

    def bag_of_cells(self, cells: Sequence[Any]) -> Sparse:
        rows = list(map(self._known, cells))
        codes = [code for row in rows for code in row]
        values = [value for row in rows for value in row.values()]
        return Sparse.of_rows(list(map(len, rows)), codes, values, len(self._codes))

    def bag_of_column(self, column: Column) -> Sparse:
        given = _sparse(column)
        codes = np.array([self._codes.get(name, -1) for name in given.names], np.intp)
        return given.matrix.renumbered(codes, len(self._codes), np.abs(given.matrix.data) > 0)

    @classmethod
    def fit(
        cls, samples: Samples, indices: list[int], scaling: Scaling, text_weight: float
    ) -> list[SparseStep]:
        return [
            SparseStep.fit(samples.features[i], samples.bags[i], scaling, samples.weights)
            for i in indices
        ]

    def matches(self, step: SparseStep) -> bool:
        return len(step.scale) == len(self.terms) == self.columns and super().matches(step)

    @cached_property
    def _codes(self) -> Mapping[str, int]:
        return {name: code for code, name in enumerate(self.terms)}

    def has_column(self, name: str) -> bool:
        return name in self._codes

    def _known(self, cell: Mapping[str, float | None] | None) -> dict[int, float]:
        pairs = (cell or {}).items()
        return {self._codes[name]: value for name, value in pairs if value and name in self._codes}


def _sparse(column: Column) -> SparseColumns:
    assert column.sparse
    return column.sparse
