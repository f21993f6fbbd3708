import hashlib

import numpy as np
import pytest
from sklearn.datasets import load_iris

from tests.harness import codes, ok, refusal
from tests.models.test_flattery import subjects
from tests.samples import columns, customers, to_csv, without

CUSTOMERS = customers()
X = (np.arange(40) * 0.37).round(2).tolist()


def test_a_file_and_a_target_give_a_tuned_model_in_service(server):
    file = b"Customers as exported\n\n" + to_csv(CUSTOMERS)
    version = server.train_on(file, "tuned.csv", target="last", tune_seconds=600, wait=60)
    assert "Customers as exported" in version["warnings"][0]["message"]
    assert version["live"]
    assert {entry["algorithm"] for entry in version["leaderboard"]} == {"softmax", "svm"}
    assert version["metrics"]["accuracy"] > version["metrics"]["baseline_accuracy"] + 0.1
    assert version["importance"][0]["feature"] == "spend"
    assert version["origin"]["sha256"] == hashlib.sha256(file).hexdigest()


def test_a_data_set_shows_how_it_was_read_and_gains_revisions(server):
    first = ok(server.upload("/datasets", to_csv(CUSTOMERS, delimiter=";"), "C:\\My Téam.csv"))
    assert (first["name"], first["revision"], first["rows"]) == ("my-team", 1, 240)
    assert first["reading"]["separator"] == ";"
    assert first["target_candidates"][0] == "churn"
    assert {c["name"]: c["missing"] for c in first["columns"] if c["missing"]} == {"age": 24}
    ok(server.post("/datasets?name=my-team", content=to_csv(CUSTOMERS[:50])))
    assert ok(server.get("/datasets/my-team"))["rows"] == 50
    assert ok(server.get("/datasets/my-team?revision=1")) == first
    assert "my-team" in server.names_of("datasets")
    assert server.delete("/datasets/my-team").status_code == 204
    known = ok(server.get("/datasets"))["datasets"][0]["name"]
    assert f"known ones are {known[:20]}" in refusal(server.get("/datasets/my-team"), 404)


@pytest.mark.parametrize("filename", ["iris.csv", "SVM.csv"])
def test_an_upload_does_not_replace_what_is_built_in(server, filename):
    name = ok(server.upload("/datasets", to_csv(CUSTOMERS), filename))["name"]
    assert name == filename[:-4].lower() + "-upload"


def test_training_a_name_again_inherits_and_guards_its_callers(server):
    options = {"target": "churn", "ignore": "age,region", "metric": "f1", "algorithm": "softmax"}
    first = server.train_on(to_csv(CUSTOMERS), "export.csv", name="heir", **options)
    other = server.train_on(to_csv(CUSTOMERS[:100]), "export.csv", name="namesake", **options)
    assert "name=" in next(w for w in other["warnings"] if w["code"] == "similar_model")["message"]

    again = server.train(name="heir")
    for same in ("origin", "features", "metric", "metrics", "algorithm"):
        assert again[same] == first[same]
    assert (again["version"], again["live"]) == (2, True)

    narrower = to_csv(without(CUSTOMERS, "plan", "age"))
    held = server.train_on(narrower, name="heir")
    assert (held["live"], codes(held)[-1]) == (False, "schema_changed")
    assert server.train_on(narrower, name="heir", promote="true")["live"]


def test_retraining_never_takes_another_models_table_of_the_same_name(server):
    options = {"dataset": "sales", "target": "churn", "algorithm": "softmax"}
    ok(server.upload("/datasets", to_csv(CUSTOMERS), "sales.csv"))
    ok(server.upload("/datasets", to_csv(CUSTOMERS[:100]), "sales.csv"))
    assert server.train(name="north", revision=1, **options)["rows"] == 240
    assert server.train(name="south", **options)["rows"] == 100
    again = server.train(name="north")
    assert (again["rows"], codes(again)[0]) == (240, "older_revision")
    assert ok(server.get("/datasets/sales?for_model=north"))["revision"] == 1

    ok(server.upload("/datasets", to_csv(CUSTOMERS[:150]), "sales.csv"))
    assert server.train(name="north")["rows"] == 150

    artifact = server.get("/models/north/versions/1/artifact").content
    server.delete("/datasets/sales")
    server.train_on(to_csv(CUSTOMERS[:100]), "sales.csv", name="south")
    ok(server.upload("/models/imported-north/versions", artifact))
    assert "not stored here" in refusal(server.post("/train", json={"name": "imported-north"}), 404)


