"""The log, outcomes, performance, the review queue and retraining on outcomes."""

import csv
import io
import json
import resource
import signal
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import psutil
import pyarrow.parquet
import pytest

from separatrix import Client, SeparatrixWarning
from separatrix.app.feedback.writer import LogWriter
from separatrix.app.inference.cache import model_cache
from separatrix.app.inference.capture import capture
from separatrix.app.inference.catalog import Routing
from separatrix.app.settings import Settings
from separatrix.app.store.jobs import LeaseLostError, TableChangedError
from separatrix.app.store.store import Store
from separatrix.app.store.tables import files_of
from separatrix.models.tables.append import PartFile
from tests.harness import (
    COMMAND,
    JOB_SECONDS,
    SETOSA,
    Server,
    codes,
    environment,
    eventually,
    files_in,
    ok,
    refusal,
)
from tests.sweeps import sampled


def loans(count, first=0):
    """Rows, and their true classes."""
    rng = np.random.default_rng(first)
    rows, labels = [], []
    for number in range(first, first + count):
        debt, region = round(rng.normal(), 3), str(rng.choice(["north", "south"]))
        rows.append({"loan": f"L{number}", "debt": debt, "region": region})
        labels.append("late" if debt + rng.normal(0, 0.4) > 0 else "paid")
    return rows, labels


def as_csv(rows):
    file = io.StringIO()
    csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    return file.getvalue().encode()


def train_loans(server, name):
    table = [row | {"state": label} for row, label in zip(*loans(400), strict=True)]
    fields = {"name": name, "target": "state", "key": "loan", "algorithm": "softmax"}
    return server.train_on(as_csv(table), f"{name}.csv", tune="false", **fields)


class Logged:
    """The routes of one model, whose log this turns on."""

    def __init__(self, server, name, **options):
        self.server, self.name, self.path = server, name, f"/models/{name}"
        ok(server.put(f"{self.path}/log", json=options))

    def predict(self, rows, **options):
        body = {"model": self.name, "instances": rows, **options}
        return ok(self.server.post("/predict", json=body))["prediction_ids"]

    def label(self, subjects, labels, by="prediction_id"):
        pairs = zip(subjects, labels, strict=True)
        outcomes = [{by: subject, "label": label} for subject, label in pairs]
        return ok(self.server.post(f"{self.path}/outcomes", json={"outcomes": outcomes}))

    def get(self, route, **params):
        return ok(self.server.get(f"{self.path}/{route}", params=params))

    def erase(self, **params):
        return ok(self.server.delete(f"{self.path}/predictions", params=params))

    def retrain(self, **options):
        body = {"outcomes": True, "promote": True} | options
        return self.server.version_from(self.server.post(f"{self.path}/retrain", json=body))

    def table(self, version):
        origin = version["origin"]
        url = f"/datasets/{origin['dataset']}/rows?revision={origin['revision']}"
        return list(csv.DictReader(io.StringIO(self.server.get(url).text)))


@pytest.fixture(scope="module")
def artifact(server):
    train_loans(server, "feedback-source")
    return server.get("/models/feedback-source/versions/1/artifact").content


@pytest.fixture
def log(server, artifact, request):
    name = f"feedback-{request.function.__code__.co_firstlineno}"
    server.upload(f"/models/{name}/versions", artifact, "model.zip").raise_for_status()
    yield Logged(server, name)
    server.delete(f"/models/{name}")


def test_nothing_is_kept_until_the_log_is_on_or_after_it_is_off(server, log):
    rows, _ = loans(3)
    (old, *_) = log.predict(rows)
    assert server.delete(f"{log.path}/log").status_code == 204
    reply = ok(server.post("/predict", json={"model": log.name, "instances": rows}))
    assert "prediction_ids" not in reply
    assert not log.get("log")["enabled"]
    assert f"PUT {log.path}/log" in refusal(server.get(f"{log.path}/review"), 409)
    log = Logged(server, log.name)
    ok(server.post("/predict", json={"model": log.name, "instances": rows, "track": False}))
    assert log.get("log")["predictions"] == 0
    assert log.label([old], ["late"])["unmatched"] == 1
    assert "sample" in refusal(server.put(f"{log.path}/log", json={"sample": 2}))


