"""A program that imports the released library keeps working, and what it stored opens."""

import io
import pickle
import pkgutil
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone

from models import errors
from models.artifact import read_artifact
from tests.harness import environment
from tests.release.surface import BLOBS, RELEASE, output_of, parameters, recorded


@pytest.mark.parametrize("name", recorded("names"))
def test_a_public_name_takes_its_released_parameters(name):
    old, new = recorded("names")[name], parameters(pkgutil.resolve_name(name))
    assert {p for p, _, _ in old} <= {p for p, _, _ in new}
    in_order = [p for p, positional, _ in old if positional]
    assert [p for p, positional, _ in new if positional][: len(in_order)] == in_order
    assert {p for p, _, required in new if required} <= {p for p, _, required in old if required}


def test_a_model_shows_its_fields_before_its_first_use():
    code = "import inspect, models.svm; print(*inspect.signature(models.svm.SVMParams).parameters)"
    shown = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name for name, _, _ in recorded("names")["models.svm:SVMParams"]} <= set(shown)


def test_the_errors_keep_their_family():
    assert issubclass(errors.ModelError, ValueError)
    for error in (errors.NotSeparableError, errors.NumericalError, errors.ArtifactError):
        assert issubclass(error, errors.ModelError)
    with pytest.raises(errors.ArtifactError):
        read_artifact(io.BytesIO(b"not a model"))


def test_the_application_is_where_it_was(tmp_path):
    # In a process of its own, since importing it configures logging.
    code = "import fastapi, app.main; assert isinstance(app.main.app, fastapi.FastAPI)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment(), check=True)


@pytest.mark.parametrize("blob", recorded("artifacts"))
def test_an_exported_model_is_read_and_classifies(blob):
    before = recorded("artifacts")[blob]
    with (BLOBS / blob).open("rb") as file:
        artifact = read_artifact(file)
    assert [name for name in before["card"] if not hasattr(artifact.card, name)] == []
    assert artifact.card.classes == before["classes"]
    assert [feature.name for feature in artifact.card.features] == before["features"]
    predicted, probabilities = artifact.pipeline.classify(np.array(before["rows"]))
    assert predicted.tolist() == before["predicted"]
    if before["probabilities"] is None:
        assert probabilities is None
    else:
        np.testing.assert_allclose(probabilities, before["probabilities"], rtol=0, atol=1e-9)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", recorded("pickles"))
def test_a_pickled_estimator_gives_the_same_outputs(name):
    outputs = recorded("pickles")[name]
    rows = outputs.pop("rows")
    loaded = pickle.loads((RELEASE / f"{name}.pickle").read_bytes())
    for estimator in (loaded, pickle.loads(pickle.dumps(loaded))):
        for output, before in outputs.items():
            now = output_of(estimator, output, rows)
            if now.dtype.kind == "f":
                np.testing.assert_allclose(now, before, rtol=1e-9, atol=1e-9, err_msg=output)
            else:
                assert now.tolist() == before, output
    assert repr(clone(loaded)) == repr(loaded)
