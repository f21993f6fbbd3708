import gc
import io
import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest

from separatrix import Client
from separatrix.cli import main
from tests.engines import free_ports
from tests.harness import COMMAND, SETOSA, environment, eventually, in_terminal, ok
from tests.samples import customers, from_csv, to_csv, to_xlsx
from tests.sweeps import sampled


@pytest.fixture
def run(server, tmp_path, monkeypatch, capsys, exhaustive):
    """Runs a command. Only an exhaustive run pays for a process each time."""
    monkeypatch.chdir(tmp_path)

    def in_a_process(command, variables, stdin):
        return subprocess.run(command, env=variables, input=stdin, capture_output=True, text=True)

    def in_this_process(command, variables, stdin):
        with (
            ExitStack() as clients,  # A command leaves its connection to the end of the process.
            patch("separatrix.Client", lambda *a, **k: clients.enter_context(Client(*a, **k))),
            patch.multiple(sys, argv=command, stdin=io.TextIOWrapper(io.BytesIO(stdin.encode()))),
            patch.dict(os.environ, variables, clear=True),
            pytest.raises(SystemExit) as ended,
        ):
            main()
        gc.enable()
        return subprocess.CompletedProcess(command, ended.value.code, *capsys.readouterr())

    def runner(*arguments, status=0, stdin="", both=False, **settings):
        result = (in_a_process if exhaustive else in_this_process)(
            [*COMMAND, *map(str, arguments)], environment(**({"url": server.url} | settings)), stdin
        )
        assert result.returncode == status, result.stderr
        assert "\x1b" not in result.stdout + result.stderr
        assert "Traceback" not in result.stderr
        if both:
            return result.stdout, result.stderr
        return result.stderr if status else result.stdout

    return runner


@pytest.fixture(scope="module")
def strict(new_server):
    with new_server(max_request_rows=40) as server:
        yield server


def test_from_a_file_to_predictions_and_releases(run, server, tmp_path):
    rows = [row | {"churn": row["churn"].replace("yes", "[red]\x1b[2Jyes")} for row in customers()]
    (tmp_path / "by-hand.csv").write_bytes(to_csv(rows))
    report = run("train", "by-hand.csv", "--target", "churn", "--algorithm", "softmax")
    assert "by-hand version 1 is live" in report
    assert "customer_id (an identifier)" in report
    assert "Accuracy" in run("evaluate", "by-hand.csv", "-m", "by-hand")

    run("predict", "by-hand.csv", "-m", "by-hand", "--proba", "-o", "scored.csv")
    served = server.upload(
        "/predict_proba", to_csv(rows), model="by-hand", headers={"Accept": "text/csv"}
    )
    assert from_csv((tmp_path / "scored.csv").read_text()) == from_csv(served.text)

    assert "min_score" in run("train", "--name", "by-hand", "--min-score", "0.999", status=1)
    assert "version 2 gets 10%" in run("promote", "by-hand", 2, "--canary", 10)
    assert "2\tcanary, 10%" in run("models", "by-hand")
    assert "version 2 is live" in run("promote", "by-hand", 2)
    assert json.loads(run("rollback", "by-hand", "--json"))["live_version"] == 1
    assert "by-hand\tsucceeded" in run("jobs")

    run("export", "by-hand")
    assert "hand-copy version 1 is live" in run("import", "hand-copy", "by-hand-1.zip")
    assert "hand-copy\t1\t1\tsoftmax" in run("models")


def test_the_report_names_the_basis(run, tmp_path):
    (tmp_path / "ruled.csv").write_bytes(to_csv(customers()))
    report = run(
        "train", "ruled.csv", "--target", "churn", "--basis", "rules", "--set", "tune=false"
    )
    assert "softmax on learned curves, steps and interactions (basis=rules), C=1" in report


def test_one_row_by_position_by_name_or_from_standard_input(run):
    named = ["petal_width=.2", "petal_length=1.4", "sepal_width=3.5", "sepal_length=5.1"]
    for inputs in (SETOSA, ["5.1,3.5,1.4,0.2"], named):
        assert run("predict", *inputs) == "prediction,warnings\nsetosa,\n"
    for inputs in (["5.1,3.5,1.4,-0.2"], [5.1, 3.5, 1.4, -0.2]):
        assert "setosa,petal_width is far outside" in run("predict", *inputs)
    assert json.loads(run("predict", "-", "--json", stdin="5.1,3.5,1.4,0.2"))["predictions"] == [
        "setosa"
    ]


def test_failures_are_one_line_and_a_failing_status(run):
    assert "expected 4 values" in run("predict", 1, 2, status=1)
    assert "absent.csv" in run("predict", "absent.csv", status=1)
    assert "no such option" in run("predict", "--modle", "svm", status=2)
    nowhere = f"127.0.0.1:{free_ports(1)[0]}"
    assert "start one with `separatrix serve`" in run("--url", nowhere, "models", status=1)