def test_every_protocol_logs_its_rows_and_returns_their_ids(server, log):
    (row,), _ = loans(1)
    tensors = [
        {"name": name, "shape": [1], "datatype": "FP64" if name == "debt" else "BYTES", "data": [v]}
        for name, v in row.items()
    ]
    post, named = server.post, {"params": {"model": log.name}}
    table = post("/predict", content=as_csv([row]), headers={"Accept": "text/csv"}, **named)
    inferred = ok(post(f"/v2/models/{log.name}/infer", json={"inputs": tensors}))
    ids = [
        next(csv.DictReader(io.StringIO(table.text)))["prediction_id"],
        inferred["parameters"]["prediction_ids"],
        *ok(post(f"/v1/models/{log.name}:predict", json={"instances": [row]}))["prediction_ids"],
        *ok(post("/invocations", json={"dataframe_records": [row]}, **named))["prediction_ids"],
        *log.predict([row]),
    ]
    found = log.get("predictions", key="L0")["predictions"]
    assert {each["prediction_id"] for each in found} == set(ids)
    assert [each["features"] for each in found] == [row] * 5
    assert log.predict([row, {"debt": "x"}], on_error="report")[1] is None


def test_a_large_table_is_logged_and_a_sample_is_a_share(server, log):
    rows, _ = loans(200)
    reply = ok(server.post("/predict", params={"model": log.name}, content=as_csv(rows * 100)))
    assert len(set(reply["prediction_ids"])) == log.get("log")["predictions"] == 20_000
    assert not list(server.data_dir.glob("scratch/*/*.log"))
    ids = Logged(server, log.name, sample=0.5).predict(rows)
    assert 50 < ids.count(None) < 150
    assert log.get("log")["predictions"] == 20_200 - ids.count(None)
    assert Logged(server, log.name, keep_days=1e-9).get("log")["predictions"] == 0


def test_the_last_label_wins_and_null_takes_it_back(server, log):
    rows, _ = loans(3)
    first, second, _ = log.predict(rows)
    mistyped = first[:-1] + ("0" if first[-1] != "0" else "1")
    reply = log.label([first, second, second, mistyped], ["LATE", "late", "fraud", "paid"])
    assert [reply[n] for n in ("matched", "unmatched", "added", "changed")] == [3, 1, 2, 0]
    assert codes(reply) == ["unmatched_outcomes", "new_class"]
    assert [each["label"] for each in log.get("predictions", key="L0")["predictions"]] == ["late"]
    assert log.label([second], [None])["changed"] == 1
    log.predict(rows)
    table = b"Loan;State\r\nL0;paid\r\nL1;\r\nL2;late\r\n"
    reply = ok(server.upload(f"{log.path}/outcomes", table))
    assert [reply[n] for n in ("matched", "added", "changed")] == [2, 1, 1]
    labelled = log.get("predictions", labelled=True)
    assert {p["key"]: p["label"] for p in labelled["predictions"]} == {"L0": "paid", "L2": "late"}
    assert labelled["total"] == 2
    assert "prediction_id or loan" in refusal(server.upload(f"{log.path}/outcomes", b"a,b\nc,1\n"))
    neither = {"outcomes": [{"label": "paid"}]}
    assert "prediction_id or key" in refusal(server.post(f"{log.path}/outcomes", json=neither))


def test_a_key_is_found_though_a_spreadsheet_has_grouped_its_digits(server, log):
    log.predict([{"loan": key, "debt": 0, "region": "north"} for key in (1234567, "7,654,321", 7)])
    table = b'loan,state\n"1,234,567",late\n"7,654,321",paid\n'
    for file in (table, b"loan,state\n007,late\n"):
        ok(server.upload(f"{log.path}/outcomes", file))
    found = {each["key"]: each["label"] for each in log.get("predictions")["predictions"]}
    assert found == {"1234567": "late", "7,654,321": "paid", "7": None}


