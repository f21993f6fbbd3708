"""Whether recent rows differ from the training rows, judged from counts alone."""

import math
from dataclasses import dataclass

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.evaluation.metrics import Metrics
from separatrix.models.features.feature import Feature
from separatrix.models.features.text import UNKNOWN_WORD_EDGES
from separatrix.models.records import Label
from separatrix.models.rows.batch import Batch

NAMED_CATEGORIES = 20
FALSE_ALARM_RATE = 0.01
NOTABLE_PSI = 0.1
FEWEST_OTHER_ROWS = 30


class Bins:
    """One vector of counts holds every feature's bins, then the predicted classes.

    A feature's last bin counts missing values. Before it, a category has a bin for other values.
    A text has bins for its length and, after all the features, for its share of unknown words.
    """

    def __init__(
        self, features: list[Feature], rows: int, classes: list[Label], metrics: Metrics
    ) -> None:
        self._n_classes = len(classes)
        self._texts = [index for index, feature in enumerate(features) if feature.unknown_words]
        features = [*features, *(_unknown_words(features[index]) for index in self._texts)]
        self.names = [feature.name for feature in features]
        self._features = [_FeatureBins(feature, rows) for feature in features]
        # What the model predicted on held-out rows, which is not how often each class is true.
        predicted = np.sum(metrics.confusion_matrix, axis=0)
        self.training = [*(feature.training for feature in self._features), predicted]
        self.labels = [*(f.labels for f in self._features), [str(c) for c in classes]]

    def observed(self, batch: Batch) -> Floats:
        """All that `count` needs of some rows, which includes none of their text."""
        if not self._texts:
            return batch.raw
        return np.concatenate(
            [batch.raw, *(batch.bags[i].dense[:, -1:] for i in self._texts)], axis=1
        )

    def count(self, raw: Floats, classes: Indices) -> Indices:
        # Sorting and then finding ten edges is several times faster than placing every value.
        columns = np.sort(raw.T, axis=1)
        counts = [f.count(column) for f, column in zip(self._features, columns, strict=True)]
        return np.concatenate([*counts, np.bincount(classes, minlength=self._n_classes)])

    def split(self, counts: Indices) -> list[Indices]:
        return np.split(counts, np.cumsum([len(part) for part in self.training])[:-1])


def _unknown_words(text: Feature) -> Feature:
    name = f"{text.name} (share of unknown words)"
    return text.changed(name=name, edges=UNKNOWN_WORD_EDGES, histogram=text.unknown_words)


class _FeatureBins:
    def __init__(self, feature: Feature, rows: int) -> None:
        histogram = np.array(feature.histogram, dtype=np.intp)
        self._bin_of: Indices | None = None
        if feature.is_ordered:
            cuts, edges = feature.edges, [f"{edge:g}" for edge in feature.edges]
            self.labels = [*(f"≤ {e}" for e in edges), f"> {edges[-1]}" if edges else "any"]
        else:
            named = np.argsort(-histogram, kind="stable")[:NAMED_CATEGORIES]
            # Codes run from UNSEEN, which is -1.
            cuts = list(map(float, range(-1, len(histogram) - 1)))
            self._bin_of = np.full(len(histogram) + 1, len(named))
            self._bin_of[named + 1] = np.arange(len(named))
            self.labels = [*(feature.categories[code] for code in named), "(other)"]
            histogram = np.append(0, histogram)
        self.labels.append("(missing)")
        # NaN sorts last, so the final two cuts enclose the missing values.
        self._cuts = np.array([-np.inf, *cuts, np.inf, np.nan])
        self.training = self._pooled(np.append(histogram, max(0, rows - int(histogram.sum()))))

    def count(self, ordered: Floats) -> Indices:
        ends = ordered.searchsorted(self._cuts, "right")
        return self._pooled(ends[1:] - ends[:-1])

    def _pooled(self, counts: Indices) -> Indices:
        if self._bin_of is None:
            return counts
        return np.append(np.bincount(self._bin_of, counts[:-1]).astype(np.intp), counts[-1])


@dataclass(frozen=True)
class Shift:
    psi: float
    p_value: float

    def is_drift(self, comparisons: int) -> bool:
        """Both too large to be chance, among this many comparisons, and large enough to matter."""
        return self.p_value < FALSE_ALARM_RATE / comparisons and self.psi > NOTABLE_PSI


def compare(training: Indices, recent: Indices) -> Shift:
    """The shift of all the rows or, if that is plainer, of those outside one dominant bin.

    A column that is mostly zero hardly moves as a whole, whatever becomes of its other values.
    """
    counts = np.array([training, recent], dtype=np.float64)
    whole, others = _shift(counts), np.delete(counts, training.argmax(), axis=1)
    if 2 * training.max() <= training.sum() or others.sum(axis=1).min() < FEWEST_OTHER_ROWS:
        return whole
    rest = _shift(others)
    return rest if rest.psi > whole.psi and rest.p_value <= whole.p_value else whole


def _shift(counts: Floats) -> Shift:
    """The population stability index, and a two-sample chi-squared test of the same counts."""
    counts = counts[:, counts.any(axis=0)]
    degrees = counts.shape[1] - 1
    if degrees < 1 or not counts.any(axis=1).all():
        return Shift(0.0, 1.0)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    statistic = ((counts - expected) ** 2 / expected).sum()
    # Wilson and Hilferty: the cube root of chi-squared is close to normal.
    variance = 2 / (9 * degrees)
    z = ((statistic / degrees) ** (1 / 3) - 1 + variance) / math.sqrt(variance)
    before, after = (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)
    return Shift(float((after - before) @ np.log(after / before)), math.erfc(z / math.sqrt(2)) / 2)
