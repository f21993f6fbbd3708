"""What a training inherits from the recipe of the version that it follows."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from separatrix.app.store.store import Store
from separatrix.models.artifact import legacy
from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import setting
from separatrix.models.pipeline import PARAMS
from separatrix.models.recipe import Recipe, Trait, merged, options_with
from separatrix.models.tables.options import ReadOptions
from separatrix.models.wording import invalid_options, quoted, suggestion
from separatrix.schemas.records import Dataset, Version
from separatrix.schemas.requests import RetrainRequest, TrainRequest


def recorded_recipe(version: Version, store: Store) -> dict[str, Any]:
    origin = version.origin
    assert origin
    if origin.recipe is not None:
        return dict(origin.recipe)
    stored = store.datasets.trained_on(origin)
    reading = reading_of(store.datasets.get(stored.name, stored.number)) if stored else {}
    request = store.jobs.request_for(version.name, version.version)
    return reading | legacy.recipe_of_format_1(version.model_dump(mode="json"), request)


def reading_of(table: Dataset) -> dict[str, Any]:
    """The reading options that its upload gave."""
    if table.options is not None:
        return table.options
    return legacy.reading_of_format_1(table.reading, {each.code for each in table.warnings})


def inheriting(request: TrainRequest, earlier: dict[str, Any], has_file: bool) -> TrainRequest:
    """The request with all that it inherits. Only a retraining also repeats the method."""
    dropped = {*(request.clear or ())}
    for name in sorted(dropped - Recipe.model_fields.keys()):
        message = f"clear: {quoted(name)} is no option{suggestion(name, Recipe.model_fields)}"
        raise InvalidInputError.at(["clear"], message)
    if not has_file:
        dropped.update(ReadOptions.model_fields)
    given = request.model_dump(
        mode="json", include={*TrainRequest.model_fields}, exclude_unset=True, exclude_none=True
    )
    if not isinstance(request, RetrainRequest):
        dropped |= options_with(Trait.METHOD)
    elif request.algorithm in PARAMS and request.algorithm != earlier.get("algorithm"):
        known = PARAMS[request.algorithm].model_fields
        params = {k: v for k, v in earlier.get("params", {}).items() if k in known}
        earlier = earlier | {"params": params}
        if earlier.get("basis") not in ("auto", "none"):
            dropped.add("basis")
    try:
        settled = TrainRequest.model_validate(merged(earlier, given, dropped), strict=False)
    except ValidationError as error:
        raise invalid_options(error, TrainRequest.model_fields) from None
    before, now = earlier.get("metric") or "accuracy", settled.metric or "accuracy"
    if before != now and request.min_score is None and settled.min_score is not None:
        cause = f"the inherited min_score={settled.min_score:g} is for {before}, and not for {now}"
        anew, without = setting("min_score", None, f"for {now}"), setting("clear", ["min_score"])
        raise InvalidInputError.at(["min_score"], cause, anew, without)
    return settled


@contextmanager
def blaming_inheritance(asked: TrainRequest, settled: TrainRequest) -> Iterator[None]:
    """An error about an option that the caller never sent says how to be rid of it."""
    try:
        yield
    except InvalidInputError as error:
        for name, value in settled:
            is_cause = error.is_at(name) or (name == "algorithm" and error.is_at("params", "basis"))
            if is_cause and value not in (getattr(asked, name), "auto"):
                hint = setting("clear", [name], f"since {name}={value} was inherited")
                error = error.adding(hint)
        raise error from None
