"""Leaves out what is often only noise, unless it helps held-out rows.

That is a short text, such as a name or an address, and the cycles of a date.
"""

from dataclasses import replace

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.artifact.card import IgnoredColumn
from separatrix.models.columns.recognition import LEFT_OUT
from separatrix.models.features.samples import Feature, Samples
from separatrix.models.pipeline import Configuration, fit_pipeline
from separatrix.models.progress import Progress
from separatrix.models.softmax.params import SoftmaxParams
from separatrix.models.splits import stratified_sample
from separatrix.models.training.data import TrainingData
from separatrix.models.tuning.goal import Goal

SHORT_CHARACTERS = 50
TEXT_STANDARD_ERRORS = 2
CYCLE_STANDARD_ERRORS = 1
# On more rows a few useless waves do no harm, unless they tell groups apart.
MAX_ROWS_TO_TRY_CYCLES = 10_000
_ROWS = 3000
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
        if _is_clear(best - losses, TEXT_STANDARD_ERRORS):
            kept, best = [*kept, index], losses
            continue
        name = samples.features[index].name
        role = data.on_trial[name] or "text"
        reason = LEFT_OUT.get(role, "a short text that does not help to predict")
        ignored.append(IgnoredColumn(name=name, reason=reason, role=role))
    ignored.sort(key=lambda column: data.origin.columns.index(column.name))
    return replace(data, samples=samples.with_features(sorted(kept)), ignored=ignored)


def without_useless_cycles(data: TrainingData, goal: Goal, progress: Progress) -> TrainingData:
    samples, asked = data.samples, {*data.origin.dates}
    dates = [i for i, f in enumerate(samples.features) if f.date_format and f.name not in asked]
    is_long = len(samples) > MAX_ROWS_TO_TRY_CYCLES and goal.splitter.groups is None
    if not dates or is_long or len(samples.features) == 1:
        return data
    sample = samples.take(stratified_sample(samples.y, np.arange(len(samples)), _ROWS, goal.seed))
    # Texts would make each fit far slower, and are judged by themselves.
    plain = [index for index in range(len(samples.features)) if index not in samples.bags]

    def losses_of(features: list[Feature], step: Progress) -> Floats:
        return _held_out_losses(replace(sample, features=features).with_features(plain), goal, step)

    kept = [_without_cycles(f) if i in dates else f for i, f in enumerate(samples.features)]
    best = losses_of(kept, progress.part(0, 0))
    for done, index in enumerate(dates):
        tried = [samples.features[i] if i == index else each for i, each in enumerate(kept)]
        losses = losses_of(tried, progress.step(done, len(dates)))
        if _is_clear(best - losses, CYCLE_STANDARD_ERRORS):
            kept, best = tried, losses
    return replace(data, samples=replace(samples, features=kept))


def _without_cycles(feature: Feature) -> Feature:
    assert feature.date_format
    form = feature.date_format.model_copy(update={"cycles": False})
    return feature.model_copy(update={"date_format": form})


def _is_clear(gains: Floats, standard_errors: float) -> bool:
    return bool(len(gains) and gains.mean() > standard_errors * gains.std() / np.sqrt(len(gains)))


def _held_out_losses(samples: Samples, goal: Goal, progress: Progress) -> Floats:
    losses = [np.empty(0)]
    splits = goal.splitter(samples.rows, samples.y, goal.seed)
    for done, split in enumerate(splits):
        step, test = progress.step(done, len(splits)), samples.take(split.test)
        model = fit_pipeline(samples.take(split.train), Configuration(_TRIAL), step, goal.splitter)
        _, probabilities = model.classify(test.raw, bags=test.bags)
        assert probabilities is not None
        losses.append(-np.log(np.maximum(probabilities[np.arange(len(test)), test.y], 1e-16)))
    return np.concatenate(losses)
