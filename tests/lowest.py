"""A short tour through every dependency, which `scripts/check-lowest` runs at its lowest version.

The other tests cover all this at the locked versions, so pytest collects it only when it is named.
"""

import io
import subprocess

import pyarrow as pa
import pyarrow.parquet
import pytest

import separatrix
from tests.harness import COMMAND, SETOSA, Server, environment, ok, refusal
from tests.samples import customers, from_csv, to_csv, to_xlsx

ROWS = customers()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("lowest") / "data") as running:
        yield running
    assert "Traceback" not in running.log


def to_parquet(records):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pa.Table.from_pylist(records), file)
    return file.getvalue()


def test_the_service_answers(server):
    assert ok(server.post("/predict", json={"features": SETOSA}))["predictions"] == ["setosa"]
    assert "expected 4 values" in refusal(server.post("/predict", json={"features": [1]}))
    assert "Row" in ok(server.get("/openapi.json?model=svm"))["components"]["schemas"]
    for path in ("/docs", "/docs/swagger-ui-bundle.js", "/ui/", "/metrics", "/models/svm/drift"):
        assert server.get(path).status_code == 200, path


def test_a_tuned_model_scores_each_kind_of_file_alike(server):
    server.train_on(to_xlsx(ROWS), "churn.xlsx", target="churn", tune_seconds=2)

    def scores(content):
        return ok(server.upload("/predict_proba", content, model="churn"))["probabilities"]

    expected = scores(to_csv(ROWS))
    # The last is long enough to be read by PyArrow, in a helper process.
    for content in (to_parquet(ROWS), to_csv(ROWS).decode().encode("utf-16"), to_csv(ROWS * 60)):
        for row, found in zip(expected, scores(content), strict=False):
            assert found == pytest.approx(row)


def test_the_command_line_trains_and_predicts(server, tmp_path):
    def run(*arguments):
        settings = environment(url=server.url)
        return subprocess.check_output(
            [*COMMAND, *arguments], env=settings, cwd=tmp_path, text=True
        )

    (tmp_path / "shop.csv").write_bytes(to_csv(ROWS))
    assert "--workers" in run("serve", "--help")
    assert "is live" in run("train", "shop.csv", "--target", "churn", "--algorithm", "softmax")
    assert len(from_csv(run("predict", "shop.csv", "-m", "shop", "--format", "csv"))) == len(ROWS)


def test_several_workers_serve_and_stop(server, tmp_path):
    several = Server(server.data_dir, (*COMMAND, "serve", "--workers", "2"))
    several.log_file = tmp_path / "log"
    with several:
        assert several.probabilities() == server.probabilities()
    assert several.process.returncode == 0
    assert "Traceback" not in several.log


def test_the_estimators_fit():
    from sklearn.datasets import load_iris

    features, labels = load_iris(return_X_y=True)
    for estimator in (separatrix.SoftmaxClassifier(), separatrix.SVMClassifier()):
        assert estimator.fit(features, labels).score(features, labels) > 0.9


def test_the_extras_store_and_tune_a_model(long, request, tmp_path):
    if not long:
        pytest.skip("add --long to try PostgreSQL, S3 and Dask")
    postgres, s3, dask = map(request.getfixturevalue, ["postgres", "s3", "dask"])
    settings = {"database_url": postgres.new_database(), "storage_url": s3.new_prefix()}
    settings |= {"dask_scheduler": dask.scheduler.address, "open_admin": True}
    with Server(tmp_path / "data", **settings) as server:
        server.train(name="tuned", algorithm="svm", tune=True, tune_seconds=2)
        assert server.probabilities(model="tuned")[0] > 0.5
    assert "Traceback" not in server.log