def test_a_download_keeps_text_as_text(server, log):
    ids = log.predict([{"loan": "=1+1", "debt": -2.5, "region": '@x,"y"\nz'}])
    log.label(ids, ["+cmd"])
    (row,) = csv.DictReader(io.StringIO(server.get(f"{log.path}/predictions?format=csv").text))
    found = [row[name] for name in ("loan", "debt", "region", "label", "prediction_id")]
    assert found == ["'=1+1", "-2.5", '\'@x,"y"\nz', "'+cmd", *ids]


def test_the_queue_does_not_bias_performance_and_a_real_fall_shows(server, log):
    rows, labels = loans(2000, 1000)
    truth = dict(zip(log.predict(rows), labels, strict=True))
    assert log.get("performance")["periods"][-1]["estimate"] == pytest.approx(0.88, abs=0.05)
    queue = log.get("review", limit=300)["rows"]
    doubtful = [row for row in queue if row["why"] == "doubtful"]
    assert len({row["prediction_id"] for row in queue}) == 300
    assert len(doubtful) == 270
    assert np.mean([row["probability"] for row in doubtful]) < 0.8
    ids = [row["prediction_id"] for row in doubtful]
    log.label(ids, map(truth.get, ids))
    assert not {row["prediction_id"] for row in log.get("review")["rows"]} & set(ids)
    assert log.get("performance")["status"] == "insufficient_data"
    log.label(truth, labels)
    found = log.get("performance", period="month")
    assert (found["status"], found["periods"][-1]["share_labelled"]) == ("ok", 1)

    rows, labels = loans(500, 5000)
    log.label(log.predict(rows), ["paid"] * 250 + labels[250:])
    assert log.get("performance")["status"] == "decayed"
    assert f'separatrix_decayed{{model="{log.name}"}} 1.0' in server.get("/metrics").text


def test_a_retraining_takes_each_row_once_with_its_latest_label(server):
    train_loans(server, "feedback-loop")
    log = Logged(server, "feedback-loop")
    assert "no logged prediction" in refusal(server.post(f"{log.path}/retrain?outcomes=true"))
    rows, labels = loans(30, 1000)
    ids = log.predict(rows)
    log.label(ids, [*labels[:24], *["fraud"] * 6])
    second = log.retrain()
    assert (second["rows"], second["classes"]) == (430, ["fraud", "late", "paid"])
    assert log.get("log")["new_outcomes"] == 0

    log.label(ids[:2], ["fraud", None])
    assert log.erase(key="L1002") == {"erased": 1}
    assert log.label([ids[2]], ["paid"])["unmatched"] == 1
    added = {row["loan"]: row["state"] for row in log.table(log.retrain())[400:]}
    assert (len(added), added["L1000"]) == (28, "fraud")
    assert not {"L1001", "L1002"} & added.keys()

    # What was taken stays in the table when the log no longer has it.
    assert Logged(server, log.name, keep_days=1e-9).get("log")["predictions"] == 0
    again = log.retrain()
    assert (again["rows"], "already_appended" in codes(again)) == (428, True)
    server.delete(log.path).raise_for_status()
    with closing(sqlite3.connect(server.data_dir / "separatrix.db")) as database:
        for table in ("logs", "tallies", "erasures", "taken_outcomes"):
            assert not database.execute(
                f"SELECT 1 FROM {table} WHERE name = ?", [log.name]
            ).fetchall()


def holding(folder, text):
    """The files that have this text, but for the versions' own."""

    def content(file):
        raw = file.read_bytes()
        return (
            str(pyarrow.parquet.read_table(file).to_pylist()).encode()
            if raw[:4] == b"PAR1"
            else raw
        )

    files = (file for file in files_in(folder) if file.suffix != ".zip")
    return [file.name for file in files if text.encode() in content(file)]


