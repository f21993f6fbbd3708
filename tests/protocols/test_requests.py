import json
import struct
import warnings

import numpy as np
import pandas as pd
import pytest

from tests.harness import SETOSA, VIRGINICA, ok, refusal

NAMES = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
ROWS, LABELS = [SETOSA, VIRGINICA], ["setosa", "virginica"]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
COLUMNS = dict(zip(NAMES, np.transpose(ROWS).tolist(), strict=True))
INFER = "/v2/models/softmax/infer"


def tensor(data=SETOSA, shape=(1, 4), datatype="FP64", name="rows"):
    return {"name": name, "shape": shape, "datatype": datatype, "data": data}


@pytest.mark.parametrize(
    "inputs",
    [
        [tensor(SETOSA + VIRGINICA, (2, 4))],
        [tensor(ROWS, (2, 4))],
        [tensor(list(map(str, SETOSA + VIRGINICA)), (2, 4), "BYTES")],
        [tensor(COLUMNS[name], (2, 1), name=name) for name in reversed(NAMES)],
    ],
)
def test_v2_takes_each_layout(server, inputs):
    reply = ok(server.post(INFER, json={"inputs": inputs, "model_name": "softmax"}))
    output = {"name": "predict", "datatype": "BYTES", "shape": [2], "data": LABELS}
    assert reply == {"model_name": "softmax", "model_version": "1", "outputs": [output]}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"inputs": [tensor(shape=(2, 4))]}, "shape [2, 4] is for 8 values, but it has 4"),
        ({"inputs": [tensor(shape=(2**62, 2**62))]}, "but it has 4"),
        ({"inputs": [tensor(shape=(2, 2))]}, "takes [rows, 4]"),
        ({"inputs": [tensor([[1, 2, 3], [4, 5, 6, 7, 8]], (2, 4))]}, "nested data"),
        ({"inputs": [tensor([], (0, 4))]}, "empty"),
        ({"inputs": [tensor([1, 2, 3, float("inf")])]}, "petal_width must be a finite number"),
        ({"inputs": [tensor(datatype="FP128")]}, "datatype"),
        (
            {"inputs": [tensor([1], (1,), name=name) for name in NAMES[:3]]},
            "petal_width is missing",
        ),
        ({"inputs": [tensor()], "outputs": [{"name": "odds"}]}, "predict or predict_proba"),
        (
            {
                "inputs": [tensor()],
                "outputs": [{"name": "predict_proba", "parameters": {"classification": "2"}}],
            },
            "count of classes",
        ),
        ({}, "inputs is required"),
    ],
)
def test_v2_refuses_with_400(server, body, cause):
    assert cause in refusal(server.post(INFER, content=json.dumps(body)), 400)


@pytest.mark.parametrize(
    ("datatype", "size", "data", "cause"),
    [
        ("FP64", 32, bytes(20), "cut off: 20 of its 32 bytes"),
        ("FP64", 31, bytes(31), "cut off"),
        ("FP64", 24, bytes(24), "is for 4 values, but it has 3"),
        ("FP64", 32, bytes(40), "8 bytes that no input accounts for"),
        ("FP64", -1, b"", "count of bytes"),
        ("BOOL", 4, bytes(4), "not a boolean"),
        ("BYTES", 6, struct.pack("<I", 2**31) + b"ab", "cut off in element 1"),
        ("BYTES", 2, b"ab", "cut off in element 1"),
    ],
)
def test_v2_refuses_broken_binary_tensors(server, datatype, size, data, cause):
    described = tensor(None, datatype=datatype) | {"parameters": {"binary_data_size": size}}
    text = json.dumps({"inputs": [described]}).encode()
    headers = {"Inference-Header-Content-Length": str(len(text))}
    assert cause in refusal(server.post(INFER, content=text + data, headers=headers), 400)
    assert "cut off" in refusal(server.post(INFER, content=text[:-1], headers=headers), 400)


def test_v2_compresses_and_passes_warnings_on(server):
    reply = server.post(INFER, json={"inputs": [tensor([51, 35, 14, 2] * 500, (500, 4))]})
    assert reply.headers["content-encoding"] == "gzip"
    assert "check the unit" in ok(reply)["parameters"]["warnings"]
    assert refusal(
        server.post("/v2/models/softmax/versions/x/infer", json={"inputs": [tensor()]}), 404
    )


