"""The units of search work. A task can be pickled, and gives the same scores wherever it runs."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from separatrix.models.arrays import Indices
from separatrix.models.errors import ModelError
from separatrix.models.evaluation.outcome import Outcome, pooled, to_outcome
from separatrix.models.features.preprocessor import Preprocessor
from separatrix.models.features.samples import Samples
from separatrix.models.learning.learner import Chain
from separatrix.models.learning.params import Params, row_weights
from separatrix.models.parallel.threads import one_blas_thread
from separatrix.models.parallel.workers import process_map_unordered
from separatrix.models.pipeline import LEARNERS, Pipeline, represent, represent_rows
from separatrix.models.progress import Progress, ProgressCallback, no_progress
from separatrix.models.sparse_matrix import Matrix
from separatrix.models.splits import Split
from separatrix.models.tuning.goal import Goal
from separatrix.models.tuning.space import Candidate

_ROWS_IN_A_TASK = 4000
_CELLS_IN_A_TASK = 1_000_000
_ROWS_TO_FIT_ALONE = 1500
_SCORED_AT_ONCE = 4000

Key = tuple[int, Candidate]
"""A split's number, and a candidate."""


@dataclass(frozen=True)
class Task:
    """Candidates of one algorithm, on splits that are small enough to be fitted side by side."""

    goal: Goal
    splits: Mapping[int, Split]
    fits: Mapping[Key, Params]
    spare: Mapping[int, Indices] = field(default_factory=dict)
    """For each split, training rows that its sample left out, on which to calibrate."""
    is_final: bool = False
    """Whether the fits are those of finalists, whose models are kept."""
    shared: Preprocessor | None = None
    """For fits on rules that are to be merged, in place of one for each split."""


@dataclass(frozen=True)
class Result:
    outcome: Outcome | None
    pipeline: Pipeline | None = None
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
    goal: Goal,
    splits: Mapping[int, Split],
    fits: Mapping[Key, Params],
    width: int,
    spare: Mapping[int, Indices] | None = None,
) -> list[Task]:
    """Group small fits, which then advance in lockstep. Large ones get tasks of their own."""
    rows = max(len(split.train) for split in splits.values())
    together = math.ceil(min(_ROWS_IN_A_TASK, _CELLS_IN_A_TASK / width) / rows)
    groups: dict[tuple[str, bool, float, int], dict[Key, Params]] = {}
    for (index, candidate), params in fits.items():
        # The slowest go first: rules, and narrow kernels.
        name, is_quick = candidate.algorithm, candidate.basis != "rules"
        group_key = name, is_quick, 0.0, index // together if is_quick else index
        if LEARNERS[name].cost_exponent > 1 and rows >= _ROWS_TO_FIT_ALONE:
            group_key = name, is_quick, -(candidate.gamma or 0), index
        groups.setdefault(group_key, {})[index, candidate] = params
    return [
        Task(
            goal,
            {index: splits[index] for index, _ in group},
            group,
            {index: spare[index] for index, _ in group} if spare else {},
        )
        for _, group in sorted(groups.items())
    ]


class _Fold:
    """A split's training side in one basis, which is learned from that side alone."""

    def __init__(self, samples: Samples, task: Task, key: Key, progress: Progress) -> None:
        (index, candidate), goal, params = key, task.goal, task.fits[key]
        training = samples.take(task.splits[index].train)
        self.preprocessor = (candidate.basis == "rules" and task.shared) or Preprocessor.fit(
            training, goal.scaling, LEARNERS[params.algorithm].text_weight
        )
        self.basis, chain = represent(
            candidate.basis, self.preprocessor, training, params, goal.splitter, progress, index
        )
        self.chain = replace(chain, is_averaged=task.is_final)
        if index in task.spare:
            spare = samples.take(task.spare[index])
            weights = row_weights(spare.y, samples.classes, params.class_weight, spare.weights)
            self.chain = replace(self.chain, held_out=(self.transform(spare), spare.y, weights))

    def transform(self, rows: Samples) -> Matrix:
        return represent_rows(self.preprocessor, self.basis, rows.raw, rows.bags)


def _run_together(samples: Samples, task: Task, progress: Progress) -> dict[Key, Result]:
    folds: dict[tuple[int, str], _Fold] = {}
    paths: dict[Key, list[Key]] = {}
    for key in sorted(task.fits, key=lambda key: key[1].C):
        index, candidate = key
        if (index, candidate.basis) not in folds:
            progress(0)
            folds[index, candidate.basis] = _Fold(samples, task, key, progress.part(0, 0))
        paths.setdefault((index, replace(candidate, C=0)), []).append(key)
    goal = task.goal
    given = goal.params[next(iter(task.fits.values())).algorithm]
    learner = LEARNERS[given.algorithm]
    chains: list[Chain[Any]] = [
        replace(folds[index, path.basis].chain, params=[task.fits[key] for key in keys])
        for (index, path), keys in paths.items()
    ]
    output = "probabilities" if task.is_final else goal.output
    fitted = learner.fit_paths(chains, len(samples.classes), output, progress)

    results = {}
    for ((index, path), keys), models in zip(paths.items(), fitted, strict=True):
        fold, test, parts = folds[index, path.basis], task.splits[index].test, []
        for first in range(0, len(test), _SCORED_AT_ONCE):
            progress(1)
            rows = samples.take(test[first : first + _SCORED_AT_ONCE])
            classified = learner.classify_path(models, fold.transform(rows))
            parts.append([to_outcome(answers, rows, goal.cutoff) for answers in classified])
        for key, model, *outcomes in zip(keys, models, *parts, strict=True):
            if task.is_final:
                pipeline = Pipeline(fold.preprocessor, model, basis=fold.basis)
                results[key] = Result(pooled(outcomes), pipeline)
            elif model.converged or task.fits[key] == given or "max_iter" in given.model_fields_set:
                results[key] = Result(pooled(outcomes))
            else:
                results[key] = Result(None, failure="it converges too slowly")
    return results
