"""Leaves out a short text, such as a name or an address, unless it helps held-out rows."""

from dataclasses import replace

import numpy as np

from ..artifact.card import IgnoredColumn
from ..base.arrays import Floats
from ..base.progress import Progress
from ..base.splits import split_rows, stratified_sample
from ..features.recognition import LEFT_OUT
from ..features.samples import Samples
from ..pipeline.pipeline import Recipe, fit_pipeline
from ..softmax import SoftmaxParams
from ..tuning.goal import Goal
from .data import TrainingData

SHORT_CHARACTERS = 50
MIN_STANDARD_ERRORS = 2
_ROWS = 3000
_FOLDS = 3
# A strong penalty, since overfitting would hide a small gain.
_TRIAL = SoftmaxParams(C=0.1, tol=1e-3)


def without_useless_texts(data: TrainingData, goal: Goal, progress: Progress) -> TrainingData:
    samples = data.samples
    short = [
        index
        for index, feature in enumerate(samples.features)
        if feature.name in data.on_trial
        and np.nanmean(np.append(samples.raw[:, index], 0)) < SHORT_CHARACTERS
    ]
    if not short or len(samples.features) == 1:
        return data
    sample = samples.take(stratified_sample(samples.y, np.arange(len(samples)), _ROWS, goal.seed))
    kept, ignored = [i for i in range(len(samples.features)) if i not in short], list(data.ignored)
    # The longest goes first, and needs no trial if there is nothing else to learn from.
    short.sort(key=lambda index: -np.nansum(samples.raw[:, index]))
    kept = kept or [short.pop(0)]
    best = _held_out_losses(sample.with_features(kept), goal, progress.part(0, 0))
    for done, index in enumerate(short):
        losses = _held_out_losses(
            sample.with_features([*kept, index]), goal, progress.step(done, len(short))
        )
        gains = best - losses
        if len(gains) and gains.mean() > MIN_STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)):
            kept, best = [*kept, index], losses
            continue
        name = samples.features[index].name
        role = data.on_trial[name] or "text"
        reason = LEFT_OUT.get(role, "a short text that does not help to predict")
        ignored.append(IgnoredColumn(name=name, reason=reason, role=role))
    ignored.sort(key=lambda column: data.origin.columns.index(column.name))
    return replace(data, samples=samples.with_features(sorted(kept)), ignored=ignored)


def _held_out_losses(samples: Samples, goal: Goal, progress: Progress) -> Floats:
    losses = [np.empty(0)]
    splits = split_rows(samples.rows, samples.y, goal.seed, goal.splitter)[:_FOLDS]
    for done, split in enumerate(splits):
        step, test = progress.step(done, len(splits)), samples.take(split.test)
        model = fit_pipeline(samples.take(split.train), Recipe(_TRIAL), step, goal.splitter)
        _, probabilities = model.classify(test.raw, test.bags)
        assert probabilities is not None
        losses.append(-np.log(np.maximum(probabilities[np.arange(len(test)), test.y], 1e-16)))
    return np.concatenate(losses)
