"""Numbers and durations: gaps get the median, and then the values are scaled."""

import math
from collections.abc import Sequence
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field
from pydantic_core import CoreSchema, core_schema

from separatrix.models.arrays import Floats, Indices
from separatrix.models.errors import InvalidInputError, NumericalError
from separatrix.models.features.feature import Feature, Hints, given_as
from separatrix.models.features.matching import truth, widened
from separatrix.models.features.samples import Samples
from separatrix.models.fields import Scaling
from separatrix.models.messages import Notice
from separatrix.models.records import Record
from separatrix.models.tables.cells import is_missing_spelling, numbers_among
from separatrix.models.tables.durations import parse_duration
from separatrix.models.tables.table import EXACT_FLOATS, Column
from separatrix.models.wording import quoted

# With fewer rows, it may be chance that no value was negative.
ROWS_TO_TRUST_A_SIGN = 20
# If values did reach down to zero, the least of n would be about 2/n of their median.
# Eight times that is seldom chance.
CLEAR_OF_ZERO = 16
_POINTS_IN_A_BIN = 5
_CELLS_AT_ONCE = 2**18


class NumberStep(Record):
    type: Literal["number"] = "number"
    fill: float
    center: float
    scale: Annotated[float, Field(gt=0)]


class NumberTransformer:
    step = NumberStep

    def __init__(self, steps: Sequence[NumberStep]) -> None:
        self._fill = np.array([step.fill for step in steps])
        self.center = np.array([step.center for step in steps])
        self.scale = np.array([step.scale for step in steps])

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


