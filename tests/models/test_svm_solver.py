"""The optimum that the SVM reaches, judged by its optimality conditions and by LIBSVM."""

import math
import threading
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_iris, load_svmlight_file, make_classification
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler, scale
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from separatrix.models.errors import ModelError, NotSeparableError, NumericalError
from separatrix.models.learning.learner import Chain
from separatrix.models.svm.cache import KernelCache
from separatrix.models.svm.fit import fit_chains
from separatrix.models.svm.kernels import Gram, Kernel
from separatrix.models.svm.params import SVMParams
from separatrix.models.svm.smo import Block, solve_blocks
from tests.models.reference import fit_svm

KERNELS = ["linear", "poly", "rbf", "sigmoid"]


def fit(X, y, weights=None, **params):
    y = np.unique(y, return_inverse=True)[1]
    settings = SVMParams(**{"probability": False, **params})
    return fit_svm(np.asarray(X, float), y, y.max() + 1, settings, weights)


def noisy(n_rows, seed=0):
    X, y = make_classification(n_rows, 8, n_informative=4, flip_y=0.1, random_state=seed)
    return scale(X), y


def kernel_matrix(kernel, X, Z):
    if kernel.name == "rbf":
        return np.exp(-kernel.gamma * cdist(X, Z, "sqeuclidean"))
    settings = {"gamma": kernel.gamma, "degree": kernel.degree, "coef0": kernel.coef0}
    return pairwise_kernels(X, Z, kernel.name, filter_params=True, **settings)


def objective(kernel, vectors, beta):
    return beta @ kernel_matrix(kernel, vectors, vectors) @ beta / 2 - np.abs(beta).sum()


def assert_optimal(model, X, y, costs, tol=1e-3):
    """Check the KKT conditions from the model's public arrays, with an independent kernel."""
    signs, alpha = 2.0 * y - 1, np.zeros(len(y))
    alpha[model.support] = signs[model.support] * model.dual_coef[0]
    sums = kernel_matrix(model.kernel, X, model.support_vectors) @ model.dual_coef[0]
    margins = signs * (sums + model.intercept)
    assert model.converged
    assert ((alpha >= 0) & (alpha <= costs)).all()
    assert abs(alpha @ signs) <= 1e-10 * alpha.sum()
    assert (margins[alpha < costs] >= 1 - tol).all()
    assert (margins[alpha > 0] <= 1 + tol).all()


def test_linear_kernel_on_the_classic_iris_split():
    X, X_test, y, y_test = train_test_split(
        *load_iris(return_X_y=True), random_state=1, train_size=0.8
    )
    model = fit(X, y, kernel="linear", C=0.5)
    assert (model.classify(X)[0] == y).sum() == 118
    assert (model.classify(X_test)[0] == y_test).sum() == 30


def test_hard_margin_between_setosa_and_versicolor():
    X, y = load_iris(return_X_y=True)
    learned = fit(X[:100], y[:100], kernel="linear", C=math.inf).parameters()
    assert learned["margin_width"] == pytest.approx([1.635], abs=0.001)
    assert learned["hinge_loss"] < 1e-4


@pytest.mark.parametrize(
    ("train", "test", "scaled", "C", "gamma", "dual", "correct"),
    [
        ("heart_scale", "heart_scale", False, 1, 1 / 13, -100.8773, 234),
        ("svmguide1", "svmguide1.t", False, 1, 0.25, -1061.5289, 2677),
        ("svmguide1", "svmguide1.t", True, 1, 0.25, -507.307, 3846),
        ("svmguide1", "svmguide1.t", True, 2, 2, -595.596, 3875),
    ],
)
def test_libsvm_results(shared_data, train, test, scaled, C, gamma, dual, correct):
    (X, y), (X_test, y_test) = (
        load_svmlight_file(shared_data / "libsvm" / name) for name in (train, test)
    )
    X, X_test = X.toarray(), X_test.toarray()
    if scaled:
        scaler = MinMaxScaler((-1, 1)).fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    model = fit(X, y, C=C, gamma=gamma)
    assert model.dual_objective == pytest.approx([dual], rel=1e-5)
    assert abs((model.classify(X_test)[0] == (y_test > 0)).sum() - correct) <= 2


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    ("seed", "n_rows", "C"), [(0, 30, 1), (1, 200, 0.05), (2, 250, 30), (3, 900, 1), (4, 600, 10)]
)
def test_random_problems_reach_the_optimum(kernel, seed, n_rows, C):
    X, y = noisy(n_rows, seed)
    weights = np.random.default_rng(seed).uniform(0.2, 3, n_rows) if seed % 2 else np.ones(n_rows)
    params = {"kernel": kernel, "C": C, "coef0": seed % 2}
    model = fit(X, y, weights, **params)
    assert_optimal(model, X, y, C * weights)

    ours = objective(model.kernel, model.support_vectors, model.dual_coef[0])
    assert model.dual_objective == pytest.approx([ours], rel=1e-9)
    if kernel != "sigmoid":
        peer = SVC(**params).fit(X, y, weights)
        theirs = objective(model.kernel, peer.support_vectors_, peer.dual_coef_[0])
        assert ours <= theirs + 1e-4 * abs(theirs)


