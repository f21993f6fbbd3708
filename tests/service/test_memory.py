"""Ordinary input below every limit leaves the serving process small, and a helper within 1 GB."""

import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import openpyxl
import psutil
import pytest

from separatrix.app.settings import MB, Settings, memory_limit
from tests.harness import SETOSA, eventually, files_in, is_gone, ok, refusal
from tests.samples import columns

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")


def peak_mb(server):
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


@pytest.fixture(scope="module")
def capped_server(new_server):
    with new_server(job_memory_mb=1024) as server:
        yield server, peak_mb(server)


@pytest.fixture
def capped(capped_server):
    """A helper that passes 1 GB fails its request, and the serving process is checked here."""
    server, idle = capped_server
    yield server
    assert peak_mb(server) < idle + 400


@pytest.mark.exhaustive
def test_many_rows_against_an_svm_of_many_classes(capped, long):
    classes, rows = 100 if long else 30, 45_000
    y = np.arange(3 * classes) % classes
    x = (y + np.random.default_rng(0).normal(0, 0.1, len(y))).round(2)
    table = columns(x=x, y=[f"c{each}" for each in y])
    capped.train_on(table, name="many", algorithm="svm", test_size="0.34")
    request = {"model": "many", "instances": [[row % classes] for row in range(rows)]}
    probabilities = np.array(ok(capped.post("/predict_proba", json=request))["probabilities"])
    assert probabilities.shape == (rows, classes)
    last = capped.probabilities([classes - 1], model="many")
    np.testing.assert_allclose(probabilities[-1], last)
    assert not files_in(capped.data_dir, "*.reply")


@pytest.mark.exhaustive
def test_many_rows_against_many_one_hot_columns(capped):
    codes = np.random.default_rng(0).integers(50, size=(25, 1500))
    table = {f"c{i}": [f"v{code}" for code in each] for i, each in enumerate(codes)}
    capped.train_on(columns(**table, y=codes[0] % 2), name="one-hot", algorithm="softmax")
    header, *rows = columns(**table).splitlines(keepends=True)
    reply = capped.post("/predict?model=one-hot", content=header + b"".join(rows) * 200)
    assert ok(reply)["predictions"] == (codes[0] % 2).tolist() * 200


def test_a_small_sparse_file_with_a_high_index(capped):
    content = b"0 1:5.1 19000:1\n" * 10_000
    assert len(ok(capped.upload("/predict", content, "rows.libsvm"))["predictions"]) == 10_000


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("head", "row", "rows"),
    [
        ("", '{"k%d": 1}\n', 2100),
        (
            "".join(f"@attribute a{i} {{a,b}}\n" for i in range(999)) + "@data\n",
            "{0 b}%%%d\n",
            4100,
        ),
        ("", "0 1000:%d\n", 4100),
    ],
    ids=["json", "arff", "libsvm"],
)
def test_a_small_file_that_leaves_out_many_cells_is_read_in_a_helper(capped, head, row, rows):
    for helper in psutil.Process(capped.pid).children():
        helper.kill()
        eventually(lambda helper=helper: is_gone(helper))
    content = head + "".join(row % number for number in range(rows))
    # The wrong encoding, so that the helper gives up at once.
    assert "utf-32" in refusal(capped.upload("/datasets", content, encoding="utf-32"))
    assert not all(map(is_gone, psutil.Process(capped.pid).children()))


def test_a_workbook_with_a_stray_cell_in_its_last_row(capped):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in (["a", "b"], [1, 2], [3, 4]):
        book.active.append(row)
    book.active["E1048576"] = "stray"
    book.save(file)
    assert ok(capped.upload("/datasets", file.getvalue(), "stray.xlsx"))["rows"] == 3


@pytest.mark.exhaustive
def test_a_small_body_of_empty_rows_against_a_wide_model(capped):
    X = np.random.default_rng(0).integers(9, size=(1000, 20))
    table = columns(**{f"x{i}": x for i, x in enumerate(X)}, y=np.arange(20) % 2)
    capped.train_on(table, name="wide", algorithm="softmax")
    reply = capped.post("/predict", json={"model": "wide", "instances": [[]] * 30_000})
    assert "expected 1000 values" in refusal(reply)


