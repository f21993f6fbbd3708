"""A model file from elsewhere as a new version."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from separatrix.app.inference.model import ServedModel
from separatrix.app.releases.changes import recipe_value
from separatrix.app.releases.comparing import Findings
from separatrix.app.releases.gate import Proposal
from separatrix.app.releases.objections import below_min_score
from separatrix.app.releases.rivals import StoredRival, holdout_of
from separatrix.app.settings import MB, Settings
from separatrix.app.store.revision import Revision
from separatrix.app.store.store import Store
from separatrix.models.artifact.format import read_artifact, write_artifact
from separatrix.models.errors import ArtifactError, InvalidInputError
from separatrix.models.fields import Metric
from separatrix.schemas.requests import GateOptions


def examination(
    store: Store, name: str, file: Path, gate: GateOptions, settings: Settings
) -> Callable[[], Proposal]:
    """The slow part of an import, which a helper process can do.

    The file is held to the live version's `holdout` and `min_score`, since they are the model's.
    """
    live = store.registry.live(name)
    holdout = holdout_of(store, live[0]) if live else None
    least = recipe_value(live[0], "min_score") if live else None
    minimum = (live[0].metric, least) if live and isinstance(least, float | int) else None
    return partial(_examine, file, gate, StoredRival.of(store, name), holdout, minimum, settings)


def _examine(
    file: Path,
    gate: GateOptions,
    rival: StoredRival | None,
    holdout: Revision | None,
    minimum: tuple[Metric, float] | None,
    settings: Settings,
) -> Proposal:
    try:
        with file.open("rb") as opened:
            artifact = read_artifact(opened, int(settings.max_unpacked_mb * MB))
        model = ServedModel("import", 0, artifact, settings)  # It must load as it would to serve.
    except ArtifactError as error:
        raise InvalidInputError.at(["file"], f"the file cannot be imported: {error}") from None
    findings = rival.examine(model, settings, None, holdout, imported=True) if rival else Findings()
    if minimum and (missed := below_min_score(model.card.metrics, *minimum)):
        findings = replace(findings, objections=[missed, *findings.objections])
    if model.card.encoder:  # The store keeps it apart.
        with file.open("wb") as opened:
            write_artifact(artifact, opened, with_encoder=False)
    return Proposal(model.card, gate.promote, None, gate.expected_version, findings, imported=True)
