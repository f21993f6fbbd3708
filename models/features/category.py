"""Categories: one indicator column for each common value, one for the rest, and one for gaps."""

import math
import sys
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from pydantic_core import CoreSchema, core_schema

from separatrix.models.arrays import Floats, Indices
from separatrix.models.features.feature import UNSEEN, Feature, Hints, given_as
from separatrix.models.features.matching import (
    Float32Matcher,
    Matcher,
    boolean_codes,
    canonical,
    category_matcher,
    one_spelling_each,
    truth,
    truth_codes,
    usual_spellings,
)
from separatrix.models.features.samples import Samples
from separatrix.models.fields import Scaling
from separatrix.models.messages import Notice
from separatrix.models.records import Record
from separatrix.models.sparse_matrix import Sparse
from separatrix.models.tables.cells import is_missing_spelling
from separatrix.models.tables.table import NO_ROWS, Column
from separatrix.models.wording import listed, quoted

ALWAYS_KEPT_CATEGORIES = 10
MOST_CATEGORIES = 256
RARE_BELOW_ROWS = 5
MOST_DRAWN_CATEGORIES = 20
_LARGEST = int(sys.float_info.max)
_CELL = core_schema.union_schema(
    [
        core_schema.str_schema(strict=True),
        core_schema.bool_schema(strict=True),
        core_schema.int_schema(strict=True, ge=-_LARGEST, le=_LARGEST),
        core_schema.float_schema(strict=True, allow_inf_nan=False),
    ]
)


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
    def fit(cls, feature: Feature, column: Floats, weights: Floats | None) -> Self:
        gaps = np.isnan(column)
        weights = None if weights is None else weights[~gaps]
        counts = np.bincount(column[~gaps].astype(np.intp), weights, len(feature.categories))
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


class CategoryTransformer:
    step = CategoryStep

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


class CategoryFeature(Feature):
    type: Literal["category"] = "category"
    kind: Literal["category"] = "category"

    role = "category"
    transformer = CategoryTransformer
    is_ordered = False

    @classmethod
    def of(cls, column: Column, hints: Hints) -> Self:
        categories = set(_usual_spellings(column, hints.missing_values).values())
        return cls(
            name=column.name,
            categories=one_spelling_each(categories),
            gap_spellings=sorted(column.text().missing),
        )

    def notes(self, column: Column) -> list[Notice]:
        usual = _usual_spellings(column, self.missing_values)
        if not (merged := [f"{quoted(v)} as {quoted(usual[v])}" for v in usual if usual[v] != v]):
            return []
        cause = (
            f"{self.name} has values that differ only in case or a trailing dot, and count as "
            f"one: {listed(merged, 5)}"
        )
        return [Notice.of("similar_categories", cause, column=self.name)]

    @property
    def cell_schema(self) -> CoreSchema:
        return _CELL

    @property
    def expected(self) -> str:
        return "a category"

    def complaint(self, cell: object) -> str:
        if isinstance(cell, int | float):
            return f"{self.name} must be a finite number"
        return f"{self.name} must be a category, not {given_as(cell)}"

    def encode_cells(self, cells: Sequence[Any]) -> list[float | None]:
        return [None if cell is None else self._code(str(cell)) for cell in cells]

    def encode_column(self, column: Column) -> tuple[Floats, Indices]:
        text, known = column.text(), self.categories
        # If training kept the quotes and had no gaps, an empty cell is what it knows as ''.
        had_no_gaps = any(self.histogram) and not self.has_gaps
        empty = known.index("''") if had_no_gaps and "''" in known else math.nan
        return np.array([*map(self._code, text.values), empty], np.float64)[text.codes], NO_ROWS

    def decode(self, raw: float) -> str | None:
        return None if raw == UNSEEN else self.categories[int(raw)]

    @classmethod
    def fit(
        cls, samples: Samples, indices: list[int], scaling: Scaling, text_weight: float
    ) -> list[CategoryStep]:
        return [
            CategoryStep.fit(samples.features[i], samples.raw[:, i], samples.weights)
            for i in indices
        ]

    def matches(self, step: CategoryStep) -> bool:
        return len(step.slots) == len(self.categories) == len(self.histogram)

    def dense_width(self) -> int:
        return min(len(self.categories), MOST_CATEGORIES)

    def _profile(self, values: Floats, bag: Sparse | None) -> dict[str, Any]:
        counts = np.bincount(values.astype(np.intp), minlength=len(self.categories))
        return {"histogram": counts.tolist()}

    def typical(self) -> float:
        return float(np.argmax(self.histogram))

    def usual_range(self) -> tuple[float, float]:
        return 0, np.inf

    def curve_points(self) -> Floats:
        commonest = np.argsort(-np.array(self.histogram), kind="stable")
        return commonest[:MOST_DRAWN_CATEGORIES].astype(np.float64)

    def description(self) -> str:
        return "A category. One that training never saw is scored with a warning."

    @cached_property
    def _canonical_gaps(self) -> set[str]:
        return set(map(canonical, self._gaps))

    @cached_property
    def _matcher(self) -> Matcher:
        return category_matcher(self.categories)

    @cached_property
    def _truths(self) -> dict[int | None, int]:
        return truth_codes(self.categories)

    @cached_property
    def _booleans(self) -> dict[str, int]:
        return boolean_codes(self.categories)

    @cached_property
    def _decimals(self) -> Float32Matcher:
        return Float32Matcher(self.categories)

    def _code(self, text: str) -> float:
        """Depends on the text alone, so that a row means the same in any batch or format."""
        bare = text.strip()
        if bare in self._gaps:
            return math.nan
        if (code := self._matcher.find(text)) is not None:
            return code
        if is_missing_spelling(bare) or canonical(bare) in self._canonical_gaps:
            return math.nan
        code = self._truths.get(truth(bare)) if self._truths else self._decimals.find(bare)
        return self._booleans.get(bare.lower(), UNSEEN) if code is None else code


def _usual_spellings(column: Column, missing_values: Sequence[str]) -> dict[str, str]:
    text, gaps = column.text(), set(map(canonical, missing_values))
    counts: Counter[str] = Counter()
    for value, count in zip(text.values, text.counts().tolist(), strict=True):
        if value not in text.missing and (category := canonical(value)) not in gaps:
            counts[category] += count
    return usual_spellings(counts)
