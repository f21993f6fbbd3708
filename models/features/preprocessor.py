"""From raw rows to the matrix that a classifier sees: gaps filled, scaled, one-hot encoded."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..base.arrays import Floats, Indices
from ..base.records import Record
from ..errors import NumericalError
from .samples import Feature, Samples

Scaling = Literal["standard", "minmax", "none"]

ALWAYS_KEPT_CATEGORIES = 10
MOST_CATEGORIES = 256
RARE_BELOW_ROWS = 5
_CELLS_AT_ONCE = 2**18


class NumberStep(Record):
    type: Literal["number"] = "number"
    fill: float
    center: float
    scale: Annotated[float, Field(gt=0)]

    @property
    def width(self) -> int:
        return 1

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def fit_each(cls, names: Sequence[str], columns: Floats, scaling: Scaling) -> list[Self]:
        """A step for each row of `columns`. Together, since a wide table is fitted many times."""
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
            name = names[int(finite.argmin())]
            raise NumericalError(f"the values of {name} are too large to compute with; rescale it")
        return [cls(fill=f, center=c, scale=s) for f, c, s in fitted.tolist()]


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

    @cached_property
    def _lookup(self) -> Indices:
        # The last entry is where UNSEEN, which is -1, lands.
        return np.array([*self.slots, self.gap_slot, self.unseen_slot], dtype=np.intp)

    def slot_of(self, column: Floats) -> Indices:
        return self._lookup[np.where(np.isnan(column), len(self.slots), column).astype(np.intp)]

    def column_names(self, feature: Feature) -> list[str]:
        names = {self.gap_slot: "(missing)"}
        names |= dict(zip(self.slots, feature.categories, strict=True))
        names |= {self.unseen_slot: "(other)"}
        return [f"{feature.name}={names.get(slot)}" for slot in range(self.width)]


Step = Annotated[NumberStep | CategoryStep, Field(discriminator="type")]


class Preprocessor:
    """One step for each feature. The output has the numbers first, then the indicators."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = list(steps)
        self.width = sum(step.width for step in steps)
        numbers = {i: step for i, step in enumerate(steps) if isinstance(step, NumberStep)}
        self._categories = {i: s for i, s in enumerate(steps) if isinstance(s, CategoryStep)}
        self._numbers = list(numbers)
        self._fill = np.array([step.fill for step in numbers.values()])
        self._center = np.array([step.center for step in numbers.values()])
        self._scale = np.array([step.scale for step in numbers.values()])

    @classmethod
    def fit(cls, samples: Samples, scaling: Scaling) -> Self:
        features, raw = samples.features, samples.raw
        steps: dict[int, Step] = {
            index: CategoryStep.fit(feature, raw[:, index])
            for index, feature in enumerate(features)
            if feature.type == "category"
        }
        numbers = [index for index in range(len(features)) if index not in steps]
        together = max(1, _CELLS_AT_ONCE // len(raw))
        for first in range(0, len(numbers), together):
            block = numbers[first : first + together]
            names, columns = [features[i].name for i in block], np.ascontiguousarray(raw.T[block])
            steps |= zip(block, NumberStep.fit_each(names, columns, scaling), strict=True)
        return cls([steps[index] for index in range(len(features))])

    def transform(self, raw: Floats) -> Floats:
        if not self._categories:
            return self._scaled(raw)
        X = np.zeros((len(raw), self.width))
        offset = len(self._numbers)
        X[:, :offset] = self._scaled(raw[:, self._numbers])
        for index, step in self._categories.items():
            slots = step.slot_of(raw[:, index])
            rows = np.flatnonzero(slots >= 0)
            X[rows, offset + slots[rows]] = 1.0
            offset += step.width
        return X

    def _scaled(self, numbers: Floats) -> Floats:
        scaled = np.where(np.isnan(numbers), self._fill, numbers)
        # An overflow here surfaces in the classifier, which marks the row.
        with np.errstate(over="ignore"):
            scaled -= self._center
            scaled /= self._scale
        return scaled

    def column_names(self, features: Sequence[Feature]) -> list[str]:
        names = [features[index].name for index in self._numbers]
        for index, step in self._categories.items():
            names += step.column_names(features[index])
        return names

    def centers_and_scales(self) -> tuple[Floats, Floats]:
        """For each output column: its value in original units is `center + scale * x`."""
        indicators = (0, self.width - len(self._numbers))
        return np.pad(self._center, indicators), np.pad(self._scale, indicators, constant_values=1)
