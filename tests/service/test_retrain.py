"""Retraining with the same recipe, and releasing only what is as good."""

import numpy as np
import pytest

from tests.harness import codes, ok, refusal
from tests.samples import columns


def month(seed, rows=500, shuffled=False, flipped=False):
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, rows)).round(3)
    y = np.where((-3 if flipped else 3) * x - 1 + rng.logistic(size=rows) > 0, "late", "paid")
    return columns(x=x, noise=noise, y=rng.permutation(y) if shuffled else y)


def retrained(server, name, content=None, **fields):
    path = f"/models/{name}/retrain"
    reply = (
        server.upload(path, content, "new.csv", **fields)
        if content
        else server.post(path, json=fields)
    )
    return server.version_from(reply)


def said(version, code):
    return " ".join(
        warning["message"] for warning in version["warnings"] if warning["code"] == code
    )


@pytest.fixture
def model(server, request):
    """The name of a model whose first version is live."""
    name = request.node.name.removeprefix("test_")[:40].strip("_")
    server.train_on(month(0), name=name, algorithm="softmax", filename=f"{name}.csv")
    return name


def test_the_whole_recipe_is_repeated_and_any_option_overrides(server):
    def saved(seed):
        return b"export\n" + month(seed).replace(b",", b"|")

    options = {"params": '{"C": 3}', "min_recall": 0.9, "min_score": 0.6, "scaling": "minmax"}
    options |= {"skip_rows": 1, "seed": 4, "ignore": "noise", "metric": "roc_auc"}
    first = server.train_on(saved(0), "recipe.csv", algorithm="softmax", **options)
    second = retrained(server, "recipe", saved(1))
    same = ("params", "scaling", "seed", "metric", "ignored", "live")
    assert [second[key] for key in same] == [first[key] for key in same]
    assert second["origin"]["recipe"] == first["origin"]["recipe"]
    assert (second["origin"]["dataset"], second["origin"]["revision"]) == ("recipe", 2)
    assert second["metrics"]["per_class"]["late"]["recall"] == pytest.approx(0.9, abs=0.03)
    assert (second["comparison"]["rows"] > 400, list(second["comparison"]["scores"])) == (
        True,
        ["1", "2"],
    )
    listed = ok(server.get("/models/recipe"))
    assert listed["metric"] == "roc_auc"
    assert (
        listed["interval"][0]
        < listed["score"]
        == second["metrics"]["roc_auc"]
        < listed["interval"][1]
    )

    third = retrained(server, "recipe", threshold=0.3, algorithm="svm", promote=True)
    assert (third["threshold"], third["params"]["C"], third["algorithm"]) == (0.3, 3, "svm")
    broken = retrained(server, "recipe", saved(2), min_score=0.999)
    assert (broken["live"], broken["threshold"], codes(broken)[-1]) == (
        False,
        0.3,
        "below_min_score",
    )


def test_a_file_with_shuffled_labels_is_kept_back_whether_its_rows_are_old_or_new(server, model):
    old_rows, new_rows = (retrained(server, model, month(seed, shuffled=True)) for seed in (0, 1))
    assert (old_rows["comparison"]["rows"], old_rows["comparison"]["verdict"]) == (0, "worse")
    assert "the reported scores, since too few rows (0) are new" in old_rows["comparison"]["method"]
    for version in old_rows, new_rows:
        assert "no better than chance" in said(version, "worse_than_live")
    assert ok(server.get(f"/models/{model}"))["live_version"] == 1


def test_if_better_needs_a_clear_lead_and_a_holdout_decides(server, model):
    assert codes(retrained(server, model, month(1), promote="if_better")) == ["not_better"]
    ok(server.upload("/datasets", month(9), name=f"{model}-holdout"))
    judged = retrained(server, model, month(2, flipped=True), holdout=f"{model}-holdout")
    assert (judged["live"], judged["comparison"]["rows"], judged["comparison"]["verdict"]) == (
        False,
        500,
        "worse",
    )
    changed = retrained(server, model, month(2, flipped=True), promote="if_better")
    assert (changed["live"], changed["comparison"]["verdict"]) == (True, "better")

    path = f"/models/{model}/compare"
    reply = ok(server.upload(path, month(5), versions="4,1"))
    assert (reply["verdict"], reply["rows"], reply["warnings"]) == ("better", 500, [])
    assert reply["difference"] == pytest.approx(reply["scores"]["1"] - reply["scores"]["4"])
    assert reply["interval"][0] < reply["difference"] < reply["interval"][1]
    assert codes(ok(server.upload(path, month(0), versions="1,2"))) == ["training_rows"]
    assert codes(ok(server.upload(path, month(5, rows=1), versions="1,2", metric="roc_auc"))) == [
        "few_rows",
        "other_metric",
    ]
    assert "two different versions" in refusal(server.upload(path, month(5), versions="1"))
    assert "no version 9" in refusal(server.upload(path, month(5), versions="1,9"), 404)


