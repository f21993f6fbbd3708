"""What a training inherits from the version before it."""

import numpy as np
import pytest

from tests.harness import refusal
from tests.samples import columns


def invoices(seed, late=-1, classes=("late", "paid")):
    """As a program exports them: with a title, and with a fee that gives the answer away."""
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, 300)).round(3)
    y = (3 * x + late + rng.logistic(size=300) < 0).astype(int)
    y[: 30 * (len(classes) - 2)] = 2
    table = columns(
        x=x, fee=y + noise / 9, customer=rng.integers(60, size=300), y=np.take(classes, y)
    )
    return b"export\n" + table.replace(b",", b"|")


def test_training_a_name_again_keeps_its_purpose_and_starts_the_method_afresh(server):
    purpose = {"target": "y", "ignore": ["fee"], "group": "customer", "skip_rows": 1}
    purpose |= {"min_recall": 0.9, "min_score": 0.6, "metric": "roc_auc", "algorithm": "softmax"}
    method = {"params": '{"C": 3, "class_weight": "balanced"}', "scaling": "minmax", "seed": 4}
    first = server.train_on(invoices(0), name="purpose", **purpose | method | {"ignore": "2"})
    assert first["origin"]["recipe"].items() > purpose.items()

    again = server.train_on(invoices(1), name="purpose", promote=True)
    assert again["origin"]["recipe"] == purpose | {"class_weight": "balanced"}
    assert (again["params"]["C"], again["scaling"], again["seed"]) == (1, "standard", 0)
    assert [feature["name"] for feature in again["features"]] == ["x"]
    assert again["metrics"]["per_class"]["late"]["recall"] == pytest.approx(0.9, abs=0.04)

    plain = server.train(name="purpose", clear=["group,class_weight", "min_score"], threshold=0.3)
    gone = {"group", "min_score", "min_recall"}
    assert plain["origin"]["recipe"] == {
        name: value for name, value in purpose.items() if name not in gone
    } | {"threshold": 0.3}


def test_the_class_of_interest_stays_when_it_becomes_the_commoner_one(server):
    options = {"name": "turned", "skip_rows": 1, "ignore": "fee", "algorithm": "softmax"}
    assert server.train_on(invoices(0), min_recall=0.9, **options)["positive"] == "late"
    assert server.train_on(invoices(1, late=2), name="turned")["positive"] == "late"
    anew = server.train_on(invoices(1, late=2), name="turned", clear="positive")
    assert anew["positive"] == "paid"

    three = invoices(2, classes=("late", "paid", "lost"))
    for path in "/train", "/models/turned/retrain":
        assert "set clear=" in refusal(server.upload(path, three, name="turned"))
    assert server.train_on(three, name="turned", clear="min_recall,positive")["threshold"] is None


@pytest.mark.parametrize("name", ["not-iris", "svm"])
def test_a_target_that_is_not_iris_needs_a_table(server, name):
    for target in "Churn", "petal_width", "first":
        reply = server.post("/train", json={"name": name, "target": target, "promote": False})
        assert "the table is Iris" in refusal(reply)


def test_a_min_score_is_not_carried_over_to_another_metric(server):
    options = {"skip_rows": 1, "ignore": "fee", "algorithm": "softmax", "metric": "roc_auc"}
    server.train_on(invoices(0), name="least", min_score=0.6, **options)
    for path in "/train", "/models/least/retrain":
        for change in {"metric": "log_loss"}, {"clear": "metric"}:
            message = refusal(server.post(path, json={"name": "least", **change}))
            assert "min_score=0.6 is for roc_auc" in message
    changed = server.train(name="least", metric="log_loss", clear="min_score")
    assert (changed["live"], "min_score" in changed["origin"]["recipe"]) == (True, False)
