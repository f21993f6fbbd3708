"""The candidates: a coarse grid of C and gamma, and the finer steps around any point."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..base.splits import stratified_sample
from ..errors import ModelError
from ..features.preprocessor import Preprocessor
from ..features.samples import Samples
from ..pipeline.pipeline import Algorithm, AnyParams
from ..svm import SVMParams, gamma_of
from .goal import Goal

COARSE_C: dict[Algorithm, list[float]] = {
    "softmax": [4.0**power for power in range(-3, 4)],
    "svm": [4.0**power for power in range(-1, 4)],
}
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


class Space:
    def __init__(self, samples: Samples, goal: Goal) -> None:
        self._goal = goal
        self.defaults = [Candidate(name, goal.params[name].C) for name in sorted(goal.params)]
        svm = goal.params.get("svm")
        self._central_gamma = None
        if isinstance(svm, SVMParams) and svm.kernel != "linear" and self._is_open("svm", "gamma"):
            self._central_gamma = _central_gamma(samples, goal, svm)

    def params(self, candidate: Candidate) -> AnyParams:
        gamma = {} if candidate.gamma is None else {"gamma": candidate.gamma}
        return self._goal.params[candidate.algorithm].model_copy(update={"C": candidate.C, **gamma})

    def coarse(self) -> list[Candidate]:
        grid = []
        for default in self.defaults:
            name = default.algorithm
            gammas: list[float | None] = [None]
            if name == "svm" and self._central_gamma:
                gammas = [self._central_gamma * multiple for multiple in COARSE_GAMMA]
            costs = COARSE_C[name] if self._is_open(name, "C") else [default.C]
            grid += [Candidate(name, C, gamma) for gamma in gammas for C in costs]
        return list(dict.fromkeys(self.defaults + grid))

    def around(self, centre: Candidate) -> list[Candidate]:
        """A fine step each way, which may lead off the coarse grid."""
        steps, near = (1 / FINE_STEP, FINE_STEP), []
        if self._is_open(centre.algorithm, "C"):
            near += [replace(centre, C=centre.C * step) for step in steps]
        if centre.algorithm == "svm" and self._central_gamma:
            gamma = centre.gamma or self._central_gamma
            near += [replace(centre, gamma=gamma * step) for step in steps]
        return near

    def oddness(self, candidate: Candidate) -> float:
        """Doublings away from the defaults. It settles equal scores."""
        distance = abs(math.log2(candidate.C)) if self._is_open(candidate.algorithm, "C") else 0
        if candidate.gamma and self._central_gamma:
            distance += 0.5 + abs(math.log2(candidate.gamma / self._central_gamma))
        return distance

    def _is_open(self, algorithm: Algorithm, field: str) -> bool:
        return self._goal.tune and field not in self._goal.params[algorithm].model_fields_set


def _central_gamma(samples: Samples, goal: Goal, params: SVMParams) -> float | None:
    rows = stratified_sample(samples.y, np.arange(len(samples)), _ROWS_FOR_GAMMA, goal.seed)
    sample = samples.take(rows)
    try:
        with np.errstate(all="ignore"):
            gamma = gamma_of(Preprocessor.fit(sample, goal.scaling).transform(sample.raw), params)
    except ModelError:
        return None  # The default candidate meets the same error, and the leaderboard tells of it.
    return math.ldexp(1, min(round(math.log2(gamma)), 1000))
