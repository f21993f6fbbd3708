"""The solvers reach the optimum on awkward data, or say why they did not."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from separatrix.models.errors import ModelError, NumericalError
from separatrix.models.softmax.fit import fit_softmax
from separatrix.models.softmax.params import SoftmaxParams
from separatrix.models.sparse_matrix import Sparse
from tests.models.reference import LogisticRegression

IRIS, SPECIES = load_iris(return_X_y=True)
second_order = pytest.mark.parametrize("solver", ["newton", "newton-cg"])
two_and_many = pytest.mark.parametrize("n_classes", [2, 4])


def fit(X, y, weights=None, start=None, **params):
    return fit_softmax(X, y, y.max() + 1, SoftmaxParams(**params), weights, start=start)


def noisy(n_rows, n_features, n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    scores = X @ rng.normal(size=(n_features, n_classes))
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def reference(X, y, weights=None, C=1.0):
    peer = LogisticRegression(solver="newton-cg", tol=1e-10, max_iter=1000)
    # scikit-learn 1.10, which needs Python 3.12, replaces C with its inverse.
    peer.set_params(**{"alpha": 1 / C} if "alpha" in peer.get_params() else {"C": C})
    return peer.fit(X, y, sample_weight=weights)


def assert_same_probabilities(model, X, expected, within=1e-4):
    assert model.converged
    np.testing.assert_allclose(model.classify(X)[1], expected, rtol=0, atol=within)


@pytest.mark.exhaustive
def test_gradient_descent_on_standardised_iris():
    X = scale(IRIS)
    model = fit(X, SPECIES, C="inf", solver="gd", learning_rate=0.01, max_iter=100_000, tol=0)
    assert (model.classify(X)[0] == SPECIES).sum() == 147
    assert (model.n_iter, model.converged) == (100_000, False)
    assert model.loss_curve[0] == pytest.approx(np.log(3))
    assert (np.diff(model.loss_curve) < 0).all()


def test_default_solver_on_raw_iris():
    model = fit(IRIS, SPECIES)
    assert (model.classify(IRIS)[0] == SPECIES).sum() == 146
    assert_same_probabilities(model, IRIS, reference(IRIS, SPECIES).predict_proba(IRIS))


def test_a_step_of_gradient_descent_is_the_textbook_one():
    model = fit(IRIS, SPECIES, solver="gd", learning_rate=0.01, max_iter=1)
    gradient = IRIS.T @ (1 / 3 - np.eye(3)[SPECIES]) / 150
    np.testing.assert_allclose(model.coef, -0.01 * gradient.T)


def test_gradient_descent_converges_to_the_same_optimum():
    X, y = noisy(200, 3, 3)
    model = fit(X, y, solver="gd", learning_rate=1.0, max_iter=5000)
    assert_same_probabilities(model, X, reference(X, y).predict_proba(X))


def test_mini_batches_near_the_optimum_and_follow_the_seed():
    X, y = noisy(200, 3, 3)
    first, again, other = (
        fit(X, y, solver="gd", batch_size=32, max_iter=200, random_state=seed) for seed in (1, 1, 2)
    )
    assert first.loss_curve[-1] == pytest.approx(fit(X, y).loss_curve[-1], rel=1e-3)
    assert np.array_equal(first.coef, again.coef)
    assert not np.array_equal(first.coef, other.coef)


@pytest.mark.parametrize(("rate", "C"), [(1e3, 1), (1e308, "inf"), (100, "inf")])
def test_a_diverging_learning_rate_is_named(rate, C):
    with pytest.raises(NumericalError, match="learning_rate"):
        fit(IRIS, SPECIES, solver="gd", learning_rate=rate, C=C)


@second_order
@two_and_many
@pytest.mark.parametrize("C", [0.01, 100])
def test_weighted_coefficients_match_logistic_regression(solver, n_classes, C):
    X, y = noisy(5000, 15, n_classes)  # Enough for a sampled float32 Hessian.
    weights = np.random.default_rng(1).exponential(size=len(y))
    model, peer = fit(X, y, weights, C=C, solver=solver, tol=1e-9), reference(X, y, weights, C)
    assert model.converged
    assert model.n_iter < 30
    np.testing.assert_allclose(model.coef, peer.coef_, atol=1e-5)
    np.testing.assert_allclose(model.intercept, peer.intercept_, atol=1e-5)


@pytest.mark.parametrize("solver", ["newton", "newton-cg", "lbfgs", "cg"])
@pytest.mark.parametrize("layout", [np.asarray, Sparse.of_array])
@two_and_many
def test_each_solver_reaches_the_optimum_on_dense_and_sparse_rows(solver, layout, n_classes):
    X, y = noisy(400, 30, n_classes)
    X[np.abs(X) < 1] = 0
    weights = np.linspace(0.5, 2, len(y))
    model = fit(layout(X), y, weights, solver=solver)
    assert_same_probabilities(model, X, reference(X, y, weights).predict_proba(X))


def test_a_long_table_starts_from_a_sample_and_ends_at_the_optimum():
    X, y = noisy(40_000, 5, 3)
    model = fit(X, y)
    assert model.loss_curve[0] < 1.02 * model.loss_curve[-1]
    assert_same_probabilities(model, X, reference(X, y).predict_proba(X))


def test_a_long_table_with_a_class_of_one_row():
    X, y = noisy(40_000, 3, 2)
    y[7] = 2
    assert_same_probabilities(fit(X, y), X, reference(X, y).predict_proba(X))


def test_the_same_seed_samples_the_same_hessians():
    X, y = noisy(5000, 15, 4)
    assert np.array_equal(fit(X, y).coef, fit(X, y).coef)


@second_order
def test_unscaled_measurements(solver):
    X, y = load_breast_cancer(return_X_y=True)
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y)
    assert_same_probabilities(fit(X, y, solver=solver), X, peer.predict_proba(X))


@second_order
@two_and_many
@pytest.mark.parametrize(
    "disguise",
    [
        pytest.param(lambda X: X * [1e-9, 1, 1e9, 1e100], id="units"),
        pytest.param(lambda X: X + 1e9, id="offset"),
        pytest.param(lambda X: np.c_[X, np.full(len(X), 0.1), np.zeros(len(X))], id="constant"),
        pytest.param(lambda X: np.c_[X, X[:, 0], X.sum(axis=1)], id="collinear"),
        pytest.param(lambda X: X @ (1 + 1e-3 * np.eye(4)), id="nearly-collinear"),
    ],
)
def test_without_a_penalty_an_affine_map_changes_nothing(solver, n_classes, disguise):
    X, y = noisy(4000, 4, n_classes)
    model = fit(disguise(X), y, C="inf", solver=solver, tol=1e-8)
    assert_same_probabilities(model, disguise(X), reference(X, y, C=np.inf).predict_proba(X))


@second_order
@two_and_many
def test_separable_classes_without_a_penalty(solver, n_classes):
    X, _ = noisy(300, 4, 2)
    y = X[:, :n_classes].argmax(axis=1)
    model = fit(X, y, C="inf", solver=solver)
    assert model.converged
    assert model.loss_curve[-1] < 1e-6
    assert np.array_equal(model.classify(X)[0], y)


@second_order
def test_one_row_a_class(solver):
    X, y = np.array([[-1.0, -1], [1, 1], [5, -5]]), np.arange(3)
    assert fit(X[:2], y[:2], solver=solver).classify(X[:2])[0].tolist() == [0, 1]
    assert fit(X, y, solver=solver).classify(X)[0].tolist() == [0, 1, 2]


@second_order
@pytest.mark.parametrize("y", [[0, 1, 0, 1], [0, 1, 2, 2]])
def test_features_that_say_nothing_give_the_class_frequencies(solver, y):
    X, y = np.ones((4, 2)), np.array(y)
    assert_same_probabilities(fit(X, y, solver=solver), X, [np.bincount(y) / 4] * 4, within=1e-12)


def test_a_wide_problem_needs_no_dense_hessian():
    X, y = noisy(200, 5000, 20)  # The matrix would take 80 GB.
    model = fit(X, y)
    assert model.converged
    residuals = model.classify(X)[1] - np.eye(20)[y]
    assert np.abs(residuals.T @ X + model.coef).max() / len(y) < 2e-6
    with pytest.raises(ModelError, match='solver="auto"'):
        fit(X, y, solver="newton")


@second_order
def test_stopping_short_is_reported(solver):
    cut = fit(IRIS, SPECIES, solver=solver, max_iter=2)
    assert (cut.converged, cut.n_iter) == (False, 2)
    stalled = fit(IRIS, SPECIES, solver=solver, tol=0)
    assert not stalled.converged
    assert stalled.n_iter < 100


@second_order
def test_a_warm_start_saves_steps(solver):
    cold = fit(IRIS, SPECIES, C=2, solver=solver)
    warm = fit(IRIS, SPECIES, C=2, solver=solver, start=fit(IRIS, SPECIES))
    assert warm.n_iter < cold.n_iter
    assert_same_probabilities(warm, IRIS, cold.classify(IRIS)[1])
    with pytest.raises(ModelError, match="warm start"):
        fit(IRIS[:, :2], SPECIES, start=cold)


def test_overflow_names_its_cause():
    with pytest.raises(NumericalError, match="feature 2"):
        fit(IRIS * [1, 1e200, 1, 1], SPECIES)
    with pytest.raises(NumericalError, match="C="):
        fit(IRIS, SPECIES, C=1e-320)
    with pytest.raises(NumericalError, match="weights"):
        fit(IRIS, SPECIES, np.full(150, 1e308))


def test_progress_rises_to_one_and_can_abandon_the_fit(monkeypatch):
    monkeypatch.setattr("separatrix.models.progress.REPORT_SECONDS", 0)
    seen = []
    fit_softmax(IRIS, SPECIES, 3, SoftmaxParams(), progress=seen.append)
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)
    assert len(set(seen)) > 3

    def abandon(fraction):
        raise TimeoutError

    with pytest.raises(TimeoutError):
        fit_softmax(IRIS, SPECIES, 3, SoftmaxParams(), progress=abandon)


@two_and_many
@pytest.mark.parametrize("awkward", [False, True])
def test_more_features_than_rows(n_classes, awkward):
    X, y = noisy(120, 1100, n_classes)
    if awkward:
        X = (X + 3 * X[:, :1]) * np.geomspace(0.01, 10, 1100)
    weights = np.linspace(0.5, 2, len(y))
    model = fit(X, y, weights)
    assert_same_probabilities(model, X, reference(X, y, weights).predict_proba(X))


@second_order
def test_the_model_is_the_same_on_any_number_of_threads(solver, monkeypatch):
    monkeypatch.setattr("separatrix.models.softmax.design.TILE_VALUES", 1)
    X, y = noisy(3000, 10, 4)
    with threadpool_limits(1), monkeypatch.context() as patch:
        patch.setattr("separatrix.models.parallel.threads.thread_count", lambda: 1)
        alone = fit(X, y, solver=solver)
    with threadpool_limits(2):
        shared = fit(X, y, solver=solver)
    assert np.array_equal(alone.coef, shared.coef)
