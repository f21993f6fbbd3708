"""Dividing rows by the values of a column in `segments` or `group`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.columns.origin import Origin
from separatrix.models.columns.survey import summarise
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.feature import Feature, Hints
from separatrix.models.features.matching import canonical
from separatrix.models.features.types import describe
from separatrix.models.tables.table import Column, Table, Text
from separatrix.models.tables.times import possible_orders
from separatrix.models.wording import clipped

MAX_COLUMNS = 20
MAX_CATEGORIES = 20
# Numbers or dates with more values than this are cut into `BINS` ranges of about equally many rows.
MAX_QUANTITIES = 12
BINS = 5


@dataclass(frozen=True)
class Segmentation:
    column: str
    values: list[str | None]
    """None stands for the gaps."""
    codes: Indices
    """For each row, its place in `values`."""

    def take(self, rows: Indices) -> Self:
        """With only the values that these rows have."""
        used, codes = np.unique_inverse(self.codes[rows])
        return replace(self, values=[self.values[code] for code in used], codes=codes)


def segmentations(
    table: Table,
    columns: Mapping[str, Column],
    rows: Indices,
    features: Sequence[Feature],
    origin: Origin,
) -> list[Segmentation]:
    """Of these rows, by each of `columns`. One that is among `features` is read as that is."""
    if len(columns) > MAX_COLUMNS:
        message = f"segments takes up to {MAX_COLUMNS} columns, and {len(columns):,} were given"
        raise InvalidInputError.at(["segments"], message)
    known, found = {feature.name: feature for feature in features}, []
    for name, column in columns.items():
        feature = known.get(name) or _as_quantity(table, name, column, origin)
        if feature and feature.role in ("number", "date"):
            values, codes = _ranges(column.text(), feature.encode_column(column)[0][rows], rows)
        else:
            values, codes = _categories(_as_read(column, feature), rows)
        with_gaps = Segmentation(name, [*values, None], codes % (len(values) + 1))
        found.append(with_gaps.take(np.arange(len(rows))))
    return found


def _as_quantity(table: Table, name: str, column: Column, origin: Origin) -> Feature | None:
    """How to read a column that is no feature, if its values have an order."""
    kind = summarise(table, column).type
    if kind == "category" or name in origin.categorical:
        return None
    hints = Hints(table.reading.missing_values or [])
    if kind == "date" and (orders := possible_orders(column.text().values)) is not None:
        asked = [order for order in orders if (order == "dmy") == origin.day_first]
        if len(fitting := orders if len(orders) == 1 else asked) != 1:
            return None
        hints = replace(hints, order=fitting[0])
    return describe(kind, column, hints)


def _as_read(column: Column, feature: Feature | None) -> Text:
    """The cells, with one spelling for all that the model takes as the same category."""
    text = column.text()
    if feature is None or feature.kind != "category":
        return text
    raw, known = feature.encode_column(column)[0], feature.categories
    codes = np.where(raw < 0, len(known) + text.codes, np.nan_to_num(raw, nan=-1))
    return Text(codes.astype(np.int32), [*known, *text.values], frozenset())


def _ranges(text: Text, numbers: Floats, rows: Indices) -> tuple[list[str], Indices]:
    """Each range's name, from its least and greatest cell as typed; and each row's range, or -1."""
    known = np.flatnonzero(~np.isnan(numbers))
    distinct, firsts, places, counts = np.unique_all(numbers[known])
    bins = np.arange(len(distinct))
    if len(distinct) > MAX_QUANTITIES:
        # By its middle rank, so that a value that most rows have is not joined by the others.
        bins = np.unique_inverse((counts.cumsum() - counts / 2) * BINS // len(known))[1]
    cells, names = text.codes[rows[known[firsts]]], []
    for each in np.unique(bins):
        ends = dict.fromkeys(cells[bins == each][[0, -1]].tolist())
        names.append(" to ".join(clipped(text.values[code]) for code in ends))
    codes = np.full(len(rows), -1)
    codes[known] = bins[places]
    return names, codes


def _categories(text: Text, rows: Indices) -> tuple[list[str], Indices]:
    """The commonest values, then one for all the others; and each row's place among them, or -1."""
    counts = np.bincount(text.codes[rows] + 1, minlength=len(text.values) + 1)[1:]
    counts[[value in text.missing for value in text.values]] = 0
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    names = [clipped(text.values[code]) for code in order[:MAX_CATEGORIES]]
    if len(order) > MAX_CATEGORIES:
        names[-1] = f"({len(order) - MAX_CATEGORIES + 1:,} others)"
    places = np.full(len(text.values) + 1, -1)
    places[order] = np.minimum(np.arange(len(order)), MAX_CATEGORIES - 1)
    return names, places[text.codes[rows]]


def group_codes(column: Column) -> Floats:
    """A number for each row's value. A row with a gap is a group of its own."""
    text, known = column.text(), dict[str, int]()
    by_code = [
        -1 if v in text.missing else known.setdefault(canonical(v), len(known)) for v in text.values
    ]
    groups = np.array([*by_code, -1], np.float64)[text.codes]
    groups[groups < 0] = len(known) + np.arange(np.count_nonzero(groups < 0))
    return groups