@pytest.mark.parametrize(
    ("stretch", "offset", "params"),
    [
        (1, 0, {"tol": 1e-9}),
        (1, 0, {"C": 1e5}),
        (1, 1e8, {}),
        (np.logspace(-2, 4, 8), 0, {"C": 100}),
        (np.logspace(0, 9, 8), 0, {"gamma": 1.0}),
        (1, 0, {"cache_size": 0.02, "C": 10}),
    ],
    ids=["tight tol", "large C", "offset", "unscaled", "huge distances", "tiny cache"],
)
def test_optimal_where_single_precision_or_the_cache_falls_short(stretch, offset, params):
    X, y = noisy(600)
    X = X * stretch + offset
    assert_optimal(fit(X, y, **params), X, y, params.get("C", 1), params.get("tol", 1e-3))


def test_an_ill_conditioned_problem_needs_few_steps():
    X, y = load_breast_cancer(return_X_y=True)
    model = fit(X, y, kernel="linear", C=100)
    assert_optimal(model, X, y, 100)
    assert model.n_iter < 50_000  # Plain SMO takes millions.


def test_an_offset_leaves_the_linear_model_alone():
    X, y = noisy(300)
    near, far = (fit(X + offset, y, kernel="linear", tol=1e-6) for offset in (0, 1e7))
    assert_allclose(far.decision(X + 1e7), near.decision(X), atol=1e-4)


def test_a_large_set_is_fitted_without_its_kernel_matrix():
    X, y = noisy(6000)
    tracemalloc.start()
    try:
        model = fit(X, y, cache_size=4)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 6000**2 * 4 / 5
    assert_optimal(model, X, y, 1)


@pytest.mark.parametrize("kernel", ["linear", "sigmoid"])
@pytest.mark.parametrize("n_rows", [100, 2000])
def test_a_hard_margin_on_overlapping_classes_is_refused(kernel, n_rows):
    with pytest.raises(NotSeparableError, match="finite C"):
        fit(*noisy(n_rows), kernel=kernel, C=math.inf)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_hard_margin_on_one_row_with_two_labels_is_refused(kernel):
    with pytest.raises(NotSeparableError, match="finite C"):
        fit([[1, 2], [1, 2], [3, 1]], [0, 1, 1], kernel=kernel, C=math.inf)


def test_a_narrow_hard_margin_is_found():
    X, y = load_breast_cancer(return_X_y=True)
    assert_optimal(fit(scale(X), y, kernel="linear", C=math.inf), scale(X), y, math.inf)


@pytest.mark.parametrize(
    ("data", "params"),
    [
        (load_iris(return_X_y=True), {"degree": 7, "gamma": 4000}),
        (([[1, 99999], [2, 99999]], [0, 1]), {"degree": 2}),
        (([[1, 99999], [2, 99999]], [0, 1]), {"degree": 2, "gamma": 1}),
    ],
)
def test_extreme_polynomials_give_a_model(data, params):
    X, y = data
    model = fit(X, y, kernel="poly", probability=True, **params)
    classes, probabilities = model.classify(np.asarray(X, float))
    assert model.converged
    assert np.isfinite(probabilities).all()
    assert (classes == y).mean() > 0.9


@pytest.mark.parametrize(
    ("stretch", "params"),
    [
        (1, {"kernel": "poly", "degree": 100, "gamma": 4000}),
        (1e200, {"kernel": "linear"}),
        (1e200, {}),
    ],
)
def test_overflow_is_named(stretch, params):
    X, y = load_iris(return_X_y=True)
    with pytest.raises(NumericalError, match="scale the features"):
        fit(X * stretch, y, **params)


def test_a_margin_lost_in_rounding_is_named():
    X, y = noisy(300)
    with pytest.raises(NumericalError, match="rounding errors"):
        fit(X * 1e10, y, kernel="linear")


def test_a_class_without_weight_is_refused():
    with pytest.raises(ModelError, match="positive weight"):
        fit([[0], [1]], [0, 1], np.array([1.0, 0.0]))


