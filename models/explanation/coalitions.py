"""Shapley values of any model, from its scores for coalitions: all of them, or a sample."""

from collections.abc import Callable
from math import comb

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.explanation.game import Coalitions, Game
from separatrix.models.pipeline import Pipeline
from separatrix.models.progress import Progress

MAX_ENUMERATED_PLAYERS = 10
SAMPLED_COALITIONS = 2048
_CELLS_AT_ONCE = 2**19
_COALITIONS_AT_ONCE = 512

Worth = Callable[[int, Callable[[Indices], Coalitions]], Floats]
"""The scores of a number of coalitions, which the function makes from their positions."""


def effects_by_coalitions(
    pipeline: Pipeline, game: Game, label: int, progress: Progress
) -> tuple[Floats, bool]:
    """Each player's effect on the score of the class `label`, and whether that is exact."""
    active, effects = np.flatnonzero(game.active()), np.zeros(game.n_players)
    values = game.n_players + sum(bag.size for bag in game.bags.values())
    step = int(np.clip(_CELLS_AT_ONCE // values, 1, _COALITIONS_AT_ONCE))

    def worth(count: int, members: Callable[[Indices], Coalitions]) -> Floats:
        scores = np.empty(count)
        for first in range(0, count, step):
            progress()
            part = np.arange(first, min(first + step, count))
            coalitions = np.zeros((len(part), game.n_players), bool)
            coalitions[:, active] = members(part)
            scores[part] = pipeline.class_scores(*game.rows(coalitions))[:, label]
        return scores

    exact = len(active) <= MAX_ENUMERATED_PLAYERS
    effects[active] = (_enumerated if exact else _sampled)(len(active), worth)
    return effects, exact


def coalition_count(n: int) -> int:
    """How many coalitions are scored for `n` active players."""
    return 1 << n if n <= MAX_ENUMERATED_PLAYERS else 2 * _order_count(n) * (n + 1)


def _order_count(n: int) -> int:
    return max(1, SAMPLED_COALITIONS // n // 2)


def _enumerated(n: int, worth: Worth) -> Floats:
    """A coalition is a number, with a bit for each player."""
    numbers, bits = np.arange(2**n), 1 << np.arange(n)
    scores = worth(2**n, lambda part: part[:, None] & bits > 0)
    weights = np.array([1 / (n * comb(n - 1, size)) for size in range(n)])
    without = [numbers[numbers & bit == 0] for bit in bits]
    return np.array(
        [
            weights[np.bitwise_count(others)] @ (scores[others | bit] - scores[others])
            for bit, others in zip(bits, without, strict=True)
        ]
    )


def _sampled(n: int, worth: Worth) -> Floats:
    """The mean gain from each player's joining, over random orders and their reverses.

    The gains along any order add up to the whole. With its reverse, an order is exact for a model
    whose interactions are of two players at most.
    """
    random = np.random.default_rng(0)
    places = np.array([random.permutation(n) for _ in range(_order_count(n))])
    places = np.concatenate((places, n - 1 - places))
    scores = worth(
        len(places) * (n + 1), lambda part: places[part // (n + 1)] < part[:, None] % (n + 1)
    )
    gains = np.diff(scores.reshape(len(places), n + 1))
    return np.asarray(np.take_along_axis(gains, places, axis=1).mean(axis=0))
