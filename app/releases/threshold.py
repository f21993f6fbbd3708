"""A new version that differs from a stored one only in a threshold. It needs no job."""

from dataclasses import replace
from typing import Any

from separatrix.app.inference.model import ServedModel
from separatrix.app.releases.comparing import Findings
from separatrix.app.releases.gate import KEPT_OUT, Proposal
from separatrix.app.releases.promoting import add_file
from separatrix.app.releases.rivals import StoredRival
from separatrix.app.settings import Settings
from separatrix.app.store.store import Store
from separatrix.models.artifact import Predictor, write_artifact
from separatrix.models.artifact.threshold import with_threshold
from separatrix.models.messages import Notice
from separatrix.models.recipe import CutOptions
from separatrix.schemas.records import Version
from separatrix.schemas.requests import GateOptions

# No threshold mends these, and the rows that showed them are not looked at again.
_ABOUT_THE_FIT = ("worse_than_live", "out_of_range", "not_better", "schema_changed")


def add_with_threshold(
    store: Store,
    model: ServedModel,
    recipe: dict[str, Any],
    options: CutOptions,
    gate: GateOptions,
    settings: Settings,
) -> Version:
    """`recipe` is that of `model`."""
    since = store.registry.last_deletion()
    artifact = with_threshold(model, options, recipe)
    rival = StoredRival.of(store, model.name)
    findings = rival.examine(Predictor(artifact), settings) if rival else Findings()
    source = store.registry.version(model.name, model.version)
    # Between two thresholds of one fit, an objection was to the threshold.
    is_live_fit = findings.comparison and findings.comparison.difference == 0
    if not (source.live or is_live_fit):
        findings = replace(findings, objections=_inherited(source) + findings.objections)
    new = Proposal(
        artifact.card, gate.promote, recipe.get("min_score"), gate.expected_version, findings
    )
    with store.scratch.subfolder() as folder:
        with (folder / "model.zip").open("wb") as file:
            write_artifact(artifact, file, with_encoder=False)
        return add_file(store, model.name, folder / "model.zip", new, since)


def _inherited(source: Version) -> list[Notice]:
    return [
        Notice.of(each.code, each.cause.removeprefix(KEPT_OUT))
        for each in source.warnings
        if each.code in _ABOUT_THE_FIT
    ]
