"""Appending through the service: no acknowledged row is lost, and no refused one comes back."""

import csv
import io
import os
import random
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pyarrow.parquet as pq
import pytest

from tests.harness import JOB_SECONDS, codes, eventually, ok, refusal
from tests.samples import columns

ROWS = 60


def batch(number, rows=ROWS):
    """Each row's ID says which batch it is from."""
    rng = np.random.default_rng(number)
    x = rng.normal(size=rows).round(3)
    y = np.where(4 * x + rng.logistic(size=rows) > 0, "late", "paid")
    return columns(invoice_id=[f"B{number}-{row}" for row in range(rows)], x=x, y=y)


def append(server, name, content, **fields):
    fields = {"append": True, "promote": True, "wait": JOB_SECONDS} | fields
    return server.upload(f"/models/{name}/retrain", content, **fields)


def batches_of(server, version):
    """Those that a version was trained on, read back from the service. Each must be whole."""
    origin = version["origin"]
    reply = server.get(f"/datasets/{origin['dataset']}/rows?revision={origin['revision']}")
    ids = [row["invoice_id"] for row in csv.DictReader(io.StringIO(reply.text))]
    found = {int(each[1:].partition("-")[0]) for each in ids}
    assert len(set(ids)) == len(ids) == version["rows"] == ROWS * len(found)
    return found


def live_version(server, name):
    number = ok(server.get(f"/models/{name}"))["live_version"]
    return ok(server.get(f"/models/{name}/versions/{number}"))


@pytest.fixture
def model(server, request):
    name = request.node.name.removeprefix("test_")[:40].strip("_")
    server.train_on(batch(0), f"{name}.csv", algorithm="softmax")
    return name


def test_appends_at_once_all_count_and_each_file_is_stored_once(server, model):
    with ThreadPoolExecutor() as threads:
        made = list(
            threads.map(lambda n: append(server, model, batch(n), key="invoice_id"), (1, 2, 2))
        )
    versions = [server.version_from(reply) for reply in made]
    assert sum("already_appended" in codes(version) for version in versions) == 1
    live = live_version(server, model)
    assert (batches_of(server, live), live["origin"]["recipe"]["key"]) == ({0, 1, 2}, "invoice_id")

    with closing(sqlite3.connect(server.data_dir / "separatrix.db")) as database:
        query = "SELECT count(DISTINCT blob_key) FROM parts WHERE name = ?"
        assert database.execute(query, [model]).fetchone() == (3,)
    assert server.delete(f"/datasets/{model}?revision=1").status_code == 204
    assert batches_of(server, live) == {0, 1, 2}
    whole = server.get(f"/datasets/{model}/rows?format=parquet")
    assert pq.read_table(io.BytesIO(whole.content)).num_rows == 3 * ROWS
    scored = ok(server.post(f"/models/{model}/evaluate", json={"dataset": model}))
    assert scored["metrics"]["rows"] == 3 * ROWS


def test_the_date_order_of_an_appended_file_is_not_that_of_the_first(server):
    def dated(seed, written):
        days = [written.format(day=1 + row % 12, month=1 + seed) for row in range(ROWS)]
        x = np.random.default_rng(seed).normal(size=ROWS).round(3)
        return columns(day=days, x=x, y=np.where(x > 0, "late", "paid"))

    options = {"algorithm": "softmax", "dates": "day", "day_first": True}
    first = server.train_on(dated(0, "{day:02}/{month:02}/2024"), "two-orders.csv", **options)
    reply = append(server, "two-orders", dated(1, "{month:02}/{day:02}/2024"), day_first=False)
    second = server.version_from(reply)
    assert second["origin"]["recipe"] == first["origin"]["recipe"]
    assert second["features"][-1]["date_format"]["order"] == "dmy"


def test_rows_that_were_kept_back_never_return(server, model):
    kept = server.version_from(
        append(server, model, batch(1), promote="unless_worse", metric="log_loss", min_score=1e-9)
    )
    assert not kept["live"]
    # As the button on that version's page does, and as /train does with only a name.
    fields = {"version": kept["version"], "clear": "min_score"}
    again = server.version_from(server.post(f"/models/{model}/retrain", json=fields))
    assert batches_of(server, again) == batches_of(server, server.train(name=model)) == {0}
    assert batches_of(server, server.version_from(append(server, model, batch(2), **fields))) == {
        0,
        2,
    }


@pytest.mark.parametrize("route", ["/models/{}/retrain?append=true", "/train?name={}"])
def test_a_model_deleted_during_an_upload_stays_deleted(server, route):
    name = f"deleted-{len(route)}"
    server.train_on(batch(0), f"{name}.csv", algorithm="softmax")
    content, deleted = batch(1, rows=20_000), threading.Event()

    def slowly():
        yield content[:-10]
        deleted.wait(JOB_SECONDS)
        yield content[-10:]

    with ThreadPoolExecutor() as threads:
        upload = threads.submit(server.post, route.format(name), content=slowly())
        try:
            eventually(
                lambda: any("body" in files for *_, files in os.walk(server.data_dir / "scratch"))
            )
            assert server.delete(f"/models/{name}").status_code == 204
        finally:
            deleted.set()
    assert upload.result().status_code in (404, 409)
    assert refusal(server.get(f"/models/{name}"), 404)
    assert server.train_on(batch(0), f"{name}.csv", algorithm="softmax")["live"]


