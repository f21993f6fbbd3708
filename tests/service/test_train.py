import numpy as np
import pytest
from sklearn.datasets import load_iris

from tests.harness import JOB_SECONDS, SETOSA, codes, ok, refusal


def test_first_start_reports_scores_from_held_out_rows(server):
    assert {"softmax", "svm"} <= {*server.names_of("models")}
    for name in ("softmax", "svm"):
        model = ok(server.get(f"/models/{name}"))
        (version,) = model["versions"]
        assert (model["live_version"], version["live"], version["converged"]) == (1, True, True)
        metrics = version["metrics"]
        assert metrics["method"] == "stratified 5-fold cross-validation"
        assert np.trace(metrics["confusion_matrix"]) / 150 == metrics["accuracy"] > 0.93
        assert 0 < metrics["log_loss"] < 0.3
        assert metrics["per_class"]["setosa"]["recall"] == 1


def test_the_holdout_experiment_in_the_docs(server):
    version = server.train(
        name="linear",
        algorithm="svm",
        params={"kernel": "linear", "C": 0.5, "probability": False},
        scaling="none",
        test_size=0.2,
        seed=1,
    )
    assert version["metrics"]["train_accuracy"] == 118 / 120
    assert (version["metrics"]["accuracy"], version["metrics"]["rows"]) == (1, 30)
    assert version["rows"] == 150
    request = {"model": "linear", "features": SETOSA}
    assert ok(server.post("/predict", json=request))["predictions"] == ["setosa"]
    assert '"probability": true' in refusal(server.post("/predict_proba", json=request))


def test_learned_values_in_original_units_reproduce_the_decisions(server):
    X = load_iris().data
    original = ok(server.get("/models/softmax/versions/1/parameters"))["original"]
    served = ok(server.post("/predict?decision=true", json={"instances": X.tolist()}))["decision"]
    np.testing.assert_allclose(X @ np.transpose(original["coef"]) + original["intercept"], served)
    svm = ok(server.get("/models/svm/versions/1/parameters"))
    np.testing.assert_allclose(svm["original"]["support_vectors"], X[svm["scaled"]["support"]])


def test_a_job_that_outlasts_the_wait_is_followed_by_its_location(server):
    request = {"name": "outlasting", "algorithm": "softmax", "params": {"max_iter": 1}, "wait": 0}
    ahead = server.start_slow_job()  # So that the quick one cannot finish before the reply.
    reply = server.post("/train", json=request)
    ok(server.post(f"{ahead}/cancel"))
    assert ok(reply, 202)["status"] == "queued"
    version = server.version_from(reply)
    assert not version["converged"]
    assert "not_converged" in codes(version)


def test_a_hard_margin_on_overlapping_classes_fails_with_its_cause(server):
    request = {"name": "hard", "algorithm": "svm", "params": {"kernel": "linear", "C": "inf"}}
    reply = server.post("/train", json=request | {"wait": JOB_SECONDS})
    assert "separa" in refusal(reply)
    assert ok(server.get(reply.headers["location"]))["status"] == "failed"
    assert refusal(server.get("/models/hard"), 404)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"algorithm": "svm", "params": {"kernal": "rbf"}}, "did you mean 'kernel'"),
        ({"algorithm": "softmax", "params": {"kernel": "rbf"}}, "unknown parameter 'kernel'"),
        ({"algorithm": "svm", "params": {"C": -1}}, "params.C should be greater than 0"),
        ({"algorithm": "svm", "params": {"C": True}}, "params.C should be a number"),
        ({"algoritm": "svm"}, "did you mean 'algorithm'"),
        ({"algorithm": "forest"}, "'softmax'"),
        ({"name": "../up"}, "name"),
        ({"test_size": 1}, "test_size"),
    ],
)
def test_bad_requests_are_refused_before_queueing(server, body, cause):
    reply = server.post("/train", json=body)
    assert cause in refusal(reply)
    assert "location" not in reply.headers
