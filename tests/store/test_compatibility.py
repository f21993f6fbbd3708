"""What a release stored must open in every later one. Never change a fixture: add another."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from tests.harness import Server, ok
from tests.sweeps import sampled

FIXTURES = Path(__file__).parents[1] / "fixtures"


def holds(now, before):
    """Whether every value is still there. Objects may have gained fields."""
    if isinstance(before, dict):
        return all(key in now and holds(now[key], value) for key, value in before.items())
    if isinstance(before, list):
        return len(now) == len(before) and all(map(holds, now, before))
    return now == before


@pytest.mark.parametrize("stored", ["format-1", "format-2", "format-3"])
def test_an_earlier_data_folder_opens_whole(stored, tmp_path):
    recorded = json.loads((FIXTURES / f"{stored}.json").read_text("utf-8"))
    with Server(shutil.copytree(FIXTURES / stored, tmp_path / "data")) as server:
        for request, before in recorded["predictions"]:
            now = ok(server.post("/predict_proba", json=request))
            np.testing.assert_allclose(
                now["probabilities"], before["probabilities"], rtol=0, atol=1e-9
            )
            for same in ("version", "classes", "predictions"):
                assert now[same] == before[same]
            explained = ok(server.post("/predict", json=request | {"explain": 2}))["explanations"]
            for found, logs in zip(explained, np.log(now["probabilities"]), strict=True):
                own = logs[now["classes"].index(found["class"])]
                others = logs.sum() - own if len(logs) == 2 else logs.mean()
                assert found["output"] == pytest.approx(own - others, abs=1e-6)
        for path, before in recorded["records"].items():
            assert holds(ok(server.get(path)), before)

        for model in ok(server.get("/models"))["models"]:
            for version in ok(server.get(f"/models/{model['name']}"))["versions"]:
                release = version["release"]
                if not release["live"]:
                    assert release["reason"] == version["warnings"][-1]["code"]
                assert release["live"] or not version["live"]
                assert "PUT" not in release["message"]

        report = server.get("/models/churn/versions/1/report").text
        reason = "first_version" if stored == "format-3" else "not_recorded"
        assert f"<code>{reason}</code>" in report

        earlier = ok(server.get("/models/churn/evaluations"))["total"]
        ok(server.post("/models/churn/evaluate", json={"dataset": "churn"}))
        assert ok(server.get("/models/churn/evaluations"))["evaluations"][0]["number"] > earlier

        artifact = server.get("/models/churn/versions/1/artifact").content
        assert ok(server.post("/models/imported/versions", content=artifact))["live"]
        assert ok(server.post("/models/svm/rollback"))["live_version"] == 1
        assert server.train(name="churn")["version"] == 2


@pytest.mark.exhaustive
def test_appended_rows_outcomes_and_corrections_of_format_3_are_built_on(tmp_path):
    with Server(shutil.copytree(FIXTURES / "format-3", tmp_path / "data")) as server:
        table = server.get("/datasets/watched/rows").text
        version = server.version_from(server.post("/models/watched/retrain?outcomes=true"))
        assert (version["rows"], version["live"]) == (150 + 50 + 30, True)
        assert server.get("/datasets/watched/rows").text == table


@pytest.mark.parametrize("with_jobs", sampled(True, False))
def test_a_version_of_format_1_is_retrained_with_what_it_recorded(with_jobs, tmp_path):
    folder = shutil.copytree(FIXTURES / "format-1", tmp_path / "data")
    if not with_jobs:
        with closing(sqlite3.connect(folder / "separatrix.db")) as database, database:
            database.execute("DELETE FROM jobs")
    with Server(folder) as server:
        for name in ("churn", "svm"):
            live = ok(server.get(f"/models/{name}"))["live_version"]
            before = ok(server.get(f"/models/{name}/versions/{live}"))
            after = server.version_from(server.post(f"/models/{name}/retrain"))
            same = ("algorithm", "params", "threshold", "scaling", "seed", "metric", "live")
            assert [after[key] for key in same] == [before[key] for key in same], after["release"]
            assert "too few rows (0) are new" in after["comparison"]["method"]
        moved = ok(server.post("/models/churn/versions/1/threshold", json={"min_recall": 0.9}))
        assert moved["metrics"]["per_class"][moved["positive"]]["recall"] > 0.85
