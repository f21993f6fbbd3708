"""A version's recipe: the options that made it, apart from those about columns and releasing."""

import re
from typing import Any

from pydantic import ValidationError

from separatrix.app.jobs.request import RetrainRequest, TrainRequest
from separatrix.app.store.store import Store
from separatrix.models.columns.roles import COLUMN_LISTS
from separatrix.models.errors import InvalidInputError
from separatrix.models.evaluation.thresholds import ThresholdOptions
from separatrix.models.messages import Notice
from separatrix.models.pipeline import PARAMS
from separatrix.models.tables.options import ReadOptions
from separatrix.models.training.options import recipe_of
from separatrix.models.wording import invalid_options, quoted, suggestion
from separatrix.schemas.records import Dataset, Version

_NOT_REPEATED = ("name", "dataset", "revision", "promote", "wait")
# `/train` carries the first three over by itself, and the others do not define a model.
_NOT_WARNED_OF = ("algorithm", "metric", "missing_values", "params", "time_limit", "tune_seconds")
_THRESHOLDS = {*ThresholdOptions.model_fields}
_DETECTED_ENCODINGS = re.compile(r"utf|cp1252|ascii", re.IGNORECASE)

Recipe = dict[str, Any]


def recipe_for(request: TrainRequest, table: Dataset) -> Recipe:
    """What to record for a version that this request makes from this table."""
    left_out = (*_NOT_REPEATED, *ReadOptions.model_fields)
    given = recipe_of(request, TrainRequest)
    return {name: value for name, value in given.items() if name not in left_out} | _reading(table)


def recorded_recipe(version: Version, store: Store) -> Recipe:
    """For a version of format 1, what its job, or else its card and its table, still show."""
    origin = version.origin
    assert origin
    if origin.recipe is not None:
        return dict(origin.recipe)
    stored = store.datasets.trained_on(origin)
    reading = _reading(store.datasets.get(stored.name, stored.number)) if stored else {}
    if origin.missing_values:
        reading["missing_values"] = origin.missing_values
    if not (request := store.jobs.request_for(version.name, version.version)):
        return _from_card(version) | reading
    recipe = recipe_of(TrainRequest.model_validate(request, strict=False), TrainRequest)
    # Such a job holds these defaults as if they had been given.
    defaults = {"scaling": "standard", "metric": "accuracy"}
    given = {k: v for k, v in recipe.items() if k not in _NOT_REPEATED and v != defaults.get(k)}
    return reading | given


def _reading(table: Dataset) -> Recipe:
    if table.options is not None:
        return table.options
    # An older upload recorded what was used. Some of that is never guessed, or only with a warning.
    used, guessed = table.reading, {warning.code for warning in table.warnings}
    given = {name: used.get(name) for name in ("missing_values", "quote")}
    given["thousands"] = None if used.get("format") == "arff" else used.get("thousands")
    given["sheet"] = None if "sheet" in guessed else used.get("sheet")
    given["header"] = None if "no_header" in guessed or used.get("header") else used.get("header")
    if not _DETECTED_ENCODINGS.match(used.get("encoding", "utf")):
        given["encoding"] = used["encoding"]
    return {name: value for name, value in given.items() if value is not None}


def _from_card(version: Version) -> Recipe:
    assert version.origin
    defaults = PARAMS[version.algorithm](random_state=version.seed).model_dump(mode="json")
    params = {name: value for name, value in version.params.items() if value != defaults.get(name)}
    tried = [entry.params for entry in version.leaderboard if entry.algorithm == version.algorithm]
    tuned = {name for name in ("C", "gamma") if len({str(each.get(name)) for each in tried}) > 1}
    holdout = re.fullmatch(r"holdout of (\d+)%", version.metrics.method)
    recipe = {
        "algorithm": version.origin.algorithm,
        "class_weight": params.pop("class_weight", None),
        "params": {name: value for name, value in params.items() if name not in tuned} or None,
        "tune": None if bool(tuned) == (version.origin.algorithm == "auto") else bool(tuned),
        "metric": None if version.metric == "accuracy" else version.metric,
        "threshold": version.threshold,
        "test_size": min(max(int(holdout[1]), 1), 99) / 100 if holdout else None,
        "scaling": None if version.scaling == "standard" else version.scaling,
        "seed": version.seed or None,
    }
    return {name: value for name, value in recipe.items() if value is not None}


def repeating(
    version: Version, recipe: Recipe, request: RetrainRequest, has_file: bool
) -> TrainRequest:
    """The request for a retraining: the recipe, under whatever the caller gave."""
    given = request.model_dump(mode="json", exclude_unset=True, exclude={"version", "append"})
    cleared = {*(given.pop("clear", None) or ()), *(k for k, v in given.items() if v is None)}
    for name in sorted(cleared - RetrainRequest.model_fields.keys()):
        message = f"clear: {quoted(name)} is no option{suggestion(name, TrainRequest.model_fields)}"
        raise InvalidInputError.at(["clear"], message)
    # These are inherited unless they are given, and a lone comma names no column.
    given |= dict.fromkeys(cleared & {*COLUMN_LISTS, "group", "time"}, ",")
    dropped = cleared if has_file else cleared | {*ReadOptions.model_fields}
    if given.keys() & _THRESHOLDS:
        dropped |= _THRESHOLDS
    if "class_weight" in given.get("params", {}):
        dropped.add("class_weight")
    recipe = {name: value for name, value in recipe.items() if name not in dropped}
    params = dict(recipe.get("params", {}))
    if "class_weight" in {*given, *cleared}:
        params.pop("class_weight", None)
    if request.algorithm in PARAMS and request.algorithm != recipe.get("algorithm"):
        params = {k: v for k, v in params.items() if k in PARAMS[request.algorithm].model_fields}
        if recipe.get("basis") not in ("auto", "none"):
            recipe.pop("basis", None)
    # By default it is the rarer class, so another table could turn a threshold round.
    if version.positive is not None and "target" not in given and recipe.keys() & _THRESHOLDS:
        recipe.setdefault("positive", version.positive)
    promote = "unless_worse" if request.promote is None else request.promote
    merged = recipe | {"params": params} | given | {"name": version.name, "promote": promote}
    try:
        return TrainRequest.model_validate(merged, strict=False)
    except ValidationError as error:
        raise invalid_options(error, TrainRequest.model_fields) from None


def not_carried_over(version: Version, before: Recipe, now: Recipe) -> list[Notice]:
    """A warning for each setting of the version that a plain `/train` goes without."""
    if now.keys() & _THRESHOLDS:
        now = now | dict.fromkeys(_THRESHOLDS)
    before, now = ({**each, **each.get("params", {})} for each in (before, now))
    return [
        Notice(
            code="not_inherited",
            message=f"version {version.version} had {name}={value}; send it again to keep it, or "
            f"use POST /models/{version.name}/retrain, which repeats every setting",
        )
        for name, value in before.items()
        if name not in (*now, *_NOT_WARNED_OF)
    ]
