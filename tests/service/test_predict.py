import json

import numpy as np
import pytest

from tests.harness import SETOSA, VIRGINICA, codes, ok, refusal

NAMES = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
BY_NAME = dict(zip(NAMES, SETOSA, strict=True))


@pytest.mark.parametrize(
    "content_type", [None, "application/x-www-form-urlencoded", "text/plain", "application/json"]
)
def test_json_is_understood_whatever_it_is_sent_as(server, content_type):
    headers = {"Content-Type": content_type} if content_type else {}
    reply = server.post("/predict", content=json.dumps({"features": SETOSA}), headers=headers)
    assert ok(reply) == {
        "model": "softmax",
        "version": 1,
        "predictions": ["setosa"],
        "warnings": [],
    }


@pytest.mark.parametrize("model", ["softmax", "svm"])
def test_rows_are_arrays_or_objects_and_score_the_same_alone(server, model):
    shuffled = {f" {name.upper()}": value for name, value in reversed(BY_NAME.items())}
    rows = [VIRGINICA, BY_NAME | {"note": "extra"}, shuffled]
    body = ok(server.post("/predict_proba", json={"model": model, "instances": rows}))
    assert body["predictions"] == ["virginica", "setosa", "setosa"]
    assert body["classes"] == ["setosa", "versicolor", "virginica"]
    alone = [server.probabilities(row, model=model) for row in (VIRGINICA, SETOSA, SETOSA)]
    np.testing.assert_allclose(body["probabilities"], alone, rtol=0, atol=1e-9)
    np.testing.assert_allclose(np.sum(alone, axis=1), 1)


@pytest.mark.parametrize(
    "value", ["NaN", "Infinity", "-Infinity", "1e999", "9" * 400, "true", '"1.5"', "null", "[1]"]
)
def test_a_bad_value_is_refused_by_row_and_feature(server, value):
    reply = server.post("/predict", content=f'{{"instances": [{SETOSA}, [1, 2, 3, {value}]]}}')
    assert refusal(reply).startswith("row 2: petal_width ")
    assert reply.json()["details"][0]["loc"] == ["instances", 1, "petal_width"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"features": [1, 2, 3]}, "row 1: expected 4 values (sepal_length, "),
        ({"instances": [SETOSA, [1, 2]]}, "row 2: expected 4 values"),
        ({"instances": []}, "instances is empty"),
        ({"instances": SETOSA}, 'send a single row as "features"'),
        ({"features": [SETOSA]}, 'send several rows as "instances"'),
        ({}, 'either "features"'),
        ({"features": SETOSA, "instances": [SETOSA]}, 'either "features"'),
        ({"feature": SETOSA}, "did you mean 'features'"),
        (
            {"features": dict(zip([*NAMES[:3], "petal_widht"], SETOSA, strict=True))},
            "'petal_widht' is not a feature (did you mean 'petal_width'?)",
        ),
        ({"features": SETOSA, "version": "1"}, "version should be a valid integer"),
        ({"features": SETOSA, "threshold": 0.3}, "threshold is for two classes"),
        ({"features": [1, 1.7e308, 1, 1]}, "row 1: sepal_width is so large"),
        ({"features": [1, 1.7e308, 1, 1], "model": "svm"}, "row 1: sepal_width is so large"),
        ({"instances": [["x" * 1000] * 4] * 500}, "(and 499 more)"),
    ],
)
def test_bad_requests_are_refused_with_their_cause(server, body, cause):
    assert cause in refusal(server.post("/predict", json=body))


@pytest.mark.parametrize("body", [b"{", b"\xff\xfe", b'{"features": ' + b"[" * 10_000, b"", b"7"])
def test_a_broken_body_is_refused(server, body):
    assert refusal(server.post("/predict", content=body))


