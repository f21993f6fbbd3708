"""A new version that differs from a stored one only in its threshold. It needs no job."""

from dataclasses import replace
from typing import Any

from separatrix.app.inference.model import ServedModel
from separatrix.app.releases.gate import NEW, NewVersion, below_min_score
from separatrix.app.releases.promoting import Releases
from separatrix.app.store.store import Store
from separatrix.models.artifact import Artifact, write_artifact
from separatrix.models.artifact.threshold import held_out_outcome, with_threshold
from separatrix.models.evaluation.comparison import (
    VersionComparison,
    compare_outcomes,
    compare_reported,
)
from separatrix.models.evaluation.thresholds import Thresholded
from separatrix.models.recipe import ThresholdOptions
from separatrix.schemas.records import Version
from separatrix.schemas.requests import Promote

# A fit that was kept back for these reasons stays so at any threshold, unless `promote` is given.
_ABOUT_THE_FIT = ("worse_than_live", "not_better")


def add_with_threshold(
    store: Store,
    model: ServedModel,
    recipe: dict[str, Any],
    options: ThresholdOptions,
    promote: Promote,
) -> Version:
    source = store.registry.version(model.name, model.version)
    artifact = with_threshold(model, options, recipe)
    held_back = below_min_score(model.name, artifact.card, recipe.get("min_score"))
    rejections = [each for each in source.warnings if each.code in _ABOUT_THE_FIT]
    if rejections and promote is None and not source.live:
        held_back = held_back or rejections[0]
    if isinstance(promote, str) and (live := store.registry.live(model.name)):
        update = {"comparison": _compared(live[0], model, artifact, options)}
        artifact = replace(artifact, card=artifact.card.model_copy(update=update))
    with store.scratch.subfolder() as folder:
        with (folder / "model.zip").open("wb") as file:
            write_artifact(artifact, file)
        with store.blobs.adding([folder / "model.zip"]) as (blob,):
            new = NewVersion(model.name, artifact.card, blob, promote, held_back)
            number = Releases(store.registry).add(new)
    return store.registry.version(model.name, number)


def _compared(
    live: Version, source: ServedModel, new: Artifact, options: ThresholdOptions
) -> VersionComparison:
    number, metric = str(live.version), new.card.metric
    if live.version != source.version:
        reported = {number: live.metrics, NEW: new.card.metrics}
        return compare_reported(reported, metric, "they come from different versions")
    before = held_out_outcome(source)
    outcomes = {number: before, NEW: Thresholded.of(before, options).outcome}
    return compare_outcomes(outcomes, metric, "the held-out rows of their one fit")
