"""The units of search work. A task can be pickled, and gives the same scores wherever it runs."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..base.arrays import Floats
from ..base.classifier import Classified
from ..base.params import row_weights
from ..base.progress import Progress, no_progress, portion
from ..base.splits import Split
from ..errors import ModelError
from ..evaluation.metrics import Outcome
from ..evaluation.scoring import judge
from ..features.preprocessor import Preprocessor
from ..features.samples import Samples
from ..parallel.threads import one_blas_thread
from ..parallel.workers import spread
from ..pipeline.pipeline import AnyClassifier, AnyParams
from ..softmax import SoftmaxModel, SoftmaxParams, fit_softmax
from ..svm import Chain, SVMModel, SVMParams, fit_chains
from .goal import Goal
from .space import Candidate

# Steps, not seconds, cut off a slow SVM, so that every machine drops the same ones.
_STEPS_PER_ROW = 30
_LEAST_STEPS = 5000
_LOOSE_TOL = 1e-2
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
    fits: Mapping[Key, AnyParams]


@dataclass(frozen=True)
class Result:
    outcome: Outcome | None
    seconds: float = 0
    """Its share of the task's time."""
    failure: str | None = None


RunTasks = Callable[[Samples, Sequence[Task], Progress], Iterator[dict[Key, Result]]]
"""Yields `run_task` of each task, in any order. It must call the `Progress` while it waits."""


def run_here(
    samples: Samples, tasks: Sequence[Task], progress: Progress
) -> Iterator[dict[Key, Result]]:
    """On this machine: in this process and, if the work lasts, in one for each spare core."""
    for _, results in spread(partial(run_task, samples), tasks, progress):
        yield results


def run_task(samples: Samples, task: Task, progress: Progress = no_progress) -> dict[Key, Result]:
    try:
        # These fits are too small to gain from threads, whose number would change the rounding.
        with one_blas_thread():
            return _run_together(samples, task, progress)
    except ModelError as error:
        if len(task.fits) == 1:
            return dict.fromkeys(task.fits, Result(None, failure=str(error)))
    # Only apart can the fits that fail be told from the rest.
    results: dict[Key, Result] = {}
    for done, (key, params) in enumerate(task.fits.items()):
        turn = portion(progress, done / len(task.fits), (done + 1) / len(task.fits))
        results |= run_task(samples, replace(task, fits={key: params}), turn)
    return results


def cut_into_tasks(
    goal: Goal, splits: Mapping[int, Split], fits: Mapping[Key, AnyParams], width: int
) -> list[Task]:
    """Small fits go together, to share their steps, and large ones apart, to share the cores."""
    rows = max(len(split.train) for split in splits.values())
    together = math.ceil(min(_ROWS_IN_A_TASK, _CELLS_IN_A_TASK / width) / rows)
    groups: dict[tuple[str, float, int], dict[Key, AnyParams]] = {}
    for (index, candidate), params in fits.items():
        place = candidate.algorithm, 0.0, index // together
        if candidate.algorithm == "svm" and rows >= _ROWS_TO_FIT_ALONE:
            # A narrow kernel is the slowest, and should not be left until last.
            place = candidate.algorithm, -(candidate.gamma or 0), index
        groups.setdefault(place, {})[index, candidate] = params
    return [
        Task(goal, {index: splits[index] for index, _ in group}, group)
        for _, group in sorted(groups.items())
    ]


def calibrates(goal: Goal) -> bool:
    """Whether the search must pay for an SVM's probabilities."""
    ranks_many = goal.metric == "roc_auc" and goal.cutoff is None
    return goal.metric == "log_loss" or ranks_many or goal.moves_threshold


class _Fold:
    """A split's rows, prepared from its training side alone."""

    def __init__(self, samples: Samples, split: Split, goal: Goal) -> None:
        training = samples.take(split.train)
        preprocessor = Preprocessor.fit(training, goal.scaling)
        self.X, self.y = preprocessor.transform(training.raw), training.y
        self.classes = samples.classes
        self.test = samples.take(split.test)
        self.X_test = preprocessor.transform(self.test.raw)


