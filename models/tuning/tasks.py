"""The units of search work. A task can be pickled, and gives the same scores wherever it runs."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..base.learner import Chain
from ..base.params import Params, row_weights
from ..base.progress import Progress, ProgressCallback, no_progress
from ..base.splits import Split
from ..errors import ModelError
from ..evaluation.metrics import Outcome
from ..evaluation.scoring import to_outcome
from ..features.preprocessor import Preprocessor
from ..features.samples import Samples
from ..parallel import process_map_unordered
from ..parallel.threads import one_blas_thread
from ..pipeline.pipeline import LEARNERS
from .goal import Goal
from .space import Candidate

_ROWS_IN_A_TASK = 4000
_CELLS_IN_A_TASK = 1_000_000
_ROWS_TO_FIT_ALONE = 1500

Key = tuple[int, Candidate]
"""A split's number, and a candidate."""


@dataclass(frozen=True)
class Task:
    """Candidates of one algorithm, on splits that are small enough to be fitted side by side."""

    goal: Goal
    splits: Mapping[int, Split]
    fits: Mapping[Key, Params]


@dataclass(frozen=True)
class Result:
    outcome: Outcome | None
    seconds: float = 0
    """The task's time, divided by its number of fits."""
    failure: str | None = None


RunTasks = Callable[[Samples, Sequence[Task], Progress], Iterator[dict[Key, Result]]]
"""Yields `run_task` of each task, in any order. It must call the `Progress` while it waits."""


def run_here(
    samples: Samples, tasks: Sequence[Task], progress: ProgressCallback
) -> Iterator[dict[Key, Result]]:
    """Run a search's tasks in this process and, if they take long, in one for each spare core."""
    for _, results in process_map_unordered(
        partial(run_task, samples), tasks, Progress.of(progress)
    ):
        yield results


def run_task(
    samples: Samples, task: Task, progress: ProgressCallback = no_progress
) -> dict[Key, Result]:
    progress = Progress.of(progress)
    try:
        # These fits are too small to gain from threads, whose number would change the rounding.
        with one_blas_thread():
            return _run_together(samples, task, progress)
    except ModelError as error:
        if len(task.fits) == 1:
            return dict.fromkeys(task.fits, Result(None, failure=str(error)))
    # Run the fits one by one, to find out which of them fail.
    results: dict[Key, Result] = {}
    for done, (key, params) in enumerate(task.fits.items()):
        step = progress.step(done, len(task.fits))
        results |= run_task(samples, replace(task, fits={key: params}), step)
    return results


def make_tasks(
    goal: Goal, splits: Mapping[int, Split], fits: Mapping[Key, Params], width: int
) -> list[Task]:
    """Group small fits, which then advance in lockstep. Large ones get tasks of their own."""
    rows = max(len(split.train) for split in splits.values())
    together = math.ceil(min(_ROWS_IN_A_TASK, _CELLS_IN_A_TASK / width) / rows)
    groups: dict[tuple[str, float, int], dict[Key, Params]] = {}
    for (index, candidate), params in fits.items():
        group_key = candidate.algorithm, 0.0, index // together
        if LEARNERS[candidate.algorithm].cost_exponent > 1 and rows >= _ROWS_TO_FIT_ALONE:
            # A narrow kernel is the slowest, and should not be left until last.
            group_key = candidate.algorithm, -(candidate.gamma or 0), index
        groups.setdefault(group_key, {})[index, candidate] = params
    return [
        Task(goal, {index: splits[index] for index, _ in group}, group)
        for _, group in sorted(groups.items())
    ]


class _Fold:
    """A split's rows, prepared from its training side alone."""

    def __init__(self, samples: Samples, split: Split, goal: Goal) -> None:
        training = samples.take(split.train)
        preprocessor = Preprocessor.fit(training, goal.scaling)
        self.X, self.y = preprocessor.transform(training.raw), training.y
        self.test = samples.take(split.test)
        self.X_test = preprocessor.transform(self.test.raw)


def _run_together(samples: Samples, task: Task, progress: Progress) -> dict[Key, Result]:
    folds = {}
    for index in sorted({index for index, _ in task.fits}):
        progress(0)
        folds[index] = _Fold(samples, task.splits[index], task.goal)
    paths: dict[tuple[int, float | None], list[Key]] = {}
    for index, candidate in sorted(task.fits, key=lambda key: key[1].C):
        paths.setdefault((index, candidate.gamma), []).append((index, candidate))
    given = task.goal.params[next(iter(task.fits.values())).algorithm]
    learner, chains = LEARNERS[given.algorithm], []
    for (index, _), keys in paths.items():
        fold = folds[index]
        weights = row_weights(fold.y, samples.classes, given.class_weight)
        chains.append(Chain(fold.X, fold.y, [task.fits[key] for key in keys], weights))

    started = time.monotonic()
    fitted = learner.fit_paths(chains, len(samples.classes), task.goal.output, progress)
    seconds = (time.monotonic() - started) / len(task.fits)

    results = {}
    for ((index, _), keys), models in zip(paths.items(), fitted, strict=True):
        progress(1)
        fold = folds[index]
        classified = learner.classify_path(models, fold.X_test)
        for key, model, answers in zip(keys, models, classified, strict=True):
            if model.converged or task.fits[key] == given or "max_iter" in given.model_fields_set:
                results[key] = Result(to_outcome(answers, fold.test, task.goal.cutoff), seconds)
            else:
                results[key] = Result(None, failure="it converges too slowly")
    return results
