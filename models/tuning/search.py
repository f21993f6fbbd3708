"""Three rounds on growing samples: a coarse grid, finer steps around its best, and a final.

The samples and the entrants depend only on the data and the seed. The clock can end the search,
or rule out a winner that there is no time to fit, and the `Choice` then says so.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..base.params import row_weights
from ..base.progress import Progress, portion
from ..base.records import Notice
from ..base.splits import Split, Validation, stratified_sample
from ..features.preprocessor import MOST_CATEGORIES
from ..features.samples import Samples
from ..pipeline.pipeline import Algorithm, Recipe
from ..svm import SVMParams
from .contest import Contest, LeaderboardEntry, Standing
from .goal import Goal
from .layout import Layout, lay_out
from .space import Space
from .tasks import Key, Result, RunTasks, Task, calibrates, cut_into_tasks

ROUNDS = 3
GROWTH = 3
LEAST_ROWS = 250
LEAST_ROWS_PER_CLASS = 10
# Of a fit in the last round, if there is only one split.
MOST_ROWS: dict[Algorithm, int] = {"softmax": 50_000, "svm": 6000}
MOST_CELLS = 4_000_000
# A fit's time grows about as this power of its rows.
COST_EXPONENT: dict[Algorithm, int] = {"softmax": 1, "svm": 2}
CALIBRATION_COST = 4


@dataclass(frozen=True)
class Choice:
    recipe: Recipe
    blind_recipes: list[Recipe]
    """For each validation split, what the search picks without seeing its test rows."""
    leaderboard: list[LeaderboardEntry] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)


class _OutOfTimeError(Exception):
    pass


def choose(
    samples: Samples, goal: Goal, validation: Validation, progress: Progress, run: RunTasks
) -> Choice:
    started = time.monotonic()
    budget = min(goal.tune_seconds, goal.time_limit / 2)
    space = Space(samples, goal)
    if len(space.coarse()) == 1:
        recipe = Recipe(space.params(space.defaults[0]), goal.scaling, goal.cutoff)
        return Choice(recipe, [recipe] * len(validation.splits))

    def on_time(fraction: float) -> None:
        spent = time.monotonic() - started
        if spent >= budget:
            raise _OutOfTimeError
        progress(max(fraction, spent / budget))

    for params in goal.params.values():
        # An unknown class is the user's mistake, and no candidate's failure.
        row_weights(samples.y[:1], samples.classes, params.class_weight)
    layout = lay_out(samples.y, validation, goal.seed)
    contests = [Contest(space, view, goal, samples.classes) for view in layout.views]
    cuts = []
    try:
        _Rounds(samples, goal, space, layout, contests, run).play(on_time)
    except _OutOfTimeError:
        limit = "tune_seconds" if budget == goal.tune_seconds else "time_limit"
        cuts.append(f"the search was stopped after {budget:.3g} s; raise {limit} to finish it")

    seconds_left = goal.time_limit - (time.monotonic() - started)
    fitted_rows = [len(samples), *(len(split.train) for split in validation.splits)]
    unhurried = [contest.winner() for contest in contests]
    for contest in contests:
        for candidate, standing in list(contest.standings.items()):
            seconds = _seconds_to_finish(candidate.algorithm, standing, goal, fitted_rows)
            if seconds > seconds_left and not standing.note:
                note = f"fitting it would take about {seconds:,.0f} s, which passes the time limit"
                contest.drop(candidate, note)
    winners = [contest.winner() for contest in contests]
    if winners != unhurried:
        cuts.append("the best candidate was too slow to fit on all the rows; raise time_limit")

    recipes = [Recipe(space.params(winner), goal.scaling, goal.cutoff) for winner in winners]
    warnings = [Notice(code="search_cut_short", message=", and ".join(cuts))] if cuts else []
    blind_recipes = recipes[: len(validation.splits)]
    return Choice(recipes[-1], blind_recipes, contests[-1].leaderboard(), warnings)


@dataclass(frozen=True)
class _Rounds:
    samples: Samples
    goal: Goal
    space: Space
    layout: Layout
    contests: list[Contest]
    run: RunTasks

    def play(self, progress: Progress) -> None:
        sizes = self._sizes() if self.layout.splits else []
        # A short table has the same rows in every round, and no fit is made twice.
        known: dict[int, dict[Key, Result]] = {size: {} for size in sizes}
        for number, size in enumerate(sizes):
            results = known[size]
            wanted = dict.fromkeys(key for contest in self.contests for key in contest.wanted())
            tasks = self._tasks([key for key in wanted if key not in results], size)
            turn = portion(progress, number / len(sizes), (number + 1) / len(sizes))
            try:
                for finished in self.run(self.samples, tasks, turn):
                    results |= finished
            except _OutOfTimeError:
                # Part of a later round would pit scores on different rows against each other.
                if number == 0:
                    self._judge(results, size)
                raise
            self._judge(results, size)
            for contest in self.contests:
                contest.advance(refine=number == 0)

    def _judge(self, results: dict[Key, Result], size: int) -> None:
        for contest in self.contests:
            contest.judge(results, size)

    @property
    def _width(self) -> int:
        """About how many columns the encoded rows have."""
        return sum(min(len(f.categories), MOST_CATEGORIES) or 1 for f in self.samples.features)

    def _sizes(self) -> list[int]:
        """The training rows of a fit in each round."""
        splits, slowest = self.layout.splits, max(self.goal.params, key=COST_EXPONENT.__getitem__)
        repeats = len(splits) * (
            CALIBRATION_COST if slowest == "svm" and calibrates(self.goal) else 1
        )
        affordable = MOST_ROWS[slowest] / repeats ** (1 / COST_EXPONENT[slowest])
        least = max(LEAST_ROWS, LEAST_ROWS_PER_CLASS * len(self.samples.classes))
        most = max(least, int(min(affordable, MOST_CELLS / self._width)))
        last = min(most, max(len(split.train) for split in splits))
        rounds = ROUNDS if self.goal.tune else 1
        return [min(last, max(least, last // GROWTH**left)) for left in reversed(range(rounds))]

    def _tasks(self, keys: Sequence[Key], size: int) -> list[Task]:
        y, seed = self.samples.y, self.goal.seed
        splits = {
            index: Split(stratified_sample(y, split.train, size, seed), split.test)
            for index, split in enumerate(self.layout.splits)
        }
        fits = {key: self.space.params(key[1]) for key in keys}
        return cut_into_tasks(self.goal, splits, fits, self._width)


def _seconds_to_finish(
    algorithm: Algorithm, standing: Standing, goal: Goal, fitted_rows: list[int]
) -> float:
    """An estimate for validation and the final fit, from what a fit in the search took."""
    params = goal.params[algorithm]
    growth = sum((rows / standing.rows) ** COST_EXPONENT[algorithm] for rows in fitted_rows)
    if isinstance(params, SVMParams) and params.probability and not calibrates(goal):
        growth *= CALIBRATION_COST
    return standing.seconds * float(growth)
