"""A model's constraints last through its life in the service."""

import numpy as np

from tests.harness import codes, ok, refusal
from tests.samples import columns


def applications(seed, shift=-1):
    """Debt raises the risk. Delays lower it, against the constraint that they are given."""
    rng = np.random.default_rng(seed)
    debt, delays = rng.normal(size=500).round(3), rng.integers(5, size=500)
    is_bad = 2 * debt - (delays - 2) / 1.5 + shift + rng.logistic(size=500) > 0
    return columns(debt=debt, delays=delays, y=np.where(is_bad, "bad", "good"))


def test_constraints_keep_their_meaning_from_version_to_version(server):
    name, retrain = "constrained", "/models/constrained/retrain"

    def assert_risk_rises(version, positive, option):
        assert (version["live"], version["positive"]) == (True, positive)
        assert version["origin"][option] == ["debt", "delays"]
        assert version["origin"]["recipe"][option] == ["debt", "delays"]
        rows = columns(debt=[-1, 1, 1], delays=[0, 0, 4])
        reply = ok(server.upload("/predict_proba", rows, model=name))
        low, indebted, late = (row[0] for row in reply["probabilities"])
        assert low < indebted <= late + 1e-12

    server.train_on(applications(0), name=name, target="y", algorithm="svm")
    message = refusal(server.post(retrain, json={"increasing": ["debt"]}))
    assert "set algorithm=auto" in message

    asked = {"increasing": ["debt", "delays"], "algorithm": "softmax"}
    kept_back = server.version_from(server.post(retrain, json=asked))
    assert (kept_back["live"], kept_back["release"]["reason"]) == (False, "worse_than_live")
    first = server.version_from(server.post(retrain, json=asked | {"promote": True}))
    assert "constraint_fights_data" in codes(first)
    assert_risk_rises(first, "bad", "increasing")
    assert "set increasing" in refusal(server.post(retrain, json={"categorical": ["delays"]}))

    commoner = server.upload(retrain, applications(1, shift=1), promote=True)
    assert_risk_rises(server.version_from(commoner), "bad", "increasing")
    turned = server.version_from(server.post(retrain, json={"positive": "good"}))
    assert_risk_rises(turned, "good", "decreasing")
    threshold = f"/models/{name}/versions/{turned['version']}/threshold"
    cut = ok(server.post(threshold, json={"threshold": 0.4}))
    assert_risk_rises(cut, "good", "decreasing")

    freed = server.version_from(server.post(retrain, json={"clear": ["decreasing"]}))
    assert (freed["live"], freed["origin"]["decreasing"]) == (True, [])