def test_a_new_upload_keeps_the_decimal_mark_and_the_positive_class(server):
    rows = [f"{n * 60:,}\t{'high' if n > 25 else 'low'}".replace(",", ".") for n in range(40)]
    table = "\n".join(["balance\tlevel", *rows]).encode()
    options = {"target": "level", "algorithm": "softmax", "decimal": "comma", "positive": "low"}
    first = server.train_on(table, name="german", **options)
    again = server.train_on(table, name="german")
    assert again["features"] == first["features"]
    assert again["positive"] == "low"
    for short in (b"balance\tx\n2.100\t1\n", b"balance;x\n2.100;1\n"):
        reply = ok(server.upload("/predict", short, model="german"))
        assert (reply["predictions"], codes(reply)) == (["high"], ["decimal_guessed"])


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([*X[1:], "inf"], "line 41, column 'x': 'inf' is not finite"),
        ([*(f"{x}%" for x in X[1:]), "unknown"], "line 41, column 'x': 'unknown' is not in '%'"),
        ([*(f"{x} kg" for x in X[1:]), "3 lb"], "'3 lb' is not in 'kg'"),
    ],
)
def test_an_odd_cell_among_measurements_is_refused_and_not_filled(server, values, cause):
    assert cause in refusal(server.upload("/train", columns(x=values, label=["a", "b"] * 20)))


def test_common_slips_are_told_their_fix(server):
    def said(**request):
        return refusal(server.post("/train", json=request))

    assert "belongs in params" in said(algorithm="svm", C=10)
    assert "-F file=@" in said(file="churn.csv")
    assert "the table is Iris" in said(target="Churn")
    assert "letters, digits" in said(name="My Model")
    assert "algorithm=softmax was inherited" in said(name="softmax", params={"kernel": "linear"})
    words = columns(channel=["web", "mail"] * 10, spam=["spam", "ham"] * 10)
    assert "header=true" in refusal(server.upload("/train", words, target="spam"))
    as_curl_d = {"Content-Type": "application/x-www-form-urlencoded"}
    one_line = to_csv(CUSTOMERS[:5]).replace(b"\r\n", b"")
    assert "no line breaks" in refusal(server.post("/train", content=one_line, headers=as_curl_d))
    assert "this went to softmax" in refusal(server.upload("/predict", to_csv(CUSTOMERS[:5])))


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["+1", "-1"], [-1, 1]),
        (["10.0", "2.0"], [2, 10]),
        (["007", "7"], ["007", "7"]),
        (["0.000000000000000000e+00", "1.200000000000000000e+01"], [0, 12]),
    ],
)
def test_labels_return_as_they_were_trained(server, labels, classes):
    table = columns(x=X, label=np.repeat(labels, 20))
    version = server.train_on(table, name="labels", algorithm="softmax", promote="true")
    assert version["classes"] == classes
    reply = ok(server.post("/predict", json={"model": "labels", "instances": [[0], [14]]}))
    assert sorted(reply["predictions"]) == classes


def test_doubtful_labels_are_trained_and_warned_of(server):
    labels = ["cat"] * 18 + ["Cat.", "", *["dog"] * 20]
    version = server.train_on(
        columns(x=X, fur=["Long", *["long", "short", "none"] * 13], pet=labels),
        name="pets",
        target="pet",
        algorithm="svm",
    )
    assert (version["classes"], version["rows"]) == (["cat", "dog"], 39)
    assert {"similar_labels", "similar_categories", "unlabelled_rows"} <= set(codes(version))


def test_distinct_integers_are_an_id_only_if_consecutive_or_so_named(server):
    scattered = (np.arange(40) ** 2).tolist()
    table = columns(n=range(140, 100, -1), userId=scattered, area=scattered, y=["a", "b"] * 20)
    left_out = [
        c["name"] for c in ok(server.upload("/datasets", table))["columns"] if c["left_out"]
    ]
    assert left_out == ["n", "userId"]
    version = server.train_on(table, name="kept", keep="1", categorical="area", algorithm="softmax")
    assert [(f["name"], f["type"]) for f in version["features"]] == [
        ("n", "number"),
        ("area", "category"),
    ]


def test_the_hard_margin_experiment_in_the_docs(server):
    iris = load_iris()
    table = columns(**dict(zip("abcd", iris.data[:100].T, strict=True)), label=iris.target[:100])
    params = '{"kernel": "linear", "C": "inf", "probability": false}'
    server.train_on(table, name="margin", algorithm="svm", scaling="none", params=params)
    (width,) = ok(server.get("/models/margin/versions/1/parameters"))["scaled"]["margin_width"]
    assert width == pytest.approx(1.635, abs=0.001)