@pytest.mark.parametrize(
    ("path", "form"),
    [
        ("/predict", '{"instances":[%s]}'),
        ("/invocations", '{"dataframe_split":{"data":[%s]}}'),
    ],
)
def test_json_of_too_many_rows_is_refused_before_it_is_parsed(capped, path, form):
    rows = ",".join([json.dumps(SETOSA).replace(" ", "")] * 3_400_000)
    reply = capped.post(path, content=form % rows, headers={"Content-Type": "application/json"})
    assert "SEPARATRIX_MAX_REQUEST_ROWS" in refusal(reply, 413)


@pytest.mark.exhaustive
def test_a_flat_tensor_of_too_many_rows_fits_in_a_helper(capped):
    tensor = {"name": "x", "datatype": "FP64", "shape": [3_400_000, 4], "data": ["rows"]}
    rows = ",".join(["5.1,3.5,1.4,0.2"] * 3_400_000)
    body = json.dumps({"inputs": [tensor]}).replace('"rows"', rows)
    reply = capped.post("/v2/models/svm/infer", content=body)
    assert "SEPARATRIX_MAX_REQUEST_ROWS" in refusal(reply, 413)


def test_a_helper_or_a_job_that_passes_the_budget_fails_alone(start_server):
    server = start_server(job_memory_mb=20)
    reply = server.post("/predict_proba", json={"instances": [SETOSA] * 400_000})
    assert "SEPARATRIX_JOB_MEMORY_MB" in refusal(reply, 413)
    job = server.job_when(server.start_slow_job(), lambda job: job["finished_at"])
    assert ("SEPARATRIX_JOB_MEMORY_MB" in job["error"], job["attempts"]) == (True, 1)
    assert server.probabilities()


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": 2048 * MB}),
        ("0::/pod/app", {"pod/memory.max": 2048 * MB, "pod/app/memory.max": "max"}),
        ("5:cpu:/x\n4:memory:/docker/x", {"memory/memory.limit_in_bytes": 2048 * MB}),
    ],
)
def test_default_memory_limits_follow_the_container(membership, files, tmp_path, monkeypatch):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr("separatrix.app.settings.memory_limit", lambda: memory_limit(tmp_path))
    assert (Settings().job_memory_mb, Settings().model_memory_mb) == (1024, 256)
    assert Settings(workers=2).job_memory_mb == 512
    assert Settings(job_memory_mb=4000).job_memory_mb == 4000


@pytest.mark.exhaustive
def test_a_wide_svm_refuses_costly_reasons_and_streams_its_parameters(capped):
    X = np.random.default_rng(0).integers(10, size=(1000, 2000)) / 4
    y = np.arange(len(X)) % 2  # Unrelated to the columns, so that every row is a support vector.
    table = columns(**{f"x{i}": x for i, x in enumerate(X.T)}, y=y)
    options = {"params": '{"probability": false}', "test_size": "0.1"}
    capped.train_on(table, name="wide-svm", algorithm="svm", **options)
    request = {"model": "wide-svm", "explain": 3, "instances": X.tolist()}
    message = refusal(capped.post("/predict", json=request), 413)
    assert re.search(r"SEPARATRIX_MAX_EXPLAIN_SECONDS.*send about \d+ at a time", message)
    assert ok(capped.post("/predict", json=request | {"instances": X[:1].tolist()}))["explanations"]

    Path(f"/proc/{capped.pid}/clear_refs").write_text("5")  # Starts the peak afresh.
    before = peak_mb(capped)
    values = ok(capped.get("/models/wide-svm/versions/1/parameters"))
    assert peak_mb(capped) < before + 20 + 3 * X.nbytes / MB
    support = values["scaled"]["support"]
    assert len(support) > 0.9 * len(X)
    np.testing.assert_allclose(values["original"]["support_vectors"], X[support], atol=1e-4)