@pytest.mark.exhaustive
def test_a_large_file_goes_in_parts_with_the_predict_key(run, start_server, tmp_path):
    keys = {"admin_key": "admin", "predict_key": "predict"}
    strict = start_server(max_request_rows=40, **keys)
    strict.headers["X-API-Key"] = "admin"
    strict.train_on(to_csv(customers()), name="churn", target="churn", algorithm="softmax")
    rows = customers(100, seed=1)
    expected = [strict.probabilities(row, model="churn") for row in rows]
    (tmp_path / "new.xlsx").write_bytes(to_xlsx(rows))
    (tmp_path / "bad.csv").write_bytes(to_csv([*rows, rows[1] | {"spend": "lots"}]))
    (tmp_path / "sparse").write_text("0 1:5.1 2:3.5 3:1.4\n" * 100)
    there = {"url": strict.url, "predict_key": "predict"}

    reply = json.loads(run("predict", "new.xlsx", "-m", "churn", "--proba", "--json", **there))
    np.testing.assert_allclose(reply["probabilities"], expected, atol=1e-9)
    written = from_csv(run("predict", "new.xlsx", "-m", "churn", **there))
    assert [row["customer_id"] for row in written] == [row["customer_id"] for row in rows]
    assert "row 101: spend" in run("predict", "bad.csv", "-m", "churn", status=1, **there)
    assert run("predict", "sparse", **there).count("setosa") == 100
    assert "SEPARATRIX_ADMIN_KEY" in run("models", status=1, url=strict.url)


def test_parts_are_read_as_the_whole_file_would_be(run, strict, tmp_path):
    # With no model, the file is read without its quotes, and with NA as a gap in both columns.
    head = "'wind','n','y'\n"
    rows = [f"{['N', 'NA', 'SW'][n % 3]!r},{n % 7 or 'NA'},'c{n % 3}'\n" for n in range(60)]
    options = {"target": "last", "quote": '"', "algorithm": "softmax"}
    strict.train_on((head + "".join(rows)).encode(), name="kept", **options)
    (tmp_path / "kept.csv").write_text(head + "".join(rows))
    out, errors = run("predict", "kept.csv", "-m", "kept", url=strict.url, both=True)
    assert [row["prediction"] for row in from_csv(out)] == ["'c0'", "'c1'", "'c2'"] * 20
    assert "wind" not in errors

    rows = [f"{n}.10;{['3.1', '3.10', 'old'][n % 3]};{n * 50};{n % 3}" for n in range(60)]
    table = "\n".join(["id;release;price;class", *rows]).encode()
    strict.train_on(table, name="parts", algorithm="softmax", decimal="comma")
    (tmp_path / "new.csv").write_text("id;release;price\n" + "1.10;3.10;1.500\n" * 30)
    (tmp_path / "more.csv").write_text("id;release;price\n" + "1.10;3.10;1.500\n" * 90)
    whole, parts = (
        json.loads(run("predict", file, "-m", "parts", "--proba", "--json", url=strict.url))
        for file in ("new.csv", "more.csv")
    )
    assert (parts["predictions"], parts["ids"]) == ([1] * 90, [{"id": "1.10"}] * 90)
    np.testing.assert_allclose(parts["probabilities"], whole["probabilities"] * 3, atol=1e-9)


def test_a_submission_or_the_input_with_predictions_is_one_command(run, server, tmp_path):
    server.train_on(to_csv(customers()), name="contest", target="churn", algorithm="softmax")
    rows = [row | {"probability_of": "rain"} for row in customers(5, seed=1)]
    (tmp_path / "test.csv").write_bytes(to_csv(rows))
    labels = ok(server.upload("/predict", to_csv(rows), model="contest"))["predictions"]
    command = ["predict", "test.csv", "-m", "contest", "--prediction-column", "churn"]
    assert run(*command, "--ids", "customer_id").splitlines() == [
        "customer_id,churn",
        *(f"{row['customer_id']},{label}" for row, label in zip(rows, labels, strict=True)),
    ]
    assert from_csv(run(*command, "--ids", "all")) == [
        row | {"input_churn": row["churn"], "churn": label}
        for row, label in zip(from_csv(to_csv(rows).decode()), labels, strict=True)
    ]
    assert "\train\t" in run(*command, "--ids", "all", "--proba", "--format", "table")


