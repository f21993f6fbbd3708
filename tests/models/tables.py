"""Small generated tables for the tests of training."""

import numpy as np

from separatrix.models.features.number import NumberFeature
from separatrix.models.features.samples import Samples
from separatrix.models.pipeline import PARAMS, Cutoff
from separatrix.models.training.fit import train
from separatrix.models.tuning.goal import Goal


def numbers(X, y):
    features = [NumberFeature(name=f"x{i}") for i in range(X.shape[1])]
    return Samples(features, [f"c{c}" for c in range(y.max() + 1)], X, y.astype(np.intp))


def rings(rows=150):
    """Only a curved boundary separates these, and the third feature is noise."""
    X = np.random.default_rng(0).normal(size=(rows, 3))
    return numbers(X, (np.hypot(X[:, 0], X[:, 1]) > 1.2).astype(int))


def blobs(counts=(50, 50), distance=2.0, width=3):
    """Classes whose centres are `distance` apart along the first feature."""
    y = np.repeat(np.arange(len(counts)), counts)
    X = np.random.default_rng(0).normal(size=(len(y), width))
    X[:, 0] += distance * y
    return numbers(X, y)


def goal_for(samples, params=None, **options):
    """`params` has each algorithm's fixed parameters. By default, both with none."""
    params = params or {"softmax": {}, "svm": {}}
    options.setdefault("cutoff", Cutoff(1) if len(samples.classes) == 2 else None)
    return Goal({name: PARAMS[name](**fixed) for name, fixed in params.items()}, **options)


def trained(samples, params=None, **options):
    return train(samples, goal_for(samples, params, **options))


def warnings_of(card):
    return {warning.code: warning.message for warning in card.warnings}
