"""The goal that a recipe sets for a table. What cannot work is refused here."""

import numpy as np
from pydantic import ValidationError

from separatrix.models.basis.inputs import obstacle_to_basis
from separatrix.models.errors import InvalidInputError, ModelError
from separatrix.models.features.matching import label_matcher
from separatrix.models.features.samples import Samples
from separatrix.models.learning.params import Params, row_weights
from separatrix.models.messages import setting
from separatrix.models.pipeline import LEARNERS, PARAMS, Algorithm, Cutoff
from separatrix.models.recipe import Recipe, ThresholdOptions
from separatrix.models.splits import RANDOM, Splitter, choose_validation
from separatrix.models.tuning.goal import Goal
from separatrix.models.wording import invalid_options, listed, quoted


def params_by_algorithm(options: Recipe) -> dict[Algorithm, Params]:
    """Where the algorithm is open, a parameter that only one of them has settles it."""
    given = {"random_state": options.seed} | options.params
    weights = options.class_weight
    if weights is not None and given.setdefault("class_weight", weights) != weights:
        message = "class_weight is given twice, with different values"
        raise InvalidInputError.at(["class_weight"], message)
    allowed = [name for name in PARAMS if options.algorithm in (name, "auto", None)]
    if options.basis not in (None, "auto", "none"):
        allowed = [name for name in allowed if options.basis in LEARNERS[name].bases]
        if not allowed:
            message = f"basis={options.basis} is not for algorithm={options.algorithm}"
            raise InvalidInputError.at(["basis"], message, setting("basis", "auto"))
    unknown = {name: len(given.keys() - PARAMS[name].model_fields.keys()) for name in allowed}
    fitting = [name for name in allowed if unknown[name] == min(unknown.values())]
    try:
        return {name: PARAMS[name].model_validate(given) for name in fitting}
    except ValidationError as error:
        known = dict.fromkeys(field for name in fitting for field in PARAMS[name].model_fields)
        raise invalid_options(error, known, ["params"]) from None


def goal_of(
    options: Recipe, samples: Samples, time_limit: float, splitter: Splitter = RANDOM
) -> Goal:
    rule = options.threshold_option()
    if not splitter.is_random:
        choose_validation(samples.y, options.seed, options.test_size, splitter)
    if isinstance(options.class_weight, dict) and "class_weight" not in options.params:
        matcher = label_matcher(samples.classes)
        found = {key: matcher.find(key) for key in options.class_weight}
        weights = {
            key if index is None else str(samples.classes[index]): options.class_weight[key]
            for key, index in found.items()
        }
        options = options.model_copy(update={"class_weight": weights})
    params, metric = params_by_algorithm(options), options.metric or "accuracy"
    for candidate in params.values():
        try:
            row_weights(samples.y, samples.classes, candidate.class_weight)
        except ModelError as error:
            raise InvalidInputError.at(["class_weight"], str(error)) from None
        votes_only = not candidate.gives_probabilities
        if votes_only and (rule or options.target_accuracy or metric in ("roc_auc", "log_loss")):
            needer = rule or ("target_accuracy" if options.target_accuracy else f"metric={metric}")
            message = f"{needer} needs probabilities; leave params.probability on"
            raise InvalidInputError.at(["params", "probability"], message)
    tune = options.algorithm == "auto" if options.tune is None else options.tune
    probable = all(candidate.gives_probabilities for candidate in params.values())
    basis = options.basis or ("auto" if tune else "none")
    if basis not in ("auto", "none") and (obstacle := obstacle_to_basis(samples)):
        raise InvalidInputError.at(["basis"], f"basis={basis} cannot be used: {obstacle}")
    is_sparse = any(feature.columns for feature in samples.features)
    return Goal(
        params=params,
        tune=tune,
        metric=metric,
        tune_seconds=options.tune_seconds,
        time_limit=time_limit,
        # Standardising blows up a column that few rows have.
        scaling=options.scaling or ("minmax" if tune and is_sparse else "standard"),
        keeps_scaling=options.scaling is not None,
        cutoff=_cutoff(options, samples),
        threshold_rule=None
        if rule in (None, "threshold")
        else ThresholdOptions(**options.model_dump(include={str(rule)})),
        splitter=splitter,
        test_size=options.test_size,
        all_folds=options.target_accuracy is not None,
        seed=options.seed,
        basis=basis,
        # Accuracy moves a row at a time, which is too coarse to choose by.
        rank_by="log_loss" if options.metric is None and probable else None,
    )


def _cutoff(options: Recipe, samples: Samples) -> Cutoff | None:
    classes = samples.classes
    if len(classes) > 2:
        for option in ("positive", *ThresholdOptions.model_fields):
            if getattr(options, option) is not None:
                message = f"{option} is for two classes, and the target has {len(classes)}"
                raise InvalidInputError.at([option], message)
        return None
    if options.positive is None:
        first, second = np.bincount(samples.y, samples.weights)
        return Cutoff(int(second <= first), options.threshold)
    positive = label_matcher(classes).find(str(options.positive))
    if positive is None:
        message = f"positive: {quoted(options.positive)} is not a class; they are {listed(classes)}"
        raise InvalidInputError.at(["positive"], message)
    return Cutoff(positive, options.threshold)