def test_numeric_and_ids_are_options_of_train(run, tmp_path):
    rows = customers()
    rows[3]["spend"] = "unknown"
    (tmp_path / "words.csv").write_bytes(to_csv(rows))
    command = ["train", "words.csv", "--target", "churn", "--algorithm", "softmax"]
    assert "line 5, column 'spend'" in run(*command, status=1)
    report = run(*command, "--numeric", "spend", "--ids", "region", "--ids", "age")
    assert "Returned with predictions: region, age\n" in report
    scored = from_csv(run("predict", "words.csv", "-m", "words"))
    assert list(scored[0]) == ["age", "region", "prediction", "warnings"]
    assert "spend is empty" in scored[3]["warnings"]


@pytest.mark.parametrize("form", ["csv", "json", "table"])
def test_warnings_go_to_standard_error_and_strict_fails_on_them(run, tmp_path, form):
    command = ["predict", "-", "--format", form]
    table = "sepal_length,sepal_width,petal_length,petal_width\n" + "5.1,,1.4,0.2\n" * 3
    out, errors = run(*command, stdin=table, both=True)
    assert out.count("setosa") == 3
    assert errors == (
        "warning: sepal_width is empty in 3 rows (rows 1, 2, 3), and was filled as in training\n"
    )
    assert errors in run(*command, "--strict", "-o", "out", stdin=table, status=1)
    assert (tmp_path / "out").read_text() == out
    assert run(*command, "--strict", stdin=table.replace(",,", ",3.5,"), both=True)[1] == ""


def test_parts_keep_their_lines_and_cells(run, strict, tmp_path):
    names = ["line", "sepal_length", "sepal_width", "petal_length", "petal_width"]
    rows = [f'"a\n{n}",5.10,3.5,1.4,0.2' + "\n,,,," * (n % 7 == 0) for n in range(60)]
    (tmp_path / "new.csv").write_text("\n".join([",".join(names), *rows]))
    records = [dict(zip(names, [f"a{n}", *SETOSA], strict=True)) for n in range(60)]
    records[45] = dict.fromkeys(names)
    (tmp_path / "new.json").write_text(json.dumps(records))

    command = ["predict", "new.csv", "--ids", "all,line", "--prediction-column", "species"]
    whole = run(*command, both=True)
    assert run(*command, url=strict.url, both=True) == whole
    assert [row["line"] for row in from_csv(whole[0])[:3]] == ["2", "5", "7"]
    reply = json.loads(run("predict", "new.json", "--ids", "line", "--json", url=strict.url))
    assert [ids["line"] for ids in reply["ids"]] == [str(n + 1) for n in range(60)]


def test_a_terminal_shows_progress_and_ctrl_c_cancels(server):
    params = '{"solver": "gd", "tol": 0, "max_iter": 1e9, "learning_rate": 1e-6}'
    command = [
        *COMMAND,
        "train",
        "--name",
        "interrupted",
        "--params",
        params,
        "--set",
        "tune=false",
    ]
    screen, terminal = pty.openpty()
    variables = environment(url=server.url) | {"TERM": "xterm"}
    # A shell starts a background job, such as this suite, with Ctrl-C ignored.
    obey_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, env=variables, stdout=terminal, stderr=terminal, preexec_fn=obey_ctrl_c
    ) as process:
        os.close(terminal)
        eventually(lambda: b"validating" in os.read(screen, 65536))
        process.send_signal(signal.SIGINT)
        with suppress(OSError):
            while os.read(screen, 65536):
                pass
    os.close(screen)
    job = ok(server.get("/jobs?limit=1"))["jobs"][0]
    assert (process.returncode, job["names"], job["status"]) == (130, ["interrupted"], "cancelled")


@pytest.mark.parametrize("form", sampled("csv", "table", "json"))
def test_a_cell_cannot_steer_a_terminal_but_reaches_a_file_as_it_is(run, server, tmp_path, form):
    cell = "\x1b[2J\x07\x9b"
    names = "sepal_length,sepal_width,petal_length,petal_width"
    (tmp_path / "new.csv").write_text(f"{cell},{names}\n{cell},5.1,3.5,1.4,0.2\n", "utf-8")
    command = [*COMMAND, "predict", "new.csv", "--ids", "all", "--format", form]
    status, sent = in_terminal(command, environment(url=server.url), tmp_path)
    text = re.sub(r"\x1b\[[01]m", "", sent)  # A table's own heading is bold.
    assert (status, text.count("[2J"), "setosa" in text) == (0, 2, True)
    assert not {"\x1b", "\x07", "\x9b"} & set(text)
    if form == "csv":
        run(*command[1:], "-o", "out.csv")
        assert from_csv((tmp_path / "out.csv").read_text("utf-8"))[0][cell] == cell


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", *COMMAND, "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not {"numpy", "httpx", "pydantic", "rich"} & imported


