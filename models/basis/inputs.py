"""The columns that a basis starts from: the preprocessor's, and two kinds more.

They are the numbers, any target encodings, the categories' indicators, and an indicator for each
number that had gaps, in that order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from separatrix.models.arrays import Arrays, Floats, Indices
from separatrix.models.basis.target_encoding import MIN_CATEGORIES, encode_if_better
from separatrix.models.errors import ArtifactError
from separatrix.models.features.category import CategoryStep
from separatrix.models.features.feature import Feature
from separatrix.models.features.preprocessor import Preprocessor
from separatrix.models.features.samples import Samples
from separatrix.models.learning.classifier import stored
from separatrix.models.records import Label
from separatrix.models.splits import Split

MAX_CELLS = 200_000_000


@dataclass(frozen=True)
class Columns:
    """The inputs of the training rows."""

    values: Floats
    n_numbers: int
    """How many of the first columns are quantities. The others hold 0 and 1."""
    widths: list[int]
    """How many columns in a row belong together: a category's indicators, or else 1."""


class Inputs:
    """`encodings` has, by feature, a table with a row for each code, then gaps, then unseen."""

    def __init__(
        self, preprocessor: Preprocessor, with_gaps: Indices, encodings: dict[int, Floats]
    ) -> None:
        self._preprocessor, self._with_gaps, self._encodings = preprocessor, with_gaps, encodings
        categories = _categories(preprocessor)
        self._n_numbers = preprocessor.dense_width - sum(step.width for step in categories.values())
        owners = np.repeat(list(categories), [step.width for step in categories.values()])
        self._indicators = self._n_numbers + np.flatnonzero(~np.isin(owners, list(encodings)))
        self._widths = [step.width for i, step in categories.items() if i not in encodings]
        self._n_encoded = sum(table.shape[1] for table in encodings.values())
        self.width = self._n_numbers + self._n_encoded + len(self._indicators) + len(with_gaps)

    @classmethod
    def fit(
        cls, preprocessor: Preprocessor, samples: Samples, X: Floats, folds: Sequence[Split]
    ) -> tuple[Self, Columns]:
        """`X` is the preprocessor's output for `samples`, and `folds` are splits of them."""
        categories, raw = _categories(preprocessor), samples.raw
        encodings, values = {}, []
        for index, step in categories.items():
            if len(step.slots) >= MIN_CATEGORIES:
                slots = np.array([*step.slots, step.gap_slot, step.unseen_slot])
                codes = _codes(raw[:, index], len(slots))
                if found := encode_if_better(codes, slots, samples.y, len(samples.classes), folds):
                    encodings[index] = found[0]
                    values.append(found[1])
        is_number = np.array([step.type == "number" for step in preprocessor.steps])
        with_gaps = np.flatnonzero(np.isnan(raw).any(axis=0) & is_number)
        inputs = cls(preprocessor, with_gaps.astype(np.intp), encodings)
        n_numbers = inputs._n_numbers + inputs._n_encoded
        widths = [1] * n_numbers + inputs._widths + [1] * len(with_gaps)
        return inputs, Columns(inputs._join(raw, X, values), n_numbers, widths)

    def transform(self, raw: Floats, X: Floats) -> Floats:
        values = [table[_codes(raw[:, i], len(table))] for i, table in self._encodings.items()]
        return self._join(raw, X, values)

    def _join(self, raw: Floats, X: Floats, encoded: list[Floats]) -> Floats:
        parts = [X[:, : self._n_numbers], *encoded, X[:, self._indicators]] if encoded else [X]
        if len(self._with_gaps):
            parts.append(np.isnan(raw[:, self._with_gaps]).astype(np.float64))
        return np.concatenate(parts, axis=1) if len(parts) > 1 else X

    def describe(
        self, features: Sequence[Feature], classes: Sequence[Label]
    ) -> tuple[list[str], Floats, Floats, int]:
        """Each column's name, the center and scale of its units, and how many are quantities."""
        plain, numbers = self._preprocessor.column_names(features), self._n_numbers
        names = plain[:numbers]
        for index, table in self._encodings.items():
            names += [f"odds({features[index].name}, {c})" for c in classes[-table.shape[1] :]]
        names += [plain[column] for column in self._indicators]
        names += [f"{features[index].name}=(missing)" for index in self._with_gaps]
        center, scale = np.zeros(self.width), np.ones(self.width)
        center[:numbers], scale[:numbers] = (
            values[:numbers] for values in self._preprocessor.centers_and_scales()
        )
        return names, center, scale, numbers + self._n_encoded

    def sources(self) -> list[tuple[int, ...]]:
        """For each column, the features that it is made from."""
        plain = self._preprocessor.sources()
        return [
            *plain[: self._n_numbers],
            *((i,) for i, table in self._encodings.items() for _ in range(table.shape[1])),
            *(plain[column] for column in self._indicators),
            *((index,) for index in self._with_gaps.tolist()),
        ]

    def to_arrays(self) -> Arrays:
        has_gaps = np.isin(np.arange(len(self._preprocessor.steps)), self._with_gaps)
        return {"has_gaps": has_gaps} | {f"encoding_{i}": t for i, t in self._encodings.items()}

    @classmethod
    def from_arrays(cls, preprocessor: Preprocessor, arrays: Arrays, n_classes: int) -> Self:
        has_gaps = stored(arrays, "has_gaps", np.bool_, len(preprocessor.steps))
        width = 1 if n_classes == 2 else n_classes
        encodings = {
            index: stored(arrays, f"encoding_{index}", np.float64, len(step.slots) + 2, width)
            for index, step in _categories(preprocessor).items()
            if f"encoding_{index}" in arrays
        }
        if len(encodings) < sum(name.startswith("encoding_") for name in arrays):
            raise ArtifactError("it has an encoding for a feature that is not a category")
        return cls(preprocessor, np.flatnonzero(has_gaps), encodings)


def dense_width(features: Sequence[Feature]) -> int:
    """About how many columns the numbers, dates and categories make."""
    return sum(feature.dense_width() for feature in features)


def obstacle_to_basis(samples: Samples) -> str | None:
    if not (width := dense_width(samples.features)):
        return "the table has no numbers, dates or categories apart from any sparse columns"
    if len(samples) * width > MAX_CELLS:
        return f"it needs the categories' indicators dense, which is over {MAX_CELLS:,} cells"
    return None


def _categories(preprocessor: Preprocessor) -> dict[int, CategoryStep]:
    return {i: step for i, step in enumerate(preprocessor.steps) if step.type == "category"}


def _codes(column: Floats, n_codes: int) -> Indices:
    """A gap gets the last code but one, and an unseen value, which is -1, the last."""
    return np.asarray(np.fmin(column, n_codes - 2).astype(np.intp) % n_codes)