def test_unknown_models_versions_and_routes_say_what_there_is(server):
    message = refusal(server.post("/predict?model=svn", json={"features": SETOSA}), 404)
    assert "did you mean 'svm'" in message
    assert f"known ones are {ok(server.get('/models'))['models'][0]['name']}" in message
    assert "it has 1" in refusal(server.post("/predict?version=9", json={"features": SETOSA}), 404)
    assert "/docs" in refusal(server.get("/nowhere"), 404)
    assert "use POST" in refusal(server.get("/predict"), 405)


def test_options_may_be_in_the_query_but_not_contradict_the_body(server):
    request = {"features": SETOSA, "model": "svm"}
    body = ok(server.post("/predict?model=svm&decision=true", json=request))
    assert np.argmax(body["decision"][0]) == 0
    assert "model is given twice" in refusal(server.post("/predict?model=softmax", json=request))
    assert "did you mean 'model'" in refusal(server.post("/predict?modle=svm", json=request))


def test_millimetres_for_centimetres_are_answered_with_one_warning_a_feature(server):
    body = ok(server.post("/predict", json={"instances": [SETOSA, *[[51, 35, 1.4, 0.2]] * 30]}))
    assert len(body["predictions"]) == 31
    assert codes(body) == ["out_of_range"] * 2
    assert "sepal_length" in body["warnings"][0]["message"]
    assert "30 rows (rows 2, 3" in body["warnings"][0]["message"]


def test_bad_rows_can_be_reported_in_place(server):
    rows = [SETOSA, [1, "x", 1, 1], [1, 1.7e308, 1, 1], VIRGINICA]
    body = ok(server.post("/predict_proba?on_error=report", json={"instances": rows}))
    assert body["predictions"] == ["setosa", None, None, "virginica"]
    assert [row is None for row in body["probabilities"]] == [False, True, True, False]
    assert [error and error[:5] for error in body["errors"]] == [None, "row 2", "row 3", None]


def test_the_refusal_of_a_null_offers_to_fill_it(server):
    rows = {"instances": [[5.1, None, 1.4, 0.2]]}
    (remedy,) = server.post("/predict", json=rows).json()["remedies"]
    assert (remedy["option"], remedy["value"]) == ("missing", "fill")
    assert "missing=fill" in ok(server.post("/predict?on_error=report", json=rows))["errors"][0]


def test_a_long_key_of_combining_marks_is_answered_in_brief(server):
    row = {"a" + "\u0301\u0316" * 50_000: 5.1}
    assert ok(server.post("/predict", json={"features": BY_NAME | row}))["predictions"] == [
        "setosa"
    ]
    reply = server.post("/predict", json={"features": row})
    assert (reply.status_code, len(reply.content) < 5000) == (422, True)


def test_a_null_is_filled_with_the_median_on_request(server):
    body = ok(server.post("/predict_proba?missing=fill", json={"features": [5.1, None, 1.4, 0.2]}))
    assert codes(body) == ["missing_filled"]
    assert body["probabilities"][0] == server.probabilities([5.1, 3.0, 1.4, 0.2])


def batched_requests(server):
    lines = server.get("/metrics").text.splitlines()
    return sum(float(x.split()[-1]) for x in lines if x.startswith("separatrix_batched_requests"))


def test_requests_scored_together_get_only_their_own_answers(server):
    rows = [SETOSA, VIRGINICA, [6, 3, 4.5, 1.5], [51, 3, 1, 0], [1, None, 1, 1], [1, 1.7e308, 1, 1]]
    bodies = [{"model": "svm", "features": row} for row in rows]
    alone = [server.post("/predict_proba", json=body).json() for body in bodies]
    # A fourth row draws a warning, so those groups are scored one request at a time.
    for count, together in ((3, 3), (4, 0), (6, 0)):
        before = batched_requests(server)
        replies = server.post_together("/predict_proba", bodies[:count])
        for reply, expected in zip(replies, alone, strict=False):
            chances = [body.get("probabilities", 0) for body in (reply, expected)]
            np.testing.assert_allclose(*chances, rtol=0, atol=1e-9)
            assert reply | {"probabilities": None} == expected | {"probabilities": None}
        assert batched_requests(server) - before == together