@np.errstate(over="ignore", invalid="ignore")
def fit_numbers(
    names: Sequence[str], columns: Floats, scaling: Scaling, weights: Floats | None
) -> list[NumberStep]:
    """A step for each row of `columns`."""
    gaps = np.isnan(columns)
    known = np.count_nonzero(~gaps, axis=1)
    ordered, each = np.sort(columns), np.arange(len(columns))
    ordered[known == 0] = 0
    low, high = ordered[:, 0], ordered[each, known - 1]
    middle = ((known - 1) // 2, known // 2) if weights is None else _middles(columns, weights)
    fill = ordered[each, middle[0]] / 2 + ordered[each, middle[1]] / 2
    if scaling == "none":
        center, scale = np.zeros_like(fill), np.ones_like(fill)
    else:
        if scaling == "minmax":
            center, scale = (high + low) / 2, (high - low) / 2
        else:
            filled = np.where(gaps, fill[:, None], columns)
            center = np.average(filled, 1, weights)
            scale = np.sqrt(np.average((filled - center[:, None]) ** 2, 1, weights))
        center = np.where(low == high, low, center)
        scale = np.where((low == high) | (scale == 0), 1.0, scale)
    fitted = np.column_stack((fill, center, scale))
    if not (finite := np.isfinite(fitted).all(axis=1)).all():
        name = names[int(finite.argmin())]
        raise NumericalError(f"the values of {name} are too large to compute with; rescale it")
    return [NumberStep(fill=f, center=c, scale=s) for f, c, s in fitted.tolist()]


def _middles(columns: Floats, weights: Floats) -> tuple[Indices, Indices]:
    """For each row of `columns`, the ranks of the values on either side of half the weight."""
    running = np.take_along_axis(weights * ~np.isnan(columns), np.argsort(columns), 1).cumsum(1)
    # The margin keeps rounding from deciding a tie.
    below, above = (running[:, -1:] * (0.5 + margin) for margin in (-1e-12, 1e-12))
    return (running < below).sum(axis=1), (running < above).sum(axis=1)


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


class NumberFeature(Feature):
    """One that was only 0 and 1 in training also takes the other spellings of no and yes."""

    type: Literal["number"] = "number"
    kind: Literal["number", "duration"] = "number"

    role = "number"
    transformer = NumberTransformer
    is_quantity = True

    @classmethod
    def of(cls, column: Column, hints: Hints) -> Self:
        return cls(name=column.name, unit=column.unit)

    @property
    def cell_schema(self) -> CoreSchema:
        return NUMBER_OR_TRUTH if self.takes_truth else NUMBER

    @property
    def expected(self) -> str:
        return "a finite number"

    def complaint(self, cell: object) -> str:
        if isinstance(cell, int | float) and not isinstance(cell, bool):
            return super().complaint(cell)
        if self.takes_truth:
            return f"{self.name} must be a number, true or false, or yes or no"
        return f"{self.name} must be a number, not {given_as(cell)}"

    def check_column(self, column: Column) -> list[Notice]:
        name, trained, given = self.name, self.unit, column.unit
        if trained and given and trained != given:
            cause = f"{name} is in {quoted(given)}, but was in {quoted(trained)} in training"
            raise InvalidInputError.at(["file", name], f"{cause}; convert it")
        if column.is_duration:
            raise InvalidInputError.at(
                ["file", name],
                f"{name} holds durations, but this version learned it as plain numbers of an "
                "unknown unit; send such numbers, or train again so that it counts in seconds",
            )
        if trained == given or "%" not in (trained, given):
            return []
        # 45 is 45%. Only where the side without the sign stays within 1 may it hold fractions.
        here = np.nan_to_num(np.abs(column.numbers()[0])).max(initial=0)
        there = max(abs(self.min or 0), abs(self.max or 0))
        bare, signed = (there, here) if given else (here, there)
        if not 0 < bare <= 1 < signed:
            return []
        cause = (
            f"{name} has a percent sign {'here' if given else 'in training'} only; 50% is read as "
            "50, while a spreadsheet stores it as 0.5, so check that the scales agree"
        )
        return [Notice.of("unit_mismatch", cause, column=name)]

    def encode_cells(self, cells: Sequence[Any]) -> Sequence[float | None]:
        return (
            [None if cell in gaps else cell for cell in cells]
            if (gaps := self._gap_numbers)
            else cells
        )

    def encode_column(self, column: Column) -> tuple[Floats, Indices]:
        values, invalid = column.numbers()
        if self.takes_truth and len(invalid):
            text, values = column.text(), values.copy()
            values[invalid] = np.array(list(map(truth, text.values)), float)[text.codes[invalid]]
            invalid = invalid[np.isnan(values[invalid])]
        if self._gap_numbers:
            values = np.where(np.isin(values, list(self._gap_numbers)), np.nan, values)
        if len(invalid) and (words := set(self.gap_spellings)):
            text = column.text()
            is_gap = np.array([value in words for value in text.values])
            invalid = invalid[~is_gap[text.codes[invalid]]]
        return values, invalid

    def decode(self, raw: float) -> float:
        return int(raw) if raw.is_integer() and abs(raw) < EXACT_FLOATS else raw

    @classmethod
    def fit(
        cls, samples: Samples, indices: list[int], scaling: Scaling, text_weight: float
    ) -> list[NumberStep]:
        # Many are fitted in one call, since a wide table is fitted many times.
        steps, together = [], max(1, _CELLS_AT_ONCE // len(samples))
        for first in range(0, len(indices), together):
            part = indices[first : first + together]
            names = [samples.features[index].name for index in part]
            columns = np.ascontiguousarray(samples.raw.T[part])
            steps += fit_numbers(names, columns, scaling, samples.weights)
        return steps

    def dense_width(self) -> int:
        return 1

    def typical(self) -> float:
        return np.nan if self.median is None else self.median

    def usual_range(self) -> tuple[float, float]:
        """The training range, with its own width again on either side.

        A feature of one sign may not cross zero, nor come near it if training stayed well clear.
        """
        if self.min is None or self.median is None or self.max is None:
            return super().usual_range()
        width, rows = self.max - self.min, sum(self.histogram)
        return (
            max(self.min - width, _floor(self.min, self.median, rows)),
            min(self.max + width, -_floor(-self.max, -self.median, rows)),
        )

    def curve_points(self) -> Floats:
        if not self.edges:
            return super().curve_points()
        knots = np.unique(np.array([self.min, *self.edges, self.max], np.float64))
        if len(knots) == len(self.edges):
            return knots  # It has only these few values.
        between = np.linspace(knots[:-1], knots[1:], _POINTS_IN_A_BIN, endpoint=False)
        return np.unique([*between.ravel(), knots[-1], self.typical()])

    def description(self) -> str:
        seen = "" if self.min is None else f" Training had {self.min:g} to {self.max:g}."
        return f"A number{f', in {self.unit}' if self.unit else ''}.{seen}"

    @property
    def takes_truth(self) -> bool:
        return self.edges == [0, 1] and (self.min, self.max) == (0, 1)

    @cached_property
    def _gap_numbers(self) -> set[float]:
        gaps = numbers_among(self.missing_values)
        return {*gaps, *map(widened, gaps)}


class DurationFeature(NumberFeature):
    """A number of seconds, which may also be spelt as `1 days 02:12:01` or `PT2H`."""

    kind: Literal["duration"] = "duration"

    @classmethod
    def recognises(cls, column: Column, hints: Hints) -> bool:
        return column.is_duration

    @property
    def cell_schema(self) -> CoreSchema:
        spelt = core_schema.no_info_plain_validator_function(
            self._seconds, json_schema_input_schema=core_schema.str_schema()
        )
        # In the other order, NumPy's timedelta64 would pass for a number of ticks.
        return core_schema.union_schema([spelt, NUMBER], mode="left_to_right")

    @property
    def expected(self) -> str:
        return "a duration such as 1 days 02:12:01, or a number of seconds"

    def complaint(self, cell: object) -> str:
        return f"{self.name} must be {self.expected}, not {quoted(cell)}"

    def check_column(self, column: Column) -> list[Notice]:
        return []

    def encode_column(self, column: Column) -> tuple[Floats, Indices]:
        return super().encode_column(column.as_duration())

    def _seconds(self, cell: object) -> float:
        if isinstance(cell, timedelta):
            return cell / timedelta(seconds=1)
        text = str(cell).strip()
        if isinstance(cell, str) and (is_missing_spelling(text) or text in self._gaps):
            return math.nan
        if math.isnan(seconds := parse_duration(text)):
            raise ValueError("not a duration")
        return seconds


def _floor(least: float, median: float, rows: int) -> float:
    """The lowest plausible value of a feature that was never negative."""
    if least < 0:
        return -np.inf
    # A count that starts at 1 can usually be 0 too.
    if least not in (0, 1) and (ratio := least / median) > CLEAR_OF_ZERO / (rows + CLEAR_OF_ZERO):
        # The longer the lower tail, the more room: from a half of the least value to a tenth.
        return least * min(max(ratio**2, 0.1), 0.5)
    return 0 if rows >= ROWS_TO_TRUST_A_SIGN else -np.inf