def test_erasing_reaches_every_copy_and_moves_no_other_row(start_server):
    server = start_server()
    train_loans(server, "loans")
    log, (rows, labels) = Logged(server, "loans"), loans(40, 1000)
    # The first replaces an uploaded row, the second is replaced later, and all are mislabelled.
    odd = [{"loan": key, "debt": 2.71828, "region": "south"} for key in ("L7", "L9000", "Ann-Lee")]
    log.label(log.predict([*odd, *rows]), ["paid"] * 3 + labels)
    log.retrain()
    later = as_csv([{"loan": "L9000", "debt": 1, "region": "north", "state": "late"}])
    ok(server.upload(f"{log.path}/retrain", later, append=True, promote=True))

    def listings(version):
        paths = (f"versions/{version}/{route}" for route in ("suspects", "held_out"))
        found = [log.get(path, limit=1000)["rows"] for path in paths]
        return [*found, log.table(log.get(f"versions/{version}"))]

    before = listings(2), listings(3)
    wrong = next(each for each in before[1][0] if each["ids"]["loan"] == "Ann-Lee")
    fixes = [{"row": wrong["row"], "label": "late"}, {"row": 442, "label": "paid"}]
    ok(server.post(f"{log.path}/versions/3/corrections", json={"corrections": fixes}))
    before = before[0], listings(3)
    assert len(holding(server.data_dir, "Ann-Lee")) >= 2

    assert [log.erase(key=row["loan"])["erased"] for row in [*odd, odd[0]]] == [1, 1, 1, 0]
    assert holding(server.data_dir, "Ann-Lee") == holding(server.data_dir, "2.71828") == []
    for version, gone in (2, {"L7", "L9000", "Ann-Lee"}), (3, {"L7", "Ann-Lee"}):
        assert listings(version) == [
            [row for row in listing if row.get("ids", row)["loan"] not in gone]
            for listing in before[version - 2]
        ]
    compared = server.post(f"{log.path}/compare", json={"versions": [2, 3], "dataset": "loans"})
    assert "unlabelled_rows" not in codes(ok(compared))

    again = log.retrain(outcomes=False, promote=None)
    assert (again["rows"], again["live"], codes(again)) == (440, True, [])
    assert log.table(again)[-1] == {
        "loan": "L9000",
        "debt": "1",
        "region": "north",
        "state": "paid",
    }
    # The uploaded row is the user's own, and counts again once the outcomes are taken anew.
    log.label(log.predict(loans(1, 2000)[0]), ["paid"])
    table = {row["loan"]: row["debt"] for row in log.table(log.retrain())}
    assert (len(table), float(table["L7"])) == (442, loans(8)[0][7]["debt"])


@pytest.mark.exhaustive
def test_a_job_that_has_an_erased_row_begins_again_without_it(start_server):
    server = start_server()
    train_loans(server, "loans")
    server.stop()
    server = start_server(run_jobs=False)
    log, (rows, labels) = Logged(server, "loans"), loans(3, 1000)
    log.label(log.predict(rows), labels)
    job = ok(server.post(f"{log.path}/retrain", json={"outcomes": True, "wait": 0}), 202)["id"]
    with closing(Store(Settings(data_dir=server.data_dir))) as store:
        running, table = store.jobs.claim(), store.datasets.revision("loans")
        summary = store.datasets.get("loans")
        part = files_of(table, store.blobs).parts[0].path.read_bytes()
        log.erase(key="L1001")
        with pytest.raises(LeaseLostError):
            store.jobs.succeed(running, lambda connection: [])
        # Nor can a request that read the rows before the erasure store or queue them after it.
        with pytest.raises(TableChangedError):
            store.jobs.submit(running.spec | {"builds_on": None}, store.registry.last_deletion())
        taken_at, first = table.appended[0].outcomes_at, store.datasets.revision("loans", 1)
        with store.scratch.as_file(part) as file, pytest.raises(TableChangedError):
            store.datasets.append("loans", first, PartFile(file), summary, "loans", taken_at)
    assert not files_in(server.data_dir / "scratch", "*.parsed")
    done = start_server().job_when(f"/jobs/{job}", lambda job: job["finished_at"])
    assert done["models"][0]["rows"] == 402
    assert [row["loan"] for row in log.table(done["models"][0])[400:]] == ["L1000", "L1002"]