@pytest.mark.parametrize(
    ("table", "fields", "cause"),
    [
        (to_csv(CUSTOMERS), {}, "candidates: churn, region, plan"),
        (to_csv(CUSTOMERS), {"target": "chrun"}, "did you mean 'churn'"),
        (to_csv(CUSTOMERS), {"target": "spend"}, "regression"),
        (to_csv(CUSTOMERS), {"target": "shop"}, "only the class 'online'"),
        (
            to_csv(CUSTOMERS),
            {"target": "churn", "ignore": "churn"},
            "both in ignore and the target",
        ),
        (to_csv(CUSTOMERS), {"target": "churn", "positive": "maybe"}, "they are no, yes"),
        (to_csv(CUSTOMERS), {"target": "churn", "class_weight": '{"y": 2}'}, "unknown class"),
        (to_csv(CUSTOMERS), {"target": "region", "threshold": "0.3"}, "for two classes"),
        (to_csv(CUSTOMERS), {"target": "churn", "dataset": "iris"}, "not both"),
        (columns(x=[*X[:39], "tbd"], y=["a", "b"] * 20), {}, "line 41, column 'x': 'tbd'"),
        (columns(id=range(40), y=["a", "b"] * 20), {}, "no column to learn from"),
        (columns(x=range(400), y=[f"c{i}" for i in range(400)]), {}, "SEPARATRIX_MAX_CLASSES"),
        (b"", {}, "the file has no rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_train_is_refused_at_once_and_nothing_is_stored(server, table, fields, cause):
    assert cause in refusal(server.upload("/train", table, "refused.csv", wait="0", **fields))
    assert server.get("/datasets/refused").status_code == 404


def test_a_new_upload_inherits_stand_ins_and_its_threshold(server):
    table = columns(x=[-999, *X[1:]], y=[True] * 20 + [False] * 20)
    options = {"algorithm": "softmax", "threshold": "0.3", "class_weight": '{"true": 2}'}
    server.train_on(table, "again.csv", missing_values="-999", **options)
    second = server.train_on(table, "again.csv")
    assert second["features"][0]["min"] > 0
    assert second["threshold"] == 0.3
    server.train_on(columns(z=X, y=[True, False] * 20), "again.csv")
    canary = {"canary": {"version": 3, "percent": 50}}
    assert "different features" in refusal(server.put("/models/again/live", json=canary), 409)


def test_files_named_in_another_script_do_not_replace_each_other(server):
    names = {
        ok(server.upload("/datasets", "a,b\n1,2", n))["name"] for n in ("客户.csv", "产品.csv")
    }
    assert len(names) == 2
    forgotten_at = server.post("/train", files={"file": (None, "churn.csv")})
    assert "file=@PATH" in refusal(forgotten_at)


def test_roles_are_reported_inherited_and_used_in_prediction(server):
    cost = [*X[:39], "tbd"]
    y = ["a"] * 20 + ["b"] * 20  # It follows the cost, which both tables have.
    table = columns(till=X, zip=[22337, 90210, 31163, 60614] * 10, cost=cost, y=y)
    summary = ok(server.upload("/datasets", table, "tills.csv"))["columns"]
    assert (summary[1]["role"], summary[1]["reason"]) == ("code", "named as a code")
    first = server.train_on(table, name="tills", algorithm="softmax", numeric="cost", ids="till")
    assert [f["reason"] for f in first["features"]] == ["named as a code", "listed in numeric"]
    reply = ok(server.upload("/predict", table, model="tills"))
    assert (reply["ids"], len(reply["predictions"])) == ([{"till": str(x)} for x in X], 40)

    unique = columns(till=X, zip=range(10_000, 10_120, 3), cost=cost, y=y)
    second = server.train_on(unique, name="tills")
    assert [f["kind"] for f in second["features"]] == [f["kind"] for f in first["features"]]
    assert (second["live"], second["origin"]["id_columns"]) == (True, ["till"])
    assert {"role_kept", "words_as_gaps"} <= set(codes(second))


def test_min_score_sees_the_score_on_new_entities(server):
    table, fields = subjects("P{}".format), {"algorithm": "softmax", "min_score": 0.8}
    version = server.train_on(table, name="wearers", **fields)
    assert (version["live"], version["held_out_by"]) == (False, {"group": "wearer"})
    assert server.train_on(table, name="known-wearers", keep="wearer", **fields)["live"]


def test_a_later_search_tries_the_settings_of_the_live_version(server):
    server.train(name="settled", algorithm="svm", params={"C": 3, "gamma": 0.7})
    board = server.train(name="settled", algorithm="auto")["leaderboard"]
    assert (3, 0.7) in {(entry["params"]["C"], entry["params"].get("gamma")) for entry in board}
