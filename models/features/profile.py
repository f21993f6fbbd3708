"""What each feature looked like in training, to warn of strange input and to draw it."""

import numpy as np
from pydantic import Field

from ..base.arrays import Floats
from .samples import Feature, Samples

HISTOGRAM_BINS = 10


class FeatureProfile(Feature):
    has_gaps: bool
    min: float | None = None
    median: float | None = None
    max: float | None = None
    edges: list[float] = Field(
        default=[],
        description="Of a number's bins: bin i holds values above edge i - 1, up to edge i.",
    )
    histogram: list[int] = Field(description="Training rows in each bin or category.")


def profile_features(samples: Samples) -> list[FeatureProfile]:
    columns = zip(samples.features, samples.raw.T, strict=True)
    return [_profile(feature, column) for feature, column in columns]


def _profile(feature: Feature, column: Floats) -> FeatureProfile:
    values = np.sort(column[~np.isnan(column)])
    profile = {**dict(feature), "has_gaps": len(values) < len(column), "histogram": [0]}
    if feature.type == "category":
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
