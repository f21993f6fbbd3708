"""Exports, pickles and queued jobs of earlier releases. Never change a fixture: add another."""

import json
import pickle
import shutil
import subprocess
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.base import clone

import separatrix
from separatrix.model.pickles import upgrade_pickle
from separatrix.models.artifact.format import read_artifact
from tests.harness import COMMAND, Server
from tests.sweeps import sampled

FIXTURES = Path(__file__).parents[1] / "fixtures"

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def recorded(name):
    return json.loads((FIXTURES / f"{name}.json").read_text("utf-8"))


PICKLES = {
    **{f"release-1/{name}.pickle": each for name, each in recorded("release-1/pickles").items()},
    **{f"release-1/{name}": each for name, each in recorded("release-1/outputs").items()},
    **{f"release-2/{name}": each for name, each in recorded("release-2/outputs").items()},
}


def assert_same_outputs(estimator, outputs):
    for name in outputs.keys() - {"rows"}:
        value = getattr(estimator, name)
        now = np.asarray(value(outputs["rows"]) if callable(value) else value)
        if now.dtype.kind == "f":
            np.testing.assert_allclose(now, outputs[name], rtol=1e-9, atol=1e-9, err_msg=name)
        else:
            assert now.tolist() == outputs[name], name


@pytest.mark.parametrize("name", PICKLES)
def test_an_upgraded_pickle_gives_the_same_outputs(name, tmp_path):
    upgrade_pickle(FIXTURES / name, tmp_path / "new")
    for loaded in pickle.loads((tmp_path / "new").read_bytes()), joblib.load(tmp_path / "new"):
        assert_same_outputs(loaded, PICKLES[name])
    assert isinstance(loaded, separatrix.Model) or repr(clone(loaded)) == repr(loaded)


@pytest.mark.parametrize("name", recorded("release-3/outputs"))
def test_a_pickle_of_the_third_release_needs_no_upgrade(name):
    loaded = joblib.load(FIXTURES / "release-3" / name)
    assert_same_outputs(loaded, recorded("release-3/outputs")[name])


def test_an_estimator_of_the_second_release_needs_no_upgrade():
    name = "release-2/svm.pickle"
    assert_same_outputs(pickle.loads((FIXTURES / name).read_bytes()), PICKLES[name])


@pytest.mark.parametrize("own_models", sampled(True, False))
def test_the_command_upgrades_a_file_in_any_project(own_models, tmp_path):
    if own_models:
        (tmp_path / "models.py").touch()
    name = "release-1/pipeline.joblib"
    subprocess.run([*COMMAND, "upgrade-pickle", FIXTURES / name, "new"], cwd=tmp_path, check=True)
    assert_same_outputs(joblib.load(tmp_path / "new"), PICKLES[name])


def test_an_upgrade_overwrites_nothing_and_names_what_is_no_pickle(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("no pickle")
    with pytest.raises(separatrix.InvalidInputError, match="exists"):
        upgrade_pickle(FIXTURES / "release-1/rbf-2.pickle", notes)
    with pytest.raises(separatrix.InvalidInputError, match=r"notes\.txt cannot be upgraded"):
        upgrade_pickle(notes, tmp_path / "new")
    assert (notes.read_text(), [*tmp_path.iterdir()]) == ("no pickle", [notes])


@pytest.mark.parametrize("blob", recorded("release-1/artifacts"))
def test_an_exported_model_is_read_and_classifies(blob):
    before = recorded("release-1/artifacts")[blob]
    with (FIXTURES / "format-1/blobs" / blob).open("rb") as file:
        artifact = read_artifact(file)
    assert artifact.card.classes == before["classes"]
    assert [feature.name for feature in artifact.card.features] == before["features"]
    predicted, probabilities = artifact.pipeline.classify(np.array(before["rows"]))
    assert predicted.tolist() == before["predicted"]
    if before["probabilities"] is None:
        assert probabilities is None
    else:
        np.testing.assert_allclose(probabilities, before["probabilities"], rtol=0, atol=1e-9)


def test_a_job_that_a_release_left_queued_is_finished(tmp_path):
    before = recorded("release-1/queue")
    with Server(shutil.copytree(FIXTURES / "release-1/queue", tmp_path / "data")) as server:
        job = server.job_when(f"/jobs/{before['job']}", lambda job: job["finished_at"])
        assert job["status"] == "succeeded", job["error"]
        (version,) = job["models"]
        features = {feature["name"]: feature["type"] for feature in version["features"]}
        assert features == {"spend": "number", "plan": "category", "zone": "category"}
        params = {"kernel": "linear", "C": 2, "class_weight": "balanced"}
        assert params.items() <= version["params"].items()
        assert version["threshold"] == 0.4
        customer = {"spend": 80.5, "age": 30, "plan": "monthly", "zone": 2}
        probabilities = server.probabilities(customer, model="queued")
        assert probabilities == pytest.approx(before["probabilities"], abs=0.01)
