"""What each feature looked like in training, to warn of strange input and to draw it."""

import numpy as np
from pydantic import Field

from separatrix.models.arrays import Floats
from separatrix.models.features.samples import Feature, Samples
from separatrix.models.features.text import unknown_shares
from separatrix.models.sparse_matrix import Sparse

HISTOGRAM_BINS = 10
UNKNOWN_WORD_EDGES = [0.0, 0.11, 0.26, 0.51]
# With fewer rows, that none was negative may well be chance.
ROWS_TO_TRUST_A_SIGN = 20
# If values did reach down to zero, the least of n would be about 2/n of their median.
# Eight times that is seldom chance.
CLEAR_OF_ZERO = 16


class FeatureProfile(Feature):
    has_gaps: bool
    min: float | None = None
    median: float | None = None
    max: float | None = None
    edges: list[float] = Field(
        default=[],
        description="Of a number, or a text's length: bin i is above edge i - 1, up to edge i.",
    )
    histogram: list[int] = Field(description="Training rows in each bin or category.")
    unknown_words: list[int] = Field(
        default=[], description="For a text: training rows by their share of words new to the rest."
    )

    def is_zero_or_one(self) -> bool:
        return self.edges == [0, 1] and (self.min, self.max) == (0, 1)

    def typical(self) -> float:
        """The raw value of the typical row: a median, the commonest category, or else a gap."""
        if self.encoding == "category":
            return float(np.argmax(self.histogram))
        return np.nan if self.median is None or self.has_bag else self.median

    def usual_range(self) -> tuple[float, float]:
        """The raw values that draw no warning. Every training value is among them.

        That is the training range with its own width again on either side, except that a feature
        of one sign may not cross zero, nor come near it if training stayed well clear.
        """
        if self.min is None or self.median is None or self.max is None or self.has_bag:
            return (0 if self.kind == "category" else -np.inf), np.inf
        width, rows = self.max - self.min, sum(self.histogram)
        return (
            max(self.min - width, _floor(self.min, self.median, rows)),
            min(self.max + width, -_floor(-self.max, -self.median, rows)),
        )


def _floor(least: float, median: float, rows: int) -> float:
    """The lowest plausible value of a feature that was never negative."""
    if least < 0:
        return -np.inf
    # A count that starts at 1 can usually be 0 too.
    if least not in (0, 1) and (ratio := least / median) > CLEAR_OF_ZERO / (rows + CLEAR_OF_ZERO):
        # The longer the lower tail, the more room: from a half of the least value to a tenth.
        return least * min(max(ratio**2, 0.1), 0.5)
    return 0 if rows >= ROWS_TO_TRUST_A_SIGN else -np.inf


def profile_features(samples: Samples) -> list[FeatureProfile]:
    columns = enumerate(zip(samples.features, samples.raw.T, strict=True))
    return [_profile(feature, column, samples.bags.get(i)) for i, (feature, column) in columns]


def _profile(feature: Feature, column: Floats, bag: Sparse | None) -> FeatureProfile:
    values = np.sort(column[~np.isnan(column)])
    profile = {**dict(feature), "has_gaps": len(values) < len(column), "histogram": [0]}
    if feature.kind == "text" and bag is not None:
        shares = unknown_shares(feature, bag)
        bins = np.searchsorted(UNKNOWN_WORD_EDGES, shares[~np.isnan(shares)])
        profile["unknown_words"] = np.bincount(bins, minlength=len(UNKNOWN_WORD_EDGES) + 1).tolist()
    if feature.kind == "date":  # New dates are always later, so only their gaps can be compared.
        profile["histogram"] = [len(values)]
    elif feature.kind == "category":
        counts = np.bincount(values.astype(np.intp), minlength=len(feature.categories))
        profile["histogram"] = counts.tolist()
    elif len(values):
        # Deciles, so that a skewed feature is resolved where its rows are.
        edges = np.unique(values[len(values) * np.arange(1, HISTOGRAM_BINS) // HISTOGRAM_BINS])
        steps = values[np.append(values[1:] > values[:-1], True)]
        # Few values get a bin each, or a rare one would hide in its neighbour's.
        edges = steps if len(steps) <= HISTOGRAM_BINS else edges
        counts = np.diff(np.searchsorted(values, edges, "right"), prepend=0, append=len(values))
        profile |= {"edges": edges.tolist(), "histogram": counts.tolist()}
        profile |= {"min": values[0], "median": np.median(values), "max": values[-1]}
    return FeatureProfile.model_validate(profile)
