"""Numbers: gaps get the median, and then the values are scaled."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from pydantic_core import core_schema

from separatrix.models.arrays import Floats, Indices
from separatrix.models.errors import NumericalError
from separatrix.models.features.encoder import Encoder, Scaling
from separatrix.models.features.profile import FeatureProfile
from separatrix.models.features.samples import Feature
from separatrix.models.features.spellings import truth, widened
from separatrix.models.records import Record
from separatrix.models.tables.cells import numbers_among
from separatrix.models.tables.table import EXACT_FLOATS, Column


class NumberStep(Record):
    type: Literal["number"] = "number"
    fill: float
    center: float
    scale: Annotated[float, Field(gt=0)]


class NumberBlock:
    def __init__(self, steps: Sequence[NumberStep]) -> None:
        self._fill = np.array([step.fill for step in steps])
        self.center = np.array([step.center for step in steps])
        self.scale = np.array([step.scale for step in steps])

    @staticmethod
    @np.errstate(over="ignore", invalid="ignore")
    def fit(features: Sequence[Feature], columns: Floats, scaling: Scaling) -> list[NumberStep]:
        gaps = np.isnan(columns)
        known = np.count_nonzero(~gaps, axis=1)
        ordered, each = np.sort(columns), np.arange(len(columns))
        ordered[known == 0] = 0
        low, high = ordered[:, 0], ordered[each, known - 1]
        fill = ordered[each, (known - 1) // 2] / 2 + ordered[each, known // 2] / 2
        if scaling == "none":
            center, scale = np.zeros_like(fill), np.ones_like(fill)
        else:
            if scaling == "minmax":
                center, scale = (high + low) / 2, (high - low) / 2
            else:
                filled = np.where(gaps, fill[:, None], columns)
                center, scale = filled.mean(axis=1), filled.std(axis=1)
            center = np.where(low == high, low, center)
            scale = np.where((low == high) | (scale == 0), 1.0, scale)
        fitted = np.column_stack((fill, center, scale))
        if not (finite := np.isfinite(fitted).all(axis=1)).all():
            name = features[int(finite.argmin())].name
            raise NumericalError(f"the values of {name} are too large to compute with; rescale it")
        return [NumberStep(fill=f, center=c, scale=s) for f, c, s in fitted.tolist()]

    def transform(self, raw: Floats) -> Floats:
        scaled = np.where(np.isnan(raw), self._fill, raw)
        # The classifier detects an overflow, and marks the row.
        with np.errstate(over="ignore"):
            scaled -= self.center
            scaled /= self.scale
        return scaled

    def column_names(self, features: Sequence[Feature]) -> list[str]:
        return [feature.name for feature in features]

    def sources(self) -> list[tuple[int, ...]]:
        return [(index,) for index in range(len(self.scale))]


def _zero_or_one(text: str) -> float:
    if (value := truth(text)) is None:
        raise ValueError("neither yes nor no")
    return float(value)


NUMBER = core_schema.float_schema(strict=True, allow_inf_nan=False)
NUMBER_OR_TRUTH = core_schema.union_schema(
    [
        NUMBER,
        core_schema.no_info_after_validator_function(float, core_schema.bool_schema(strict=True)),
        core_schema.no_info_after_validator_function(
            _zero_or_one, core_schema.str_schema(strict=True)
        ),
    ],
    mode="left_to_right",
)


class NumberEncoder(Encoder):
    """A feature that was only 0 and 1 in training also takes the other spellings of no and yes."""

    block = NumberBlock
    expected = "a finite number"

    def __init__(self, feature: Feature, missing_values: Sequence[str]) -> None:
        super().__init__(feature, missing_values)
        gaps = numbers_among(missing_values)
        self._gaps = [*gaps, *map(widened, gaps)]
        self._takes_truth = isinstance(feature, FeatureProfile) and feature.is_zero_or_one()
        self.cell_schema = NUMBER_OR_TRUTH if self._takes_truth else NUMBER

    @staticmethod
    def describe(column: Column, missing_values: Sequence[str]) -> Feature:
        return Feature(name=column.name, type="number")

    def decode(self, raw: float) -> float:
        return int(raw) if raw.is_integer() and abs(raw) < EXACT_FLOATS else raw

    def encode_cells(self, cells: Sequence[Any]) -> Sequence[float | None]:
        return [None if cell in self._gaps else cell for cell in cells] if self._gaps else cells

    def encode_column(self, column: Column) -> tuple[Floats, Indices]:
        values, invalid = column.numbers()
        if self._takes_truth and len(invalid):
            text, values = column.text(), values.copy()
            values[invalid] = np.array(list(map(truth, text.values)), float)[text.codes[invalid]]
            invalid = invalid[np.isnan(values[invalid])]
        if self._gaps:
            values = np.where(np.isin(values, self._gaps), np.nan, values)
        if len(invalid) and (words := set(self.feature.gap_spellings)):
            text = column.text()
            is_gap = np.array([value in words for value in text.values])
            invalid = invalid[~is_gap[text.codes[invalid]]]
        return values, invalid
