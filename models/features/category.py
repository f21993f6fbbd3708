"""Categories: one indicator column for each common value, one for the rest, and one for gaps."""

import math
import sys
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from pydantic_core import core_schema

from separatrix.models.arrays import Floats, Indices
from separatrix.models.features.encoder import Encoder, Scaling
from separatrix.models.features.matching import canonical, category_matcher
from separatrix.models.features.profile import FeatureProfile
from separatrix.models.features.samples import UNSEEN, Feature
from separatrix.models.features.spellings import (
    Float32Matcher,
    one_spelling_each,
    truth,
    truth_codes,
)
from separatrix.models.records import Record
from separatrix.models.sparse_matrix import Sparse
from separatrix.models.tables.cells import is_missing_spelling
from separatrix.models.tables.table import Column

ALWAYS_KEPT_CATEGORIES = 10
MOST_CATEGORIES = 256
RARE_BELOW_ROWS = 5
_LARGEST = int(sys.float_info.max)


class CategoryStep(Record):
    """Which indicator column each value sets; -1 sets none."""

    type: Literal["category"] = "category"
    width: Annotated[int, Field(ge=1)]
    slots: list[int]
    gap_slot: int
    unseen_slot: int

    @model_validator(mode="after")
    def _slots_exist(self) -> Self:
        if not all(-1 <= s < self.width for s in (*self.slots, self.gap_slot, self.unseen_slot)):
            raise ValueError("a category points outside its indicator columns")
        return self

    @classmethod
    def fit(cls, feature: Feature, column: Floats) -> Self:
        gaps = np.isnan(column)
        counts = np.bincount(column[~gaps].astype(np.intp), minlength=len(feature.categories))
        rank = np.argsort(np.argsort(-counts, kind="stable"))
        common = (counts >= RARE_BELOW_ROWS) & (rank < MOST_CATEGORIES)
        own = (counts > 0) & (common | (rank < ALWAYS_KEPT_CATEGORIES))
        width = int(own.sum())
        pool = -1
        if counts[~own].any():
            pool, width = width, width + 1
        slots = np.where(own, np.cumsum(own) - 1, pool)
        if gaps.any():
            # That a value was left out is often informative, so it gets its own indicator.
            gap_slot, width = width, width + 1
        else:
            gap_slot = int(slots[counts.argmax()])
        return cls(width=width, slots=slots.tolist(), gap_slot=gap_slot, unseen_slot=pool)


class CategoryBlock:
    def __init__(self, steps: Sequence[CategoryStep]) -> None:
        self._steps = steps
        width = sum(step.width for step in steps)
        self.center, self.scale = np.zeros(width), np.ones(width)
        # One table gives the output column of every feature's every code, or -1 for none.
        # A feature's entries are for UNSEEN (which is -1), each category, and a gap.
        columns: list[int] = []
        origins, first = [], 0
        for step in steps:
            origins.append(len(columns) + 1)
            slots = (step.unseen_slot, *step.slots, step.gap_slot)
            columns += [first + slot if slot >= 0 else -1 for slot in slots]
            first += step.width
        self._columns, self._origins = np.array(columns), np.array(origins)
        self._gap_codes = np.array([len(step.slots) for step in steps])

    @staticmethod
    def fit(features: Sequence[Feature], columns: Floats, scaling: Scaling) -> list[CategoryStep]:
        return list(map(CategoryStep.fit, features, columns))

    def _output_columns(self, raw: Floats) -> Indices:
        # Of a NaN and a number, `fmin` takes the number.
        codes = np.fmin(raw, self._gap_codes).astype(np.intp)
        return np.asarray(self._columns[codes + self._origins])

    def transform_sparse(self, raw: Floats) -> Sparse:
        columns = self._output_columns(raw)
        counts, used = np.count_nonzero(columns >= 0, axis=1), columns[columns >= 0]
        return Sparse.of_rows(counts, used, np.ones(len(used)), len(self.scale))

    def transform(self, raw: Floats) -> Floats:
        columns = self._output_columns(raw)
        rows, features = np.nonzero(columns >= 0)
        X = np.zeros((len(raw), len(self.scale)))
        X[rows, columns[rows, features]] = 1
        return X

    def column_names(self, features: Sequence[Feature]) -> list[str]:
        names = []
        for feature, step in zip(features, self._steps, strict=True):
            values = {step.gap_slot: "(missing)"}
            values |= dict(zip(step.slots, feature.categories, strict=True))
            values |= {step.unseen_slot: "(other)"}
            names += [f"{feature.name}={values.get(slot)}" for slot in range(step.width)]
        return names

    def sources(self) -> list[tuple[int, ...]]:
        return [(index,) for index, step in enumerate(self._steps) for _ in range(step.width)]


class CategoryEncoder(Encoder):
    block = CategoryBlock
    cell_schema = core_schema.union_schema(
        [
            core_schema.str_schema(strict=True),
            core_schema.bool_schema(strict=True),
            core_schema.int_schema(strict=True, ge=-_LARGEST, le=_LARGEST),
            core_schema.float_schema(strict=True, allow_inf_nan=False),
        ]
    )

    def __init__(self, feature: Feature, missing_values: Sequence[str]) -> None:
        super().__init__(feature, missing_values)
        self._gaps = {*missing_values, *feature.gap_spellings}
        self._categories = category_matcher(feature.categories)
        self._truths = truth_codes(feature.categories)
        # If training kept the quotes and had no gaps, an empty cell is what it knows as ''.
        had_no_gaps = isinstance(feature, FeatureProfile) and not feature.has_gaps
        known = feature.categories
        self._empty = known.index("''") if had_no_gaps and "''" in known else math.nan

    @cached_property
    def _decimals(self) -> Float32Matcher:
        return Float32Matcher(self.feature.categories)

    @staticmethod
    def describe(column: Column, missing_values: Sequence[str]) -> Feature:
        text = column.text()
        categories = {canonical(value) for value in text.values if value not in text.missing}
        return Feature(
            name=column.name,
            type="category",
            categories=one_spelling_each(categories - set(map(canonical, missing_values))),
            gap_spellings=sorted(text.missing),
        )

    def decode(self, raw: float) -> str | None:
        return None if raw == UNSEEN else self.feature.categories[int(raw)]

    def encode_cells(self, cells: Sequence[Any]) -> list[float | None]:
        return [None if cell is None else self._code(str(cell)) for cell in cells]

    def encode_column(self, column: Column) -> tuple[Floats, Indices]:
        text = column.text()
        codes = np.array([*map(self._code, text.values), self._empty], np.float64)
        return codes[text.codes], np.empty(0, np.intp)

    def _code(self, text: str) -> float:
        """Depends on the text alone, so that a row means the same in any batch or format."""
        bare = text.strip()
        if bare in self._gaps:
            return math.nan
        if (code := self._categories.find(text)) is not None:
            return code
        if is_missing_spelling(bare) or canonical(bare) in map(canonical, self._gaps):
            return math.nan
        code = self._truths.get(truth(bare)) if self._truths else self._decimals.find(bare)
        return UNSEEN if code is None else code