def test_a_month_of_guarded_retraining(run, tmp_path):
    files = {"jan": customers(), "feb": customers(seed=1)}
    files["bad"] = [
        row | {"churn": other["churn"]}
        for row, other in zip(customers(seed=2), customers(), strict=True)
    ]
    for name, rows in files.items():
        (tmp_path / f"{name}.csv").write_bytes(to_csv(rows))
    options = "--target", "churn", "--algorithm", "softmax", "--time", "joined", "--min-recall", 0.8
    assert "the latest 20%" in run("train", "jan.csv", "--name", "monthly", *options)
    assert "version 2 did not go live" in run("retrain", "monthly", "bad.csv", status=1)
    assert "Trained on 480 rows" in run("retrain", "monthly", "feb.csv", "--append")
    assert "Version 2 is worse than version 1" in run(
        "compare", "feb.csv", "-m", "monthly", "--versions", "1,2"
    )
    assert "from a probability of 0.4" in run("threshold", "monthly", 3, "--threshold", 0.4)
    assert "nothing was changed" in run("rollback", "monthly", "--expected-version", 3, status=1)
    assert "version 4 is live" in run("end-canary", "monthly")
    run("evaluate", "feb.csv", "-m", "monthly")
    listed = run("evaluations", "monthly")
    assert "\t4\tfeb.csv\t240\taccuracy 0." in listed
    number = listed.split()[-1]
    assert run("delete-evaluation", "monthly", number).startswith("Deleted evaluation")
    assert "feb.csv" not in run("evaluations", "monthly")


def test_a_saved_model_scores_and_explains_with_no_service(run, tmp_path):
    (tmp_path / "rows.csv").write_text(
        "id,petal_width,petal_length,sepal_width,sepal_length\na,0.2,1.4,3.5,5.1\n"
    )
    run("export", "svm", "-o", "saved.zip")
    for inputs in (["rows.csv"], SETOSA):
        arguments = "predict", *inputs, "--proba", "--explain", 2, "--set", "decision=true"
        local = run(*arguments, "--model", "saved.zip", url="http://127.0.0.1:0")
        assert local == run(*arguments, "--model", "svm")
        assert ",petal_length = 1.4  +" in local
    against = "--explain", 1, "--explain-class", "virginica", "--explain-sign", "negative"
    for model in ("saved.zip", "svm"):
        assert ",petal_length = 1.4  -" in run("predict", *SETOSA, *against, "--model", model)
    assert "No such file" in run("predict", "rows.csv", "-m", "./absent.zip", status=1)
    assert "there is no file 'typo.zip', and " in run(
        "predict", "rows.csv", "-m", "typo.zip", status=1
    )


def test_what_is_stored_is_listed_downloaded_and_deleted(run, server, tmp_path):
    options = {"algorithm": "softmax", "target": "churn"}
    for promote in (True, False):
        server.train_on(to_csv(customers(60)), "0-tidied.csv", **options, promote=promote)
    assert "0-tidied" in run("datasets")
    assert len(from_csv(run("download", "0-tidied", "--revision", 1))) == 60
    run("download", "0-tidied", "-o", "rows.parquet")
    assert (tmp_path / "rows.parquet").read_bytes().startswith(b"PAR1")
    run("delete-dataset", "0-tidied", "--revision", 2)
    assert ok(server.get("/datasets/0-tidied"))["revision"] == 1
    assert "either --version or --all" in run("delete", "0-tidied", status=1)
    run("delete", "0-tidied", "--version", 2)
    assert "version 1 of" in run("delete", "0-tidied", "--all", "--expected-version", 2, status=1)
    run("delete", "0-tidied", "--all", "--expected-version", 1)
    assert server.get("/models/0-tidied").status_code == 404


def test_a_version_or_a_saved_file_becomes_a_report_sql_and_onnx(run, server, tmp_path):
    assert run("report", "softmax") == "Saved softmax version 1 as softmax-1.html\n"
    served = server.get("/models/softmax/versions/1/report").text
    assert (tmp_path / "softmax-1.html").read_text() == served
    run("export", "softmax", "-o", "iris.zip")
    offline = {"url": "http://127.0.0.1:0"}
    assert "<h1>iris.zip</h1>" in run("report", "iris.zip", "-o", "-", **offline)

    flags = "--dialect", "postgres", "--table", "flowers"
    served = server.get("/models/softmax/versions/1/sql?dialect=postgres&table=flowers").text
    assert (
        run("sql", "softmax", *flags) == run("sql", "iris.zip", *flags, **offline) == served + "\n"
    )
    run("onnx", "softmax", 1)
    run("onnx", "iris.zip", **offline)
    assert (tmp_path / "iris.onnx").read_bytes() == (tmp_path / "softmax-1.onnx").read_bytes()

    assert "duckdb" in run("sql", "iris.zip", "--dialect", "oracle", status=1)
    assert "is the model itself" in run("report", "iris.zip", "-o", "./iris.zip", status=1)
    assert "there is no file 'typo.zip', and " in run("onnx", "typo.zip", status=1)
