"""The columns that a basis starts from: the preprocessor's, and those that it adds.

They are the numbers, any target encodings, any columns made from pairs, the categories' indicators,
and an indicator for each number that had gaps, in that order.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from separatrix.models.arrays import Arrays, Floats, Indices
from separatrix.models.basis.pair_columns import (
    NO_PAIRS,
    OPERATIONS,
    Cross,
    Formula,
    PairColumns,
    cross_cells,
)
from separatrix.models.basis.target_encoding import MIN_CATEGORIES, TargetEncoder
from separatrix.models.errors import ArtifactError
from separatrix.models.features.category import CategoryStep
from separatrix.models.features.feature import Feature
from separatrix.models.features.preprocessor import Preprocessor
from separatrix.models.features.samples import Samples, evenly_spaced
from separatrix.models.learning.classifier import stored
from separatrix.models.records import Label
from separatrix.models.splits import Split

MAX_CELLS = 200_000_000
_CELLS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Columns:
    """The inputs of the training rows."""

    values: Floats
    n_numbers: int
    """How many of the first columns are quantities. The others hold 0 and 1."""
    widths: list[int]
    """How many columns in a row belong together: a category's indicators, or else 1."""
    weights: Floats | None = None
    """The rows' own, without those of the classes."""

    def sample(self, most: int) -> Floats:
        """Up to so many rows, whose values are distributed as those of all the rows are."""
        return self.values[evenly_spaced(len(self.values), self.weights, most)]