def test_v1_answers_rows_with_predictions_and_columns_with_outputs(server, mixed, numbered):
    url = "/v1/models/svm/versions/1:predict"
    one_input = [{"dense_input": row} for row in ROWS]
    in_brackets = [{name: [cell] for name, cell in record.items()} for record in RECORDS]
    for rows in (ROWS, RECORDS, one_input, in_brackets):
        assert ok(server.post(url, json={"instances": rows})) == {"predictions": LABELS}
    for inputs in (COLUMNS, ROWS, {"rows": ROWS}):
        assert ok(server.post(url, json={"inputs": inputs})) == {"outputs": LABELS}
    assert "one length" in refusal(
        server.post(url, json={"inputs": COLUMNS | {NAMES[0]: [1]}}), 400
    )
    assert "either" in refusal(server.post(url, json={"inputs": ROWS, "instances": ROWS}), 400)

    by_column, expected = mixed
    request = {"inputs": by_column, "signature_name": "predict_proba"}
    np.testing.assert_allclose(
        ok(server.post("/v1/models/mixed:predict", json=request))["outputs"], expected
    )
    scalars = server.post(f"/v1/models/{numbered}:predict", json={"instances": [1, 9]})
    assert ok(scalars) == {"predictions": [7, -2]}
    assert ok(server.get("/v1/models/svm"))["model_version_status"][0]["state"] == "AVAILABLE"


def test_v1_metadata_gives_each_signature(server, mixed):
    spec = ok(server.get("/v1/models/mixed/metadata"))["model_spec"]
    assert spec == {"name": "mixed", "signature_name": "", "version": "1"}
    metadata = ok(server.get("/v1/models/mixed/versions/1/metadata"))["metadata"]
    found = metadata["signature_def"]["signature_def"]
    dtypes = {name: each["dtype"] for name, each in found["serving_default"]["inputs"].items()}
    texts = dict.fromkeys(["plan", "region"], "DT_STRING")
    assert dtypes == {"spend": "DT_DOUBLE", **texts}
    (output,) = found["predict_proba"]["outputs"].values()
    assert [dim["size"] for dim in output["tensor_shape"]["dim"]] == ["-1", "2"]


def test_a_sparse_input_is_taken_as_the_metadata_describes_it(server):
    table = "".join(f"{n % 2} {n % 2 + 1}:1 {n + 1200}:1\n" for n in range(40))
    server.train_on(table, "rows.libsvm", name="v2-wide", algorithm="softmax", numeric="x1")
    described = ok(server.get("/v2/models/v2-wide"))["inputs"]
    (width,) = [each["shape"][1] for each in described if each["shape"][1:]]
    arrays = {d["name"]: np.eye(2, *d["shape"][1:] or [1]).squeeze().tolist() for d in described}
    rows = [{name: array[row] for name, array in arrays.items()} for row in range(2)]
    flat = [np.hstack(list(row.values())).tolist() for row in rows]
    assert len(flat[0]) > width > 1

    def v1(**body):
        body["signature_name"] = "predict_proba"
        reply = ok(server.post("/v1/models/v2-wide:predict", json=body))
        return np.ravel(reply.get("outputs") or reply["predictions"]).tolist()

    inputs = [tensor(array, np.shape(array), name=name) for name, array in arrays.items()]
    body = {"inputs": inputs, "outputs": [{"name": "predict_proba"}]}
    (output,) = ok(server.post("/v2/models/v2-wide/infer", json=body))["outputs"]
    for answer in (output["data"], v1(inputs=arrays), v1(instances=rows)):
        assert answer == pytest.approx(v1(instances=flat))


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (":classify", ":classify"),
        ("/versions/1:regress", ":regress"),
        ("/labels/stable:predict", "version labels"),
    ],
)
def test_v1_refuses_by_name_what_it_lacks(server, call, name):
    assert name in refusal(server.post(f"/v1/models/svm{call}", json={"instances": ROWS}), 404)


@pytest.mark.parametrize(
    "body",
    [
        {
            "dataframe_split": {
                "columns": NAMES[::-1],
                "index": [4, 9],
                "data": [r[::-1] for r in ROWS],
            }
        },
        {"dataframe_split": {"columns": [0, 1, 2, 3], "data": ROWS}},
        {"dataframe_split": {"data": ROWS}},
        {"dataframe_records": RECORDS},
        {"instances": ROWS, "params": {"model": "svm"}},
        {"inputs": COLUMNS},
        {"inputs": ROWS},
    ],
)
def test_mlflow_takes_each_json_form(server, body):
    reply = server.post("/invocations", json=body)
    assert ok(reply) == {"predictions": LABELS}
    assert reply.headers["x-model"] == ("svm" if "params" in body else "softmax")


def test_mlflow_takes_a_frame_that_pandas_has_only_numbered(server):
    table = "\n".join(",".join(map(str, row)) for row in [range(4), *ROWS])
    reply = ok(server.post("/invocations", content=table, headers={"Content-Type": "text/csv"}))
    assert reply["predictions"] == LABELS
    assert "taken to be sepal_length" in reply["warnings"][0]["message"]
    records = {"dataframe_records": [dict(enumerate(row)) for row in ROWS]}
    assert ok(server.post("/invocations", json=records)) == {"predictions": LABELS}


