import gzip
import json

import numpy as np
import pytest

from tests.harness import codes, ok, refusal
from tests.samples import columns, customers, from_csv, to_csv, to_xlsx, without

NEW = customers(12, seed=1)
AS_CSV = {"Accept": "text/csv"}


@pytest.fixture(scope="module")
def churn(server):
    return server.train_on(to_csv(customers()), "Churn Q3.csv", target="churn", algorithm="svm")


@pytest.fixture
def score(server, churn):
    return lambda content, **fields: server.upload(
        "/predict_proba", content, model="churn-q3", **fields
    )


@pytest.fixture
def ask(server, churn):
    return lambda rows, **fields: server.post(
        "/predict_proba", json={"model": "churn-q3", "instances": rows, **fields}
    )


def test_columns_that_teach_nothing_are_left_out_with_the_reason(churn):
    assert churn["name"] == "churn-q3"
    assert [(f["name"], f["type"]) for f in churn["features"]] == [
        ("spend", "number"),
        ("age", "number"),
        ("plan", "category"),
        ("region", "category"),
        ("joined", "category"),
    ]
    assert churn["features"][3]["categories"] == ["APAC", "EU", "NA"]
    assert {column["name"]: column["reason"] for column in churn["ignored"]} == {
        "customer_id": "an identifier",
        "shop": "constant",
        "comment": "a short text that does not help to predict",
    }
    assert churn["positive"] == "yes"


def test_a_row_has_the_same_probabilities_in_every_form(server, score, ask):
    features = [
        {name: row[name] for name in ("spend", "age", "plan", "region", "joined")} for row in NEW
    ]
    shouted = [{f" {k.upper()}": v for k, v in reversed(row.items())} for row in NEW]
    raw = {"url": "/predict_proba?model=churn-q3", "headers": {"Content-Encoding": "gzip"}}
    expected = ok(ask(NEW))["probabilities"]
    replies = [
        ask([list(row.values()) for row in features]),
        score(to_csv(NEW)),
        score(to_csv(shouted, delimiter=";")),
        score(to_csv(NEW, header=False)),
        score(to_csv(without(NEW, "churn"), header=False)),
        score(to_csv(features, header=False)),
        score(to_xlsx(NEW)),
        score(gzip.compress(to_csv(NEW))),
        server.post(raw["url"], content=json.dumps(NEW)),
        server.post(raw["url"], content="\n".join(map(json.dumps, NEW))),
        server.post(**raw, content=gzip.compress(to_csv(NEW))),
    ]
    for reply in replies:
        np.testing.assert_allclose(ok(reply)["probabilities"], expected, rtol=0, atol=1e-9)
    alone = [ok(score(to_csv([row])))["probabilities"][0] for row in NEW]
    np.testing.assert_allclose(alone, expected, rtol=0, atol=1e-9)


def test_a_large_table_is_scored_as_a_small_one_is(score):
    large, small = ok(score(to_csv(NEW * 500))), ok(score(to_csv(NEW)))
    np.testing.assert_allclose(large["probabilities"], small["probabilities"] * 500, atol=1e-9)
    assert large["ids"][-1] == {"customer_id": NEW[-1]["customer_id"]}


def test_csv_replies_keep_ids_and_order_and_run_no_formula(score):
    ids = ["=cmd()", "-5", "@x", "007"]
    rows = [row | {"customer_id": text} for row, text in zip(NEW, ids, strict=False)]
    reply = score(to_csv(rows), headers=AS_CSV)
    assert (reply.headers["x-model"], reply.headers["x-model-version"]) == ("churn-q3", "1")
    written = from_csv(reply.text)
    assert list(written[0]) == [
        "customer_id",
        "prediction",
        "probability_no",
        "probability_yes",
        "warnings",
    ]
    assert [row["customer_id"] for row in written] == ["'=cmd()", "-5", "'@x", "007"]
    assert [row["warnings"] for row in written] == ["age is empty", "", "", ""]
    as_json = ok(score(to_csv(rows)))["probabilities"]
    assert [float(row["probability_yes"]) for row in written] == [p[1] for p in as_json]


def test_gaps_are_filled_or_refused_by_where_they_come_from(score, ask):
    rows = [NEW[1], NEW[2] | {"spend": None}]
    (warning,) = ok(score(to_csv(rows)))["warnings"]
    assert warning["message"].startswith("spend is empty in 1 row (row 2)")
    assert refusal(score(to_csv(rows), missing="refuse")).startswith("row 2 (line 3): spend")
    assert refusal(ask(rows)).startswith("row 2: spend is empty")
    assert codes(ok(ask(rows, missing="fill"))) == ["missing_filled"]
    assert codes(ok(ask([NEW[1] | {"age": None}]))) == ["missing_filled"]


def test_unseen_categories_warn_and_bad_cells_and_missing_columns_are_named(score, ask):
    (warning,) = ok(ask([NEW[1] | {"plan": "weekly"}] * 3))["warnings"]
    assert warning["code"] == "unseen_category"
    assert "'weekly'" in warning["message"]
    assert "spend is missing" in refusal(score(to_csv(without(NEW, "spend"))))
    broken = to_csv([NEW[1], NEW[2] | {"spend": "lots"}])
    assert "(line 3): spend must be a finite number, not 'lots'" in refusal(score(broken))
    reported = from_csv(score(broken, on_error="report", headers=AS_CSV).text)
    assert [(bool(row["prediction"]), bool(row["error"])) for row in reported] == [(1, 0), (0, 1)]


def test_a_threshold_moves_the_decision_and_not_the_probabilities(ask):
    usual, eager = ok(ask(NEW)), ok(ask(NEW, threshold=0.05))
    assert eager["probabilities"] == usual["probabilities"]
    assert eager["predictions"] == ["yes" if p >= 0.05 else "no" for _, p in usual["probabilities"]]
    assert eager["predictions"] != usual["predictions"]


