"""Scoring a configuration on held-out rows, by the split that flatters it least."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from separatrix.models.arrays import Indices
from separatrix.models.errors import ModelError
from separatrix.models.evaluation.intervals import score_interval
from separatrix.models.evaluation.outcome import Outcome, as_loss, outcome_of, pooled
from separatrix.models.features.samples import Samples
from separatrix.models.fields import Metric
from separatrix.models.messages import Notice, WarningCode, setting
from separatrix.models.parallel.threads import one_blas_thread
from separatrix.models.parallel.workers import process_map
from separatrix.models.pipeline import Configuration, Pipeline, fit_pipeline
from separatrix.models.progress import Progress, ProgressCallback
from separatrix.models.splits import Split, Splitter, Validation, choose_validation
from separatrix.models.training.keys import COPIES, Keys, SplitKey, splitter_of
from separatrix.models.tuning.goal import Goal

# A smaller fall in the score does not matter, however sure it is.
MIN_FALL = 0.03
_ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class HeldOut:
    """A way to hold rows out, the answers for those rows, and the models that gave them."""

    validation: Validation
    splitter: Splitter
    outcome: Outcome
    pipelines: list[Pipeline]
    found_key: SplitKey | None = None
    """The column that it splits by though no option said so."""


def validate(
    samples: Samples,
    folds: list[tuple[Split, Configuration]],
    splitter: Splitter,
    progress: Progress,
) -> tuple[Outcome, list[Pipeline]]:
    """The answers for each split's test rows, in order, and the models that gave them."""
    work = partial(_validate_fold, samples, splitter)
    if all(configuration.basis == "none" for _, configuration in folds):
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
    (split, configuration), progress = fold, Progress.of(progress)
    # A worker has one thread, and with more the rounding would depend on where a fold ran.
    with one_blas_thread():
        pipeline = fit_pipeline(samples.take(split.train), configuration, progress, splitter)
        return pipeline, outcome_in_parts(pipeline, samples.take(split.test), progress)


def outcome_after(
    samples: Samples,
    configuration: Configuration,
    splitter: Splitter,
    held_out: Indices,
    chosen: Indices,
    count: int,
) -> tuple[Indices, Outcome]:
    """The latest `count` of the chosen held-out rows, and their outcome from a fit up to them."""
    assert splitter.times is not None
    # A whole file may bear one date, and then a random part of it stands for its earlier rows.
    chosen = np.random.default_rng(0).permutation(chosen)
    chosen = np.sort(chosen[np.argsort(splitter.times[held_out[chosen]], kind="stable")][-count:])
    test = held_out[chosen]
    earlier = np.flatnonzero(splitter.times <= splitter.times[test].min())
    split = Split(np.setdiff1d(earlier, test), test)
    return chosen, _validate_fold(samples, splitter, (split, configuration), Progress())[1]


def outcome_in_parts(pipeline: Pipeline, samples: Samples, progress: Progress) -> Outcome:
    """A large SVM takes seconds to score a table, which is too long to go without a report."""
    outcomes = []
    for rows in np.array_split(np.arange(len(samples)), 1 + len(samples) // _ROWS_AT_ONCE):
        progress(1)
        outcomes.append(outcome_of(pipeline, samples.take(rows)))
    return pooled(outcomes)


def hardest_split(
    samples: Samples,
    goal: Goal,
    configuration: Configuration,
    usual: HeldOut,
    suspects: Keys,
    progress: Progress,
) -> tuple[HeldOut, list[Notice]]:
    """The score to report: `usual`, unless a split by one of `suspects` gives a clearly lower one.

    The warnings name the group, and the time, under which the score falls most, and any copies.
    """
    has_auc = len(samples.classes) == 2 and usual.outcome.score("roc_auc") is not None
    metric: Metric = "roc_auc" if has_auc else "accuracy"
    # The latest rows by such a date have a narrow range of it, which alone lowers the ROC AUC.
    ages = {f.name for f in samples.features if f.date_format and f.date_format.trend}
    falls: list[tuple[float, SplitKey, HeldOut]] = []
    for done, (key, values) in enumerate(suspects.items()):
        if key == COPIES and not _can_flatter(values.astype(np.intp), usual.outcome):
            continue
        splitter = splitter_of({key: values}, goal.splitter)
        try:
            validation = choose_validation(samples.y, goal.seed, goal.test_size, splitter)
            folds = [(split, configuration) for split in validation.splits]
            outcome, fitted = validate(samples, folds, splitter, progress.step(done, len(suspects)))
        except ModelError:
            continue  # The table cannot be split by this column.
        judges: list[Metric] = [metric, "log_loss"] if key.column in ages else [metric]
        if all(_is_clearly_worse(outcome, usual.outcome, judge) for judge in judges):
            held_out = HeldOut(validation, splitter, outcome, fitted, key)
            falls.append((outcome.score(metric) or 0, key, held_out))
    falls.sort(key=lambda fall: (not fall[1].is_sure, fall[0]))
    reported = falls[0][2] if falls and falls[0][1].is_sure else usual
    title = "ROC AUC" if has_auc else metric
    before = f"its {title} is {usual.outcome.score(metric):.3f}"
    warnings: dict[str, Notice] = {}
    for score, key, held_out in falls:
        warnings.setdefault(key.option, _fall_notice(key, before, score, held_out is reported))
    return reported, list(warnings.values())


def _fall_notice(key: SplitKey, before: str, score: float, is_reported: bool) -> Notice:
    option, name, _ = key
    outcome = ", so the scores are those of such rows" if is_reported else ""
    if key == COPIES:
        cause = (
            f"many rows are copies of another: {before} with copies among the training rows, but "
            f"{score:.3f} on rows that it has not seen{outcome}; remove the copies, and use "
            "weights if some rows are to count for more"
        )
        return Notice.of("repeated_rows", cause)
    rows = {"group": f"rows whose {name} it has not seen", "time": f"the latest rows by {name}"}
    cause = f"{before} on rows that are like the training rows, but {score:.3f} on {rows[option]}"
    remedies = [setting(option, name, "to train it for such rows")]
    if is_reported:
        remedies.append(setting("keep", [name], "if it will never meet them"))
    code: WarningCode = "needs_group" if option == "group" else "needs_time"
    return Notice.of(code, cause + outcome, *remedies, column=name)


def _can_flatter(copies: Indices, usual: Outcome) -> bool:
    """Whether copies could have raised the accuracy enough to matter, in the worst case."""
    single = np.mean(np.bincount(copies)[copies] == 1)
    return bool((1 - (usual.score("accuracy") or 0)) * (1 - single) >= MIN_FALL * single)


def _is_clearly_worse(outcome: Outcome, usual: Outcome, metric: Metric) -> bool:
    """Whether it is worse by enough to matter, and their intervals do not overlap."""
    after, before = outcome.score(metric), usual.score(metric)
    if after is None or before is None:
        return False
    if as_loss(after, metric) < as_loss(before, metric) + MIN_FALL:
        return False
    own, other = score_interval(outcome, metric), score_interval(usual, metric)
    return bool(own and other and (own[1] < other[0] or other[1] < own[0]))