def test_mlflow_takes_csv_and_refuses_with_400(server):
    table = "\n".join(",".join(map(str, row)) for row in [NAMES, *ROWS])
    reply = server.post(
        "/invocations?model=svm", content=table, headers={"Content-Type": "text/csv"}
    )
    assert ok(reply) == {"predictions": LABELS}
    assert ok(server.get("/ping"))
    assert server.get("/version").text == ok(server.get("/v2"))["version"]
    assert "exactly one" in refusal(server.post("/invocations", json={"data": ROWS}), 400)
    ragged = {"dataframe_split": {"columns": NAMES, "data": [SETOSA, [1]]}}
    assert "row 2" in refusal(server.post("/invocations", json=ragged), 400)


def test_near_misses_are_not_answered(server):
    assert refusal(server.post("/v1/models/softmax/versions/0:predict", json={"inputs": ROWS}), 404)
    one_column = [
        server.post("/v1/models/softmax:predict", json={"inputs": {NAMES[0]: SETOSA}}),
        server.post(INFER, json={"inputs": [tensor(shape=(4,), name=NAMES[0])]}),
    ]
    for reply in one_column:
        assert "petal_width are missing" in refusal(reply, 400)
    misspelt = {"inputs": ROWS, "params": {"predict_method": "proba"}}
    assert "predict_method" in refusal(server.post("/invocations", json=misspelt), 400)
    assert '{"features":' in refusal(server.post("/predict", json=SETOSA))


def test_nan_is_a_gap_that_is_filled_unless_refused(server):
    row = [5.1, float("nan"), 1.4, 0.2]
    filled = server.probabilities([5.1, None, 1.4, 0.2], missing="fill")
    record = dict(zip(NAMES, row, strict=True))
    v1, v2 = {"signature_name": "predict_proba"}, {"outputs": [{"name": "predict_proba"}]}
    mlflow = {"params": {"predict_method": "predict_proba"}}
    binary = tensor(None) | {"parameters": {"binary_data_size": 32}}
    for url, body, data in (
        ("/v1/models/softmax:predict", v1 | {"instances": [row]}, b""),
        ("/v1/models/softmax:predict", v1 | {"inputs": record}, b""),
        ("/invocations", mlflow | {"dataframe_records": [record]}, b""),
        ("/invocations", mlflow | {"dataframe_split": {"columns": NAMES, "data": [row]}}, b""),
        (INFER, v2 | {"inputs": [tensor(row)]}, b""),
        (INFER, v2 | {"inputs": [tensor(list(map(str, row)), datatype="BYTES")]}, b""),
        (INFER, v2 | {"inputs": [binary]}, struct.pack("<4d", *row)),
    ):
        text = json.dumps(body).encode()
        request = {"content": text + data}
        request["headers"] = {"Inference-Header-Content-Length": str(len(text))}
        reply = ok(server.post(url, **request))
        (answer,) = reply.get("predictions") or reply["outputs"]
        assert (answer["data"] if url == INFER else answer) == pytest.approx(filled)
        assert "sepal_width is empty in 1 row" in str(reply)
        refused = server.post(f"{url}?missing=refuse", **request)
        assert "sepal_width is empty" in refusal(refused, 400)
    with_null = json.dumps({"instances": [row, [5.1, None, 1.4, 0.2]]})
    assert "row 2: sepal_width is empty" in refusal(
        server.post("/invocations", content=with_null), 400
    )


def test_mlflow_takes_dates_as_pandas_writes_them(server):
    days = pd.date_range("2023-01-01", periods=120, freq="3D")
    frame = pd.DataFrame({"joined": days, "spend": np.arange(120) % 7 / 2})
    table = frame.assign(y=np.where(days.month <= 6, "early", "late")).to_csv(index=False)
    server.train_on(table, name="epoch-dates", algorithm="softmax", dates="joined", target="y")
    path = "/invocations?model=epoch-dates"

    def predictions(form, orient, **how):
        with warnings.catch_warnings(action="ignore"):  # pandas 3 deprecates its own default.
            body = f'{{"{form}": {frame.to_json(orient=orient, **how)}}}'
        return ok(server.post(path, content=body))["predictions"]

    expected = predictions("dataframe_records", "records", date_format="iso")
    assert (expected[0], expected[-1]) == ("early", "late")
    assert predictions("dataframe_split", "split") == expected
    assert predictions("dataframe_records", "records") == expected
    assert predictions("dataframe_split", "split", date_unit="s") == expected
