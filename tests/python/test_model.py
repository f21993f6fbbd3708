"""`separatrix.train` and `separatrix.load`, with no service."""

import io
import math
import os
import pickle
import pty
import re
import signal
import subprocess
import sys
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest

import separatrix
import separatrix.client
from tests.harness import ok
from tests.samples import customers, messages, to_csv

pytestmark = pytest.mark.filterwarnings("ignore::separatrix.SeparatrixWarning")

OPTIONS = {"target": "churn", "algorithm": "softmax", "basis": "rules"}
CSV = to_csv([row | {"region": row["region"].replace("NA", "US")} for row in customers()])


@pytest.fixture(scope="module")
def frame():
    return pd.read_csv(io.BytesIO(CSV)).set_axis(range(1000, 1240))


@pytest.fixture(scope="module")
def model(frame):
    return separatrix.train(frame, **OPTIONS)


def test_a_frame_its_csv_and_the_service_agree(frame, model, server, tmp_path):
    expected = separatrix.train(CSV, **OPTIONS).predict_proba(CSV)
    types = {"plan": "category", "age": "Int64", "joined": "datetime64[ns]", "region": "string"}
    polars = pl.read_csv(CSV, try_parse_dates=True).with_columns(
        pl.col("plan").cast(pl.Categorical)
    )
    for data in (frame, frame.astype(types), polars, polars.to_arrow(), frame.to_dict("records")):
        for each in (model, separatrix.train(data, **OPTIONS)):
            np.testing.assert_allclose(np.array(each.predict_proba(data)), expected, atol=1e-9)
    for data in (frame, frame.astype(types), polars):
        np.testing.assert_allclose(
            np.array(model.predict_proba(data[1:9])), expected[1:9], atol=1e-9
        )

    version = server.train_on(CSV, "agreeing.csv", **OPTIONS)
    exported = server.get(f"/models/agreeing/versions/{version['version']}/artifact").content
    np.testing.assert_allclose(separatrix.load(exported).predict_proba(CSV), expected, atol=1e-9)
    model.save(tmp_path / "saved.zip")
    ok(server.upload("/models/saved/versions", tmp_path / "saved.zip"))
    for name in ("agreeing", "saved"):
        served = ok(server.upload("/predict_proba", CSV, model=name))["probabilities"]
        np.testing.assert_allclose(served, expected, atol=1e-9)


def test_a_blank_among_numbers_is_a_gap_in_every_form_of_table():
    text = to_csv([row | {"spend": " "} if n == 3 else row for n, row in enumerate(customers(60))])
    table = pyarrow.csv.read_csv(io.BytesIO(text))
    assert table["spend"].type == pa.string()
    for data in (table, table.to_pandas(), pl.from_arrow(table), table.to_pydict()):
        first = separatrix.train(data, target="churn", algorithm="softmax").card.features[0]
        assert (first.name, first.kind, first.has_gaps) == ("spend", "number", True)


def test_telco_as_pandas_reads_it_gives_the_model_of_its_file(shared_data):
    path, options = shared_data / "tables/Telco-Customer-Churn.csv", {"algorithm": "softmax"}
    frame = pd.read_csv(path)
    from_frame, from_file = (
        separatrix.train(each, target="Churn", **options) for each in (frame, path)
    )
    np.testing.assert_allclose(
        from_frame.predict_proba(frame), from_file.predict_proba(path), atol=1e-9
    )


def test_results_come_in_the_form_of_the_input(frame, model):
    rows = frame.to_dict("records")
    labels, probabilities = model.predict(rows), model.predict_proba(rows)
    pd.testing.assert_series_equal(
        model.predict(frame), pd.Series(labels, frame.index, name="prediction")
    )
    expected = pd.DataFrame(probabilities, frame.index, ["no", "yes"])
    pd.testing.assert_frame_equal(model.predict_proba(frame), expected)
    polars = pl.read_csv(CSV)
    assert model.predict(polars).equals(pl.Series("prediction", labels))
    assert model.predict_proba(polars).columns == ["no", "yes"]
    assert model.predict(polars.to_arrow()) == pa.array(labels)
    assert model.predict(rows[1]) == model.predict(frame.iloc[1]) == labels[1:2]

    reasons, (first,) = model.explain(frame), model.explain(rows[0], 1)
    features = [feature.name for feature in model.card.features]
    assert reasons.index.equals(frame.index)
    np.testing.assert_allclose(reasons[features].sum(axis=1) + reasons["base"], reasons["output"])
    (reason,) = first["contributions"]
    assert reasons[reason["feature"]].iloc[0] == pytest.approx(reason["effect"])
    assert model.explain(polars)["output"].to_list() == reasons["output"].tolist()