def test_the_step_limit_is_kept_and_reported():
    model = fit(*noisy(600), max_iter=25)
    assert not model.converged
    assert model.n_iter == [25]


def test_an_unreachable_tolerance_is_reported():
    assert not fit(*noisy(60), tol=1e-300).converged


def test_the_loss_curve_falls_to_the_objective():
    model = fit(*noisy(900))
    assert len(model.loss_curve) > 3
    assert model.loss_curve[0] == 0
    assert np.diff(model.loss_curve).max() < 1e-3
    assert model.loss_curve[-1] == model.dual_objective.sum()


def test_progress_rises_to_one_and_can_abandon_the_fit(monkeypatch):
    monkeypatch.setattr("separatrix.models.progress.REPORT_SECONDS", 0)
    X, y = noisy(600)
    seen = []
    fit_svm(X, y, 2, SVMParams(), progress=seen.append)
    assert len(set(seen)) > 5
    assert seen == sorted(seen)
    assert seen[-1] == pytest.approx(1)

    def abandon(fraction):
        raise TimeoutError

    with pytest.raises(TimeoutError):
        fit_svm(X, y, 2, SVMParams(), progress=abandon)


def test_blocks_in_lockstep_end_as_they_do_alone():
    def block(seed):
        X, y = noisy(30 + 5 * seed, seed)
        kernel = kernel_matrix(Kernel("rbf", 0.2, 3, 0), X, X)
        return Block(kernel, np.zeros(len(y)), 2.0 * y - 1, y - 1.0, y + 0.0, 1e-10, 10_000)

    together = [block(seed) for seed in range(12)]
    solve_blocks(together)
    for seed, result in enumerate(together):
        alone = block(seed)
        solve_blocks([alone])
        assert result.beta.any()
        assert_allclose(result.beta, alone.beta, atol=1e-7)


@pytest.mark.parametrize("rows_kept", [0, 7, 100])
def test_the_cache_never_changes_a_product(rows_kept):
    X, _ = noisy(60)
    kernel, rng = Kernel("rbf", 0.2, 3, 0), np.random.default_rng(0)
    gram = Gram(kernel, X)
    cache = KernelCache(gram, gram.left(X), gram.right(X), rows_kept * 60 * 8)
    for _ in range(40):
        columns, weights = rng.permutation(30)[:10], rng.normal(size=10)
        expected = kernel_matrix(kernel, X, X[columns]) @ weights
        assert_allclose(cache.product(columns, weights), expected, atol=1e-12)


def test_rows_of_weight_zero_are_left_out():
    X, y = noisy(120)
    weighted = fit(X, y, np.repeat([1.0, 0.0], [100, 20]), gamma=0.1)
    assert_array_equal(weighted.support, fit(X[:100], y[:100], gamma=0.1).support)


@pytest.mark.exhaustive
def test_the_number_of_cores_leaves_the_model_alone(monkeypatch):
    X, y = make_classification(3000, 20, n_informative=5, n_classes=3, flip_y=0.1, random_state=0)
    results = []
    for cores in 1, 3:
        monkeypatch.setattr(
            "separatrix.models.parallel.threads.thread_count", lambda cores=cores: cores
        )
        model = fit(X, y, C=10, probability=True)
        results.append(model.to_arrays() | {"probabilities": model.classify(X)[1]})
    for name, array in results[0].items():
        assert_array_equal(results[1][name], array)


def test_a_chain_reaches_each_optimum_and_reports_from_the_calling_thread():
    X, y = noisy(2500)
    costs, callers = [0.1, 1, 30], set()
    params = [SVMParams(C=C, probability=False, cache_size=40) for C in costs]
    chains = fit_chains([Chain(X, y, params)] * 2, 2, lambda _: callers.add(threading.get_ident()))
    assert callers == {threading.get_ident()}
    assert len(chains) == 2
    for C, model in zip(costs, chains[1], strict=True):
        assert_optimal(model, X, y, C)


def test_a_wrong_single_precision_kernel_is_caught(monkeypatch):
    exact = Gram.matrix

    def skewed(gram, left, right):
        return exact(gram, left, right) * (1.01 if left.dtype == np.float32 else 1)

    monkeypatch.setattr(Gram, "matrix", skewed)
    X, y = noisy(3000)
    assert_optimal(fit(X, y), X, y, 1)


def test_the_number_of_threads_leaves_the_model_alone():
    X, y = make_classification(1500, 60, flip_y=0.1, random_state=0)
    with threadpool_limits(1):
        one = fit(X, y)
    with threadpool_limits(2):
        assert_array_equal(fit(X, y).dual_coef, one.dual_coef)
