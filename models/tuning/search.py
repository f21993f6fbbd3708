"""The defaults, then three rounds on growing samples: a coarse grid, finer steps, and a final.

The samples and the candidates depend only on the data and the seed. The clock can end the search,
or rule out a winner that there is no time to fit, and the `Choice` then says so.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from separatrix.models.basis.inputs import dense_width
from separatrix.models.evaluation.leaderboard import LeaderboardEntry
from separatrix.models.features.samples import Samples
from separatrix.models.learning.params import Params, row_weights
from separatrix.models.messages import Notice
from separatrix.models.pipeline import LEARNERS, Algorithm, Configuration
from separatrix.models.progress import Progress, ProgressCallback
from separatrix.models.splits import Split, Validation, stratified_sample
from separatrix.models.tuning.goal import Goal
from separatrix.models.tuning.halving import SuccessiveHalving, Trial
from separatrix.models.tuning.inner_splits import InnerSplits, inner_splits
from separatrix.models.tuning.space import SearchSpace
from separatrix.models.tuning.tasks import Key, Result, RunTasks, Task, make_tasks

ROUNDS = 3
GROWTH = 3
MIN_ROWS = 250
MIN_ROWS_PER_CLASS = 10
MAX_CELLS = 4_000_000
# The sizes of the samples suit this budget, and grow with a longer one.
USUAL_SECONDS = 20
# An SVM's last fit has this many times its usual rows when it must stand beside softmax's rules.
FINAL_GROWTH = 4
CALIBRATION_ROWS = 1000
MIN_CALIBRATION_ROWS_PER_CLASS = 10
# Beyond this, fitting an SVM to every row costs too much for a small part in a blend.
MAX_BLEND_ROWS = 50_000


@dataclass(frozen=True)
class Choice:
    """The result of a search."""

    recipe: Configuration
    """What to fit on all the rows."""
    blind_recipes: list[Configuration]
    """For each validation split, what the search picks without seeing its test rows."""
    leaderboard: list[LeaderboardEntry] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)


class _OutOfTimeError(Exception):
    pass


def choose(
    samples: Samples, goal: Goal, validation: Validation, progress: ProgressCallback, run: RunTasks
) -> Choice:
    """Search the goal's algorithms and parameters by successive halving.

    Each split of `validation` gets a search of its own, which never sees its test rows. `run`
    carries out the fits, as `run_here` does. `progress` receives the fraction done.
    """
    started = time.monotonic()
    budget = min(goal.tune_seconds, goal.time_limit / 2)
    space = SearchSpace(samples, goal)
    if len(space.coarse() + space.late()) == 1:
        recipe = space.recipe(space.defaults[0])
        return Choice(recipe, [recipe] * len(validation.splits))

    def check_time(fraction: float) -> None:
        spent = time.monotonic() - started
        if spent >= budget:
            raise _OutOfTimeError
        progress(max(fraction, spent / budget))

    for params in goal.params.values():
        # An unknown class in class_weight should fail the training, not each candidate.
        row_weights(samples.y[:1], samples.classes, params.class_weight)
    inner = inner_splits(samples.y, validation, goal.seed, goal.splitter)
    searches = [SuccessiveHalving(space, view, goal, samples.classes) for view in inner.views]
    causes = []
    try:
        _Rounds(samples, goal, space, inner, searches, run).run_all(
            Progress.of(check_time, throttle=False)
        )
    except _OutOfTimeError:
        limit = "tune_seconds" if budget == goal.tune_seconds else "time_limit"
        causes.append(f"the search was stopped after {budget:.3g} s; raise {limit} to finish it")

    seconds_left = goal.time_limit - (time.monotonic() - started)
    fitted_rows = [len(samples), *(len(split.train) for split in validation.splits)]
    best_without_limit = [search.winner() for search in searches]
    for search in searches:
        for candidate, trial in list(search.trials.items()):
            seconds = _seconds_to_finish(space.params(candidate), trial, goal, fitted_rows)
            if seconds > seconds_left and not trial.note:
                note = f"fitting it would take about {seconds:,.0f} s, which passes the time limit"
                search.drop(candidate, note)
    winners = [search.winner() for search in searches]
    if winners != best_without_limit:
        causes.append("the best candidate was too slow to fit on all the rows; raise time_limit")

    # The members share a preprocessor, but would each weigh a text in their own way.
    may_blend = goal.may_blend and len(samples) <= MAX_BLEND_ROWS and not space.is_sparse
    members = [search.members(may_blend) for search in searches]
    recipes = [
        replace(
            space.recipe(first), weight=weight, partner=space.recipe(rest[0][0]) if rest else None
        )
        for (first, weight), *rest in members
    ]
    warnings = [Notice(code="search_cut_short", message=", and ".join(causes))] if causes else []
    blind_recipes = (recipes * len(validation.splits))[: len(validation.splits)]
    return Choice(recipes[-1], blind_recipes, searches[-1].leaderboard(members[-1]), warnings)


@dataclass(frozen=True)
class _Rounds:
    samples: Samples
    goal: Goal
    space: SearchSpace
    inner: InnerSplits
    searches: list[SuccessiveHalving]
    run: RunTasks

    def run_all(self, progress: Progress) -> None:
        if not self.inner.splits:
            return
        sizes = {name: self._sizes(name) for name in self.goal.params}
        # A short table has the same rows in every round, and no fit is made twice.
        known: dict[tuple[Algorithm, int], dict[Key, Result]] = {}
        count = 1 + ROUNDS if self._has_later_rounds else 1
        for number in range(count):
            size = {name: sizes[name][max(0, number - 1)] for name in sizes}
            results = {name: known.setdefault((name, size[name]), {}) for name in size}
            required = dict.fromkeys(key for search in self.searches for key in search.required())
            missing = {
                name: [k for k in required if k[1].algorithm == name and k not in results[name]]
                for name in sorted(size)
            }
            tasks = [
                task for name in missing for task in self._tasks(name, missing[name], size[name])
            ]
            try:
                for finished in self.run(self.samples, tasks, progress.step(number, count)):
                    for key, result in finished.items():
                        results[key[1].algorithm][key] = result
            finally:
                for name in size:
                    # Part of a later round would rank candidates by their sample size.
                    if number <= 1 or all(key in results[name] for key in missing[name]):
                        for search in self.searches:
                            search.record(name, results[name], size[name])
            for search in self.searches:
                search.advance(number)

    @property
    def _has_later_rounds(self) -> bool:
        return self.goal.tune or self.goal.basis == "auto"

    @property
    def _width(self) -> int:
        """About how many values an encoded row has."""
        return (
            dense_width(self.samples.features)
            + sum(b.size for b in self.samples.bags.values()) // len(self.samples)
            or 1
        )

    def _sizes(self, algorithm: Algorithm) -> list[int]:
        """The training rows of one of the algorithm's fits in each round."""
        slowest = max(self.goal.params, key=lambda name: LEARNERS[name].cost_exponent)
        least = max(MIN_ROWS, MIN_ROWS_PER_CLASS * len(self.samples.classes))
        longest = max(len(split.train) for split in self.inner.splits)
        last = min(longest, max(least, self._affordable(slowest)))
        if self.samples.bags:
            # The best C for a vocabulary depends on the rows, so a small sample would mislead.
            return [min(longest, max(least, self._affordable(algorithm)))] * ROUNDS
        if not self._has_later_rounds:
            return [last]
        sizes = [min(last, max(least, last // GROWTH**left)) for left in reversed(range(ROUNDS))]
        if any(candidate.algorithm == algorithm for candidate in self.space.late()):
            most = min(longest, max(least, self._affordable(algorithm)))
            return [sizes[1], most, most]
        if self.goal.basis == "auto":
            # Fewer candidates are left in each round, so each can have more rows.
            return [sizes[1], last, min(longest, FINAL_GROWTH * last)]
        return sizes

    def _affordable(self, algorithm: Algorithm) -> int:
        learner, repeats = LEARNERS[algorithm], float(len(self.inner.splits))
        if self.goal.output == "probabilities":
            repeats *= learner.calibration_cost
        # Only a longer budget changes the samples. A shorter one ends the search sooner.
        scale = max(1, self.goal.tune_seconds / USUAL_SECONDS)
        rows = learner.max_search_rows * (scale / repeats) ** (1 / learner.cost_exponent)
        return int(min(rows, MAX_CELLS * min(scale, GROWTH) / self._width))

    def _tasks(self, algorithm: Algorithm, keys: Sequence[Key], size: int) -> list[Task]:
        y, seed, n_classes = self.samples.y, self.goal.seed, len(self.samples.classes)
        splits, spare = {}, {}
        for index, split in enumerate(self.inner.splits):
            splits[index] = Split(stratified_sample(y, split.train, size, seed), split.test)
            rest = np.setdiff1d(split.train, splits[index].train, assume_unique=True)
            spare[index] = stratified_sample(y, rest, CALIBRATION_ROWS, seed)
        rarest = min(np.bincount(y[rows], minlength=n_classes).min() for rows in spare.values())
        calibrates = (
            LEARNERS[algorithm].calibration_cost > 1 and self.goal.output == "probabilities"
        )
        # Spare rows may share a group or a time with the fitted ones.
        has_spare = (
            calibrates and self.goal.splitter.is_random and rarest >= MIN_CALIBRATION_ROWS_PER_CLASS
        )
        fits = {key: self.space.params(key[1]) for key in keys}
        return make_tasks(self.goal, splits, fits, self._width, spare if has_spare else None)


def _seconds_to_finish(params: Params, trial: Trial, goal: Goal, fitted_rows: list[int]) -> float:
    """An estimate for validation and the final fit, from what a fit in the search took."""
    learner = LEARNERS[params.algorithm]
    growth = sum((rows / trial.rows) ** learner.cost_exponent for rows in fitted_rows)
    if params.gives_probabilities and goal.output != "probabilities":
        growth *= learner.calibration_cost
    return trial.seconds * float(growth)
