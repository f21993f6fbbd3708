"""From a request to what the mathematics is asked to do, refusing what cannot work."""

from pydantic import ValidationError

from app.jobs.request import TrainRequest
from models.base.messages import invalid_options, listed, quoted
from models.base.params import Params, row_weights
from models.errors import InvalidInputError, ModelError
from models.features.matching import label_matcher
from models.features.samples import Samples
from models.pipeline.pipeline import PARAMS, Algorithm, Cutoff
from models.tuning.goal import Goal


def params_by_algorithm(request: TrainRequest) -> dict[Algorithm, Params]:
    """Where the algorithm is open, a parameter that only one of them has settles it."""
    given = {"random_state": request.seed} | request.params
    weights = request.class_weight
    if weights is not None and given.setdefault("class_weight", weights) != weights:
        message = "class_weight is given twice, with different values"
        raise InvalidInputError.at(["class_weight"], message)
    allowed = [name for name in PARAMS if request.algorithm in (name, "auto", None)]
    unknown = {name: len(given.keys() - PARAMS[name].model_fields.keys()) for name in allowed}
    fitting = [name for name in allowed if unknown[name] == min(unknown.values())]
    try:
        return {name: PARAMS[name].model_validate(given) for name in fitting}
    except ValidationError as error:
        known = dict.fromkeys(field for name in fitting for field in PARAMS[name].model_fields)
        raise invalid_options(error, known, ["params"]) from None


def goal_of(request: TrainRequest, samples: Samples, time_limit: float) -> Goal:
    if isinstance(request.class_weight, dict) and "class_weight" not in request.params:
        matcher = label_matcher(samples.classes)
        found = {key: matcher.find(key) for key in request.class_weight}
        weights = {
            key if index is None else str(samples.classes[index]): request.class_weight[key]
            for key, index in found.items()
        }
        request = request.model_copy(update={"class_weight": weights})
    params, metric = params_by_algorithm(request), request.metric or "accuracy"
    for candidate in params.values():
        try:
            row_weights(samples.y, samples.classes, candidate.class_weight)
        except ModelError as error:
            raise InvalidInputError.at(["class_weight"], str(error)) from None
        votes_only = not candidate.gives_probabilities
        if votes_only and (request.threshold is not None or metric in ("roc_auc", "log_loss")):
            needer = f"metric={metric}" if request.threshold is None else "threshold"
            message = f"{needer} needs probabilities; leave params.probability on"
            raise InvalidInputError.at(["params", "probability"], message)
    return Goal(
        params=params,
        tune=request.algorithm == "auto" if request.tune is None else request.tune,
        metric=metric,
        tune_seconds=request.tune_seconds,
        time_limit=time_limit,
        scaling=request.scaling,
        cutoff=_cutoff(request, samples),
        test_size=request.test_size,
        seed=request.seed,
    )


def _cutoff(request: TrainRequest, samples: Samples) -> Cutoff | None:
    classes = samples.classes
    if len(classes) > 2:
        for option in ("positive", "threshold"):
            if getattr(request, option) is not None:
                message = f"{option} is for two classes, and the target has {len(classes)}"
                raise InvalidInputError.at([option], message)
        return None
    if request.positive is None:
        first, second = samples.class_counts()
        return Cutoff(int(second <= first), request.threshold)
    positive = label_matcher(classes).find(str(request.positive))
    if positive is None:
        message = f"positive: {quoted(request.positive)} is not a class; they are {listed(classes)}"
        raise InvalidInputError.at(["positive"], message)
    return Cutoff(positive, request.threshold)
