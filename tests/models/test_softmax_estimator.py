import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from separatrix import SoftmaxClassifier
from separatrix.models.errors import ModelError, NumericalError
from tests.models.reference import LogisticRegression

X, Y = load_iris(return_X_y=True)
NAMES = np.array(["setosa", "versicolor", "virginica"])[Y]


@parametrize_with_checks([SoftmaxClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), SoftmaxClassifier())
    grid = {"softmaxclassifier__C": np.array([1e-3, 10])}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss").fit(X, NAMES)
    assert search.best_params_ == {"softmaxclassifier__C": 10}
    assert search.predict([[5.1, 3.5, 1.4, 0.2]]).tolist() == ["setosa"]


@pytest.mark.parametrize("first_row", [30, 70], ids=["three", "two"])
@pytest.mark.parametrize("class_weight", [None, "balanced", {"virginica": 5}])
def test_attributes_mean_what_they_do_in_logistic_regression(first_row, class_weight):
    rows, labels = X[first_row:], NAMES[first_row:]
    ours = SoftmaxClassifier(class_weight=class_weight, tol=1e-10).fit(rows, labels)
    peer = LogisticRegression(class_weight=class_weight, solver="newton-cg", tol=1e-10)
    peer.fit(rows, labels)
    assert ours.converged_
    assert ours.classes_.tolist() == peer.classes_.tolist()
    assert ours.n_iter_.tolist() == [len(ours.loss_curve_) - 1]
    close = {"atol": 1e-5, "strict": True}
    np.testing.assert_allclose(ours.coef_, peer.coef_, **close)
    np.testing.assert_allclose(ours.intercept_, peer.intercept_, **close)
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(X), **close)


@pytest.mark.parametrize("solver", ["auto", "gd"])
def test_stopping_short_warns(solver):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = SoftmaxClassifier(solver=solver, max_iter=1).fit(X, Y)
    assert not model.converged_


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function"])
def test_a_row_that_overflows_is_refused(method):
    model = SoftmaxClassifier().fit(X, Y)
    with pytest.raises(NumericalError, match=r"X\[1\]"):
        getattr(model, method)([[1, 1, 1, 1], [0, 0, 1e308, 0]])


def test_refusals_name_their_cause():
    with pytest.raises(ModelError, match="C: Input should be greater than 0"):
        SoftmaxClassifier(C=-1).fit(X, Y)
    with pytest.raises(ModelError, match="one class: setosa"):
        SoftmaxClassifier().fit(X[:50], NAMES[:50])
    with pytest.raises(ModelError, match="negative"):
        SoftmaxClassifier().fit(X, Y, sample_weight=-np.ones(150))
