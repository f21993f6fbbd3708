"""What monitoring learns of a prediction. It may have to travel back from a helper process."""

from dataclasses import dataclass

import numpy as np

from separatrix.app.inference.model import ServedModel
from separatrix.models.arrays import Floats, Indices
from separatrix.models.artifact import Prediction
from separatrix.models.evaluation.drift import Bins

# Counting has a fixed cost for each feature, so small batches wait and are counted together.
COUNTED_AT_ONCE_FROM = 256


@dataclass(slots=True)
class Observation:
    name: str
    version: int
    bins: Bins
    predicted: dict[str, int]
    """Rows by class."""
    rows: tuple[Floats, Indices] | Indices
    """Raw rows with their classes or, for a large batch, their counts by bin."""
    tracked: bool
    """Whether the rows count towards drift."""
    batched: bool
    """Whether it stands for several requests that were scored in one call."""


def observe(
    model: ServedModel, prediction: Prediction, tracked: bool, batched: bool = False
) -> Observation:
    raw, classes = model.bins.observed(prediction.batch), prediction.indices
    if prediction.batch.errors:
        good = np.delete(np.arange(len(raw)), list(prediction.batch.errors))
        raw, classes = raw[good], classes[good]
    labels = model.bins.labels[-1]
    if len(classes) == 1:
        predicted = {labels[classes.item()]: 1}
    else:
        predicted = {labels[c]: n for c, n in enumerate(np.bincount(classes).tolist()) if n}
    rows = model.bins.count(raw, classes) if len(raw) >= COUNTED_AT_ONCE_FROM else (raw, classes)
    return Observation(model.name, model.version, model.bins, predicted, rows, tracked, batched)
