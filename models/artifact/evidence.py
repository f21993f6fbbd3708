"""What a saved model keeps of its training, beyond what it needs to predict."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from separatrix.models.arrays import Arrays, Indices
from separatrix.models.artifact.card import Card
from separatrix.models.errors import ArtifactError
from separatrix.models.evaluation.outcome import Outcome
from separatrix.models.features.samples import Fingerprints
from separatrix.models.learning.classifier import stored


@dataclass(frozen=True)
class Evidence:
    """Each is None for a file that lacks it."""

    fingerprints: Fingerprints | None = None
    """Of the training rows, sorted."""
    held_out: Outcome | None = None
    """The validation's predictions. Only those of two classes are saved, to choose a threshold."""
    held_out_rows: Indices | None = None
    """Where those rows are in the training table. They are not saved."""
    refitted: Callable[[Indices, int], tuple[Indices, Outcome]] | None = None
    """With a split by time: `outcome_after`, for some of those rows."""

    def to_arrays(self) -> Arrays:
        arrays: dict[str, Any] = {"fingerprints": self.fingerprints}
        if (held := self.held_out) and held.n_classes == 2 and held.probabilities is not None:
            arrays |= {"y": held.y.astype(np.int8), "groups": held.groups}
            arrays["probabilities"] = held.probabilities
        return {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Arrays, card: Card) -> Self:
        fingerprints = held_out = None
        if "fingerprints" in arrays:
            fingerprints = stored(arrays, "fingerprints", np.uint64, None)
        if "y" in arrays and card.positive is not None:
            y = stored(arrays, "y", np.intp, None)
            probabilities = stored(arrays, "probabilities", np.float64, len(y), 2)
            if y.max() > 1 or not 0 <= probabilities.min() <= probabilities.max() <= 1:
                raise ArtifactError("a held-out prediction is out of range")
            groups = stored(arrays, "groups", np.intp, len(y)) if "groups" in arrays else None
            positive = card.classes.index(card.positive)
            held_out = Outcome(y, probabilities.argmax(axis=1), probabilities, 2, positive, groups)
        return cls(fingerprints, held_out)
