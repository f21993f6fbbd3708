"""Permutation importance: how much worse held-out rows score once a feature is shuffled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field

from separatrix.models.arrays import Floats, Indices
from separatrix.models.evaluation.outcome import as_loss, outcome_of, pooled
from separatrix.models.features.samples import Bags, Samples
from separatrix.models.fields import Metric
from separatrix.models.pipeline import Pipeline
from separatrix.models.progress import Progress
from separatrix.models.records import Record
from separatrix.models.splits import stratified_sample

MAX_ROWS = 1000
MIN_ROWS = 200
MAX_FEATURES = 200
MIN_FEATURES = 10
MAX_SHUFFLES = 5
# In multiplications. A budget in seconds would make the result depend on the machine.
_WORK_BUDGET = 3e10
_SCREENING_BINS = 8


class Importance(Record):
    feature: str
    importance: float = Field(description="How much worse `metric` gets when it is shuffled.")


def permutation_importance(
    samples: Samples,
    held_out: Sequence[tuple[Pipeline, Indices]],
    metric: Metric,
    seed: int,
    progress: Progress,
) -> list[Importance]:
    """`held_out` has each validation model with the rows that it was not fitted on."""
    work = max(pipeline.work(len(samples), samples.bags) for pipeline, _ in held_out)
    affordable = int(_WORK_BUDGET * len(samples) / work)
    n_features = min(len(samples.features), MAX_FEATURES)
    size = int(np.clip(affordable // n_features, MIN_ROWS, MAX_ROWS))
    n_features = min(n_features, max(MIN_FEATURES, affordable // size))

    rows = np.concatenate([rows for _, rows in held_out])
    rows = stratified_sample(samples.y, rows, size, seed)[:size]
    # A short table is shuffled several times over, to steady the figures.
    rows = np.tile(rows, min(MAX_SHUFFLES, size // len(rows)))
    sample = samples.take(rows)
    parts = [(pipeline, np.flatnonzero(np.isin(rows, own))) for pipeline, own in held_out]

    def loss(raw: Floats, bags: Bags) -> float:
        shown = replace(sample, raw=raw, bags=bags)
        outcome = pooled([outcome_of(model, shown.take(own)) for model, own in parts if len(own)])
        score = outcome.score(metric)
        return np.nan if score is None else as_loss(score, metric)

    raw = sample.raw.copy()
    if np.isnan(baseline := loss(raw, sample.bags)):
        return []
    shuffle = np.random.default_rng(seed).permutation(len(rows))
    found = []
    for done, index in enumerate(_screen_features(sample, n_features)):
        progress(done / n_features)
        raw[:, index] = sample.raw[shuffle, index]
        bags = {i: bag[shuffle] if i == index else bag for i, bag in sample.bags.items()}
        name = sample.features[index].name
        found.append(Importance(feature=name, importance=loss(raw, bags) - baseline))
        raw[:, index] = sample.raw[:, index]
    return sorted(found, key=lambda entry: -entry.importance)


def _screen_features(sample: Samples, count: int) -> list[int]:
    """All the features if there are few enough, or else those most associated with the label."""
    if count == len(sample.features):
        return list(range(count))
    association = np.array([_chi_squared(column, sample.y) for column in sample.raw.T])
    association[list(sample.bags)] = np.inf
    return [int(index) for index in np.argsort(-association, kind="stable")[:count]]


def _chi_squared(column: Floats, y: Indices) -> float:
    """Between the label and the column's bins, less what chance would give."""
    edges = np.sort(column)[len(y) * np.arange(_SCREENING_BINS) // _SCREENING_BINS]
    n_classes = y.max() + 1
    cells = np.searchsorted(edges, column) * n_classes + y
    seen = np.bincount(cells, minlength=(_SCREENING_BINS + 1) * n_classes).reshape(-1, n_classes)
    seen = seen[seen.any(axis=1)][:, seen.any(axis=0)]
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / len(y)
    degrees = (seen.shape[0] - 1) * (seen.shape[1] - 1)
    return float(((seen - expected) ** 2 / expected).sum() - degrees)
