"""Saying when it is unsure, and correcting training labels, as a user of the service does."""

import json
import subprocess

import numpy as np
import pytest

from separatrix import Client
from tests.harness import COMMAND, codes, environment, eventually, ok, refusal
from tests.samples import from_csv, to_csv

KINDS = ["ant", "bee", "cat"]
SURE, UNSURE = [6, 0, 0], [1, 1.01, 0.9]


def animals(first, count, distance=2.0):
    rng = np.random.default_rng(first)
    return [
        {
            "tag": f"T-{n:04}",
            **dict(
                zip("abc", (distance * np.eye(3)[n % 3] + rng.normal(size=3)).round(3), strict=True)
            ),
            "kind": KINDS[n % 3],
        }
        for n in range(first, first + count)
    ]


def train(server, name, rows, **options):
    return server.train_on(
        to_csv(rows), f"{name}.csv", target="kind", algorithm="softmax", **options
    )


def test_a_target_marks_replies_and_follows_the_model(server):
    first = train(server, "unsure", animals(0, 450), target_accuracy=0.9)
    found = first["confidence"]
    assert found["accuracy"] > 0.9 > first["score"]
    assert 0.4 < found["coverage"] < 1

    body = {"model": "unsure", "instances": [SURE, UNSURE, [1]], "top_k": 2, "on_error": "report"}
    reply = ok(server.post("/predict", json=body))
    assert reply["predictions"][0] == reply["top"][0][0]["class"] == "ant"
    assert reply["confident"] == [True, False, False]
    assert reply["predictions"][1] is not None
    assert [each and len(each) for each in reply["top"]] == [2, 2, None]
    rows = from_csv(server.post("/predict", json=body, headers={"Accept": "text/csv"}).text)
    assert [row["confident"] for row in rows] == ["true", "false", "false"]
    assert float(rows[1]["top_2_probability"]) == reply["top"][1][1]["probability"]
    bodies = [
        {"model": "unsure", "features": SURE, "top_k": 1},
        {"model": "unsure", "features": UNSURE},
    ]
    together = server.post_together("/predict", bodies)
    assert [(r["confident"], "top" in r) for r in together] == [([True], True), ([False], False)]
    plain = ok(server.post("/predict", json={"features": [5, 3, 1, 0.2]}))
    assert not plain.keys() & {"confident", "top"}

    path = "/models/unsure/versions/1"
    kept = ok(server.post(f"{path}/threshold", json={"target_accuracy": 0.9999}))
    assert (kept["live"], kept["release"]["reason"]) == (False, "purpose_missed")
    best = max(cut["promised"] for cut in ok(server.get(f"{path}/cuts"))["cuts"])
    assert kept["confidence"]["attainable"] == best
    looser = ok(server.post(f"{path}/threshold", json={"target_accuracy": 0.85}))
    assert looser["live"]
    assert looser["confidence"]["coverage"] > found["coverage"]
    assert "less than 1" in refusal(server.post(f"{path}/threshold", json={"target_accuracy": 97}))

    again = train(server, "unsure", animals(1000, 600))["confidence"]
    assert again["target"] == 0.85
    assert again["threshold"] != looser["confidence"]["threshold"]
    assert train(server, "unsure", animals(0, 90), clear="target_accuracy")["confidence"] is None


def test_a_model_that_cannot_promise_yet_may_learn_its_way_there(server):
    first = train(server, "unsure-few", animals(0, 60, 3), target_accuracy=0.99)
    assert "accuracy_not_reached" in codes(first)
    more = server.upload("/models/unsure-few/retrain", to_csv(animals(60, 30, 3)), append="true")
    second = server.version_from(more)
    assert second["live"]
    assert second["confidence"]["threshold"] is None