def test_slips_wait_in_the_log_while_a_real_class_is_learned(server):
    train_loans(server, "feedback-slips")
    log, (rows, labels) = Logged(server, "feedback-slips"), loans(60, 1000)
    ids = log.predict(rows)
    log.label(ids[:9], ["piad"] * 7 + ["fraud"] * 2)
    assert log.retrain(promote=None)["rows"] == 400
    log.label(ids[9:], labels[9:])
    second = log.retrain(promote=None)
    assert (second["live"], second["rows"], second["classes"]) == (True, 451, ["late", "paid"])
    assert "'piad' (7 of 30)" in second["warnings"][0]["message"]
    log.label(
        log.predict([{"debt": 3 + n / 10, "region": "north"} for n in range(8)]), ["fraud"] * 8
    )
    third = log.retrain(promote=None)
    assert (third["live"], third["rows"], third["classes"]) == (
        True,
        461,
        ["fraud", "late", "paid"],
    )


def test_the_later_of_an_outcome_and_an_appended_row_wins(server):
    train_loans(server, "feedback-later")
    log, (rows, _) = Logged(server, "feedback-later"), loans(4, 1000)
    ids = log.predict(rows)
    log.label(ids[:2], ["paid"] * 2)
    log.retrain()
    log.label(ids[2:], ["paid"] * 2)
    later = [row | {"state": state} for row, state in zip(rows, ["late"] * 3 + [""], strict=True)]
    ok(server.upload(f"{log.path}/retrain", as_csv(later), append=True, promote=True))
    log.label(ids[1:2], [None])
    log.label(ids[1:2], ["paid"])
    found = {row["loan"]: row["state"] for row in log.table(log.retrain())[400:]}
    assert found == {"L1000": "late", "L1001": "paid", "L1002": "late", "L1003": "paid"}


def test_outcomes_bring_their_weights_and_segments_and_keep_a_constraint(server):
    rows, labels = loans(340)
    for n, row in enumerate(rows):
        row["people"] = 2 + n % 3
    table = as_csv([row | {"state": c} for row, c in zip(rows[:300], labels, strict=False)])
    fields = {"target": "state", "key": "loan", "ignore": "region", "positive": "late"}
    fields |= {"weight": "people", "segments": "region", "increasing": "debt"}
    server.train_on(table, "feedback-weights.csv", algorithm="softmax", tune="false", **fields)
    log = Logged(server, "feedback-weights")
    rows[301]["people"], rows[302]["people"] = -1, None
    ok(
        server.upload(
            f"/predict?model={log.name}", b"loan;debt;region;people\nL300;0,5;north;2,5\n"
        )
    )
    log.predict(rows[301:])
    log.label([row["loan"] for row in rows[300:]], labels[300:], "key")
    second = log.retrain(promote=None)
    assert (second["live"], second["origin"]["increasing"]) == (True, ["debt"])
    assert [float(row["people"]) for row in log.table(second)[300:303]] == [2.5, 3, 3]
    (segments,) = second["metrics"]["segments"]
    assert {each["value"] for each in segments["values"]} == {"north", "south"}
    log.erase(key="L300")
    third = log.retrain(outcomes=False, promote=None)
    assert (third["live"], third["rows"]) == (True, 339)


@pytest.mark.parametrize("option", [{"group": "client"}, {"time": "opened"}], ids=["group", "time"])
def test_outcomes_by_key_bring_their_group_and_time(server, option):
    rows, labels = loans(130)
    for n, row in enumerate(rows):
        row |= {"client": f"C{n // 3}", "opened": f"{n % 20 + 1:02}/{n // 20 + 1:02}/2024"}
    table = as_csv([row | {"state": c} for row, c in zip(rows[:120], labels, strict=False)])
    name, fields = f"feedback-by-{next(iter(option))}", {"target": "state", "key": "loan"} | option
    server.train_on(table, f"{name}.csv", algorithm="softmax", tune="false", **fields)
    log = Logged(server, name)
    log.predict(rows[120:])
    log.label([row["loan"] for row in rows[120:]], labels[120:], "key")
    assert [(row["client"], row["opened"]) for row in log.table(log.retrain())[120:]] == [
        (f"C{n // 3}", f"2024-07-{n - 119:02}") for n in range(120, 130)
    ]


