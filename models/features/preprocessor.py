"""From raw rows to the matrix that a classifier sees."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from ..base.arrays import Floats
from .encoder import Scaling
from .samples import Feature, Samples
from .types import ENCODERS, Step

_CELLS_AT_ONCE = 2**18


class Preprocessor:
    """A fitted step for each feature. The output has a block of columns for each feature type."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = list(steps)
        self._blocks = [
            (indices, ENCODERS[kind].block([steps[index] for index in indices]))
            for kind, indices in _by_type(steps).items()
        ]
        self.width = sum(len(block.scale) for _, block in self._blocks)

    @classmethod
    def fit(cls, samples: Samples, scaling: Scaling) -> Self:
        steps: dict[int, Step] = {}
        # Many features are fitted in one call, since a wide table is fitted many times.
        together = max(1, _CELLS_AT_ONCE // len(samples))
        for kind, indices in _by_type(samples.features).items():
            for first in range(0, len(indices), together):
                part = indices[first : first + together]
                features = [samples.features[index] for index in part]
                columns = np.ascontiguousarray(samples.raw.T[part])
                fitted = ENCODERS[kind].block.fit(features, columns, scaling)
                steps |= zip(part, fitted, strict=True)
        return cls([steps[index] for index in range(len(steps))])

    def transform(self, raw: Floats) -> Floats:
        if len(self._blocks) == 1:
            return self._blocks[0][1].transform(raw)
        X = np.empty((len(raw), self.width))
        rows = max(1, _CELLS_AT_ONCE // self.width)
        for first in range(0, len(raw), rows):
            part = raw[first : first + rows]
            blocks = [block.transform(part.take(indices, 1)) for indices, block in self._blocks]
            np.concatenate(blocks, axis=1, out=X[first : first + rows])
        return X

    def column_names(self, features: Sequence[Feature]) -> list[str]:
        return [
            name
            for indices, block in self._blocks
            for name in block.column_names([features[index] for index in indices])
        ]

    def centers_and_scales(self) -> tuple[Floats, Floats]:
        """For each output column: its value in original units is `center + scale * x`."""
        center = np.concatenate([block.center for _, block in self._blocks])
        return center, np.concatenate([block.scale for _, block in self._blocks])


def _by_type(items: Sequence[Step | Feature]) -> dict[str, list[int]]:
    positions = {kind: [i for i, x in enumerate(items) if x.type == kind] for kind in ENCODERS}
    return {kind: indices for kind, indices in positions.items() if indices}
