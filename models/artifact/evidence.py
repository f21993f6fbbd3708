"""What a saved model keeps of its training, beyond what it needs to predict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from separatrix.models.arrays import Arrays, Indices
from separatrix.models.artifact.card import Card
from separatrix.models.columns.segmenting import Segmentation
from separatrix.models.errors import ArtifactError
from separatrix.models.evaluation.confidence import Answers
from separatrix.models.evaluation.outcome import Outcome
from separatrix.models.features.samples import Fingerprints
from separatrix.models.learning.classifier import stored


@dataclass(frozen=True)
class Evidence:
    """Each is None for a file that lacks it."""

    fingerprints: Fingerprints | None = None
    """Of the training rows, sorted."""
    held_out: Outcome | None = None
    """The validation's predictions. Only those of two classes are saved whole."""
    held_out_rows: Indices | None = None
    """Where those rows are in the training table."""
    refitted: Callable[[Indices, int], tuple[Indices, Outcome]] | None = None
    """With a split by time: `outcome_after`, for some of those rows."""
    answers: Answers | None = None
    """What a file has in place of `held_out`, with more than two classes."""
    segments: Sequence[Segmentation] = ()
    """Of the held-out rows. They are saved where another threshold could be chosen."""

    def to_arrays(self) -> Arrays:
        arrays: dict[str, Any] = {"fingerprints": self.fingerprints}
        held, answers = self.held_out, self.answers
        if held and held.probabilities is not None and held.n_classes > 2:
            answers = Answers.of(held)
        elif held and held.probabilities is not None:
            arrays |= {"y": held.y.astype(np.int8), "groups": held.groups, "weights": held.weights}
            arrays["probabilities"] = held.probabilities
            if self.segments:
                arrays["segments"] = np.array([each.codes for each in self.segments], np.int8)
        if answers:
            arrays |= {"y": answers.y.astype(np.int32), "groups": answers.groups}
            arrays["weights"] = answers.weights
            arrays["predicted"] = answers.predicted.astype(np.int32)
            arrays["probabilities"] = np.column_stack(
                (answers.probability, answers.label_probability)
            )
        if "y" in arrays and self.held_out_rows is not None:
            arrays["rows"] = self.held_out_rows.astype(np.int32)
        return {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Arrays, card: Card) -> Self:
        fingerprints = None
        if "fingerprints" in arrays:
            fingerprints = stored(arrays, "fingerprints", np.uint64, None)
        if "y" not in arrays:
            return cls(fingerprints)
        y = stored(arrays, "y", np.intp, None)
        probabilities = stored(arrays, "probabilities", np.float64, len(y), 2)
        groups, rows = (
            stored(arrays, name, np.intp, len(y)) if name in arrays else None
            for name in ("groups", "rows")
        )
        weights = stored(arrays, "weights", np.float64, len(y)) if "weights" in arrays else None
        if weights is not None and weights.min() <= 0:
            raise ArtifactError("a held-out row's weight is out of range")
        predicted = probabilities.argmax(axis=1)
        if card.positive is None:
            predicted = stored(arrays, "predicted", np.intp, len(y))
        if max(y.max(), predicted.max()) >= len(card.classes):
            raise ArtifactError("its classes and its held-out predictions do not fit together")
        if not 0 <= probabilities.min() <= probabilities.max() <= 1:
            raise ArtifactError("a held-out prediction is out of range")
        if card.positive is None:
            answers = Answers(
                y, predicted, probabilities[:, 0], probabilities[:, 1], groups, weights
            )
            return cls(fingerprints, held_out_rows=rows, answers=answers)
        positive = card.classes.index(card.positive)
        held_out = Outcome(y, predicted, probabilities, 2, positive, groups, weights)
        return cls(fingerprints, held_out, rows, segments=_segments(arrays, card, len(y)))


def _segments(arrays: Arrays, card: Card, n_rows: int) -> list[Segmentation]:
    if not (breakdowns := card.metrics.segments):
        return []
    every, segments = stored(arrays, "segments", np.intp, len(breakdowns), n_rows), []
    for each, codes in zip(breakdowns, every, strict=True):
        if not np.array_equal(np.unique(codes), np.arange(len(each.values))):
            raise ArtifactError("its segments and its held-out predictions do not fit together")
        segments.append(Segmentation(each.column, [own.value for own in each.values], codes))
    return segments
