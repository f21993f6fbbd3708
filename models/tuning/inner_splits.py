"""Which rows the screening fits and scores on, so that no reported row helps to pick its model.

Each validation fold has a choice of its own, which never sees that fold's rows: nested
cross-validation. The inner folds are the other outer folds, so one fit without folds i and j
serves twice, scored on j for choice i and on i for choice j. A last choice sees all the scores.
"""

import math
from dataclasses import dataclass

import numpy as np

from separatrix.models.arrays import Indices
from separatrix.models.splits import (
    RANDOM,
    Split,
    Splitter,
    Validation,
    has_two_classes,
    stratified_sample,
)

# Longer tables have enough rows to score on with fewer fits.
ONE_PAIR_EACH_FROM_ROWS = 1000
ONE_FOLD_FROM_ROWS = 10_000
ENOUGH_SCORED_ROWS = 6000

View = dict[int, Indices]
"""The scores that one choice may use: for some of the splits, positions among their test rows."""


@dataclass(frozen=True)
class InnerSplits:
    splits: list[Split]
    views: list[View]
    """One for each validation split. The last, which may be the only one, picks what is served."""


def inner_splits(
    y: Indices, validation: Validation, seed: int, splitter: Splitter = RANDOM
) -> InnerSplits:
    if len(validation.splits) == 1 or splitter.times is not None:
        # By time, no row is fitted on in one split and scored in another, so one choice serves all.
        fitted = np.unique(np.concatenate([split.train for split in validation.splits]))
        return _single(
            y, fitted if len(validation.splits) > 1 else validation.splits[0].train, seed, splitter
        )
    return _nested(y, validation.splits, seed, splitter.is_random)


def _single(y: Indices, rows: Indices, seed: int, splitter: Splitter) -> InnerSplits:
    folds = splitter(rows, y[rows], seed)[: math.ceil(ONE_FOLD_FROM_ROWS / len(rows))]
    splits = [
        Split(rows[fold.train], stratified_sample(y, rows[fold.test], ENOUGH_SCORED_ROWS, seed))
        for fold in folds
    ]
    return InnerSplits(splits, [_whole_view(splits)])


def _nested(y: Indices, folds: list[Split], seed: int, is_random: bool) -> InnerSplits:
    fold_of = np.full(len(y), -1)
    for index, fold in enumerate(folds):
        fold_of[fold.test] = index
    if is_random:  # Leaving out two folds could leave out both rows of a class.
        fold_of[np.bincount(y)[y] <= 2] = -1
    count, step = len(folds), 2 if len(y) >= ONE_PAIR_EACH_FROM_ROWS else 1
    pairs = [(index, (index + 1) % count) for index in range(0, count, step)]

    splits: list[Split] = []
    views: list[View] = [{} for _ in folds]
    for pair in pairs:
        held = np.isin(fold_of, pair)
        test = stratified_sample(y, np.flatnonzero(held), ENOUGH_SCORED_ROWS, seed)
        if not (len(test) and has_two_classes(y[~held])):
            continue
        for hidden_fold in pair:
            if len(visible := np.flatnonzero(fold_of[test] != hidden_fold)):
                views[hidden_fold][len(splits)] = visible
        splits.append(Split(np.flatnonzero(~held), test))
    return InnerSplits(splits, [*views, _whole_view(splits)])


def _whole_view(splits: list[Split]) -> View:
    return {index: np.arange(len(split.test)) for index, split in enumerate(splits)}
