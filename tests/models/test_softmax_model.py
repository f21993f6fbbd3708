import subprocess
import sys

import numpy as np
import pytest

from separatrix.models.errors import ArtifactError
from separatrix.models.softmax.model import SoftmaxModel

TWO = SoftmaxModel(np.array([[4.0, -4]]), np.array([1.0]), True, np.ones(2))
THREE = SoftmaxModel(np.array([[4.0, -4], [0, 1], [-4, 3]]), np.zeros(3), False, np.ones(2))
both = pytest.mark.parametrize("model", [TWO, THREE], ids=["two", "three"])


def test_two_classes_have_one_log_odds():
    X = np.array([[0.0, 0], [0, 1]])
    classes, probabilities = TWO.classify(X)
    assert TWO.decision(X).tolist() == [1, -3]
    assert classes.tolist() == [1, 0]
    assert np.log(probabilities[:, 1] / probabilities[:, 0]) == pytest.approx([1, -3])
    assert TWO.parameters() == {"coef": [[4, -4]], "intercept": [1]}


@both
def test_a_row_that_overflows_does_not_disturb_the_others(model):
    X = np.array([[1.0, 2], [1e308, 0], [-1e308, 0], [1e308, 1e308], [1e300, 0]])
    classes, probabilities = model.classify(X)
    assert (classes == -1).tolist() == [False, True, True, True, False]
    np.testing.assert_allclose(probabilities[0], model.classify(X[:1])[1][0])
    assert probabilities.sum(axis=1) == pytest.approx([1, 0, 0, 0, 1])


@both
def test_arrays_survive_a_file(model, tmp_path):
    np.savez(tmp_path / "model.npz", **model.to_arrays())
    with np.load(tmp_path / "model.npz", allow_pickle=False) as arrays:
        loaded = SoftmaxModel.from_arrays(arrays)
    assert loaded.parameters() == model.parameters()
    assert (loaded.converged, loaded.n_iter) == (model.converged, 1)


@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("coef", None),
        ("coef", np.ones(3)),
        ("coef", np.ones((2, 2))),
        ("coef", np.ones((3, 0))),
        ("coef", np.full((3, 2), np.nan)),
        ("coef", np.full((3, 2), "1")),
        ("intercept", np.ones(4)),
        ("intercept", np.ones(3, complex)),
        ("converged", np.ones(2, bool)),
        ("loss_curve", np.array([np.inf])),
    ],
)
def test_damaged_arrays_are_refused_by_name(name, array):
    arrays = {**THREE.to_arrays(), name: array}
    with pytest.raises(ArtifactError, match=name):
        SoftmaxModel.from_arrays({key: a for key, a in arrays.items() if a is not None})


def test_the_core_imports_no_heavy_library():
    heavy = {"sklearn", "scipy", "pandas"}
    code = f"import sys, separatrix.models.softmax.fit; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
