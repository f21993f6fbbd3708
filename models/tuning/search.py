"""The search: screen every candidate on samples, then fit the finalists on the validation's folds.

The candidates and their rows depend only on the data and the seed. A limit in seconds, if there is
one, can end the screening early, and a warning then says so.
"""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from separatrix.models.arrays import Indices
from separatrix.models.errors import ModelError
from separatrix.models.evaluation.leaderboard import LeaderboardEntry
from separatrix.models.evaluation.outcome import Outcome, pooled
from separatrix.models.features.preprocessor import Preprocessor
from separatrix.models.features.samples import Samples
from separatrix.models.learning.params import row_weights
from separatrix.models.messages import Notice, setting
from separatrix.models.pipeline import (
    LEARNERS,
    Algorithm,
    Configuration,
    Pipeline,
    bagged,
    fit_member,
    fit_pipeline,
)
from separatrix.models.progress import Progress
from separatrix.models.splits import Split, choose_validation, stratified_sample
from separatrix.models.tuning.goal import Goal
from separatrix.models.tuning.inner_splits import inner_splits
from separatrix.models.tuning.ranking import Ranking, Trial, blended
from separatrix.models.tuning.space import Candidate, Members, SearchSpace
from separatrix.models.tuning.tasks import Key, Result, RunTasks, Task, make_tasks

CALIBRATION_ROWS = 1000
MIN_CALIBRATION_ROWS_PER_CLASS = 10


class _OutOfTimeError(Exception):
    pass


@dataclass(frozen=True)
class _Fitted:
    result: Result
    rows: int