def test_a_holdout_that_was_trained_on_is_warned_of(server, model):
    version = retrained(server, model, month(1), holdout=model)
    assert "too few rows (0) are new" in said(version, "holdout_too_small")


def test_rows_are_appended_however_their_file_was_saved(server, model):
    resaved = month(1, rows=100).replace(b",", b";").replace(b".", b",")
    appended = retrained(server, model, resaved, append=True)
    whole = month(0) + month(1, rows=100).split(b"\n", 1)[1]
    expected = server.train_on(whole, name=f"{model}-whole", algorithm="softmax")
    assert (appended["rows"], appended["metrics"]) == (600, expected["metrics"])
    assert (appended["live"], appended["comparison"]["rows"]) == (True, 100)
    assert "fewer_rows" in codes(retrained(server, model, resaved))
    path = f"/models/{model}/retrain"
    assert "x is missing" in refusal(server.upload(path, b"noise,y\n1,late\n", append=True))
    assert "append needs a file" in refusal(server.post(path, json={"append": True}))


def test_a_threshold_goes_into_service_without_another_fit(server, model):
    path, before = (
        f"/models/{model}/versions/1/threshold",
        server.probabilities([0, 0], model=model),
    )
    version = ok(server.post(path, json={"min_recall": 0.95}))
    assert (version["version"], version["live"], version["threshold"] < before[0] < 0.5) == (
        2,
        True,
        True,
    )
    assert version["metrics"]["per_class"]["late"]["recall"] == pytest.approx(0.95, abs=0.02)
    reply = ok(server.post("/predict_proba", json={"model": model, "features": [0, 0]}))
    assert (reply["predictions"], reply["probabilities"]) == (["late"], [before])
    assert retrained(server, model, month(1))["origin"]["recipe"]["min_recall"] == 0.95
    assert not ok(server.post(path, json={"threshold": 0.0001}))["live"]
    assert "give threshold" in refusal(server.post(path))
    three = "/models/softmax/versions/1/threshold"
    assert "for two classes" in refusal(server.post(three, json={"threshold": 0.5}))


def test_a_repeated_or_stale_release_is_a_conflict(server, model):
    base = f"/models/{model}"
    for _ in range(2):
        server.train(name=model)
    assert ok(server.post(f"{base}/rollback?expected_version=3"))["live_version"] == 2
    for stale in (
        server.post(f"{base}/rollback", json={"expected_version": 3}),
        server.put(f"{base}/live", json={"version": 1, "expected_version": 3}),
        server.delete(f"{base}/canary?expected_version=3"),
    ):
        assert "version 2 of" in refusal(stale, 409)
    ok(server.put(f"{base}/live", json={"canary": {"version": 3, "percent": 5}}))
    assert "only started a canary" in refusal(
        server.post(f"{base}/rollback?expected_version=2"), 409
    )
    for _ in range(2):
        ended = ok(server.delete(f"{base}/canary"))
        assert (ended["live_version"], ended["canary"], ended["rollback_version"]) == (2, None, 1)


def test_another_target_is_held_back_and_every_release_of_it_says_so(server):
    rng = np.random.default_rng(0)
    table = columns(x=rng.random(60), a=rng.integers(2, size=60), b=rng.integers(2, size=60))
    server.train_on(table, "targets.csv", target="a", ignore="b", algorithm="softmax")
    second = server.train_on(table, "targets.csv", target="b", ignore="a")
    assert "its target is b and not a" in said(second, "schema_changed")
    for reply in (
        server.put("/models/targets/live", json={"canary": {"version": 2, "percent": 5}}),
        server.put("/models/targets/live", json={"version": 2}),
        server.post("/models/targets/rollback"),
    ):
        assert "its target is" in said(ok(reply), "callers_affected")
    forced = server.train_on(table, "targets.csv", target="b", ignore="a", promote=True)
    assert (forced["live"], codes(forced)[-1]) == (True, "callers_affected")


def test_a_model_deleted_while_it_trains_does_not_come_back(server, model):
    job = server.start_slow_job(model)
    assert server.delete(f"/models/{model}").status_code == 204
    assert ok(server.get(job))["status"] == "cancelled"


def test_a_form_without_a_table_does_not_silently_train_iris(server):
    assert "file is empty" in refusal(server.upload("/train", b"", filename=""))
    options = {"name": "from-iris", "algorithm": "softmax"}
    assert server.train_on(b"", filename="", dataset="iris", **options)["rows"] == 150
    assert "iris_used" in codes(server.train(target="species", **options | {"name": "iris-again"}))


