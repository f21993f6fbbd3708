"""Three rounds on growing samples: a coarse grid, finer steps neighbours its best, and a final.

The samples and the candidates depend only on the data and the seed. The clock can end the search,
or rule out a winner that there is no time to fit, and the `Choice` then says so.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..base.params import Params, row_weights
from ..base.progress import Progress, ProgressCallback
from ..base.records import Notice
from ..base.splits import Split, Validation, stratified_sample
from ..features.category import MOST_CATEGORIES
from ..features.samples import Samples
from ..pipeline.pipeline import LEARNERS, Recipe
from .goal import Goal
from .halving import LeaderboardEntry, SuccessiveHalving, Trial
from .inner_splits import InnerSplits, inner_splits
from .space import SearchSpace
from .tasks import Key, Result, RunTasks, Task, make_tasks

ROUNDS = 3
GROWTH = 3
MIN_ROWS = 250
MIN_ROWS_PER_CLASS = 10
MAX_CELLS = 4_000_000


@dataclass(frozen=True)
class Choice:
    """The result of a search."""

    recipe: Recipe
    """What to fit on all the rows."""
    blind_recipes: list[Recipe]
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
    if len(space.coarse()) == 1:
        recipe = Recipe(space.params(space.defaults[0]), goal.scaling, goal.cutoff)
        return Choice(recipe, [recipe] * len(validation.splits))

    def check_time(fraction: float) -> None:
        spent = time.monotonic() - started
        if spent >= budget:
            raise _OutOfTimeError
        progress(max(fraction, spent / budget))

    for params in goal.params.values():
        # An unknown class in class_weight should fail the training, not each candidate.
        row_weights(samples.y[:1], samples.classes, params.class_weight)
    inner = inner_splits(samples.y, validation, goal.seed)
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

    recipes = [Recipe(space.params(winner), goal.scaling, goal.cutoff) for winner in winners]
    warnings = [Notice(code="search_cut_short", message=", and ".join(causes))] if causes else []
    blind_recipes = recipes[: len(validation.splits)]
    return Choice(recipes[-1], blind_recipes, searches[-1].leaderboard(), warnings)


@dataclass(frozen=True)
class _Rounds:
    samples: Samples
    goal: Goal
    space: SearchSpace
    inner: InnerSplits
    searches: list[SuccessiveHalving]
    run: RunTasks

    def run_all(self, progress: Progress) -> None:
        sizes = self._sizes() if self.inner.splits else []
        # A short table has the same rows in every round, and no fit is made twice.
        known: dict[int, dict[Key, Result]] = {size: {} for size in sizes}
        for number, size in enumerate(sizes):
            results = known[size]
            required = dict.fromkeys(key for search in self.searches for key in search.required())
            tasks = self._tasks([key for key in required if key not in results], size)
            step = progress.step(number, len(sizes))
            try:
                for finished in self.run(self.samples, tasks, step):
                    results |= finished
            except _OutOfTimeError:
                # An unfinished later round would compare scores from different sample sizes.
                if number == 0:
                    self._record(results, size)
                raise
            self._record(results, size)
            for search in self.searches:
                search.advance(refine=number == 0)

    def _record(self, results: dict[Key, Result], size: int) -> None:
        for search in self.searches:
            search.record(results, size)

    @property
    def _width(self) -> int:
        """About how many columns the encoded rows have."""
        return sum(min(len(f.categories), MOST_CATEGORIES) or 1 for f in self.samples.features)

    def _sizes(self) -> list[int]:
        """The training rows of a fit in each round."""
        splits, learners = self.inner.splits, [LEARNERS[name] for name in self.goal.params]
        slowest = max(learners, key=lambda learner: learner.cost_exponent)
        repeats = len(splits)
        if self.goal.output == "probabilities":
            repeats *= slowest.calibration_cost
        affordable = slowest.max_search_rows / repeats ** (1 / slowest.cost_exponent)
        least = max(MIN_ROWS, MIN_ROWS_PER_CLASS * len(self.samples.classes))
        most = max(least, int(min(affordable, MAX_CELLS / self._width)))
        last = min(most, max(len(split.train) for split in splits))
        rounds = ROUNDS if self.goal.tune else 1
        return [min(last, max(least, last // GROWTH**left)) for left in reversed(range(rounds))]

    def _tasks(self, keys: Sequence[Key], size: int) -> list[Task]:
        y, seed = self.samples.y, self.goal.seed
        splits = {
            index: Split(stratified_sample(y, split.train, size, seed), split.test)
            for index, split in enumerate(self.inner.splits)
        }
        fits = {key: self.space.params(key[1]) for key in keys}
        return make_tasks(self.goal, splits, fits, self._width)


def _seconds_to_finish(params: Params, trial: Trial, goal: Goal, fitted_rows: list[int]) -> float:
    """An estimate for validation and the final fit, from what a fit in the search took."""
    learner = LEARNERS[params.algorithm]
    growth = sum((rows / trial.rows) ** learner.cost_exponent for rows in fitted_rows)
    if params.gives_probabilities and goal.output != "probabilities":
        growth *= learner.calibration_cost
    return trial.seconds * float(growth)