def test_labels_of_unsure_rows_count_by_the_share_of_those_rows(server, log):
    cut = server.post(f"{log.path}/versions/1/threshold", json={"target_accuracy": 0.9})
    assert ok(cut)["live"]
    reply = ok(server.post("/predict", json={"model": log.name, "instances": loans(600, 1000)[0]}))
    ids, said, sure = (np.array(reply[n]) for n in ("prediction_ids", "predictions", "confident"))
    log.label(ids[~sure], np.where(said[~sure] == "late", "paid", "late"))
    assert log.get("performance")["periods"][-1]["score"] is None
    log.label(ids[sure][::3], said[sure][::3])
    assert log.get("performance")["periods"][-1]["score"] == pytest.approx(sure.mean())


def test_texts_dates_and_numbered_classes_come_back_as_they_were_sent(server):
    rng, words = np.random.default_rng(0), ["card lost today", "refund has not come"]
    table = [
        {
            "text": f"my {words[n % 2]}, please help with case {rng.integers(1e6)}",
            "opened": f"{n % 28 + 1:02}/{n % 11 + 1:02}/2024",
            "team": n % 2,
        }
        for n in range(80)
    ]
    fields = {"target": "team", "text": "text", "dates": "opened", "algorithm": "softmax"}
    server.train_on(as_csv(table), "feedback-text.csv", tune="false", **fields)
    log = Logged(server, "feedback-text")
    ids = log.predict([{"text": 'my "card", é', "opened": "03/04/2024"}])
    (row,) = log.get("review")["rows"]
    assert row["features"] == {"text": 'my "card", é', "opened": "2024-04-03"}
    log.label(ids, [1.0])
    assert log.get("predictions")["predictions"][0]["label"] == 1
    assert log.table(log.retrain())[-1] == row["features"] | {"team": "1"}
    assert "no key" in refusal(server.delete(f"{log.path}/predictions?key=a"))


def test_the_client_and_the_commands(server, log, tmp_path):
    rows, _ = loans(5)
    with Client(server.url) as client:
        assert client.enable_log(log.name, keep_days=7).keep_days == 7
        ids = client.score(rows, model=log.name).prediction_ids
        assert client.review(log.name, limit=2).rows[0].top[0].label in ("late", "paid")
        with pytest.warns(SeparatrixWarning, match="fraud"):
            client.send_outcomes(log.name, [{"prediction_id": ids[0], "label": "fraud"}])
        assert client.send_outcomes(log.name, {"loan": ["L1"], "state": ["paid"]}).added == 1
        assert client.send_outcomes(log.name, [{"key": "L1", "label": None}]).changed == 1
        assert [each.key for each in client.predictions(log.name, labelled=True)] == ["L0"]
        assert client.performance(log.name).status == "insufficient_data"

    def run(command, *arguments):
        line, variables = [*COMMAND, command, log.name, *arguments], environment(url=server.url)
        return subprocess.check_output(line, env=variables, text=True)

    (tmp_path / "known.csv").write_text("loan,state\nL3,late\n")
    assert run("outcomes", tmp_path / "known.csv").startswith("1 matched")
    assert "a verdict needs" in run("performance")
    assert run("erase", "--key", "L0").endswith(": 1\n")
    assert len(run("predictions", "-o", "-").splitlines()) == 5
    assert json.loads(run("log", "--on", "--sample", "0.5", "--json"))["sample"] == 0.5


