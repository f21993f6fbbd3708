"""Dates: the hour, weekday and month as cycles, and the spans between a table's dates."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import Field, model_validator
from pydantic_core import core_schema

from separatrix.models.arrays import Floats, Indices
from separatrix.models.features.encoder import Encoder, Scaling
from separatrix.models.features.number import NumberBlock, NumberStep
from separatrix.models.features.samples import DateFormat, Feature
from separatrix.models.records import Record
from separatrix.models.tables.cells import is_missing_spelling
from separatrix.models.tables.table import Column
from separatrix.models.tables.times import Order, is_no_date, parse_time, possible_orders, zone_of

Cycle = Literal["hour", "weekday", "month"]

DAY = 86_400
# Three waves are enough to tell every weekday from the others.
HARMONICS = 3
# With fewer, the month would only stand for the date itself.
MIN_MONTHS = 10
MAX_DATES_WITH_SPANS = 8
_ROWS_FOR_ZONE = 2000
_LAST_SECOND = 2e11
_LONGEST_DATE = 100
# A table is read in another order than training's only if this many dates, and this share, need it.
_MIN_CONTRARY_DATES = 3
_MIN_CONTRARY_SHARE = 0.2


class DateStep(Record):
    """The columns are each cycle's waves, the days since 1970, a gap's indicator, and the spans."""

    type: Literal["date"] = "date"
    utc_offset: int
    zone: str | None = None
    cycles: list[Cycle]
    trend: bool
    has_gaps: bool
    spans: list[Annotated[int, Field(ge=0)]]
    """The earlier date features, counted among the dates, from which a span is measured."""
    numbers: list[NumberStep] = []

    @property
    def width(self) -> int:
        return 2 * HARMONICS * len(self.cycles) + self.trend + self.has_gaps + len(self.spans)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(self.numbers) not in (0, self.width):
            raise ValueError("a date does not have a step for each of its columns")
        return self


class DateBlock:
    def __init__(self, steps: Sequence[DateStep]) -> None:
        if any(
            len(s.numbers) != s.width or max(s.spans, default=-1) >= i for i, s in enumerate(steps)
        ):
            raise ValueError("a date's columns are out of range")
        self._steps = steps
        self._numbers = NumberBlock([number for step in steps for number in step.numbers])
        self.center, self.scale = self._numbers.center, self._numbers.scale

    @staticmethod
    def fit(features: Sequence[Feature], columns: Floats, scaling: Scaling) -> list[DateStep]:
        steps = []
        for index, (feature, column) in enumerate(zip(features, columns, strict=True)):
            form, known = _format(feature), column[~np.isnan(column)]
            cycles = _cycles_among(_local(known, form)) if form.cycles else []
            has_days = _has_days(column)
            earlier = range(index if index < MAX_DATES_WITH_SPANS else 0)
            step = DateStep(
                utc_offset=form.utc_offset,
                zone=form.zone,
                cycles=cycles,
                trend=form.trend,
                # A model needs a column, and this one is harmless.
                has_gaps=len(known) < len(column) or not cycles,
                spans=[other for other in earlier if _has_days(columns[other]) == has_days],
            )
            derived = np.array(_derived(step, column, columns))
            numbers = NumberBlock.fit([feature] * step.width, derived, scaling)
            waves = 2 * HARMONICS * len(cycles)
            # A wave is already between -1 and 1, and a gap is at the middle of its circle.
            numbers[:waves] = [NumberStep(fill=0, center=0, scale=1)] * waves
            steps.append(step.model_copy(update={"numbers": numbers}))
        return steps

    def transform(self, raw: Floats) -> Floats:
        pairs = zip(self._steps, raw.T, strict=True)
        derived = [each for step, column in pairs for each in _derived(step, column, raw.T)]
        return self._numbers.transform(np.array(derived).T)

    def column_names(self, features: Sequence[Feature]) -> list[str]:
        names = []
        for feature, step in zip(features, self._steps, strict=True):
            names += [
                f"{wave}({harmonic} {cycle}({feature.name}))"
                for cycle in step.cycles
                for wave in ("sin", "cos")
                for harmonic in range(1, HARMONICS + 1)
            ]
            names += [f"days(1970-01-01, {feature.name})"] * step.trend
            names += [f"{feature.name}=(missing)"] * step.has_gaps
            names += [f"days({features[other].name}, {feature.name})" for other in step.spans]
        return names

    def sources(self) -> list[tuple[int, ...]]:
        sources: list[tuple[int, ...]] = []
        for index, step in enumerate(self._steps):
            sources += [(index,)] * (step.width - len(step.spans))
            sources += [(other, index) for other in step.spans]
        return sources


def _derived(step: DateStep, column: Floats, dates: Floats) -> list[Floats]:
    derived: list[Floats] = []
    local = _local(column, step)
    for cycle in step.cycles:
        turns = _turns(cycle, local)
        angles = 2 * np.pi * np.arange(1, HARMONICS + 1)[:, None] * turns
        derived += [*np.sin(angles), *np.cos(angles)]
    derived += [column / DAY] * step.trend + [np.isnan(column).astype(np.float64)] * step.has_gaps
    return derived + [(column - dates[other]) / DAY for other in step.spans]


def _local(moments: Floats, where: DateFormat | DateStep) -> Floats:
    """What the clocks there show."""
    if where.zone is None:
        return moments + 60 * where.utc_offset
    # Clocks change on the half hour.
    halves, places = np.unique_inverse(np.nan_to_num(moments).clip(0, _LAST_SECOND) // 1800)
    zone = ZoneInfo(where.zone)
    offsets = [datetime.fromtimestamp(1800 * half, zone).utcoffset() for half in halves.tolist()]
    return np.asarray(moments + np.array(offsets, "timedelta64[s]").astype(np.float64)[places])


def _turns(cycle: Cycle, local: Floats) -> Floats:
    """How far round the cycle each moment is, from midnight, Monday or January."""
    if cycle == "hour":
        return local % DAY / DAY
    if cycle == "weekday":
        return (local // DAY + 3) % 7 / 7
    days = np.nan_to_num(local // DAY).astype(np.int64).astype("datetime64[D]")
    return np.where(
        np.isnan(local), np.nan, days.astype("datetime64[M]").astype(np.int64) % 12 / 12
    )


def _cycles_among(local: Floats) -> list[Cycle]:
    """Those that the training dates vary in."""
    least: dict[Cycle, int] = {"hour": 2, "weekday": 2, "month": MIN_MONTHS}
    varied = [cycle for cycle in least if len(np.unique(_turns(cycle, local))) >= least[cycle]]
    if _is_first_of_month(local).all():  # Months alone have no weekday.
        varied = [cycle for cycle in varied if cycle != "weekday"]
    return varied


def _is_first_of_month(local: Floats) -> Any:
    return _turns("month", local) != _turns("month", local - DAY)


def _has_days(column: Floats) -> bool:
    """A time of day alone is on the first day of 1970, in some zone."""
    return bool((np.abs(column) > 2 * DAY).any())


def _format(feature: Feature) -> DateFormat:
    assert feature.date_format
    return feature.date_format


def _sampled_moments(column: Column, order: Order | None) -> list[datetime | None]:
    values = column.text().values
    return [
        parse_time(value[:_LONGEST_DATE], order)
        for value in values[:: 1 + len(values) // _ROWS_FOR_ZONE]
    ]


def has_dates(column: Column, order: Order | None) -> bool:
    """Whether any value can be read. One such as 3-Mar, with no year, cannot."""
    return any(_sampled_moments(column, order))


class DateEncoder(Encoder):
    block = DateBlock

    def __init__(self, feature: Feature, missing_values: Sequence[str]) -> None:
        super().__init__(feature, missing_values)
        self._gaps = {*missing_values, *feature.gap_spellings}
        form = _format(feature)
        self._order, self._is_lenient = form.order, form.lenient
        self._zone = (
            ZoneInfo(form.zone) if form.zone else timezone(timedelta(minutes=form.utc_offset))
        )
        example = {"dmy": " or 31/12/2030", "mdy": " or 12/31/2030"}.get(self._order or "", "")
        self.expected = f"a date such as 2030-12-31{example}"
        self.cell_schema = core_schema.no_info_plain_validator_function(
            lambda cell: self._seconds(str(cell), self._order),
            json_schema_input_schema=core_schema.str_schema(),
        )

    @staticmethod
    def describe(column: Column, order: Order | None, trend: bool = False) -> Feature:
        zoned = [moment for moment in _sampled_moments(column, order) if moment and moment.tzinfo]
        offsets = Counter(moment.utcoffset() for moment in zoned).most_common(1)
        minutes = ((offsets and offsets[0][0]) or timedelta()) // timedelta(minutes=1)
        return Feature(
            name=column.name,
            type="category",
            kind="date",
            gap_spellings=sorted(column.text().missing),
            date_format=DateFormat(
                order=order, utc_offset=minutes, zone=zone_of(zoned), trend=trend
            ),
        )

    def contrary_order(self, column: Column) -> Order | None:
        """The order that a column plainly has in place of training's, as one saved again may."""
        values = column.text().values
        orders = possible_orders(values) or []
        if len(orders) != 1 or self._order == orders[0]:
            return None
        unread = sum(parse_time(value, self._order) is None for value in values)
        is_plain = unread >= max(_MIN_CONTRARY_DATES, _MIN_CONTRARY_SHARE * len(values))
        return orders[0] if is_plain or self._order is None else None

    def decode(self, raw: float) -> str:
        local = _local(np.array([raw]), _format(self.feature))[0]
        text = str(np.datetime64(int(local), "s")).removesuffix("T00:00:00")
        return text.removeprefix("1970-01-01T").replace("T", " ")

    def encode_cells(self, cells: Sequence[Any]) -> Sequence[float | None]:
        return cells

    def encode_column(self, column: Column) -> tuple[Floats, Indices]:
        text, order = column.text(), self.contrary_order(column) or self._order
        seconds = np.full(len(text.values) + 1, math.nan)
        is_invalid = np.zeros(len(seconds), bool)
        for code, value in enumerate(text.values):
            try:
                seconds[code] = self._seconds(value, order)
            except ValueError:
                is_invalid[code] = True
        return seconds[text.codes], np.flatnonzero(is_invalid[text.codes])

    def _seconds(self, text: str, order: Order | None) -> float:
        text = text.strip()
        if text in self._gaps or is_missing_spelling(text) or is_no_date(text):
            return math.nan
        if len(text) == 8 and text.isdecimal():
            text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
        moment = parse_time(text, order) if len(text) <= _LONGEST_DATE else None
        if moment is None and self._is_lenient:
            return math.nan
        if moment is None:
            raise ValueError("not a date")
        return moment.replace(tzinfo=moment.tzinfo or self._zone, microsecond=0).timestamp()
