"""The SVM with the squared loss."""

import numpy as np
import pytest

from separatrix import SVMClassifier
from tests.models.tables import blobs


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("counts", [(60, 40), (30, 40, 3)])
def test_each_pair_solves_its_linear_system(kernel, counts):
    samples = blobs(counts)
    X, y, weights = samples.raw, samples.y, np.linspace(0.5, 2, sum(counts))
    settings = {"kernel": kernel, "gamma": 0.5, "tol": 1e-5, "decision_function_shape": "ovo"}
    model = SVMClassifier(4, loss="squared", probability=False, **settings).fit(X, y, weights)
    distances = np.linalg.norm(X[:, None] - X, axis=2)
    K, rows = np.exp(-0.5 * distances ** (2 if kernel == "rbf" else 1)), np.flatnonzero(y < 2)
    system = np.pad(K[np.ix_(rows, rows)] + np.diag(1 / (4 * weights[rows])), (0, 1))
    system[-1, :-1] = system[:-1, -1] = 1
    signs = np.where(y[rows] == (len(counts) == 2), 1, -1)
    *beta, intercept = np.linalg.solve(system, np.append(signs, 0))
    first_pair = model.decision_function(X).reshape(len(X), -1)[:, 0]
    np.testing.assert_allclose(first_pair, K[:, rows] @ beta + intercept, atol=1e-4)


def test_its_probabilities_come_from_held_out_rows():
    noise = blobs((150, 150), distance=0, width=10)
    model = SVMClassifier(100, loss="squared").fit(noise.raw, noise.y)
    assert np.abs(model.predict_proba(noise.raw + 0.1) - 0.5).mean() < 0.15


@pytest.mark.parametrize("settings", [{"kernel": "linear"}, {"C": np.inf}])
def test_what_it_cannot_fit_is_refused(settings):
    with pytest.raises(ValueError, match="the squared loss needs"):
        SVMClassifier(loss="squared", **settings).fit(blobs().raw, blobs().y)
