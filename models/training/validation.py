"""Scoring a recipe on held-out rows, and noticing when another way to split scores it lower."""

from dataclasses import replace
from functools import partial

import numpy as np

from separatrix.models.arrays import Indices
from separatrix.models.errors import ModelError
from separatrix.models.evaluation.intervals import score_interval
from separatrix.models.evaluation.metrics import Metrics
from separatrix.models.evaluation.outcome import Metric, Outcome, pooled
from separatrix.models.evaluation.scoring import outcome_of
from separatrix.models.features.samples import Samples
from separatrix.models.messages import Notice
from separatrix.models.parallel.threads import one_blas_thread
from separatrix.models.parallel.workers import process_map
from separatrix.models.pipeline import Configuration, Pipeline, fit_pipeline
from separatrix.models.progress import Progress, ProgressCallback
from separatrix.models.splits import Split, Splitter, choose_validation
from separatrix.models.training.keys import Keys, splitter_with
from separatrix.models.tuning.goal import Goal

# A smaller fall in the score is not worth a warning, however sure it is.
MIN_FALL = 0.03
_ROWS_AT_ONCE = 2000


def validate(
    samples: Samples,
    folds: list[tuple[Split, Configuration]],
    splitter: Splitter,
    progress: Progress,
) -> tuple[Outcome, list[Pipeline]]:
    """The answers for each split's test rows, in order, and the models that gave them."""
    work = partial(_validate_fold, samples, splitter)
    if all(recipe.basis == "none" for _, recipe in folds):
        done = [work(fold, progress.step(i, len(folds))) for i, fold in enumerate(folds)]
    else:  # Learning a basis is mostly Python's own work, which threads cannot share.
        done = process_map(work, folds, progress)
    outcome = pooled([outcome for _, outcome in done])
    if splitter.groups is not None:
        rows = np.concatenate([split.test for split, _ in folds])
        outcome = replace(outcome, groups=splitter.groups[rows])
    return outcome, [pipeline for pipeline, _ in done]


def _validate_fold(
    samples: Samples,
    splitter: Splitter,
    fold: tuple[Split, Configuration],
    progress: ProgressCallback,
) -> tuple[Pipeline, Outcome]:
    (split, recipe), progress = fold, Progress.of(progress)
    # A worker has one thread, and with more the rounding would depend on where a fold ran.
    with one_blas_thread():
        pipeline = fit_pipeline(samples.take(split.train), recipe, progress, splitter)
        return pipeline, outcome_in_parts(pipeline, samples.take(split.test), progress)


def outcome_after(
    samples: Samples, recipe: Configuration, splitter: Splitter, held_out: Indices, chosen: Indices
) -> Outcome:
    """Of the chosen ones among the held-out rows, from a fit on every row before the first."""
    assert splitter.times is not None
    test = held_out[chosen]
    split = Split(np.flatnonzero(splitter.times < splitter.times[test].min()), test)
    return _validate_fold(samples, splitter, (split, recipe), Progress())[1]


def outcome_in_parts(pipeline: Pipeline, samples: Samples, progress: Progress) -> Outcome:
    """A large SVM takes seconds to score a table, which is too long to go without a report."""
    outcomes = []
    for rows in np.array_split(np.arange(len(samples)), 1 + len(samples) // _ROWS_AT_ONCE):
        progress(1)
        outcomes.append(outcome_of(pipeline, samples.take(rows)))
    return pooled(outcomes)


def check_other_splits(
    samples: Samples,
    goal: Goal,
    recipe: Configuration,
    reported: Metrics,
    suspects: Keys,
    progress: Progress,
) -> list[Notice]:
    """For groups, and for times, warn of the column under which the score falls most."""
    metric: Metric = "roc_auc" if reported.roc_auc and len(samples.classes) == 2 else "accuracy"
    before, falls = getattr(reported, metric), dict[str, tuple[float, str]]()
    for done, ((option, name), values) in enumerate(suspects.items()):
        splitter = splitter_with(goal.splitter, option, values)
        try:
            splits = choose_validation(samples.y, goal.seed, None, splitter).splits
            folds = [(split, recipe) for split in splits]
            outcome, _ = validate(samples, folds, splitter, progress.step(done, len(suspects)))
        except ModelError:
            continue  # The table cannot be split by this column.
        after, interval = outcome.score(metric), score_interval(outcome, metric)
        if (
            after is not None
            and interval
            and interval[1] < reported.intervals[metric][0]
            and after < before - MIN_FALL
        ):
            falls[option] = min(falls.get(option, (after, name)), (after, name))
    title = "ROC AUC" if metric == "roc_auc" else metric
    rows = {"group": "rows whose {} it has not seen", "time": "the latest rows by {}"}
    return [
        Notice(
            code=f"needs_{option}",
            message=f"its {title} is {before:.3f} as reported, but {after:.3f} on "
            f"{rows[option].format(name)}; if it will be used on such rows, send {option}={name}",
        )
        for option, (after, name) in falls.items()
    ]