class Inputs:
    """Makes the columns from raw rows.

    Attributes:
        with_gaps: The numbers that have an indicator for their gaps.
        encodings: By feature, a table with a row for each code, then gaps, then unseen values.
        one_hot: The categories that have indicators. By default, those with no encoding.
        n_numbers: How many of the first columns are quantities.
    """

    def __init__(
        self,
        preprocessor: Preprocessor,
        with_gaps: Indices,
        encodings: dict[int, Floats],
        pairs: PairColumns = NO_PAIRS,
        one_hot: Sequence[int] | None = None,
    ) -> None:
        self.preprocessor, self.with_gaps = preprocessor, with_gaps
        self.encodings, self.pairs = encodings, pairs
        categories = categories_of(preprocessor)
        self.one_hot = sorted(categories.keys() - encodings.keys() if one_hot is None else one_hot)
        self._n_plain = preprocessor.dense_width - sum(step.width for step in categories.values())
        owners = np.repeat(list(categories), [step.width for step in categories.values()])
        self._indicators = self._n_plain + np.flatnonzero(np.isin(owners, self.one_hot))
        n_encoded = sum(table.shape[1] for table in encodings.values())
        self.n_numbers = self._n_plain + n_encoded + len(pairs.sources)
        self.width = self.n_numbers + len(self._indicators) + len(with_gaps)

    @classmethod
    def fit(
        cls, preprocessor: Preprocessor, samples: Samples, folds: Sequence[Split]
    ) -> tuple[Self, Columns]:
        """With the columns of `samples`, whose encodings are cross-fitted over `folds`."""
        categories, raw = categories_of(preprocessor), samples.raw
        encoder = TargetEncoder(samples, folds)
        encodings, crossfitted = {}, [raw[:, :0]]
        for index, step in categories.items():
            if len(step.slots) >= MIN_CATEGORIES:
                slots = np.array([*step.slots, step.gap_slot, step.unseen_slot])
                codes = _codes(raw[:, index], len(slots))
                if encoder.is_worthwhile(codes, slots):
                    encodings[index], own = encoder.encode(codes, len(slots))
                    crossfitted.append(own)
        with_gaps = [index for index in numbers_of(preprocessor) if np.isnan(raw[:, index]).any()]
        inputs = cls(preprocessor, np.array(with_gaps, np.intp), encodings)
        values = np.empty((len(raw), inputs.width))
        step_rows = max(1, _CELLS_AT_ONCE // preprocessor.dense_width)
        for first in range(0, len(raw), step_rows):
            values[first : first + step_rows] = inputs.transform(raw[first : first + step_rows])
        values[:, inputs._n_plain : inputs.n_numbers] = np.hstack(crossfitted)
        widths = [categories[index].width for index in inputs.one_hot] + [1] * len(with_gaps)
        widths = [1] * inputs.n_numbers + widths
        return inputs, Columns(values, inputs.n_numbers, widths, samples.weights)

    def with_pairs(
        self,
        columns: Columns,
        formulas: Sequence[Formula],
        crossed: Sequence[tuple[int, int]],
        samples: Samples,
        folds: Sequence[Split],
    ) -> tuple[Self, Columns]:
        """What `fit` gave, with a column for each formula and the log-odds of each cross."""
        raw, crosses = samples.raw, {}
        added = PairColumns(formulas, {}).transform(raw, raw)
        for first, second in crossed:
            cells, codes = np.unique_inverse(cross_cells(raw[:, first], raw[:, second]))
            odds, own = TargetEncoder(samples, folds).encode(codes, len(cells))
            crosses[first, second] = Cross(cells, odds)
            added.append(own)
        pairs = PairColumns(formulas, crosses)
        inputs = type(self)(self.preprocessor, self.with_gaps, self.encodings, pairs)
        numbers, indicators = np.hsplit(columns.values, [self.n_numbers])
        widths = [1] * len(pairs.sources) + columns.widths
        values = np.hstack([numbers, *added, indicators])
        return inputs, Columns(values, inputs.n_numbers, widths, samples.weights)

    @classmethod
    def union(cls, several: Sequence[Self]) -> Self:
        """Every column of any of them. An encoding that several have is the mean of theirs."""
        encodings = {
            index: np.mean([it.encodings[index] for it in several if index in it.encodings], axis=0)
            for index in sorted({index for each in several for index in each.encodings})
        }
        return cls(
            several[0].preprocessor,
            np.unique(np.concatenate([each.with_gaps for each in several])),
            encodings,
            PairColumns.union([each.pairs for each in several]),
            list({index for each in several for index in each.one_hot}),
        )

    def transform(self, raw: Floats, seconds: Floats | None = None) -> Floats:
        """An explanation gives `seconds`: other rows, to read each pair's second feature from."""
        X = self.preprocessor.transform(raw)
        added = [table[_codes(raw[:, i], len(table))] for i, table in self.encodings.items()]
        added += self.pairs.transform(raw, raw if seconds is None else seconds)
        parts = [X[:, : self._n_plain], *added, X.take(self._indicators, 1)] if added else [X]
        if len(self.with_gaps):
            parts.append(np.isnan(raw[:, self.with_gaps]).astype(np.float64))
        return np.concatenate(parts, axis=1) if len(parts) > 1 else X

    @property
    def pair_columns(self) -> range:
        return range(self.n_numbers - len(self.pairs.sources), self.n_numbers)

    def directions(self, of_features: Mapping[int, int]) -> Indices:
        """Each column's direction. A number's gaps are outside its order, and so are free."""
        directions = np.zeros(self.width, np.intp)
        directions[: self._n_plain] = self.preprocessor.directions(of_features)[: self._n_plain]
        for column, formula in zip(self.pair_columns, self.pairs.formulas, strict=False):
            direction = formula.direction(of_features)
            assert direction is not None
            directions[column] = direction
        return directions

    def keys(self) -> list[Hashable]:
        """For each column, what identifies it among the inputs of the same preprocessor."""
        return [
            *range(self._n_plain),
            *(("odds", i, c) for i, table in self.encodings.items() for c in range(table.shape[1])),
            *self.pairs.formulas,
            *(
                ("cross", pair, c)
                for pair, cross in self.pairs.crosses.items()
                for c in range(cross.odds.shape[1])
            ),
            *self._indicators.tolist(),
            *(("gap", index) for index in self.with_gaps.tolist()),
        ]

    def describe(
        self, features: Sequence[Feature], classes: Sequence[Label]
    ) -> tuple[list[str], Floats, Floats, int]:
        """Each column's name, the center and scale of its units, and how many are quantities."""
        plain, numbers = self.preprocessor.column_names(features), self._n_plain
        of = [feature.name for feature in features]
        encoded = classes[1:] if len(classes) == 2 else classes
        names = [
            *plain[:numbers],
            *(f"odds({of[index]}, {c})" for index in self.encodings for c in encoded),
            *(f"{of[a]} {list(OPERATIONS)[sign]} {of[b]}" for sign, a, b in self.pairs.formulas),
            *(f"odds({of[a]} & {of[b]}, {c})" for a, b in self.pairs.crosses for c in encoded),
            *(plain[column] for column in self._indicators),
            *(f"{of[index]}=(missing)" for index in self.with_gaps),
        ]
        center, scale = np.zeros(self.width), np.ones(self.width)
        center[:numbers], scale[:numbers] = (
            values[:numbers] for values in self.preprocessor.centers_and_scales()
        )
        return names, center, scale, self.n_numbers

    def sources(self) -> list[tuple[int, ...]]:
        """For each column, the features that it is made from."""
        plain = self.preprocessor.sources()
        return [
            *plain[: self._n_plain],
            *((i,) for i, table in self.encodings.items() for _ in range(table.shape[1])),
            *self.pairs.sources,
            *(plain[column] for column in self._indicators),
            *((index,) for index in self.with_gaps.tolist()),
        ]

    def to_arrays(self) -> Arrays:
        every = np.arange(len(self.preprocessor.steps))
        arrays = {"has_gaps": np.isin(every, self.with_gaps), **self.pairs.to_arrays()}
        if both := [index for index in self.one_hot if index in self.encodings]:
            arrays["keeps_indicators"] = np.isin(every, both)
        return arrays | {f"encoding_{i}": table for i, table in self.encodings.items()}

    @classmethod
    def from_arrays(cls, preprocessor: Preprocessor, arrays: Arrays, n_classes: int) -> Self:
        categories, count = categories_of(preprocessor), len(preprocessor.steps)
        has_gaps = stored(arrays, "has_gaps", np.bool_, count)
        width = 1 if n_classes == 2 else n_classes
        encodings = {
            index: stored(arrays, f"encoding_{index}", np.float64, len(step.slots) + 2, width)
            for index, step in categories.items()
            if f"encoding_{index}" in arrays
        }
        if len(encodings) < sum(name.startswith("encoding_") for name in arrays):
            raise ArtifactError("it has an encoding for a feature that is not a category")
        one_hot = None
        if "keeps_indicators" in arrays:
            keeps = stored(arrays, "keeps_indicators", np.bool_, count)
            one_hot = [index for index in categories if keeps[index] or index not in encodings]
        pairs = PairColumns.from_arrays(arrays, numbers_of(preprocessor), list(categories), width)
        return cls(preprocessor, np.flatnonzero(has_gaps), encodings, pairs, one_hot)


def dense_width(features: Sequence[Feature]) -> int:
    """About how many columns the numbers, dates and categories make."""
    return sum(feature.dense_width() for feature in features)


def obstacle_to_basis(samples: Samples) -> str | None:
    if not (width := dense_width(samples.features)):
        return "the table has no numbers, dates or categories apart from any sparse columns"
    if len(samples) * width > MAX_CELLS:
        return f"it needs the categories' indicators dense, which is over {MAX_CELLS:,} cells"
    return None


def numbers_of(preprocessor: Preprocessor) -> list[int]:
    return [index for index, step in enumerate(preprocessor.steps) if step.type == "number"]


def categories_of(preprocessor: Preprocessor) -> dict[int, CategoryStep]:
    return {i: step for i, step in enumerate(preprocessor.steps) if step.type == "category"}


def _codes(column: Floats, n_codes: int) -> Indices:
    """A gap gets the last code but one, and an unseen value, which is -1, the last."""
    return np.asarray(np.fmin(column, n_codes - 2).astype(np.intp) % n_codes)