def test_evaluation_matches_near_labels_and_refuses_unknown_ones(server, ask):
    url, rows = "/models/churn-q3/evaluate", customers(60, seed=2)
    right = np.mean(np.array(ok(ask(rows))["predictions"]) == [row["churn"] for row in rows])
    respelt = [row | {"churn": row["churn"].upper() + "."} for row in rows]
    body = ok(server.upload(url, to_csv([*respelt, rows[0] | {"churn": None}])))
    assert (body["metrics"]["accuracy"], body["metrics"]["rows"]) == (right, 60)
    assert {"labels_matched", "unlabelled_rows"} <= set(codes(body))
    assert "line 2: 'maybe'" in refusal(server.upload(url, to_csv([rows[0] | {"churn": "maybe"}])))


def test_a_libsvm_test_file_may_be_narrower(server):
    lines = [f"{i % 2 * 2 - 1:+} 1:{i % 2 + i / 50} 3:{i % 7 / 3}" for i in range(30)]
    server.train_on("\n".join(lines), name="sparse", algorithm="softmax")
    narrow = ok(server.upload("/predict_proba", "+1 1:1.5\n", model="sparse"))
    assert narrow["predictions"] == [1]
    assert narrow["probabilities"][0] == server.probabilities({"x1": 1.5, "x3": 0}, model="sparse")


def test_a_libsvm_test_file_counts_from_zero_if_the_training_file_did(server):
    lines = [f"{i % 2} 0:{i % 7 / 3} 1:{i % 2 + i / 50}" for i in range(30)]
    server.train_on("\n".join(lines), name="from-zero", algorithm="softmax")
    reply = ok(server.upload("/predict_proba", "1 1:1.5\n", model="from-zero"))
    assert reply["probabilities"][0] == server.probabilities([0, 1.5], model="from-zero")


def test_a_lone_row_is_read_with_the_training_files_decimal_mark(server):
    lines = [f"{1 + i // 10}.{i:02}0,5;{i // 10}" for i in range(20)]
    server.train_on("\n".join(["price;label", *lines]), name="commas", algorithm="softmax")
    reply = ok(server.upload("/predict_proba", "price;label\n2.150;1\n", model="commas"))
    assert reply["probabilities"][0] == server.probabilities([2150], model="commas")


def test_a_stand_in_for_missing_means_the_same_in_serving(server):
    table = columns(x=[-999, *np.arange(1, 20) / 2], y=["a"] * 10 + ["b"] * 10)
    server.train_on(table, name="stand-in", algorithm="softmax", missing_values="-999")
    expected = server.probabilities([None], model="stand-in")
    assert server.probabilities([-999], model="stand-in") == expected
    assert ok(server.upload("/predict_proba", "x\n-999\n", model="stand-in"))["probabilities"] == [
        expected
    ]


def test_one_feature_keeps_its_gaps_units_and_decimal_commas(server):
    lines = [f"{i},25 kg;{i // 10}" for i in range(20)]
    server.train_on("\n".join(["weight;label", *lines]), name="weights", algorithm="softmax")

    def score(text):
        return server.upload("/predict_proba", text, model="weights")

    expected = [server.probabilities([value], model="weights") for value in (2.75, 15.5)]
    np.testing.assert_allclose(ok(score("2,75\n15,5\n"))["probabilities"], expected, atol=1e-9)
    gappy = ok(score('weight\n2.75\n""\n15.5\n""\n\n'))
    assert (len(gappy["predictions"]), codes(gappy)) == (4, ["missing_filled"])
    assert "is in 'lb', but was in 'kg'" in refusal(score("weight\n5 lb\n"))
    assert "unit_mismatch" not in codes(ok(score("weight\n5 kg\n")))


def test_a_percent_sign_on_one_side_only_is_warned_of(server):
    table = columns(share=[f"{i * 4.5}%" for i in range(20)], y=["a"] * 10 + ["b"] * 10)
    server.train_on(table, name="shares", algorithm="softmax")
    reply = server.upload("/predict", to_xlsx([{"share": 0.5}]), model="shares")
    assert codes(ok(reply)) == ["unit_mismatch"]


def test_categories_need_no_header_and_an_ignored_id_still_comes_back(server):
    colours = ["red", "blue"] * 10
    table = columns(
        ticket_id=[7, 8] * 10, colour=colours, size=["big"] * 10 + ["small"] * 10, y=colours
    )
    server.train_on(table, name="colours", algorithm="softmax", ignore="ticket_id")
    headerless = ok(server.upload("/predict", "red,big\nblue,small\n", model="colours"))
    assert headerless["predictions"] == ["red", "blue"]
    assert "taken to be colour, size" in headerless["warnings"][0]["message"]
    assert ok(server.upload("/predict", table, model="colours"))["ids"][1] == {"ticket_id": "8"}


def test_a_last_row_with_a_stray_word_is_not_taken_for_a_note(score):
    empty = dict.fromkeys(NEW[0])
    assert "row 13" in refusal(score(to_csv([*NEW, empty | {"spend": "lots"}])))


def test_a_form_counts_as_one_under_a_leftover_json_type(server, churn):
    as_curl_sends_it = {"Content-Type": "application/json; boundary=cut"}
    form = server.build_request(
        "POST",
        "/predict",
        data={"model": "churn-q3"},
        files={"file": ("new.csv", to_csv(NEW))},
        headers={"Content-Type": "multipart/form-data; boundary=cut"},
    )
    reply = ok(server.post("/predict", content=form.read(), headers=as_curl_sends_it))
    assert (reply["model"], len(reply["predictions"])) == ("churn-q3", len(NEW))
