"""From raw rows to the matrix that a classifier sees."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.features.category import CategoryStep
from separatrix.models.features.feature import BagTransformer, Feature
from separatrix.models.features.samples import Bags, Samples
from separatrix.models.features.types import TYPES, Step
from separatrix.models.fields import Scaling
from separatrix.models.sparse_matrix import Matrix, Sparse, hstack

_CELLS_AT_ONCE = 2**18
# Indicators stay sparse past either of these sizes, if most of them are zero.
_MAX_DENSE_INDICATORS = 512
_MAX_DENSE_CELLS = 20_000_000


class Preprocessor:
    """A fitted step for each feature. The output has a block of columns for each feature type.

    The dense blocks come first, then the vectors of texts, and then all that is sparse.

    Attributes:
        dense_width: The number of columns that `transform` gives.
        width: With those of the bags.
        bag_blocks: By feature, in the order of their columns.
    """

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = list(steps)
        self._blocks: list[tuple[list[int], Any]] = []
        self.bag_blocks: dict[int, BagTransformer] = {}
        self._n_categories = sum(isinstance(step, CategoryStep) for step in steps)
        for transformer, has_bag in {each.transformer: each.has_bag for each in TYPES}.items():
            indices = [i for i, step in enumerate(steps) if type(step) is transformer.step]
            if has_bag:
                self.bag_blocks |= {index: transformer(steps[index]) for index in indices}
            elif indices:
                self._blocks.append((indices, transformer([steps[index] for index in indices])))
        self.dense_width = sum(len(block.scale) for _, block in self._blocks)
        self._bag_scales = [block.vector_scale for block in self.bag_blocks.values()]
        self._bag_scales += [block.scale for block in self.bag_blocks.values()]
        self.width = self.dense_width + sum(map(len, self._bag_scales))

    @classmethod
    def fit(cls, samples: Samples, scaling: Scaling, text_weight: float = 1) -> Self:
        steps: dict[int, Step] = {}
        for own in TYPES:
            if indices := [i for i, each in enumerate(samples.features) if type(each) is own]:
                steps |= zip(indices, own.fit(samples, indices, scaling, text_weight), strict=True)
        return cls([steps[index] for index in range(len(steps))])

    def transform(self, raw: Floats) -> Floats:
        """The columns of the numbers, dates and categories."""
        return _joined(raw, self._blocks)

    def matrix(self, raw: Floats, bags: Bags) -> Matrix:
        """All the columns."""
        if self._n_categories:
            *others, (indices, categories) = self._blocks
            width = len(categories.scale)
            is_large = width > _MAX_DENSE_INDICATORS or len(raw) * width > _MAX_DENSE_CELLS
            if is_large and width > 3 * self._n_categories:
                indicators = categories.transform_sparse(raw.take(indices, 1))
                parts = self._transform_bags(bags)
                # Only the first columns can be dense, so vectors are stored as sparse here.
                vectors = [Sparse.of_array(part.dense) for part in parts if part.dense.shape[1]]
                return hstack(_joined(raw, others), [indicators, *vectors, *parts])
        return self.with_bags(self.transform(raw), bags)

    def with_bags(self, X: Floats, bags: Bags) -> Matrix:
        """Dense columns, followed by those of the bags."""
        if not self.bag_blocks:
            return X
        parts = self._transform_bags(bags)
        if vectors := [part.dense for part in parts if part.dense.shape[1]]:
            X = np.hstack((X, *vectors))
        return hstack(X, parts)

    def bag_columns(self, index: int) -> tuple[int, int]:
        """Where a feature's vector and its terms start, counted from the end of `transform`'s."""
        place, widths = list(self.bag_blocks).index(index), list(map(len, self._bag_scales))
        return sum(widths[:place]), sum(widths[: len(self.bag_blocks) + place])

    def _transform_bags(self, bags: Bags) -> list[Any]:
        return [block.transform(bags[index]) for index, block in self.bag_blocks.items()]

    def column_names(self, features: Sequence[Feature]) -> list[str]:
        names = [b.column_names([features[i] for i in indices]) for indices, b in self._blocks]
        for feature in (features[index] for index in self.bag_blocks):
            names.append([f"vector({feature.name}, {i})" for i in range(feature.vector_width)])
        for index, block in self.bag_blocks.items():
            feature = features[index]
            names.append([feature.term_label(feature.terms[code]) for code in block.vocabulary])
        return [name for each in names for name in each]

    def sources(self) -> list[tuple[int, ...]]:
        """For each dense column, the features that it is made from."""
        return [
            tuple(indices[each] for each in own)
            for indices, block in self._blocks
            for own in block.sources()
        ]

    def directions(self, of_numbers: Mapping[int, int]) -> Indices:
        """Each dense column's constraint, or 0 if it has none. Scaling keeps the direction."""
        return np.array([of_numbers.get(own[0], 0) for own in self.sources()], np.intp)

    def centers_and_scales(self) -> tuple[Floats, Floats]:
        """For each output column: its value in original units is `center + scale * x`."""
        centers = [block.center for _, block in self._blocks]
        center = np.concatenate([*centers, np.zeros(self.width - self.dense_width)])
        return center, np.concatenate([block.scale for _, block in self._blocks] + self._bag_scales)


def _joined(raw: Floats, blocks: Sequence[tuple[list[int], Any]]) -> Floats:
    if not blocks:
        return raw[:, :0]
    if len(blocks[0][0]) == raw.shape[1]:
        return np.asarray(blocks[0][1].transform(raw))
    X = np.empty((len(raw), sum(len(block.scale) for _, block in blocks)))
    rows = max(1, _CELLS_AT_ONCE // X.shape[1])
    for first in range(0, len(raw), rows):
        part = raw[first : first + rows]
        columns = [block.transform(part.take(indices, 1)) for indices, block in blocks]
        np.concatenate(columns, axis=1, out=X[first : first + rows])
    return X
