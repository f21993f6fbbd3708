"""From labelled rows and a goal to a fitted model and its held-out score."""

import numpy as np

from ..artifact.card import Card
from ..artifact.format import Artifact
from ..base.arrays import Floats
from ..base.progress import Progress
from ..base.records import Notice
from ..base.splits import Validation, choose_validation
from ..evaluation.diagnostics import check_params, check_score, check_table
from ..evaluation.importance import permutation_importance
from ..evaluation.metrics import Metrics, Outcome, measure, pooled
from ..evaluation.scoring import outcome_of
from ..features.profile import profile_features
from ..features.samples import Samples
from ..parallel.threads import one_blas_thread
from ..pipeline.pipeline import Pipeline, fit_pipeline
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
    validation = choose_validation(samples.y, goal.seed, goal.test_size)
    searches = goal.tune or len(goal.params) > 1
    costs = {"checking": 0.3, "tuning": 4.0 * searches, "validating": 0.7 * len(validation.splits)}
    phases = (progress or Progress()).phases(costs | {"fitting": 1, "explaining": 0.3})

    phases["checking"](0)
    warnings = check_table(samples, goal.seed, phases["checking"])
    choice = choose(samples, goal, validation, phases["tuning"], run)
    metrics, validated = _validate(samples, choice, validation, phases["validating"])
    recipe, cutoff = choice.recipe, goal.cutoff
    pipeline = fit_pipeline(samples, recipe, phases["fitting"])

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
        classes=samples.classes,
        positive=samples.classes[cutoff.positive] if cutoff else None,
        threshold=cutoff.threshold if cutoff else None,
        features=profile_features(samples),
        rows=len(samples),
        class_counts=samples.class_counts().tolist(),
        seed=goal.seed,
        converged=pipeline.classifier.converged,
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
    samples: Samples, choice: Choice, validation: Validation, progress: Progress
) -> tuple[Metrics, list[Pipeline]]:
    splits, method = validation.splits, validation.method
    pipelines, outcomes, train_accuracy = [], [], None
    for done, (split, recipe) in enumerate(zip(splits, choice.blind_recipes, strict=True)):
        training = samples.take(split.train)
        step = progress.step(done, len(splits))
        pipelines.append(pipeline := fit_pipeline(training, recipe, step))
        outcomes.append(_outcome_in_parts(pipeline, samples.take(split.test), step))
        if len(splits) == 1:
            train_accuracy = _outcome_in_parts(pipeline, training, step).score("accuracy")
    if choice.leaderboard and len(splits) > 1:
        method = f"nested {method}"
    metrics = measure(pooled(outcomes), samples.classes, method)
    return metrics.model_copy(update={"train_accuracy": train_accuracy}), pipelines


def _outcome_in_parts(pipeline: Pipeline, samples: Samples, progress: Progress) -> Outcome:
    """A large SVM takes seconds to score a table, which is too long to go without a report."""
    outcomes = []
    for rows in np.array_split(np.arange(len(samples)), 1 + len(samples) // _ROWS_AT_ONCE):
        progress(1)
        outcomes.append(outcome_of(pipeline, samples.take(rows)))
    return pooled(outcomes)


def _check_convergence(served: Pipeline, validated: list[Pipeline]) -> list[Notice]:
    if all(pipeline.classifier.converged for pipeline in (served, *validated)):
        return []
    where = " in a validation fold" if served.classifier.converged else ""
    message = (
        f"the solver stopped short of the optimum{where}; "
        "raise max_iter, lower C, or use scaling=standard"
    )
    return [Notice(code="not_converged", message=message)]


def _downsampled(curve: Floats) -> list[float]:
    points = np.linspace(0, len(curve) - 1, min(len(curve), LOSS_CURVE_POINTS)).round()
    return [float(loss) for loss in curve[points.astype(np.intp)]]