@pytest.mark.filterwarnings("ignore::separatrix.SeparatrixWarning")
def test_corrections_reach_their_rows_and_leave_the_upload_alone(server):
    name, rows = "unsure-labels", animals(0, 90, 7)
    truth = {row["tag"]: row["kind"] for row in rows}
    for row in 9, 30, 60:
        rows[row]["kind"] = "bee"
    rows[2]["kind"] = ""
    train(server, name, rows, key="tag")

    def labels(revision=None):
        table = client.download_dataset(name, revision=revision).decode()
        return {row["tag"]: row["kind"] for row in from_csv(table)}

    with Client(server.url) as client:
        found = sorted(client.suspects(name, limit=3).rows, key=lambda each: each.row)
        assert [(each.row, each.line, each.ids, each.label, each.suggested) for each in found] == [
            (n + 1, n + 2, {"tag": f"T-{n:04}"}, "bee", "ant") for n in (9, 30, 60)
        ]
        assert found[0].features == {column: rows[9][column] for column in "abc"}
        held = from_csv(client.download_held_out(name).decode())
        assert {row["tag"]: row["label"] for row in held} == {
            t: k for t, k in labels().items() if k
        }
        page = ok(server.get(f"/models/{name}/versions/1/held_out?limit=2&offset=1"))
        assert (page["total"], [each["row"] for each in page["rows"]]) == (89, [2, 4])

        assert client.correct(name, {10: "ant", 3: "cat", 5: "dog"}).new_classes == ["dog"]
        assert client.correct(name, {5: None}).corrections == 2
        path = f"/models/{name}/versions/1/corrections"
        bad = [{"row": 1, "label": "bee"}, {"row": 91, "label": "ant"}]
        assert "no row 91" in refusal(server.post(path, json={"corrections": bad}))
        assert {r.row: r.corrected for r in client.suspects(name, limit=3).rows}[10] == "ant"

        # Replacing the first row moves all the others up by one.
        second = client.retrain(
            name, to_csv(rows[:1] + animals(90, 3, 7)), append=True, promote=True
        )
        truth |= {row["tag"]: row["kind"] for row in animals(90, 3)}
        assert labels() == truth | {"T-0030": "bee", "T-0060": "bee"}
        assert second.rows == 93

        client.correct(name, {31: "ant"}, version=1)
        variables = environment(url=server.url)
        listed = subprocess.check_output([*COMMAND, "suspects", name, "--json"], env=variables)
        (row,) = (r["row"] for r in json.loads(listed)["rows"] if r["ids"] == {"tag": "T-0060"})
        subprocess.check_output([*COMMAND, "correct", name, f"{row}=ant"], env=variables)
        third = client.retrain(name)
        assert (labels(), third.live, third.score) == (truth, True, 1)
        assert client.retrain(name).origin.revision == third.origin.revision
        assert labels(1) == {row["tag"]: row["kind"] for row in rows}


@pytest.mark.filterwarnings("ignore::separatrix.SeparatrixWarning")
def test_a_corrected_outcome_stays_corrected_until_a_later_outcome(server):
    name, later = "unsure-outcomes", animals(500, 4, 7)
    train(server, name, animals(0, 60, 7))
    with Client(server.url) as client:
        client.enable_log(name)
        ids = client.score(to_csv(later), model=name).prediction_ids
        eventually(lambda: client.log(name).predictions == 4)
        given = zip(ids, [*(row["kind"] for row in later[:3]), "ant"], strict=True)
        client.send_outcomes(name, [{"prediction_id": own, "label": c} for own, c in given])
        client.retrain(name, outcomes=True, promote=True)
        (wrong,) = client.suspects(name, limit=1).rows
        assert (wrong.label, wrong.suggested) == ("ant", later[3]["kind"])
        client.correct(name, {wrong.row: wrong.suggested})
        client.send_outcomes(name, [{"prediction_id": ids[0], "label": None}])
        last = client.retrain(name, outcomes=True)
        assert (last.rows, last.score) == (63, 1)

        client.send_outcomes(name, [{"prediction_id": ids[3], "label": "bee"}])
        client.retrain(name, outcomes=True)
        assert from_csv(client.download_dataset(name).decode())[-1]["kind"] == "bee"
