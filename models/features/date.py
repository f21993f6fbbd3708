"""Dates: the hour, weekday and month as cycles, and the spans between a table's dates."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime, timedelta, timezone, tzinfo
from functools import cached_property
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import Field, model_validator
from pydantic_core import CoreSchema, core_schema

from separatrix.models.arrays import Floats, Indices
from separatrix.models.features.date_spellings import (
    is_placeholder,
    moment_of_number,
    placeholders_among,
    unit_among,
)
from separatrix.models.features.feature import DateFormat, Feature, Hints, TimeUnit
from separatrix.models.features.number import NumberStep, NumberTransformer, fit_numbers
from separatrix.models.features.samples import Samples
from separatrix.models.fields import Scaling
from separatrix.models.messages import Notice
from separatrix.models.numbers import parse_number
from separatrix.models.records import Record
from separatrix.models.sparse_matrix import Sparse
from separatrix.models.tables.cells import is_missing_spelling
from separatrix.models.tables.table import Column
from separatrix.models.tables.times import (
    Order,
    is_no_date,
    parse_time,
    possible_orders,
    zone_named,
    zone_of,
)
from separatrix.models.wording import listed, quoted

Cycle = Literal["hour", "weekday", "month"]

DAY = 86_400
# Three waves are enough to tell every weekday from the others.
HARMONICS = 3
# With fewer, the month would only stand for the date itself.
MIN_MONTHS = 10
MAX_DATES_WITH_SPANS = 8
_SAMPLED_VALUES = 2000
_COMMONEST_VALUES = 20
# Before this year, a Unix time is small enough to be taken for one in a larger unit.
EARLY_YEAR = 1974
# Raw values are whole seconds, which leaves the fraction free to hold a date's own UTC offset:
# its minutes east of -24:00, divided by this.
_OFFSET_STEPS = 4096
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
    as_written: bool = False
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


class DateTransformer:
    step = DateStep

    def __init__(self, steps: Sequence[DateStep]) -> None:
        if any(
            len(s.numbers) != s.width or max(s.spans, default=-1) >= i for i, s in enumerate(steps)
        ):
            raise ValueError("a date's columns are out of range")
        self._steps = steps
        self._numbers = NumberTransformer([number for step in steps for number in step.numbers])
        self.center, self.scale = self._numbers.center, self._numbers.scale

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
    local, moments = _local(column, step), np.floor(column)
    for cycle in step.cycles:
        turns = _turns(cycle, local)
        angles = 2 * np.pi * np.arange(1, HARMONICS + 1)[:, None] * turns
        derived += [*np.sin(angles), *np.cos(angles)]
    derived += [moments / DAY] * step.trend + [np.isnan(column).astype(np.float64)] * step.has_gaps
    return derived + [(moments - np.floor(dates[other])) / DAY for other in step.spans]


def _local(moments: Floats, where: DateFormat | DateStep) -> Floats:
    """The moments in local time."""
    if where.as_written:
        return np.floor(moments) + moments % 1 * _OFFSET_STEPS * 60 - DAY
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
    """The cycles in which the training dates vary."""
    least: dict[Cycle, int] = {"hour": 2, "weekday": 2, "month": MIN_MONTHS}
    varied = [cycle for cycle in least if len(np.unique(_turns(cycle, local))) >= least[cycle]]
    if _is_first_of_month(local).all():  # Months alone have no weekday.
        varied = [cycle for cycle in varied if cycle != "weekday"]
    return varied


def _is_first_of_month(local: Floats) -> Any:
    return _turns("month", local) != _turns("month", local - DAY)


def has_days(column: Floats) -> bool:
    """Whether these are dates. A time of day alone is on the first day of 1970, in some zone."""
    return bool((np.abs(column) > 2 * DAY).any())


class DateFeature(Feature):
    type: Literal["category"] = "category"
    kind: Literal["date"] = "date"
    date_format: DateFormat

    role = "date"
    transformer = DateTransformer

    @classmethod
    def recognises(cls, column: Column, hints: Hints) -> bool:
        """Whether any value can be read. One such as 3-Mar, with no year, cannot."""
        return bool(_sample(column, hints.order)[1])

    @classmethod
    def of(cls, column: Column, hints: Hints) -> Self:
        unit, sample = _sample(column, hints.order)
        days: Counter[date] = Counter()
        for moment, rows in sample:
            days[moment.date()] += rows
        placeholders = placeholders_among(days)
        moments = [moment for moment, _ in sample if moment.date() not in placeholders]
        years = [moment.year for moment in moments]
        zoned = [moment for moment in moments if moment.tzinfo]
        offsets = Counter(moment.utcoffset() or timedelta() for moment in zoned)
        is_named = column.zone and isinstance(zone_named(column.zone), ZoneInfo)
        zone = column.zone if is_named and column.zone != "UTC" else zone_of(zoned)
        form = DateFormat(
            order=hints.order,
            utc_offset=offsets.most_common(1)[0][0] // timedelta(minutes=1) if offsets else 0,
            zone=zone,
            as_written=len(offsets) > 1 and not zone,
            unit=unit,
            years=[min(years), max(years)] if years else [],
            placeholders=sorted(day.isoformat() for day in placeholders),
            trend=hints.trend,
        )
        return cls(name=column.name, gap_spellings=sorted(column.text().missing), date_format=form)

    def with_format(self, *, cycles: bool | None = None, trend: bool | None = None) -> Self:
        """A copy with its cycles or its trend turned on or off. Raw values do not change."""
        changes = {k: v for k, v in {"cycles": cycles, "trend": trend}.items() if v is not None}
        return self.changed(date_format=self.date_format.model_copy(update=changes))

    def notes(self, column: Column) -> list[Notice]:
        if not (days := self.date_format.placeholders):
            return []
        cause = f"{listed(days)} in {self.name} is far from its other dates, and counts as a gap"
        return [Notice.of("words_as_gaps", cause, column=self.name)]

    @property
    def cell_schema(self) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(
            lambda cell: self._seconds(str(cell), self.date_format.order),
            json_schema_input_schema=core_schema.union_schema(
                [core_schema.str_schema(), core_schema.float_schema()]
            ),
        )

    @property
    def expected(self) -> str:
        examples = {"dmy": " or 31/12/2030", "mdy": " or 12/31/2030"}
        return f"a date such as 2030-12-31{examples.get(self.date_format.order or '', '')}"

    def complaint(self, cell: object) -> str:
        return f"{self.name} must be {self.expected}, not {quoted(cell)}"

    def check_column(self, column: Column) -> list[Notice]:
        if not (order := self._contrary_order(column)):
            return []
        cause = f"{self.name} was read in the order {order}, which training's dates did not have"
        return [Notice.of("date_order", cause, column=self.name, order=order)]

    def encode_column(self, column: Column) -> tuple[Floats, Indices]:
        text, order = column.text(), self._contrary_order(column) or self.date_format.order
        seconds = np.full(len(text.values) + 1, math.nan)
        is_invalid = np.zeros(len(seconds), bool)
        for code, value in enumerate(text.values):
            try:
                seconds[code] = self._seconds(value, order)
            except ValueError:
                is_invalid[code] = True
        return seconds[text.codes], np.flatnonzero(is_invalid[text.codes])

    def decode(self, raw: float) -> str:
        local = _local(np.array([raw]), self.date_format)[0]
        text = str(np.datetime64(int(local), "s")).removesuffix("T00:00:00")
        return text.removeprefix("1970-01-01T").replace("T", " ")

    @classmethod
    def fit(
        cls, samples: Samples, indices: list[int], scaling: Scaling, text_weight: float
    ) -> list[DateStep]:
        steps, columns = [], np.ascontiguousarray(samples.raw.T[indices])
        for place, (index, column) in enumerate(zip(indices, columns, strict=True)):
            feature, known = samples.features[index], column[~np.isnan(column)]
            form, is_date = feature.date_format, has_days(column)
            assert form
            cycles = _cycles_among(_local(known, form)) if form.cycles else []
            earlier = range(place if place < MAX_DATES_WITH_SPANS else 0)
            step = DateStep(
                utc_offset=form.utc_offset,
                zone=form.zone,
                as_written=form.as_written,
                cycles=cycles,
                trend=form.trend,
                # A model needs a column, and this one is harmless.
                has_gaps=len(known) < len(column) or not cycles,
                spans=[other for other in earlier if has_days(columns[other]) == is_date],
            )
            derived = np.array(_derived(step, column, columns))
            numbers = fit_numbers([feature.name] * step.width, derived, scaling, samples.weights)
            waves = 2 * HARMONICS * len(cycles)
            # A wave is already between -1 and 1, and a gap is at the middle of its circle.
            numbers[:waves] = [NumberStep(fill=0, center=0, scale=1)] * waves
            steps.append(step.model_copy(update={"numbers": numbers}))
        return steps

    def dense_width(self) -> int:
        return 20

    def _profile(self, values: Floats, bag: Sparse | None) -> dict[str, Any]:
        """New dates are always later, so only their gaps can be compared."""
        return {"histogram": [len(values)]}

    def example(self, step: DateStep) -> str:
        return "2030-12-31"

    @model_validator(mode="after")
    def _zone_exists(self) -> Self:
        try:
            _ = self._zone
        except (LookupError, OSError):
            raise ValueError(f"unknown time zone {quoted(self.date_format.zone)}") from None
        return self

    @cached_property
    def _zone(self) -> tzinfo:
        form = self.date_format
        return ZoneInfo(form.zone) if form.zone else timezone(timedelta(minutes=form.utc_offset))

    def _contrary_order(self, column: Column) -> Order | None:
        """The column's order of day and month, if that clearly differs from training's."""
        values, trained = column.text().values, self.date_format.order
        values = [value for value in values if len(value) <= _LONGEST_DATE]
        orders = possible_orders(values) or []
        if len(orders) != 1 or trained == orders[0]:
            return None
        unread = sum(parse_time(value, trained) is None for value in values)
        is_plain = unread >= max(_MIN_CONTRARY_DATES, _MIN_CONTRARY_SHARE * len(values))
        return orders[0] if is_plain or trained is None else None

    def _seconds(self, text: str, order: Order | None) -> float:
        text, form = text.strip(), self.date_format
        if text in self._gaps or is_missing_spelling(text) or is_no_date(text[:_LONGEST_DATE]):
            return math.nan
        early = bool(form.years) and form.years[0] < EARLY_YEAR
        if (moment := _moment(text, order, form.unit, early)) is None:
            raise ValueError("not a date")
        if moment.date().isoformat() in form.placeholders or is_placeholder(moment, form.years):
            return math.nan
        moment = moment.replace(tzinfo=moment.tzinfo or self._zone, microsecond=0)
        if not form.as_written:
            return moment.timestamp()
        minutes = ((moment.utcoffset() or timedelta()) + timedelta(days=1)) // timedelta(minutes=1)
        return moment.timestamp() + minutes / _OFFSET_STEPS


def _moment(text: str, order: Order | None, unit: TimeUnit | None, early: bool) -> datetime | None:
    if len(text) > _LONGEST_DATE:
        return None
    if math.isfinite(number := parse_number(text)):
        return moment_of_number(number, unit, early)
    return parse_time(text, order)


def _sample(
    column: Column, order: Order | None
) -> tuple[TimeUnit | None, list[tuple[datetime, int]]]:
    """The unit of a column's numbers, and some of its dates with how many rows have each."""
    text = column.text()
    rows = text.counts()
    spread = np.arange(0, len(rows), 1 + len(rows) // _SAMPLED_VALUES)
    codes = np.union1d(spread, np.argsort(-rows, kind="stable")[:_COMMONEST_VALUES]).tolist()
    counts = {text.values[code]: int(rows[code]) for code in codes}
    values = [v for v in counts if v not in text.missing and not is_no_date(v[:_LONGEST_DATE])]
    numbers = list(filter(math.isfinite, map(parse_number, values)))
    unit = unit_among(numbers) if 2 * len(numbers) > len(values) else None
    moments = ((_moment(value, order, unit, early=bool(unit)), counts[value]) for value in values)
    return unit, [(moment, count) for moment, count in moments if moment]
