"""From labelled rows and a goal to a fitted model and its held-out score."""

from functools import partial

import numpy as np

from ..artifact.card import BlendMember, Card
from ..artifact.format import Artifact
from ..base.arrays import Floats
from ..base.progress import Progress, ProgressCallback
from ..base.records import Notice
from ..base.splits import Split, Splitter, Validation, choose_validation
from ..evaluation.diagnostics import check_params, check_score, check_table
from ..evaluation.importance import permutation_importance
from ..evaluation.metrics import Metrics, Outcome, measure, pooled
from ..evaluation.scoring import outcome_of
from ..features.profile import profile_features
from ..features.samples import Samples
from ..parallel import process_map
from ..parallel.threads import one_blas_thread
from ..pipeline.pipeline import Pipeline, Recipe, fit_pipeline
from ..tuning import Choice, RunTasks, choose, run_here
from ..tuning.goal import Goal

LOSS_CURVE_POINTS = 500
_ROWS_AT_ONCE = 2000


def train(
    samples: Samples, goal: Goal, progress: Progress | None = None, run: RunTasks = run_here
) -> Artifact:
    """Search for the best model, score it on held-out rows, and fit it on all the rows.

    `run` carries out the search's tasks, and by default does so on this machine.
    """
    validation = choose_validation(samples.y, goal.seed, goal.test_size, goal.splitter)
    searches = goal.tune or len(goal.params) > 1 or goal.basis == "auto"
    costs = {"checking": 0.3, "tuning": 4.0 * searches, "validating": 0.7 * len(validation.splits)}
    phases = (progress or Progress()).phases(costs | {"fitting": 1, "explaining": 0.3})

    phases["checking"](0)
    warnings = check_table(samples, goal.seed, phases["checking"], goal.splitter)
    choice = choose(samples, goal, validation, phases["tuning"], run)
    metrics, validated = _validate(samples, goal, choice, validation, phases["validating"])
    recipe, cutoff = choice.recipe, goal.cutoff
    pipeline = fit_pipeline(samples, recipe, phases["fitting"], goal.splitter)

    held_out = [(p, split.test) for p, split in zip(validated, validation.splits, strict=True)]
    explaining = phases["explaining"]
    # These products are small, so on a busy machine BLAS's threads would slow them down.
    with one_blas_thread():
        importance = permutation_importance(samples, held_out, goal.metric, goal.seed, explaining)
    favours_rare = recipe.params.class_weight is not None or goal.moves_threshold
    favours_rare |= goal.metric != "accuracy"
    warnings += choice.warnings
    warnings += _check_convergence(pipeline, validated)
    warnings += check_score(metrics, recipe.params, favours_rare=favours_rare)
    for params in goal.params.values():
        warnings += check_params(params)
    card = Card(
        algorithm=recipe.algorithm,
        params=recipe.params.model_dump(mode="json"),
        scaling=recipe.scaling,
        basis=recipe.basis,
        blend=_blend_members(recipe),
        classes=samples.classes,
        positive=samples.classes[cutoff.positive] if cutoff else None,
        threshold=cutoff.threshold if cutoff else None,
        features=profile_features(samples),
        rows=len(samples),
        class_counts=samples.class_counts().tolist(),
        seed=goal.seed,
        converged=pipeline.converged,
        loss_curve=_downsampled(pipeline.classifier.loss_curve),
        metric=goal.metric,
        metrics=metrics,
        leaderboard=choice.leaderboard,
        importance=importance,
        warnings=warnings,
    )
    explaining(1)
    return Artifact(card, pipeline)


def _validate(
    samples: Samples, goal: Goal, choice: Choice, validation: Validation, progress: Progress
) -> tuple[Metrics, list[Pipeline]]:
    splits, method = validation.splits, validation.method
    folds = list(zip(splits, choice.blind_recipes, strict=True))
    validate = partial(_validate_fold, samples, goal.splitter)
    if goal.basis == "none":
        done = [validate(fold, progress.step(i, len(folds))) for i, fold in enumerate(folds)]
    else:  # Learning a basis is mostly Python's own work, which threads cannot share.
        done = process_map(validate, folds, progress)
    pipelines, outcomes = [pipeline for pipeline, _ in done], [outcome for _, outcome in done]
    train_accuracy = None
    if len(splits) == 1:
        training = samples.take(splits[0].train)
        train_accuracy = _outcome_in_parts(pipelines[0], training, progress).score("accuracy")
    if choice.leaderboard and len(splits) > 1:
        method = f"nested {method}"
    metrics = measure(pooled(outcomes), samples.classes, method)
    return metrics.model_copy(update={"train_accuracy": train_accuracy}), pipelines


def _validate_fold(
    samples: Samples, splitter: Splitter, fold: tuple[Split, Recipe], progress: ProgressCallback
) -> tuple[Pipeline, Outcome]:
    (split, recipe), progress = fold, Progress.of(progress)
    pipeline = fit_pipeline(samples.take(split.train), recipe, progress, splitter)
    return pipeline, _outcome_in_parts(pipeline, samples.take(split.test), progress)


def _blend_members(recipe: Recipe) -> list[BlendMember]:
    if recipe.partner is None:
        return []
    return [
        BlendMember(
            algorithm=member.algorithm,
            params=member.params.model_dump(mode="json"),
            basis=member.basis,
            weight=weight,
        )
        for member, weight in (
            (recipe, recipe.weight),
            (recipe.partner, round(1 - recipe.weight, 2)),
        )
    ]


def _outcome_in_parts(pipeline: Pipeline, samples: Samples, progress: Progress) -> Outcome:
    """A large SVM takes seconds to score a table, which is too long to go without a report."""
    outcomes = []
    for rows in np.array_split(np.arange(len(samples)), 1 + len(samples) // _ROWS_AT_ONCE):
        progress(1)
        outcomes.append(outcome_of(pipeline, samples.take(rows)))
    return pooled(outcomes)


def _check_convergence(served: Pipeline, validated: list[Pipeline]) -> list[Notice]:
    if all(pipeline.converged for pipeline in (served, *validated)):
        return []
    where = " in a validation fold" if served.converged else ""
    message = (
        f"the solver stopped short of the optimum{where}; "
        "raise max_iter, lower C, or use scaling=standard"
    )
    return [Notice(code="not_converged", message=message)]


def _downsampled(curve: Floats) -> list[float]:
    points = np.linspace(0, len(curve) - 1, min(len(curve), LOSS_CURVE_POINTS)).round()
    return [float(loss) for loss in curve[points.astype(np.intp)]]
