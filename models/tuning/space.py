"""The candidates, a grid of basis, C and gamma, and the rows that each may be fitted on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from separatrix.models.basis.inputs import dense_width, obstacle_to_basis
from separatrix.models.errors import ModelError
from separatrix.models.features.preprocessor import Preprocessor
from separatrix.models.features.samples import Samples
from separatrix.models.fields import BasisName
from separatrix.models.learning.params import Params
from separatrix.models.pipeline import LEARNERS, Algorithm, Configuration
from separatrix.models.splits import FOLDS, stratified_sample
from separatrix.models.tuning.goal import Goal

# As multiples of the power of two nearest to gamma="scale". The second grid is for a search that
# also compares bases.
COARSE_GAMMA = [4.0**power for power in range(-2, 2)]
BASIS_GAMMA = [0.25, 1.0]
FINE_STEP = 2.0
MIN_ROWS = 250
MIN_ROWS_PER_CLASS = 10
MAX_CELLS = 4_000_000
# A learner's `max_search_rows` is for about this many candidates.
USUAL_CANDIDATES = 12
# The most rows of a finalist's fit. With the hinge loss, an SVM of more classes can afford more.
RULES_ROWS = 40_000
SQUARED_ROWS, SQUARED_CLASSES = 5600, 12
HINGE_ROWS_PER_CLASS, HINGE_ROWS = 3000, 25_000
# The served SVM gets this many times a fold's rows, the same ratio as on a short table.
SERVED_GROWTH = FOLDS / (FOLDS - 1)
# A least-squares SVM depends little on its settings, so it has one gamma for each kernel.
SQUARED_C = [2.0, 16.0]
SQUARED_GAMMA = {None: 1.0, "laplacian": 0.5}
# Its targets are -1 and 1, and solving them more closely than this changes no score.
SQUARED_TOL = 0.03
_ROWS_FOR_GAMMA = 500


@dataclass(frozen=True)
class Candidate:
    algorithm: Algorithm
    C: float
    gamma: float | None = None
    basis: BasisName = "none"
    kernel: str | None = None
    loss: str | None = None
    """None leaves it, like gamma and the kernel, as the goal has it."""


Members = Sequence[tuple[Candidate, float]]
"""One candidate, or two with the heavier first, and the weights of their log-probabilities."""


class SearchSpace:
    """What a goal leaves open on a table.

    Attributes:
        defaults: Each algorithm as the goal has it.
        unfit: The defaults of the algorithms that would be too slow to try.
        live: The live version's members, as far as the goal allows them.
        candidates: All that are tried.
        width: About how many values an encoded row has.
    """

    def __init__(self, samples: Samples, goal: Goal) -> None:
        self.goal, self.classes, self._n_rows = goal, samples.classes, len(samples)
        self.is_sparse, self._has_basis = bool(samples.bags), not obstacle_to_basis(samples)
        stored_values = sum(bag.size for bag in samples.bags.values()) // len(samples)
        self.width = dense_width(samples.features) + stored_values or 1
        self.unfit = [
            Candidate(name, params.C)
            for name, params in goal.params.items()
            if len(goal.params) > 1
            and self.is_sparse
            and len(samples.classes) > LEARNERS[name].max_sparse_classes
        ]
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
        grid = [candidate for default in self.defaults for candidate in self._grid(default)]
        self.live = [found for configuration in goal.live if (found := self._like(configuration))]
        self.candidates = list(dict.fromkeys(self.defaults + grid + self.live))

    @property
    def averages(self) -> bool:
        """Whether the model may be a mean of several fits. Texts would make that too slow."""
        return self.goal.basis == "auto" and not self.is_sparse

    @property
    def may_blend(self) -> bool:
        return self.averages and self.goal.may_blend

    def params(self, candidate: Candidate) -> Params:
        changes = {name: getattr(candidate, name) for name in ("C", "gamma", "kernel", "loss")}
        update = {name: value for name, value in changes.items() if value is not None}
        update |= {"tol": SQUARED_TOL} if candidate.loss else {}
        return self.goal.params[candidate.algorithm].model_copy(update=update)

    def configuration(self, members: Members, *, is_served: bool = False) -> Configuration:
        """Only the model that is served is worth the cost of bagging."""
        (candidate, weight), *rest = members
        max_rows, is_rules = self.fold_rows(candidate), candidate.basis == "rules"
        return Configuration(
            self.params(candidate),
            self.goal.scaling,
            self.goal.cutoff,
            candidate.basis,
            self.configuration([(rest[0][0], 1.0)], is_served=is_served) if rest else None,
            weight,
            is_bagged=is_served and is_rules and self.averages,
            max_rows=max_rows
            and round(max_rows * (SERVED_GROWTH if is_served and not is_rules else 1)),
        )

    def screening_rows(self, candidate: Candidate, n_splits: int) -> int:
        """The most rows in each of its fits, so that the screening's work is bounded."""
        learner, repeats = LEARNERS[candidate.algorithm], float(n_splits)
        rivals = sum(each.algorithm == candidate.algorithm for each in self.candidates)
        repeats *= max(1, rivals / USUAL_CANDIDATES)
        if self.goal.output == "probabilities":
            # With the squared loss, calibrating costs little.
            repeats *= learner.calibration_cost ** (0.5 if candidate.loss else 1)
        rows = learner.max_search_rows / repeats ** (1 / learner.cost_exponent)
        least = max(MIN_ROWS, MIN_ROWS_PER_CLASS * len(self.classes))
        return max(least, int(min(rows, MAX_CELLS / self.width)))

    def fold_rows(self, candidate: Candidate) -> int | None:
        """The most rows of a finalist's fit, if there is a limit."""
        if candidate.basis == "rules" and self.averages:
            return RULES_ROWS
        if candidate.algorithm == "svm" and self.may_blend:
            by_classes = min(HINGE_ROWS_PER_CLASS * len(self.classes), HINGE_ROWS)
            return SQUARED_ROWS if candidate.loss else by_classes
        return None

    def neighbours(self, centre: Candidate) -> list[Candidate]:
        """A step in C each way, between the points of the grid or off its end."""
        steps = (1 / FINE_STEP, FINE_STEP) if self._is_tuned(centre.algorithm, "C") else ()
        return [replace(centre, C=centre.C * step) for step in steps]

    def distance_from_default(self, candidate: Candidate) -> float:
        """In doublings of C and gamma. It breaks ties between equal scores."""
        distance = abs(math.log2(candidate.C)) if self._is_tuned(candidate.algorithm, "C") else 0
        if candidate.gamma and (central := self._central(candidate)):
            distance += 0.5 + abs(math.log2(candidate.gamma / central))
        return distance

    def _first_kernel(self, name: Algorithm) -> str | None:
        is_free = self.is_sparse and self.goal.basis == "auto"
        return LEARNERS[name].sparse_kernel(self.goal.params[name]) if is_free else None

    def _starts(self, default: Candidate) -> list[Candidate]:
        """The default, and the same with each basis and kernel that it may have."""
        goal, name = self.goal, default.algorithm
        if goal.basis != "auto" or not self._has_basis:
            return [default]
        rows = min(self._n_rows, round(SERVED_GROWTH * (self.fold_rows(default) or self._n_rows)))
        variants = LEARNERS[name].variants(goal.params[name], rows)
        # Beside softmax, the squared loss blends better. But the hinge loss solves many pairs of
        # classes together, and so can afford more classes, and with those more rows.
        is_large = len(self.classes) > (3 if self._n_rows > 2 * SQUARED_ROWS else SQUARED_CLASSES)
        loss = "squared" if name == "svm" and self.may_blend and not is_large else None
        loss = loss if math.isfinite(default.C) else None
        starts = [replace(default, basis=b, kernel=kernel, loss=loss) for b, kernel in variants]
        # Rules come out the same under any scaling. Ramps would undo the one asked for.
        return [
            default,
            *(each for each in starts if each.basis == "rules" or not goal.keeps_scaling),
        ]

    def _grid(self, default: Candidate) -> list[Candidate]:
        learner, starts, grid = LEARNERS[default.algorithm], self._starts(default), []
        for start in starts:
            central = self._central(start)
            # Beside other bases, a kernel's grid is coarser, since it has gamma to try as well.
            is_coarser = len(starts) > 1 and (central or start.basis != "none")
            costs = learner.basis_C if is_coarser else learner.coarse_C
            costs = learner.sparse_C if self.is_sparse else costs
            multiples = [0.5] if start.kernel else BASIS_GAMMA if is_coarser else COARSE_GAMMA
            if start.loss:
                costs, multiples = SQUARED_C, [SQUARED_GAMMA[start.kernel]]
            elif any(each.loss for each in starts):
                multiples = [1.0]
            grid += [
                replace(start, C=C, gamma=gamma)
                for gamma in ([central * multiple for multiple in multiples] if central else [None])
                for C in (costs if self._is_tuned(start.algorithm, "C") else [start.C])
            ]
        return grid

    def _like(self, configuration: Configuration) -> Candidate | None:
        """The candidate with the same basis and kernel, and the same C and gamma if open."""
        name, given = configuration.algorithm, configuration.params.model_dump()
        for start in (s for d in self.defaults if d.algorithm == name for s in self._starts(d)):
            kernel = self.params(start).model_dump().get("kernel")
            if (start.basis, kernel) == (configuration.basis, given.get("kernel")):
                is_open = self._central(start) and not isinstance(given["gamma"], str)
                is_tuned = self._is_tuned(name, "C") and math.isfinite(given["C"])
                C = given["C"] if is_tuned else start.C
                loss = start.loss if given.get("loss") == start.loss else None
                return replace(start, C=C, gamma=given["gamma"] if is_open else None, loss=loss)
        return None

    def _central(self, candidate: Candidate) -> float | None:
        """The gamma that the grid is centred on. A learned basis is scaled to make it 1."""
        central = self._central_gamma[candidate.algorithm]
        return central if candidate.basis == "none" or central is None else 1.0

    def _is_tuned(self, algorithm: Algorithm, field: str) -> bool:
        params = self.goal.params[algorithm]
        return (
            self.goal.tune and field in type(params).model_fields.keys() - params.model_fields_set
        )


def _central_gamma(samples: Samples, goal: Goal, params: Params) -> float | None:
    rows = stratified_sample(samples.y, np.arange(len(samples)), _ROWS_FOR_GAMMA, goal.seed)
    sample = samples.take(rows)
    try:
        with np.errstate(all="ignore"):
            X = Preprocessor.fit(sample, goal.scaling).matrix(sample.raw, sample.bags)
            gamma = LEARNERS[params.algorithm].gamma(X, params, sample.weights)
    except ModelError:
        return None  # The default candidate fails in the same way, and the leaderboard says so.
    return gamma and math.ldexp(1, min(round(math.log2(gamma)), 1000))