def test_evaluations_are_kept_and_training_rows_are_warned_of(server, model):
    path = f"/models/{model}/evaluate"
    replies = [ok(server.upload(path, month(seed), f"{seed}.csv")) for seed in (0, 1)]
    assert [codes(reply) for reply in replies] == [["training_rows"], []]
    ok(server.upload(path, month(2), track=False))
    history = ok(server.get(f"/models/{model}/evaluations"))["evaluations"]
    assert [(each["source"], each["metrics"]) for each in history] == [
        ("1.csv", replies[1]["metrics"]),
        ("0.csv", replies[0]["metrics"]),
    ]
    newest = f"/models/{model}/evaluations/{history[0]['number']}"
    assert server.delete(newest).status_code == 204
    ok(server.upload(path, month(3), "3.csv"))
    assert "has no evaluation" in refusal(server.delete(newest), 404)
    history = ok(server.get(f"/models/{model}/evaluations"))["evaluations"]
    assert [each["source"] for each in history] == ["3.csv", "0.csv"]
    server.delete(f"/models/{model}")
    server.train_on(month(0), name=model, algorithm="softmax")
    assert ok(server.get(f"/models/{model}/evaluations"))["total"] == 0


def test_a_small_batch_in_the_wrong_unit_shows_behind_many_good_rows(server, model):
    rng = np.random.default_rng(0)
    for rows in rng.normal(size=(3000, 2)), rng.normal(size=(300, 2)) * [100, 1]:
        ok(server.post("/predict", json={"model": model, "instances": rows.tolist()}))
    report = ok(server.get(f"/models/{model}/drift?minutes={90 * 24 * 60}"))
    assert (report["rows"], report["status"]) == (3300, "drift")
    assert (report["latest_batch"]["rows"], report["latest_batch"]["drifted"]) == (300, ["x"])
    assert [each["drifted"] for each in report["features"]] == [True, False]
    assert report["message"].startswith("in the latest batch, of 300 rows")
    ok(
        server.post(
            "/predict", json={"model": model, "instances": rng.normal(size=(3000, 2)).tolist()}
        )
    )
    assert ok(server.get(f"/models/{model}/drift"))["status"] == "ok"


def test_a_broken_file_cannot_hide_behind_the_rows_that_it_is_added_to(server, model):
    broken = retrained(server, model, month(1, shuffled=True), append=True)
    assert "500 new rows it does no better than chance" in said(broken, "worse_than_live")
    assert not broken["live"]
    again, added = retrained(server, model), retrained(server, model, month(2), append=True)
    assert [(each["rows"], each["live"]) for each in (again, added)] == [(500, True), (1000, True)]
    assert "not from revision 2" in said(again, "older_revision")
    assert "not from revision 2" in said(added, "older_revision")


def test_another_threshold_does_not_release_a_fit_that_was_kept_back(server, model):
    retrained(server, model, month(1, shuffled=True))
    retrained(server, model, month(1), min_score=0.99)
    for number, code in {2: "worse_than_live", 3: "below_min_score"}.items():
        version = ok(server.post(f"/models/{model}/versions/{number}/threshold?threshold=0.4"))
        assert (version["live"], codes(version)[-1]) == (False, code)


def test_a_new_threshold_rule_is_not_held_against_the_fit_and_can_be_cleared(server, model):
    eager = retrained(server, model, min_recall=0.99, ignore="noise")
    assert eager["release"]["reason"] == "not_worse"
    plain = retrained(server, model, month(1), clear="min_recall,ignore", version=2)
    assert (plain["threshold"], plain["ignored"]) == (None, [])
    path = f"/models/{model}/retrain"
    assert "did you mean 'min_recall'" in refusal(server.post(f"{path}?clear=min_recal"))
    assert "iris has no column 'y'" in refusal(server.post(f"{path}?holdout=iris"))


def test_groups_that_the_live_version_saw_are_not_compared(server):
    def invoices(seed):
        rng = np.random.default_rng(seed)
        customer, x = rng.integers(40, size=600), rng.normal(size=600).round(3)
        late = x + 4 * (customer % 2) - 2 + rng.logistic(size=600) > 0
        return columns(customer=[f"c{each}" for each in customer], x=x, y=late.astype(int))

    options = {"group": "customer", "keep": "customer", "algorithm": "softmax"}
    server.train_on(invoices(0), "regulars.csv", **options)
    version = retrained(server, "regulars", invoices(1), append=True)
    assert (version["comparison"]["rows"], version["live"]) == (0, True)
