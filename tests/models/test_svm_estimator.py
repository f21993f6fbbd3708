"""`SVMClassifier` as a member of scikit-learn's family."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from separatrix import SVMClassifier
from separatrix.models.svm.params import SVMParams

X, y = load_iris(return_X_y=True)


@parametrize_with_checks(
    [SVMClassifier(), SVMClassifier(kernel="linear", probability=False)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{form}_data": "as in SVC: repeating a row changes "
        "gamma, the folds and where within tol the solver stops"
        for form in ("dense", "sparse")
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_its_defaults_are_those_of_the_service():
    assert SVMClassifier().get_params() == dict(SVMParams())


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), SVMClassifier())
    grid = {"svmclassifier__gamma": [1000, 0.1]}
    search = GridSearchCV(pipeline, grid, cv=3, scoring="neg_log_loss").fit(X, y)
    assert search.best_params_ == {"svmclassifier__gamma": 0.1}
    assert (search.predict(X) == y).mean() > 0.95


def test_two_rows_keep_their_labels():
    rows = [[-1, -1], [1, 1]]
    assert_array_equal(SVMClassifier().fit(rows, ["a", "b"]).predict(rows), ["a", "b"])


def test_class_weights_mean_what_they_do_in_svc():
    params = {"kernel": "linear", "class_weight": {1: 5, 2: 0.2}, "tol": 1e-8}
    ours, peer = SVMClassifier(probability=False, **params).fit(X, y), SVC(**params).fit(X, y)
    assert_allclose(ours.coef_, peer.coef_, atol=1e-3)
    assert_allclose(ours.margin_width_, 2 / np.linalg.norm(peer.coef_, axis=1), rtol=1e-3)


def test_a_weight_of_two_counts_as_two_rows():
    counts = np.random.default_rng(0).integers(3, size=len(y))
    params = {"gamma": 0.3, "tol": 1e-9, "probability": False, "decision_function_shape": "ovo"}
    weighted = SVMClassifier(**params).fit(X, y, counts)
    repeated = SVMClassifier(**params).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-6)
    assert_array_equal(X[weighted.support_], weighted.support_vectors_)


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert not SVMClassifier(max_iter=2).fit(X, y).converged_


def test_what_a_model_lacks_is_not_offered():
    model = SVMClassifier(probability=False).fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert not hasattr(model, "coef_")
