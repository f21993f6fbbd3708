"""The loss against its definition, and its derivatives against finite differences."""

import numpy as np
import pytest
from scipy.special import log_softmax

from separatrix.models.softmax.design import Design
from separatrix.models.softmax.hessian import HessianOperator, dense_hessian, sample_rows
from separatrix.models.softmax.objective import Objective

ROWS = 600


@pytest.fixture(params=[(2, 3.0), (4, 3.0), (4, 1e4)], ids=["two", "four", "far-offset"])
def problem(request, monkeypatch):
    monkeypatch.setattr("separatrix.models.softmax.design.TILE_VALUES", 1)  # Several tiles.
    n_classes, offset = request.param
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, 3)) * [1, 10, 0.1] + offset
    weights = rng.dirichlet(np.ones(ROWS))
    design = Design.standardised(X, weights, penalty=0.01)
    objective = Objective(design, rng.integers(n_classes, size=ROWS), n_classes, weights, 0.01)
    return objective, rng.normal(size=(1 if n_classes == 2 else n_classes, 4))


def differences(function, theta):
    steps = 1e-5 * np.eye(theta.size).reshape(-1, *theta.shape)
    return np.array([np.ravel(function(theta + h) - function(theta - h)) / 2e-5 for h in steps])


@pytest.mark.parametrize("size", [1, 1e4], ids=["moderate", "saturated"])
def test_loss_is_penalised_cross_entropy_of_the_raw_features(problem, size):
    objective, theta = problem
    coef, intercept = objective.design.to_raw(size * theta)
    scores = objective.design.X @ coef.T + intercept
    if objective.n_classes == 2:
        scores = np.column_stack((np.zeros(ROWS), scores))
    losses = -log_softmax(scores, axis=1)[np.arange(ROWS), objective.y]
    expected = objective.weights @ losses + 0.01 / 2 * np.sum(coef**2)
    assert objective.at(size * theta).loss == pytest.approx(expected, rel=1e-9)


def test_gradient(problem):
    objective, theta = problem
    expected = differences(lambda t: objective.at(t).loss, theta).reshape(theta.shape)
    np.testing.assert_allclose(objective.at(theta).gradient, expected, atol=1e-8)


def test_batch_gradients_average_to_the_full_gradient(problem):
    objective, theta = problem
    batches = np.arange(ROWS).reshape(6, -1)
    mean = np.mean([objective.estimate(theta, batch).gradient for batch in batches], axis=0)
    np.testing.assert_allclose(mean, objective.at(theta).gradient, atol=1e-12)


@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-8), (np.float32, 1e-6)])
def test_hessian_as_matrix_and_as_operator(problem, dtype, error):
    objective, theta = problem
    expected = differences(lambda t: objective.at(t).gradient, theta)
    dense = dense_hessian(objective, theta, np.arange(ROWS), objective.weights, dtype)
    np.testing.assert_allclose(dense, expected, atol=error)

    Z = [objective.design.take(rows, dtype) for rows in objective.tiles]
    operator = HessianOperator(objective, theta, Z)
    np.testing.assert_allclose((operator @ theta).ravel(), expected @ theta.ravel(), atol=error)
    mean_block = np.einsum("kikj->ij", expected.reshape(theta.shape * 2)) / len(theta)
    np.testing.assert_allclose(operator.mean_block(), mean_block, atol=error)
    np.testing.assert_allclose(operator.mean_diagonal(), mean_block.diagonal(), atol=error)


def test_sampled_hessians_average_to_the_exact_one(problem):
    objective, theta = problem
    rng, point = np.random.default_rng(0), objective.at(theta)
    samples = [sample_rows(objective, point, 150, rng) for _ in range(100)]
    assert max(len(rows) for rows, _ in samples) < 200
    mean = np.mean([dense_hessian(objective, theta, *s, np.float64) for s in samples], axis=0)
    exact = dense_hessian(objective, theta, np.arange(ROWS), objective.weights, np.float64)
    assert np.linalg.norm(mean - exact) < 0.03 * np.linalg.norm(exact)
