"""Exact Shapley values of a classifier that is linear in its columns, interactions included.

A column is a product of factors. Each factor is its typical value, plus a change that counts when
all the features behind it are present. Multiplying out gives a sum of pieces, each of which counts
only when all its features are present, and Shapley's rule shares such a piece equally among them.
"""

from collections.abc import Iterator
from itertools import chain, product
from math import prod

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Floats
from separatrix.models.explanation.game import Game
from separatrix.models.learning.classifier import WORK_PER_VALUE
from separatrix.models.pipeline import Pipeline


class LinearEffects:
    """`slopes` has each class's coefficient for each of the classifier's columns."""

    def __init__(self, pipeline: Pipeline, slopes: Floats, typical: Floats) -> None:
        self._pipeline, self._slopes = pipeline, slopes
        self._typical_row, self._typical = typical, self._factors(typical)
        self._is_pair = np.zeros(len(self._typical), bool)
        if basis := pipeline.basis:
            self._is_pair[:-1] = np.isin(basis.terms.columns, basis.inputs.pair_columns)
        pieces = list(self._pieces())
        self._features = np.array([piece[0] for piece in pieces], np.intp)
        self._columns = np.array([piece[1] for piece in pieces], np.intp)
        self._sizes = np.array([piece[2] for piece in pieces], np.float64)
        depth = max((len(piece[3]) for piece in pieces), default=0)
        # The last factor is always 1, and pads the shorter pieces.
        padded = [[*piece[3], *[-1] * depth][:depth] for piece in pieces]
        self._changed = np.array(padded, np.intp).T
        self.work = WORK_PER_VALUE * len(pieces) * (1 + depth)
        """About how many multiplications `effects` takes."""

    @np.errstate(all="ignore")
    def effects(self, game: Game, label: int) -> Floats:
        """Each player's effect on the score of the class `label`."""
        changes = self._changes(game.raw)
        pieces = self._sizes * self._slopes[label].take(self._columns)
        for factor in self._changed:
            pieces *= changes.take(factor)
        effects = np.bincount(self._features, pieces, game.n_players).astype(np.float64)
        for index in game.bags:
            _, values, of_vector = self.of_bag(game, index, label)
            if index == game.sparse:
                effects[len(game.raw) :] = values
            else:
                effects[index] = values.sum() + of_vector
        return effects

    def of_bag(self, game: Game, index: int, label: int) -> tuple[NDArray[np.int32], Floats, float]:
        """The terms of one feature's bag that the row uses, their effects, and its vector's."""
        (vector, terms), slopes = self._pipeline.bag_columns(index), self._slopes[label]
        bag = self._pipeline.preprocessor.bag_blocks[index].transform(game.bags[index])
        of_vector = bag.dense[0] @ slopes[vector : vector + bag.dense.shape[1]]
        return bag.indices, bag.data * slopes[terms + bag.indices], float(of_vector)

    def _changes(self, raw: Floats) -> Floats:
        """Each factor's change. With pairs, then those from their first and second features alone.

        A pair's own change is what remains, which counts only when both are present.
        """
        changes = self._factors(raw) - self._typical
        if self._is_pair.any():
            mixed = (raw, self._typical_row), (self._typical_row, raw)
            first, second = (self._is_pair * (self._factors(*m) - self._typical) for m in mixed)
            changes = np.concatenate((changes - first - second, first, second))
        changes[-1] = 1
        return changes

    def _factors(self, raw: Floats, seconds: Floats | None = None) -> Floats:
        if (basis := self._pipeline.basis) is None:
            return np.append(self._pipeline.preprocessor.transform(raw[None]), 1.0)
        inputs = basis.inputs.transform(raw[None], None if seconds is None else seconds[None])
        return basis.terms.ramps(inputs)[:, 0]

    def _pieces(self) -> Iterator[tuple[int, int, float, tuple[int, ...]]]:
        """For each feature of each piece: the feature, the column, its share and the changes."""
        basis, typical = self._pipeline.basis, self._typical.tolist()
        if basis is None:
            sources = self._pipeline.preprocessor.sources()
            terms, weights = [[column] for column in range(len(sources))], [1.0] * len(sources)
        else:
            of_inputs = basis.inputs.sources()
            sources = [of_inputs[column] for column in basis.terms.columns]
            terms = [[f for f in term if f < len(sources)] for term in basis.terms.terms.T.tolist()]
            weights = basis.terms.weights.tolist()
        # The parts that add up to each factor, as a multiplier, its changes and their features.
        parts: list[list[tuple[float, tuple[int, ...], tuple[int, ...]]]] = []
        for factor, own in enumerate(sources):
            needs = [own, own[:1], own[1:]] if self._is_pair[factor] else [own]
            parts.append([(1.0, (factor + i * len(typical),), n) for i, n in enumerate(needs)])
            parts[-1] += [(typical[factor], (), ())] if typical[factor] else []
        for column, (factors, weight) in enumerate(zip(terms, weights, strict=True)):
            for piece in product(*(parts[factor] for factor in factors)):
                sizes, changes, needed = zip(*piece, strict=True)
                features, size, changed = set(chain(*needed)), prod(sizes), tuple(chain(*changes))
                for feature in sorted(features):
                    yield feature, column, weight * size / len(features), changed