def _run_together(samples: Samples, task: Task, progress: Progress) -> dict[Key, Result]:
    folds = {}
    for index in sorted({index for index, _ in task.fits}):
        progress(0)
        folds[index] = _Fold(samples, task.splits[index], task.goal)
    chains: dict[tuple[int, float | None], list[Key]] = {}
    for index, candidate in sorted(task.fits, key=lambda key: key[1].C):
        chains.setdefault((index, candidate.gamma), []).append((index, candidate))

    started = time.monotonic()
    fit = _fit_svms if next(iter(task.fits))[1].algorithm == "svm" else _fit_softmaxes
    fitted = list(fit(task, folds, list(chains.values()), progress))
    seconds = (time.monotonic() - started) / len(task.fits)

    results = {}
    for keys, models in zip(chains.values(), fitted, strict=True):
        progress(1)
        fold = folds[keys[0][0]]
        for key, model, answers in zip(keys, models, _classify(models, fold.X_test), strict=True):
            params = task.fits[key]
            given = params == task.goal.params[key[1].algorithm]
            if model.converged or given or "max_iter" in params.model_fields_set:
                results[key] = Result(judge(answers, fold.test, task.goal.cutoff), seconds)
            else:
                results[key] = Result(None, failure="it converges too slowly")
    return results


def _classify(chain: Sequence[AnyClassifier], X: Floats) -> list[Classified]:
    if svms := [model for model in chain if isinstance(model, SVMModel)]:
        return SVMModel.classify_chain(svms, X)
    return [model.classify(X) for model in chain]


def _fit_softmaxes(
    task: Task, folds: dict[int, _Fold], chains: list[list[Key]], progress: Progress
) -> Iterator[Sequence[AnyClassifier]]:
    for done, keys in enumerate(chains):
        fold = folds[keys[0][0]]
        models: list[SoftmaxModel] = []
        turn = portion(progress, done / len(chains), done / len(chains))
        for key in keys:
            params = task.fits[key]
            assert isinstance(params, SoftmaxParams)
            weights = row_weights(fold.y, fold.classes, params.class_weight)
            # Gradient descent seldom ends at the optimum, so a head start would flatter it.
            start = models[-1] if models and params.solver != "gd" else None
            model = fit_softmax(
                fold.X, fold.y, len(fold.classes), params, weights, start=start, progress=turn
            )
            models.append(model)
        yield models


def _fit_svms(
    task: Task, folds: dict[int, _Fold], chains: list[list[Key]], progress: Progress
) -> Iterator[Sequence[AnyClassifier]]:
    goal, given = task.goal, task.goal.params["svm"]
    assert isinstance(given, SVMParams)
    steps = max(_LEAST_STEPS, _STEPS_PER_ROW * max(len(fold.y) for fold in folds.values()))
    thrift: dict[str, float] = {"max_iter": steps, "tol": _LOOSE_TOL}
    thrift = {name: value for name, value in thrift.items() if name not in given.model_fields_set}
    thrift["probability"] = given.probability and calibrates(goal)

    posed = []
    for keys in chains:
        fold = folds[keys[0][0]]
        params = [given.model_copy(update=dict(task.fits[key]) | thrift) for key in keys]
        weights = row_weights(fold.y, fold.classes, given.class_weight)
        posed.append(Chain(fold.X, fold.y, params, weights))
    fitted = fit_chains(posed, len(fold.classes), progress)
    ranked_only = goal.metric == "roc_auc" and given.probability and not calibrates(goal)
    for models in fitted:
        yield list(map(_ranking, models)) if ranked_only else models


def _ranking(model: SVMModel) -> SVMModel:
    """Two classes' ROC AUC is the same under any rising line, so none needs fitting."""
    return replace(model, calibration=np.array([[1.0], [0.0]]))