def test_an_append_does_not_undo_a_rollback_that_overtakes_it(server, model):
    server.version_from(append(server, model, batch(1)))
    blocker = server.start_slow_job("ahead-of-an-append")
    try:
        job = append(server, model, batch(2), wait=0).headers["location"]
        ok(server.post(f"/models/{model}/rollback"))
    finally:
        ok(server.post(f"{blocker}/cancel"))
    assert server.job_when(job, lambda job: job["finished_at"])["code"] == "conflict"
    assert batches_of(server, live_version(server, model)) == {0}


class History:
    """What callers were told, against which the service is checked after each round."""

    def __init__(self, server, name, seed):
        self.server, self.name, self.random = server, name, random.Random(seed)
        self.path, self.next_batch = f"/models/{name}", iter(range(10**6))
        self.rows = {}
        """The batches of every version that was acknowledged, and has not been deleted."""
        self.live = None

    def step(self, kind):
        """A call that is ready to run in a thread. It returns what it was, and the reply."""
        server, path = self.server, self.path
        new, version = next(self.next_batch), self.random.choice([*self.rows] or [1])
        always = {"promote": True, "wait": JOB_SECONDS}
        call = {
            "train": lambda: server.upload(
                "/train", batch(new), f"{self.name}.csv", algorithm="softmax", **always
            ),
            "append": lambda: append(server, self.name, batch(new)),
            "append, kept back": lambda: append(server, self.name, batch(new), promote=False),
            "retrain": lambda: server.post(f"{path}/retrain", json=always),
            "promote": lambda: server.put(f"{path}/live", json={"version": version}),
            "rollback": lambda: server.post(f"{path}/rollback"),
            "delete version": lambda: server.delete(f"{path}/versions/{version}"),
            "delete model": lambda: server.delete(path),
        }[kind]
        return lambda: (kind, new, version, call())

    def play(self, kinds):
        with ThreadPoolExecutor(len(kinds)) as threads:
            results = list(threads.map(lambda call: call(), [self.step(kind) for kind in kinds]))
        # A version's file may go just as it is being loaded for a release.
        allowed = {200, 204, 404, 409, *([503] if "delete version" in kinds else [])}
        assert {reply.status_code for *_, reply in results} <= allowed, results
        done = [result for result in results if result[-1].is_success]
        happened = {kind for kind, *_ in done}
        may_be_live = [self.rows.get(self.live)]
        if happened & {"promote", "rollback"}:
            may_be_live = list(self.rows.values())
        made = [
            (v, kind, new)
            for kind, new, _, r in done
            if r.content
            for v in r.json().get("models", ())
        ]
        for version, kind, new in sorted(made, key=lambda each: each[0]["version"]):
            rows = batches_of(self.server, version)
            assert version["version"] not in self.rows
            if kind == "train":
                assert rows == {new}
            else:
                assert (new in rows) == (kind != "retrain")
                assert rows - {new} in may_be_live or kind == "append, kept back"
            self.rows[version["version"]] = rows
            if kind != "append, kept back":
                is_exact = not happened & {"promote", "rollback", "delete model"}
                may_be_live = [rows] if is_exact else [*may_be_live, rows]
        for kind, _, version, _ in done:
            if kind == "delete version":
                self.rows.pop(version, None)
        self.check(happened, may_be_live)

    def check(self, happened, may_be_live):
        reply = self.server.get(f"{self.path}?limit=200")
        model = reply.json() if reply.is_success else {"versions": [], "live_version": None}
        stored = {version["version"]: version for version in model["versions"]}
        if "delete model" in happened:
            assert not stored
            self.rows = {}
        assert stored.keys() == self.rows.keys()
        self.live = model["live_version"]
        if self.live:
            assert batches_of(self.server, stored[self.live]) == self.rows[self.live]
            assert self.rows[self.live] in may_be_live


@pytest.mark.exhaustive
def test_no_acknowledged_row_or_version_is_lost_on_two_workers(start_server):
    server = start_server(workers=2)
    server.client.headers["Connection"] = "close"  # So that either worker may get each call.
    server.client.timeout = JOB_SECONDS
    changes = ["append"] * 4 + ["append, kept back", "retrain", "promote", "rollback"]
    for seed in range(3):
        history = History(server, f"ledger-{seed}", seed)
        for turn in range(1, 17):
            if not history.live:
                kinds = ["train"]
            elif turn % 6 == 0:
                kinds = ["append", "delete model"]
            else:
                kinds = history.random.choices([*changes, "train", "delete version"], k=3)
            history.play(kinds)
