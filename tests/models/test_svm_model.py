"""What a fitted SVM answers, its probabilities, its parameters and its stored form."""

import io
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import ValidationError
from scipy.special import softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris, make_blobs, make_classification
from sklearn.metrics import hinge_loss, log_loss
from sklearn.svm import SVC

from separatrix.models.errors import ArtifactError
from separatrix.models.learning.learner import Chain
from separatrix.models.learning.params import row_weights
from separatrix.models.svm.calibration import fit_line
from separatrix.models.svm.fit import fit_chains
from separatrix.models.svm.model import SVMModel
from separatrix.models.svm.pairs import Pairs
from separatrix.models.svm.params import SVMParams
from tests.models.reference import fit_svm


def blobs(n_classes, rows_each=25):
    return make_blobs(
        rows_each * n_classes, 3, centers=n_classes, center_box=(-2, 2), random_state=1
    )


@pytest.fixture(scope="module")
def iris_model():
    return fit_svm(*load_iris(return_X_y=True), 3, SVMParams())


@pytest.mark.parametrize("n_classes", [2, 3, 8])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("shape", ["ovr", "ovo"])
def test_without_probabilities_it_is_svc(n_classes, kernel, shape):
    X, y = blobs(n_classes)
    params = {"kernel": kernel, "tol": 1e-8, "decision_function_shape": shape}
    model = fit_svm(X, y, n_classes, SVMParams(probability=False, **params))
    peer = SVC(**params).fit(X, y)
    classes, probabilities = model.classify(X)
    assert probabilities is None
    assert_array_equal(classes, peer.predict(X))
    assert_allclose(model.decision(X), peer.decision_function(X), atol=1e-3)
    assert_array_equal(model.support, peer.support_)
    assert_array_equal(model.n_support, peer.n_support_)
    assert_allclose(model.dual_coef, peer.dual_coef_, atol=1e-2)
    assert_allclose(model.intercept, peer.intercept_, atol=1e-3)
    if kernel == "linear":
        assert_allclose(model.parameters()["coef"], peer.coef_, atol=1e-3)
    if n_classes == 2:
        assert_allclose(model.hinge_loss, hinge_loss(y, model.decision(X)))


@pytest.mark.parametrize("n_classes", [2, 3, 8])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
def test_probabilities_classes_and_decisions_agree_alone_or_in_a_batch(n_classes, kernel):
    model = fit_svm(*blobs(n_classes), n_classes, SVMParams(kernel=kernel))
    X = np.random.default_rng(0).normal(0, 3, (5000, 3))
    classes, probabilities = model.classify(X)
    assert (probabilities > 0).all()
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(classes, probabilities.argmax(axis=1))
    logs = np.log(probabilities)
    if n_classes == 2:
        assert_allclose(np.clip(model.decision(X), -30, 30), logs[:, 1] - logs[:, 0], atol=1e-9)
    else:
        assert_allclose(model.decision(X), logs)
    for row in range(0, 5000, 333):
        assert_allclose(model.classify(X[[row]])[1][0], probabilities[row], rtol=0, atol=1e-9)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize("copies", [1, 2, 5])
def test_two_points_are_not_reversed(kernel, copies):
    X, y = np.array([[-1.0, -1], [1, 1]] * copies), np.array([0, 1] * copies)
    assert_array_equal(fit_svm(X, y, 2, SVMParams(kernel=kernel)).classify(X)[0], y)


def test_classes_of_one_and_two_rows_are_learned():
    X, y = make_blobs([30, 1, 2], centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    assert_array_equal(fit_svm(X, y, 3, SVMParams(C=10)).classify(X)[0], y)


def test_calibration_never_reverses_the_order():
    signs = np.repeat([1.0, -1.0], 20)
    for decisions in (-signs, np.zeros(40)):
        slope, offset = fit_line(decisions, signs, np.ones(40))
        assert slope > 0
        assert offset == pytest.approx(0, abs=1e-9)


def test_calibration_recovers_a_known_line():
    rng = np.random.default_rng(0)
    decisions = rng.normal(size=20_000)
    signs = np.sign(2.5 * decisions - 1 + rng.logistic(size=20_000))
    assert fit_line(decisions, signs, np.ones(20_000)) == pytest.approx((2.5, -1), abs=0.1)


def test_calibration_is_not_fooled_by_memorised_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 10)), rng.integers(2, size=300)
    model = fit_svm(X, y, 2, SVMParams(C=100))
    assert model.hinge_loss < 0.01
    assert np.abs(model.classify(X)[1] - 0.5).max() < 0.25


