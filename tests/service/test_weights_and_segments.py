"""`weight` and `segments` through a model's life in the service."""

import subprocess

import numpy as np
import pytest

from separatrix import Client
from tests.harness import COMMAND, codes, environment, eventually, ok, refusal
from tests.samples import from_csv, to_csv, without


def households(first, count):
    rng = np.random.default_rng(first)
    return [
        {
            "income": round(income, 3),
            "region": ["north", "south"][n % 2],
            "people": int(rng.integers(500, 5000)),
            "owns": "yes" if rng.logistic() < 3 * income * (n % 2 == 0) - 0.3 else "no",
        }
        for n, income in enumerate(rng.normal(size=count).tolist())
    ]


def accuracy_of(server, name, rows):
    body = {"model": name, "instances": without(rows, "owns", "people", "region")}
    predicted = ok(server.post("/predict", json=body))["predictions"]
    right = [row["owns"] == label for row, label in zip(rows, predicted, strict=True)]
    return np.average(right, weights=[row["people"] for row in rows])


@pytest.mark.exhaustive
@pytest.mark.filterwarnings("ignore::separatrix.SeparatrixWarning")
def test_weights_and_segments_follow_a_model(server, tmp_path):
    name, rows, later = "weighed-households", households(0, 500), households(1, 300)
    options = {"weight": "people", "segments": "region", "ignore": "region", "target": "owns"}
    first = server.train_on(to_csv(rows), f"{name}.csv", algorithm="softmax", **options)
    assert [feature["name"] for feature in first["features"]] == ["income"]
    assert first["metrics"]["weight"] == "people"
    north, south = first["metrics"]["segments"][0]["values"]
    assert "error_rate" in south["differs"]

    evaluated = ok(server.upload(f"/models/{name}/evaluate", to_csv(later)))["metrics"]
    assert evaluated["accuracy"] == pytest.approx(accuracy_of(server, name, later))
    assert [each["rows"] for each in evaluated["segments"][0]["values"]] == [150, 150]
    bare = to_csv(without(later, "people"))
    assert codes(ok(server.upload(f"/models/{name}/evaluate", bare))) == ["option_skipped"]
    (file := tmp_path / "later.csv").write_bytes(to_csv(later))
    command = [*COMMAND, "evaluate", file, "-m", name, "--segments", "region", "--weight", "people"]
    printed = subprocess.check_output(command, env=environment(url=server.url), text=True)
    assert "Weighted by people" in printed
    assert f"{evaluated['segments'][0]['values'][1]['error_rate']:.1%} *" in printed

    append = f"/models/{name}/retrain"
    assert "people" in refusal(server.upload(append, bare, append=True))
    broken = to_csv([*later[:5], later[5] | {"people": -1}])
    assert "line 7, column 'people'" in refusal(server.upload(append, broken, append=True))

    with Client(server.url) as client:
        lower = client.set_threshold(name, 1, threshold=0.2, promote=False)
        assert lower.metrics.segments[0].values[0].positive_rate > north["positive_rate"]
        assert client.compare(name, file).scores["1"] == pytest.approx(evaluated["accuracy"])

        appended = client.retrain(name, file, append=True)
        assert (appended.live, appended.rows, appended.comparison.rows) == (True, 800, 300)

        client.enable_log(name)
        ids = client.score([[2.5], [-2.5]], model=name).prediction_ids
        eventually(lambda: client.log(name).predictions == 2)
        labels = zip(ids, ["yes", "no"], strict=True)
        client.send_outcomes(name, [{"prediction_id": own, "label": c} for own, c in labels])
        assert client.retrain(name, outcomes=True).rows == 802
        weights = [int(row["people"]) for row in from_csv(client.download_dataset(name).decode())]
        assert weights[800:] == [sorted(weights[:800])[400]] * 2

        cleared = client.retrain(name, clear=["weight", "segments"])
        assert (cleared.live, cleared.metrics.weight, cleared.metrics.segments) == (True, None, [])
        assert [feature.name for feature in cleared.features] == ["income"]


@pytest.mark.parametrize(("north", "south"), [(9, 1), (1, 9)])
def test_performance_expects_the_lower_of_the_weighted_and_the_plain_accuracy(server, north, south):
    name, by_region = f"weighed-{north}-to-{south}", {"north": north, "south": south}
    rows = [row | {"people": by_region[row["region"]]} for row in households(0, 200)]
    options = {"weight": "people", "ignore": "region", "target": "owns", "algorithm": "softmax"}
    metrics = server.train_on(to_csv(rows), f"{name}.csv", **options)["metrics"]
    weighted, plain = metrics["accuracy"], np.trace(metrics["confusion_matrix"]) / len(rows)
    # Only in the north does the income say anything.
    assert (weighted > plain) == (north > south)
    ok(server.put(f"/models/{name}/log", json={}))
    expected = ok(server.get(f"/models/{name}/performance"))["expected"]
    assert expected == pytest.approx(min(weighted, plain))
