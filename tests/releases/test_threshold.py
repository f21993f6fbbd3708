"""A change of threshold against a real store, so that a deletion can be timed to overtake it."""

from contextlib import closing

import pytest

from separatrix.app.errors import ConflictError
from separatrix.app.inference.model import ServedModel
from separatrix.app.releases import threshold
from separatrix.app.releases.gate import Proposal
from separatrix.app.releases.promoting import Releases, add_file
from separatrix.app.settings import Settings
from separatrix.app.store.store import Store
from separatrix.models.artifact import Artifact, write_artifact
from separatrix.models.recipe import ThresholdOptions
from separatrix.schemas.requests import GateOptions
from tests.releases.test_gate import good


def test_a_model_deleted_during_a_change_of_threshold_stays_deleted(tmp_path, monkeypatch):
    fit, settings = good().model, Settings(data_dir=tmp_path / "data")
    artifact = Artifact(fit.card, fit.pipeline, fit.evidence)
    with (tmp_path / "model.zip").open("wb") as file:
        write_artifact(artifact, file)

    with closing(Store(settings)) as store:

        def overtaken(*arguments, **options):
            Releases(store.registry).delete_model("gone")
            write_artifact(*arguments, **options)

        add_file(store, "gone", tmp_path / "model.zip", Proposal(fit.card), 0)
        model = ServedModel("gone", 1, artifact, settings)
        options = ThresholdOptions(threshold=0.4), GateOptions()
        monkeypatch.setattr(threshold, "write_artifact", overtaken)
        with pytest.raises(ConflictError, match="was deleted"):
            threshold.add_with_threshold(store, model, {}, *options, settings)
        assert store.registry.current_version("gone") is None