def test_a_frames_types_are_respected():
    n = np.arange(120)
    frame = pd.DataFrame(
        {
            "code": pd.Categorical(n % 3 * 10),
            "count": pd.array([None if i % 9 == 0 else i % 11 for i in n], "Int64"),
            "member": pd.array([None if i % 8 == 0 else i % 5 == 0 for i in n], "boolean"),
            "when": pd.date_range("2024-01-01", periods=120, tz="Europe/Paris"),
            "either": [i % 2 or "none of them" for i in n],
            7: np.float32(n % 13 / 10),
            "y": n % 3 == 0,
        }
    )
    model = separatrix.train(frame, target="y", algorithm="softmax", dates=["when"], keep=["code"])
    assert {f.name: f.kind for f in model.card.features} == {
        **dict.fromkeys(["code", "member", "either"], "category"),
        **dict.fromkeys(["count", "7"], "number"),
        "when": "date",
    }
    assert model.predict(frame).equals(frame["y"])
    assert model.predict(frame.to_dict("records")) == frame["y"].tolist()
    assert list(model.predict_proba(frame).columns) == [False, True]


@pytest.fixture(params=["here", "in the service"])
def train(request):
    """Gives a card, and a function that calls the model's methods by name."""

    def here(data, **options):
        model = separatrix.train(data, **options)
        return model.card, lambda method, *given, **more: getattr(model, method)(*given, **more)

    if request.param == "here":
        yield here
        return

    def there(data, **options):
        card = client.train(data, name=(name := request.node.originalname[:60]), **options)
        return card, lambda method, *given, **more: getattr(client, method)(
            *given, model=name, **more
        )

    with separatrix.Client(request.getfixturevalue("server").url) as client:
        yield there


def test_a_list_or_a_column_of_texts_is_a_list_of_rows(train):
    texts, topics = messages(120)
    frame = pd.DataFrame({"text": texts, "y": topics})
    _, call = train(frame, algorithm="softmax")
    assert call("predict", ["my pin", "a refund"]) == ["card", "refund"]
    assert call("predict", frame.iloc[0]) == [topics[0]]
    column = pd.Series(["my pin", None, "a refund"], [7, 8, 9], name="text")
    for method in ("predict", "predict_proba", "explain"):
        assert call(method, column).equals(call(method, column.to_frame()))
    assert call("predict", pl.Series(["my pin", None, "a refund"])).to_list()[::2] == [
        "card",
        "refund",
    ]


def test_options_and_cells_may_be_numpys_and_a_column_may_be_labelled_by_an_integer(train):
    X = np.random.default_rng(0).normal(size=(60, 4)).round(2)
    frame = pd.DataFrame(X).assign(y=(X[:, 1] + X[:, 2] > 0).astype(int)).rename(columns={"y": 4})
    params = {"C": math.inf, "max_iter": np.int64(3)}
    options = {"ignore": frame.columns[:1], "numeric": (1, 2), "seed": np.int64(5)}
    card, call = train(frame, target=4, algorithm="softmax", params=params, **options)
    assert ([each.name for each in card.features], card.origin.target) == (["1", "2", "3"], "4")
    assert (card.params["C"], card.params["max_iter"], card.seed) == ("inf", 3, 5)

    gap = call("predict_proba", [[None, 1.5, 2]], missing="fill")
    row = pd.Series({"1": pd.NA, "2": Decimal("1.5"), "3": np.int64(2)})
    assert call("predict_proba", row, missing="fill") == gap
    for empty in (pd.NA, pd.NaT):
        assert call("predict_proba", {"1": empty, "2": 1.5, "3": 2}, missing="fill") == gap
        assert call("predict_proba", [[empty, 1.5, 2]], missing="fill") == gap
    worded = pd.DataFrame({1: ["lost"], 2: [1.5], 3: [2]})
    assert call("predict_proba", worded, missing_values=("lost",)).to_numpy().tolist() == gap
    with pytest.raises(separatrix.InvalidInputError, match=r"^row 1: 1 must be a finite number"):
        call("predict", worded)
    assert len(call("explain", [1, 2, 3], np.int64(2))[0]["contributions"]) == 2
    with pytest.raises(separatrix.InvalidInputError, match="n should be greater than 0"):
        call("explain", [1, 2, 3], 0)