@pytest.mark.exhaustive
def test_a_kill_loses_no_acknowledged_outcome_and_a_backup_has_them(start_server, tmp_path):
    server = start_server()
    log = Logged(server, "softmax")
    for _ in range(20):
        assert log.label(log.predict([SETOSA]), ["setosa"])["added"] == 1
    server.restart(signal.SIGKILL)
    assert log.get("log")["labelled"] == 20
    variables = environment(data_dir=server.data_dir)
    subprocess.run([*COMMAND, "backup", tmp_path / "copy"], env=variables, check=True)
    with Server(tmp_path / "copy") as copy:
        assert len(ok(copy.get(f"{log.path}/predictions?labelled=true"))["predictions"]) == 20


def test_a_slow_database_or_a_full_disk_drops_rows_and_never_predictions(start_server):
    server = start_server(log_buffer_mb=0.1, access_log=False)
    log, rows = Logged(server, "softmax"), [SETOSA] * 50
    with closing(sqlite3.connect(server.data_dir / "separatrix.db")) as database:
        database.execute("BEGIN IMMEDIATE")
        for _ in range(10):
            log.predict(rows)
    slow = log.get("log")
    assert slow["dropped"] == 500 - slow["predictions"] > 0

    process = psutil.Process(server.pid)
    limits = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
    log.predict(rows)
    assert log.get("log")["predictions"] == slow["predictions"]
    process.rlimit(resource.RLIMIT_FSIZE, limits)
    dropped = slow["dropped"] + 50
    assert log.get("log")["dropped"] == dropped
    counter = f'separatrix_log_dropped_rows_total{{model="softmax"}} {dropped}.0'
    assert counter in server.get("/metrics").text


@pytest.mark.exhaustive
@pytest.mark.parametrize("engine", sampled("sqlite", "postgres"))
def test_two_workers_match_early_outcomes_and_start_one_retraining(engine, request, tmp_path):
    shared = {"open_admin": True}
    if engine == "postgres":
        shared["database_url"] = request.getfixturevalue("postgres").new_database()
    else:
        request.getfixturevalue("start_server")  # It fills the data folder.
    with Server(tmp_path / "data", **shared) as here, Server(tmp_path / "data", **shared) as there:
        train_loans(here, "loans")
        one, other = (
            Logged(here, "loans", retrain_after=12),
            Logged(there, "loans", retrain_after=12),
        )
        rows, labels = loans(40, 1000)
        for row, label in zip(rows[:4], labels, strict=False):
            assert other.label(one.predict([row]), [label])["matched"] == 1

        one.predict(rows[6:])
        assert [one.get("log")[count] for count in ("labelled", "dropped")] == [4, 0]
        assert len(one.get("review", limit=10)["rows"]) == 10
        assert other.label([row["loan"] for row in rows[6:]], labels[6:], "key")["added"] == 34
        job = eventually(lambda: one.get("log")["last_job"], JOB_SECONDS)
        done = here.job_when(f"/jobs/{job}", lambda job: job["finished_at"])
        assert done["models"][0]["rows"] == 438
        assert [j["names"] for j in ok(there.get("/jobs"))["jobs"]].count(["loans"]) == 2
        assert sum(each["labelled"] for each in other.get("performance")["periods"]) == 38
        assert other.erase(key="L1000") == {"erased": 1}
        assert "L1000" not in here.get("/datasets/loans/rows").text
        assert len(there.get("/models/loans/predictions?format=csv").text.splitlines()) == 38
        assert there.delete("/models/loans/log").status_code == 204


def test_an_outcome_and_an_erasure_reach_rows_that_a_stalled_worker_still_holds(log, server):
    settings, (rows, _) = Settings(data_dir=server.data_dir), loans(2)
    with closing(Store(settings)) as store:
        routing = Routing(store.registry.snapshot().models, log.name)
        model = model_cache(settings).load(routing.choose(None, None))
        prediction, writer = model.predict(rows), LogWriter(store.database, settings, print)
        writer.add(capture(model, prediction, routing.models[log.name].log))
        reply = log.label(prediction.prediction_ids[:1], ["late"])
        assert (reply["matched"], reply["pending"]) == (1, 1)
        log.erase(key="L1")
        writer.flush()
    assert [(p["key"], p["label"]) for p in log.get("predictions")["predictions"]] == [
        ("L0", "late")
    ]
    assert log.get("log")["labelled"] == 1
