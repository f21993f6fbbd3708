"""The candidates: a coarse grid of C and gamma, and the finer steps neighbours any point."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..base.params import Params
from ..base.splits import stratified_sample
from ..errors import ModelError
from ..features.preprocessor import Preprocessor
from ..features.samples import Samples
from ..pipeline.pipeline import LEARNERS, Algorithm
from .goal import Goal

# As multiples of the power of two nearest to gamma="scale".
COARSE_GAMMA = [4.0**power for power in range(-2, 2)]
FINE_STEP = 2.0
_ROWS_FOR_GAMMA = 500


@dataclass(frozen=True)
class Candidate:
    algorithm: Algorithm
    C: float
    gamma: float | None = None
    """None leaves it as the goal has it."""


class SearchSpace:
    def __init__(self, samples: Samples, goal: Goal) -> None:
        self._goal = goal
        self.defaults = [Candidate(name, goal.params[name].C) for name in sorted(goal.params)]
        self._central_gamma = {
            name: _central_gamma(samples, goal, params) if self._is_tuned(name, "gamma") else None
            for name, params in goal.params.items()
        }

    def params(self, candidate: Candidate) -> Params:
        gamma = {} if candidate.gamma is None else {"gamma": candidate.gamma}
        return self._goal.params[candidate.algorithm].model_copy(update={"C": candidate.C, **gamma})

    def coarse(self) -> list[Candidate]:
        grid = []
        for default in self.defaults:
            name = default.algorithm
            gammas: list[float | None] = [None]
            if central := self._central_gamma[name]:
                gammas = [central * multiple for multiple in COARSE_GAMMA]
            costs = LEARNERS[name].coarse_C if self._is_tuned(name, "C") else [default.C]
            grid += [Candidate(name, C, gamma) for gamma in gammas for C in costs]
        return list(dict.fromkeys(self.defaults + grid))

    def neighbours(self, centre: Candidate) -> list[Candidate]:
        """A fine step each way, which may lead off the coarse grid."""
        steps, near = (1 / FINE_STEP, FINE_STEP), []
        if self._is_tuned(centre.algorithm, "C"):
            near += [replace(centre, C=centre.C * step) for step in steps]
        if central := self._central_gamma[centre.algorithm]:
            gamma = centre.gamma or central
            near += [replace(centre, gamma=gamma * step) for step in steps]
        return near

    def distance_from_default(self, candidate: Candidate) -> float:
        """In doublings of C and gamma. It breaks ties between equal scores."""
        distance = abs(math.log2(candidate.C)) if self._is_tuned(candidate.algorithm, "C") else 0
        if candidate.gamma and (central := self._central_gamma[candidate.algorithm]):
            distance += 0.5 + abs(math.log2(candidate.gamma / central))
        return distance

    def _is_tuned(self, algorithm: Algorithm, field: str) -> bool:
        params = self._goal.params[algorithm]
        return (
            self._goal.tune and field in type(params).model_fields.keys() - params.model_fields_set
        )


def _central_gamma(samples: Samples, goal: Goal, params: Params) -> float | None:
    rows = stratified_sample(samples.y, np.arange(len(samples)), _ROWS_FOR_GAMMA, goal.seed)
    sample = samples.take(rows)
    try:
        with np.errstate(all="ignore"):
            X = Preprocessor.fit(sample, goal.scaling).transform(sample.raw)
            gamma = LEARNERS[params.algorithm].gamma(X, params)
    except ModelError:
        return None  # The default candidate fails in the same way, and the leaderboard says so.
    return gamma and math.ldexp(1, min(round(math.log2(gamma)), 1000))