@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_as_good_as_scikit_learns(n_classes):
    X, y = make_classification(2000, 8, n_informative=5, n_classes=n_classes, random_state=0)
    model = fit_svm(X[:600], y[:600], n_classes, SVMParams())
    peer = CalibratedClassifierCV(SVC(), ensemble=False).fit(X[:600], y[:600])
    ours = log_loss(y[600:], model.classify(X[600:])[1])
    assert ours < 1.03 * log_loss(y[600:], peer.predict_proba(X[600:]))


def test_balanced_weights_lift_a_rare_class_after_calibration():
    X, y = make_blobs([2850, 150], centers=[[0, 0], [1.5, 0]], random_state=0)

    def recall(class_weight):
        weights = row_weights(y[:1000], [0, 1], class_weight)
        model = fit_svm(X[:1000], y[:1000], 2, SVMParams(), weights)
        return model.classify(X[1000:][y[1000:] == 1])[0].mean()

    assert recall(None) < 0.3
    assert recall("balanced") > 0.6


@pytest.mark.parametrize("n_classes", [2, 3, 12])
def test_coupling_recovers_consistent_probabilities(n_classes):
    scores, pairs = np.random.default_rng(0).normal(0, 2, (50, n_classes)), Pairs(n_classes)
    coupled = pairs.couple(scores[:, pairs.positive] - scores[:, pairs.negative])
    assert_allclose(coupled, softmax(scores, axis=1), atol=1e-10)


@pytest.mark.parametrize("n_classes", [2, 3, 4, 5, 6])
@pytest.mark.parametrize("spread", [1, 15, 1000])
def test_one_row_is_coupled_as_in_a_batch(n_classes, spread):
    pairs = Pairs(n_classes)
    log_odds = np.random.default_rng(0).normal(0, spread, (200, len(pairs)))
    alone = np.concatenate([pairs.couple(row[None]) for row in log_odds])
    assert (alone > 0).all()
    assert_allclose(alone, pairs.couple(log_odds), rtol=0, atol=1e-12)


@pytest.mark.parametrize(("stretch", "offset"), [(1, 0), (1, 1e8), (np.logspace(0, 3, 4), 0)])
def test_one_row_of_a_small_model_gets_the_probabilities_of_a_batch(stretch, offset):
    X, y = load_iris(return_X_y=True)
    X = X * stretch + offset
    model = fit_svm(X, y, 3, SVMParams(C=1000, gamma=0.3))
    alone = np.concatenate([model.classify(row[None])[1] for row in X])
    assert_allclose(alone, model.classify(X)[1], rtol=0, atol=1e-9)
    assert model.classify(np.full((1, 4), 1.7e308))[0] == [-1]


def test_the_folds_tolerance_matters_far_less_than_their_seed(monkeypatch):
    X, y = make_classification(900, 8, n_informative=5, n_classes=3, random_state=0)

    def probabilities(seed):
        return fit_svm(X, y, 3, SVMParams(random_state=seed)).classify(X)[1]

    usual, reseeded = probabilities(0), probabilities(1)
    monkeypatch.setattr("separatrix.models.svm.calibration._FOLD_TOL_FACTOR", 1)
    assert np.abs(probabilities(0) - usual).max() < np.abs(reseeded - usual).max() / 10


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("n_classes", [2, 3, 7])
def test_a_chain_is_classified_as_its_models_are_alone(n_classes, kernel):
    X, y = make_blobs(210, centers=n_classes, cluster_std=4, random_state=0)
    params = [SVMParams(kernel=kernel, C=C) for C in (0.01, 1, 10)]
    (models,) = fit_chains([Chain(X / 5, y, params)], n_classes)
    rows = np.vstack((X / 4, [1e200, 1e200]))
    together = SVMModel.classify_chain(models, rows)
    for model, (classes, chances) in zip(models, together, strict=True):
        assert classes[-1] == -1
        assert_array_equal(classes, model.classify(rows)[0])
        assert_allclose(chances, model.classify(rows)[1], atol=1e-9)


