"""The candidates: a coarse grid of basis, C and gamma, and finer steps around any point."""

import math
from dataclasses import dataclass, replace

import numpy as np

from separatrix.models.basis.inputs import obstacle_to_basis
from separatrix.models.errors import ModelError
from separatrix.models.features.preprocessor import Preprocessor
from separatrix.models.features.samples import Samples
from separatrix.models.learning.params import BasisName, Params
from separatrix.models.pipeline import LEARNERS, Algorithm, Configuration
from separatrix.models.splits import stratified_sample
from separatrix.models.tuning.goal import Goal

# As multiples of the power of two nearest to gamma="scale". The second grid is for a search that
# also compares bases.
COARSE_GAMMA = [4.0**power for power in range(-2, 2)]
BASIS_GAMMA = [0.25, 1.0]
FINE_STEP = 2.0
_ROWS_FOR_GAMMA = 500


@dataclass(frozen=True)
class Candidate:
    algorithm: Algorithm
    C: float
    gamma: float | None = None
    basis: BasisName = "none"
    kernel: str | None = None
    """None leaves it, like gamma, as the goal has it."""


class SearchSpace:
    def __init__(self, samples: Samples, goal: Goal) -> None:
        self._goal, self.n_rows = goal, len(samples)
        self.is_sparse, self._has_basis = bool(samples.bags), not obstacle_to_basis(samples)
        self.unfit = [
            Candidate(name, params.C)
            for name, params in goal.params.items()
            if len(goal.params) > 1
            and self.is_sparse
            and len(samples.classes) > LEARNERS[name].max_sparse_classes
        ]
        """The defaults of the algorithms that would be too slow to try."""
        basis: BasisName = "none" if goal.basis == "auto" else goal.basis
        self.defaults = [
            Candidate(name, goal.params[name].C, basis=basis, kernel=self._first_kernel(name))
            for name in sorted(goal.params.keys() - {each.algorithm for each in self.unfit})
        ]
        self._central_gamma = {
            name: _central_gamma(samples, goal, params)
            if self._is_tuned(name, "gamma") and not self.is_sparse
            else None
            for name, params in goal.params.items()
        }

    def params(self, candidate: Candidate) -> Params:
        changes = {"C": candidate.C, "gamma": candidate.gamma, "kernel": candidate.kernel}
        update = {name: value for name, value in changes.items() if value is not None}
        return self._goal.params[candidate.algorithm].model_copy(update=update)

    def recipe(self, candidate: Candidate) -> Configuration:
        goal = self._goal
        return Configuration(self.params(candidate), goal.scaling, goal.cutoff, candidate.basis)

    def coarse(self) -> list[Candidate]:
        """The candidates of the first round."""
        grid = []
        for default in self.defaults:
            name, variants = default.algorithm, self._variants(default)
            compares_bases = bool(variants) and not _joins_late(variants[0])
            costs = LEARNERS[name].basis_C if compares_bases else LEARNERS[name].coarse_C
            costs = LEARNERS[name].sparse_C if self.is_sparse else costs
            gammas = BASIS_GAMMA if compares_bases else COARSE_GAMMA
            for start in [default, *variants] if compares_bases else [default]:
                grid += self._grid(start, list(costs), [0.5] if start.kernel else gammas)
        return list(dict.fromkeys(self.defaults + grid))

    def late(self) -> list[Candidate]:
        """Those that join in the second round, on many rows: a small sample hides most rules."""
        return [
            candidate
            for default in self.defaults
            for start in filter(_joins_late, self._variants(default))
            for learner in [LEARNERS[start.algorithm]]
            for candidate in self._grid(
                start, list(learner.sparse_C if self.is_sparse else learner.basis_C), []
            )
        ]

    def neighbours(self, centre: Candidate) -> list[Candidate]:
        """A fine step each way, which may lead off the coarse grid."""
        steps, near = (1 / FINE_STEP, FINE_STEP), []
        if self._is_tuned(centre.algorithm, "C") and not self.is_sparse:
            near += [replace(centre, C=centre.C * step) for step in steps]
        if central := self._central(centre):
            gamma = centre.gamma or central
            near += [replace(centre, gamma=gamma * step) for step in steps]
        return near

    def distance_from_default(self, candidate: Candidate) -> float:
        """In doublings of C and gamma. It breaks ties between equal scores."""
        distance = abs(math.log2(candidate.C)) if self._is_tuned(candidate.algorithm, "C") else 0
        if candidate.gamma and (central := self._central(candidate)):
            distance += 0.5 + abs(math.log2(candidate.gamma / central))
        return distance

    def _first_kernel(self, name: Algorithm) -> str | None:
        is_free = self.is_sparse and self._goal.basis == "auto"
        return LEARNERS[name].sparse_kernel(self._goal.params[name]) if is_free else None

    def _variants(self, default: Candidate) -> list[Candidate]:
        goal, name = self._goal, default.algorithm
        if goal.basis != "auto" or not self._has_basis:
            return []
        variants = LEARNERS[name].variants(goal.params[name], self.n_rows)
        candidates = [replace(default, basis=basis, kernel=kernel) for basis, kernel in variants]
        # Rules come out the same under any scaling. Ramps would undo the one asked for.
        return [each for each in candidates if each.basis == "rules" or not goal.keeps_scaling]

    def _grid(self, start: Candidate, costs: list[float], gammas: list[float]) -> list[Candidate]:
        central = self._central(start)
        return [
            replace(start, C=C, gamma=gamma)
            for gamma in ([central * multiple for multiple in gammas] if central else [None])
            for C in (costs if self._is_tuned(start.algorithm, "C") else [start.C])
        ]

    def _central(self, candidate: Candidate) -> float | None:
        """The gamma that the grid is centred on. A learned basis is scaled to make it 1."""
        central = self._central_gamma[candidate.algorithm]
        return central if candidate.basis == "none" or central is None else 1.0

    def _is_tuned(self, algorithm: Algorithm, field: str) -> bool:
        params = self._goal.params[algorithm]
        return (
            self._goal.tune and field in type(params).model_fields.keys() - params.model_fields_set
        )


def _joins_late(candidate: Candidate) -> bool:
    return candidate.basis == "rules"


def _central_gamma(samples: Samples, goal: Goal, params: Params) -> float | None:
    rows = stratified_sample(samples.y, np.arange(len(samples)), _ROWS_FOR_GAMMA, goal.seed)
    sample = samples.take(rows)
    try:
        with np.errstate(all="ignore"):
            X = Preprocessor.fit(sample, goal.scaling).matrix(sample.raw, sample.bags)
            gamma = LEARNERS[params.algorithm].gamma(X, params)
    except ModelError:
        return None  # The default candidate fails in the same way, and the leaderboard says so.
    return gamma and math.ldexp(1, min(round(math.log2(gamma)), 1000))