def test_doubts_are_warnings_at_the_callers_line_and_bad_input_is_an_error(frame, model):
    with pytest.warns(separatrix.SeparatrixWarning) as caught:
        model.predict(frame.assign(plan="weekly", age=40))
    assert [(each.message.code, each.filename) for each in caught] == [
        ("unseen_category", __file__)
    ]
    for bad, message in [
        (frame.drop(columns="spend"), "spend is missing"),
        (frame.assign(spend="lots"), "row 1.*spend must be"),
        (frame[:0], "no rows"),
        (frame[["spend", "spend"]], "two columns named 'spend'"),
        (pl.read_csv(CSV).lazy(), "not a LazyFrame"),
        ([], "no rows"),
    ]:
        with pytest.raises(separatrix.InvalidInputError, match=message):
            model.predict(bad)
    with pytest.raises(separatrix.InvalidInputError, match="did you mean 'target'"):
        separatrix.train(frame, taget="churn")


def test_the_report_keeps_a_users_text_as_text_and_a_model_can_be_pickled(frame):
    name = "<img src=x>\x1b[2J"
    model = separatrix.train(frame.rename(columns={"spend": name}), **OPTIONS)
    assert re.search(rf"Score +accuracy {model.card.metrics.accuracy:.3f} \(95%", repr(model))
    assert "<img src=x>\\x1b[2J" in repr(model)
    assert "&lt;img src=x&gt;" in model._repr_html_()
    assert "<img" not in model._repr_html_()
    assert pickle.loads(pickle.dumps(model)).card == model.card


def test_training_shows_a_bar_in_a_terminal_and_stops_on_ctrl_c(tmp_path):
    (tmp_path / "table.csv").write_bytes(CSV)
    params = {"solver": "gd", "tol": 0, "max_iter": 10**9, "learning_rate": 1e-6}
    code = f"import separatrix; separatrix.train('table.csv', target='churn', params={params})"
    ours, theirs = pty.openpty()
    # A shell starts a background job, such as this suite, with Ctrl-C ignored.
    obey_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [sys.executable, "-c", code]
    with subprocess.Popen(command, cwd=tmp_path, stderr=theirs, preexec_fn=obey_ctrl_c) as child:
        os.close(theirs)
        try:
            shown = b""
            while not re.search(rb"(tuning|validating) +\[[#.]+\] +\d+%", shown):
                shown += os.read(ours, 1000)
            child.send_signal(signal.SIGINT)
            assert child.wait(60) == -signal.SIGINT
        finally:
            child.kill()
            os.close(ours)


def test_importing_loads_nothing_heavy_and_frames_stay_optional(model, tmp_path):
    model.save(tmp_path / "model.zip")
    code = """
import sys, separatrix
heavy = {"separatrix.app", "httpx", "numpy", "pandas", "polars", "sklearn"}
def loaded(): print(sorted(heavy & {*sys.modules}))
loaded(); separatrix.Client; loaded()
model = separatrix.load("model.zip"); model.explain(model.schema()["examples"]); loaded()
"""
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.stdout == "[]\n['httpx']\n['httpx', 'numpy']\n", result.stderr


def test_the_package_offers_the_library_the_client_and_the_types_of_its_replies():
    assert {*separatrix.client.__all__} < {*separatrix.__all__}
    assert all(getattr(separatrix, name) for name in separatrix.__all__)
    assert separatrix.schemas.Version.__name__ == "Version"
    assert not hasattr(separatrix, "Cleint")


def test_the_readmes_example_runs(tmp_path):
    readme = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
    (code,) = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert re.search(r"Score +accuracy 0.9.*178 rows x 3 columns.*exact", result.stdout, re.DOTALL)