def test_the_seed_decides_the_model(iris_model):
    X, y = load_iris(return_X_y=True)
    same, other = (fit_svm(X, y, 3, SVMParams(random_state=seed)) for seed in (0, 1))
    assert_array_equal(same.classify(X)[1], iris_model.classify(X)[1])
    assert not np.array_equal(other.calibration, iris_model.calibration)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize("probability", [True, False])
def test_an_overflowing_row_disturbs_no_other(kernel, probability):
    X, y = load_iris(return_X_y=True)
    model = fit_svm(X / 10, y, 3, SVMParams(kernel=kernel, C=100, probability=probability))
    rows = X[[0, 60, 120]] / 10
    expected = model.decision(rows)
    rows[1, 2] = 1.7e308
    assert_array_equal(model.classify(rows)[0] < 0, [False, True, False])
    assert np.isnan(model.decision(rows)[1]).all()
    assert_allclose(model.decision(rows)[::2], expected[::2])


@pytest.mark.parametrize(
    "params", [{}, {"kernel": "linear", "probability": False}, {"decision_function_shape": "ovo"}]
)
def test_a_stored_model_answers_identically(params):
    X, y = blobs(4)
    model, file = fit_svm(X, y, 4, SVMParams(**params)), io.BytesIO()
    np.savez(file, allow_pickle=False, **model.to_arrays())
    file.seek(0)
    loaded = SVMModel.from_arrays(dict(np.load(file)))
    assert_array_equal(loaded.decision(X), model.decision(X))
    np.testing.assert_equal(loaded.parameters(), model.parameters())


def test_damage_to_any_array_is_refused(iris_model):
    arrays = iris_model.to_arrays()
    for name, array in arrays.items():
        for damaged in (array[None], np.full(array.shape, np.nan), array.astype(str)):
            with pytest.raises(ArtifactError, match=name):
                SVMModel.from_arrays({**arrays, name: damaged})
        if name != "calibration":
            with pytest.raises(ArtifactError, match=name):
                SVMModel.from_arrays({key: arrays[key] for key in arrays.keys() - {name}})


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("kernel", lambda code: code + 4),
        ("degree", lambda degree: degree + 10**9),
        ("gamma", np.negative),
        ("support", np.negative),
        ("calibration", np.negative),
        ("n_support", lambda counts: counts + 1),
        ("dual_coef", lambda coef: coef[:, 1:]),
        ("intercept", lambda intercept: intercept[1:]),
    ],
)
def test_inconsistent_arrays_are_refused(iris_model, name, change):
    arrays = iris_model.to_arrays()
    with pytest.raises(ArtifactError, match=name):
        SVMModel.from_arrays({**arrays, name: change(arrays[name])})


def test_params_survive_json():
    params = SVMParams(C=math.inf, gamma=0.5, max_iter=1e5)
    stored = params.model_dump(mode="json")
    assert stored["C"] == "inf"
    assert SVMParams.model_validate(stored) == params


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("gamma", 0),
        ("gamma", math.nan),
        ("gamma", True),
        ("gamma", "wide"),
        ("degree", 2.5),
        ("degree", 101),
        ("coef0", math.inf),
        ("tol", 0),
        ("tol", 5),
        ("probability", 1),
        ("max_iter", 0),
        ("max_iter", True),
        ("cache_size", 1e12),
        ("kernel", "gaussian"),
        ("gama", 1),
    ],
)
def test_a_bad_parameter_gets_one_error_by_name(name, value):
    with pytest.raises(ValidationError) as refusal:
        SVMParams(**{name: value})
    assert [error["loc"] for error in refusal.value.errors()] == [(name,)]
