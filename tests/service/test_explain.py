"""Reasons, row schemas and effect curves over HTTP."""

from concurrent.futures import ThreadPoolExecutor

import jsonschema_rs
import numpy as np
import pytest

from tests.harness import SETOSA, ok, refusal
from tests.samples import columns, customers, from_csv, to_csv


@pytest.fixture(scope="module")
def churn(server):
    rows = [
        {key.replace("plan", "=plan"): cell for key, cell in row.items()} for row in customers()
    ]
    options = {"target": "churn", "algorithm": "softmax", "text": "comment", "dates": "joined"}
    return server.train_on(to_csv(rows), "explained.csv", **options)["name"]


def test_a_csv_gets_a_column_for_each_reason_and_a_bad_row_gets_none(server, churn):
    table, options = (
        b"spend,age,=plan,region,joined,comment\n55,,monthly,EU,,\nlots,30,yearly,EU,,\n",
        {"model": churn},
    )
    options |= {"explain": 2, "on_error": "report"}
    found, nothing = ok(server.upload("/predict", table, **options))["explanations"]
    good, bad = from_csv(
        server.upload("/predict", table, headers={"Accept": "text/csv"}, **options).text
    )
    assert (nothing, bad["reason_1"], "reason_3" in good) == (None, "", False)
    for rank, reason in enumerate(found["contributions"], 1):
        assert reason["feature"] in good[f"reason_{rank}"]
        assert good[f"reason_{rank}"].endswith(f"  {reason['effect']:+.2f}")
    table = table.replace(b"monthly", b"yearly")
    other, _ = from_csv(
        server.upload("/predict", table, headers={"Accept": "text/csv"}, **options).text
    )
    assert any(row["reason_1"].startswith("'=plan = ") for row in (good, other))


def test_reasons_for_one_class_are_the_same_however_they_are_asked_for(server, churn):
    rows = [
        {"spend": spend, "age": 40, "=plan": plan, "region": "EU", "joined": "2024-03-03"}
        | {"comment": "wrote to us"}
        for spend, plan in [(99, "monthly"), (99, "yearly"), (11, "yearly")]
    ]
    asked = {"model": churn, "explain": 6, "explain_class": "YES", "explain_sign": "positive"}
    found = ok(server.post("/predict", json=asked | {"instances": rows}))["explanations"]
    named = [[c["feature"] for c in each["contributions"]] for each in found]
    assert ["spend" in each for each in named] == [True, True, False]
    assert {each["class"] for each in found} == {"yes"}
    assert all(c["effect"] > 0 for each in found for c in each["contributions"])
    in_query = server.post("/predict_proba", params=asked, json={"instances": rows})
    assert ok(in_query)["explanations"] == found
    table = server.upload("/predict", to_csv(rows), headers={"Accept": "text/csv"}, **asked)
    for row, own in zip(from_csv(table.text), named, strict=True):
        reasons = [row[f"reason_{rank}"].lstrip("'").partition(" = ")[0] for rank in range(1, 7)]
        assert reasons == own + [""] * (6 - len(own))


def test_requests_that_are_scored_together_each_get_the_reasons_that_they_asked_for(server):
    row = {"features": SETOSA, "track": False, "explain": 4}
    asked = [{}, {"explain_class": "virginica"}, {"explain_sign": "negative"}, {"explain_class": 7}]
    bodies = [row | each for each in asked]
    alone = [server.post("/predict", json=body).json() for body in bodies]
    together = server.post_together("/predict", bodies)
    assert together == alone
    assert [each["explanations"][0]["class"] for each in together[:2]] == ["setosa", "virginica"]
    assert "'7' is not a class of softmax version 1; they are setosa," in together[3]["error"]


@pytest.mark.parametrize("option", ["explain_class=setosa", "explain_sign=positive&explain=0"])
def test_choosing_reasons_and_asking_for_none_is_refused(server, option):
    message = refusal(server.post(f"/predict?{option}", json={"features": SETOSA}))
    assert message.startswith(option.partition("=")[0])
    assert "explain=3" in message


def test_explaining_has_a_row_limit(server):
    request = {"instances": [SETOSA] * 1001, "explain": 1, "track": False}
    assert "SEPARATRIX_MAX_EXPLAINED_ROWS" in refusal(server.post("/predict", json=request), 413)
    assert "explain" in refusal(server.post("/predict?explain=-1", json={"features": SETOSA}))


@pytest.mark.exhaustive
def test_other_requests_are_answered_while_rows_are_explained(server):
    X = np.random.default_rng(0).normal(size=(300, 20)).round(2)
    table = columns(**{f"f{i}": X[:, i] for i in range(20)}, y=(X[:, 0] * X[:, 1] > 0).astype(int))
    server.train_on(table, "heavy.csv", algorithm="svm", test_size=0.2)
    request = {"model": "heavy", "instances": X[:150].tolist(), "explain": 1}
    with ThreadPoolExecutor(3) as pool:
        slow = [pool.submit(server.post, "/predict", json=request) for _ in range(3)]
        for _ in range(10):
            ok(server.upload("/predict", table, model="heavy"))
        assert not all(each.done() for each in slow)
        assert len({each.result().content for each in slow}) == 1


def test_a_row_schema_agrees_with_what_the_model_takes(server, churn):
    schema = ok(server.get(f"/models/{churn}/schema"))
    (example,) = schema["examples"]
    assert schema["properties"]["=plan"]["anyOf"][0]["enum"] == ["monthly", "yearly"]
    assert ok(server.post("/predict", json={"model": churn, "features": example}))["warnings"] == []
    rows = [
        example,
        *(
            example | {name: cell}
            for name in ("spend", "age", "region")
            for cell in ("x", 3, None, [])
        ),
    ]
    rows += [{k: v for k, v in example.items() if k != name} for name in example]
    for row in rows:
        reply = server.post("/predict", json={"model": churn, "features": row})
        assert jsonschema_rs.is_valid(schema, row) == reply.is_success, row


def test_one_models_document_has_its_row_and_needs_the_admin_key(server, churn, keyed):
    document = ok(server.get(f"/openapi.json?model={churn}"))
    assert document["components"]["schemas"]["Row"] == ok(server.get(f"/models/{churn}/schema"))
    assert "Row" not in ok(server.get("/openapi.json"))["components"]["schemas"]
    assert "admin key" in refusal(keyed.get("/openapi.json?model=svm"), 401)