class Search:
    """Call `screen`, then `cross_validate` if it `has_finals`, and then `fit`.

    `run` carries out the fits, as `run_here` does.

    Attributes:
        validation: The splits that the reported score comes from.
    """

    def __init__(self, samples: Samples, goal: Goal, run: RunTasks) -> None:
        self._samples, self._goal, self._run = samples, goal, run
        self._space = space = SearchSpace(samples, goal)
        self.has_choice = len(space.candidates) > 1
        averages = self.has_choice and space.averages
        self.validation = choose_validation(
            samples.y,
            goal.seed,
            goal.test_size,
            goal.splitter,
            all_folds=averages or goal.all_folds,
        )
        self.has_finals = (
            averages and len(self.validation.splits) > 1 and goal.splitter.times is None
        )
        self.warnings: list[Notice] = []
        self._members: Members = [(space.defaults[0], 1.0)]
        self._blind: list[Members] = [self._members] * len(self.validation.splits)
        self._rankings: list[Ranking] = []
        self._finals: dict[Key, _Fitted] = {}

    @property
    def configuration(self) -> Configuration:
        """Of the model to serve."""
        return self._space.configuration(self._members, is_served=True)

    @property
    def fold_configuration(self) -> Configuration:
        """The same model as a fold would fit it, which is quicker."""
        return self._space.configuration(self._members)

    @property
    def blind_configurations(self) -> list[Configuration]:
        """For each validation split, what the screening picks without seeing its test rows."""
        return list(map(self._space.configuration, self._blind))

    def screen(self, progress: Progress) -> None:
        """Score every candidate on the inner splits, and choose for each validation split."""
        if not self.has_choice:
            return
        samples, goal, space = self._samples, self._goal, self._space
        for params in goal.params.values():
            # An unknown class in class_weight should fail the training, not each candidate.
            row_weights(samples.y[:1], samples.classes, params.class_weight)
        started, seconds = time.monotonic(), min(goal.tune_seconds or math.inf, goal.time_limit / 2)

        def check_time(fraction: float) -> None:
            if time.monotonic() - started >= seconds:
                raise _OutOfTimeError
            progress(fraction)

        inner = inner_splits(samples.y, self.validation, goal.seed, goal.splitter)
        sizes = {
            (index, candidate): space.screening_rows(candidate, len(inner.splits))
            for index in range(len(inner.splits))
            for candidate in space.candidates
        }
        fitted: dict[Key, _Fitted] = {}
        try:
            tasks = self._tasks(inner.splits, sizes)
            self._collect(tasks, fitted, Progress.of(check_time, throttle=False))
        except _OutOfTimeError:
            limit = "tune_seconds" if seconds == goal.tune_seconds else "time_limit"
            cause = f"the search was stopped after {seconds:.3g} s"
            remedy = setting(limit, math.ceil(4 * seconds), "or more to finish it")
            self.warnings.append(Notice.of("search_cut_short", cause, remedy))
            self.has_finals = False
        rankings = [self._ranking(space.candidates, fitted, view) for view in inner.views]
        self._rankings, self._members = rankings[-1:], rankings[-1].members
        self._blind = [each.members for each in rankings * len(self._blind)][: len(self._blind)]

    def cross_validate(self, progress: Progress) -> tuple[Outcome, list[Pipeline]]:
        """Fit the finalists on each fold, and let their held-out predictions choose the model.

        Returns the outcome to report, and each fold's model. Those are of the fold's blind choice.
        """
        space, folds, cutoff = self._space, self.validation.splits, self._goal.cutoff
        leaders = self._rankings[0].finalists()
        # Softmax's neighbours cost little, since each fit starts from the one before.
        near = [
            n for each in leaders if each.algorithm == "softmax" for n in space.neighbours(each)
        ]
        finalists = list(dict.fromkeys([*leaders, *near, *space.live]))
        sizes = {
            (index, candidate): space.fold_rows(candidate) or len(self._samples)
            for index, members in enumerate(self._blind)
            for candidate in [*finalists, *dict(members)]
        }
        # Fits can be merged only if they scale and number the columns alike. No label goes into it.
        shared = Preprocessor.fit(self._samples, self._goal.scaling)
        tasks = [replace(task, shared=shared, is_final=True) for task in self._tasks(folds, sizes)]
        self._collect(tasks, self._finals, progress)
        ranking = self._ranking(finalists, self._finals, dict.fromkeys(range(len(folds))))
        self._rankings.insert(0, ranking)
        self._members = ranking.members if ranking.best_first else self._members

        outcomes, pipelines = [], []
        for index, members in enumerate(self._blind):
            results = [self._finals[index, candidate].result for candidate, _ in members]
            if failures := [result.failure for result in results if result.failure]:
                raise ModelError(failures[0])
            weight, (first, *others) = members[0][1], [r.pipeline for r in results if r.pipeline]
            partner = next(iter(others), None)
            pipelines.append(replace(first, cutoff=cutoff, partner=partner, weight=weight))
            outcomes.append(blended([r.outcome for r in results if r.outcome], weight, cutoff))
        groups, rows = self._goal.splitter.groups, np.concatenate([fold.test for fold in folds])
        return replace(pooled(outcomes), groups=None if groups is None else groups[rows]), pipelines

    def fit(self, progress: Progress) -> Pipeline:
        """The model to serve. Softmax on rules is the mean of the folds' fits, if there are any."""
        samples, splitter = self._samples, self._goal.splitter
        if not self._finals:
            return fit_pipeline(samples, self.configuration, progress, splitter)
        members, shared = [], Preprocessor.fit(samples, self._goal.scaling)
        for done, (candidate, _) in enumerate(self._members):
            configuration = self._space.configuration([(candidate, 1.0)], is_served=True)
            keys = sorted((key for key in self._finals if key[1] == candidate), key=lambda k: k[0])
            fits = [fit for key in keys if (fit := self._finals[key].result.pipeline)]
            step = progress.step(done, len(self._members))
            step(0)
            if configuration.is_bagged and fits:
                members.append(bagged(fits, samples))
            else:
                members.append(fit_member(samples, configuration, shared, step, splitter))
        partner, weight = next(iter(members[1:]), None), self._members[0][1]
        return replace(members[0], cutoff=self._goal.cutoff, partner=partner, weight=weight)

    def leaderboard(self) -> list[LeaderboardEntry]:
        """The members, then the other finalists and the other candidates, the best first."""
        if not self.has_choice:
            return []
        too_slow = Trial(0, note="it is too slow on sparse features with this many classes")
        unscored = dict.fromkeys(self._space.defaults, Trial(0, note="it was not scored"))
        rest = Ranking(self._space, unscored | dict.fromkeys(self._space.unfit, too_slow))
        entries: dict[Candidate, LeaderboardEntry] = {}
        for ranking in [*self._rankings, rest]:
            for candidate in [*ranking.best_first, *ranking.trials]:
                if candidate not in entries:
                    entries[candidate] = ranking.entry(candidate, self._members)
        return [entries[each] for each in dict.fromkeys([*dict(self._members), *entries])]

    def _collect(self, tasks: list[Task], fitted: dict[Key, _Fitted], progress: Progress) -> None:
        """Fills `fitted` as results arrive, so that an interruption loses none."""
        rows = {key: len(task.splits[key[0]].train) for task in tasks for key in task.fits}
        for finished in self._run(self._samples, tasks, progress) if tasks else ():
            fitted |= {key: _Fitted(result, rows[key]) for key, result in finished.items()}

    def _ranking(
        self,
        candidates: Iterable[Candidate],
        fitted: Mapping[Key, _Fitted],
        view: Mapping[int, Indices | None],
    ) -> Ranking:
        """Of the candidates that were fitted on every split of the view."""
        trials = {}
        for candidate in candidates if view else ():
            own = [fitted[index, candidate] for index in view if (index, candidate) in fitted]
            if len(own) < len(view):
                continue
            rows = max(each.rows for each in own)
            if failures := [each.result.failure for each in own if each.result.failure]:
                trials[candidate] = Trial(rows, note=failures[0])
                continue
            outcomes = [each.result.outcome for each in own if each.result.outcome]
            parts = zip(outcomes, view.values(), strict=True)
            trials[candidate] = Trial(
                rows, pooled([o if v is None else o.take(v) for o, v in parts])
            )
        return Ranking(self._space, trials)

    def _tasks(self, splits: Sequence[Split], sizes: Mapping[Key, int]) -> list[Task]:
        """`sizes` has the fits to make, each with the most rows that it may have."""
        y, goal, tasks = self._samples.y, self._goal, []
        kinds: dict[tuple[Algorithm, bool, int], list[Key]] = {}
        for key, size in sizes.items():
            kinds.setdefault((key[1].algorithm, key[1].loss == "squared", size), []).append(key)
        for (algorithm, is_squared, size), keys in sorted(kinds.items()):
            sampled, spare = {}, {}
            for index, split in enumerate(splits):
                train = stratified_sample(y, split.train, size, goal.seed + index)
                rest = np.setdiff1d(split.train, train, assume_unique=True)
                sampled[index] = Split(train, split.test)
                spare[index] = stratified_sample(y, rest, CALIBRATION_ROWS, goal.seed)
            n_classes = len(self._samples.classes)
            rarest = min(np.bincount(y[rows], minlength=n_classes).min() for rows in spare.values())
            calibrates = not is_squared and LEARNERS[algorithm].calibration_cost > 1
            calibrates &= goal.output == "probabilities"
            # Spare rows may share a group or a time with the fitted ones.
            has_spare = (
                calibrates and goal.splitter.is_random and rarest >= MIN_CALIBRATION_ROWS_PER_CLASS
            )
            fits = {key: self._space.params(key[1]) for key in keys}
            tasks += make_tasks(
                goal, sampled, fits, self._space.width, spare if has_spare else None
            )
        return tasks
