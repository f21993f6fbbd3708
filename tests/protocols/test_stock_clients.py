"""The stock clients at their default settings. `scripts/install all` brings them."""

import asyncio
import runpy
from pathlib import Path

import httpx
import numpy as np
import pytest

from tests.harness import SETOSA, VIRGINICA, ok

# Importing the clients sets off deprecations in their own dependencies.
pytestmark = pytest.mark.filterwarnings("ignore")

ROWS = np.array([SETOSA, VIRGINICA])


@pytest.fixture(scope="module")
def triton():
    return pytest.importorskip("tritonclient.http", reason="needs the `clients` dependency group")


@pytest.fixture(scope="module")
def kserve():
    return pytest.importorskip("kserve", reason="needs the `clients` dependency group")


@pytest.fixture
def client(triton, server):
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as client:
        yield client


def tensor(triton, name, array, **options):
    datatype = triton.np_to_triton_dtype(array.dtype)
    return triton.InferInput(name, list(array.shape), datatype).set_data_from_numpy(
        array, **options
    )


def test_triton_health_and_metadata(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("svm", "1")
    assert not client.is_model_ready("absent")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    metadata = client.get_model_metadata("svm")
    assert (metadata["versions"], metadata["inputs"][0]["name"]) == (["1"], "sepal_length")


def test_triton_reads_a_config_that_fits_its_own_message(triton, client, mixed, numbered):
    from google.protobuf.json_format import ParseDict

    # Importing tritonclient.grpc would define messages that kserve defines too.
    proto = runpy.run_path(Path(triton.__file__).parents[1] / "grpc/model_config_pb2.py")
    config = ParseDict(client.get_model_config("mixed"), proto["ModelConfig"]())
    assert {tensor.name: (tensor.data_type, tensor.optional) for tensor in config.input} == {
        "plan": (proto["TYPE_STRING"], False),
        "spend": (proto["TYPE_FP64"], False),
        "region": (proto["TYPE_STRING"], False),
    }
    config = ParseDict(client.get_model_config(numbered, "1"), proto["ModelConfig"]())
    assert [(tensor.name, tensor.data_type, tensor.dims) for tensor in config.output] == [
        ("predict", proto["TYPE_INT64"], [-1]),
        ("predict_proba", proto["TYPE_FP64"], [-1, 2]),
    ]


def test_triton_lists_the_repository(client, server):
    server.train(name="unreleased", algorithm="softmax", params={}, promote=False)
    index = {entry["name"]: entry for entry in client.get_model_repository_index()}
    assert index["svm"] == {"name": "svm", "version": "1", "state": "READY", "reason": ""}
    assert index["unreleased"]["state"] == "UNAVAILABLE"
    assert "no live version" in index["unreleased"]["reason"]
    ready = {e["name"] for e in ok(server.post("/v2/repository/index", json={"ready": True}))}
    assert ready & {"svm", "unreleased"} == {"svm"}


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize(("asked", "given"), [(2, 2), (9, 3)])
def test_triton_gets_the_likeliest_classes(triton, client, server, binary, asked, given):
    output = triton.InferRequestedOutput("predict_proba", binary, class_count=asked)
    result = client.infer("softmax", [tensor(triton, "rows", ROWS)], outputs=[output])
    ranked = result.as_numpy("predict_proba").astype(str)
    assert ranked.shape == (2, given)
    assert [text.partition(":")[2] for text in ranked[1, :2]] == ["2:virginica", "1:versicolor"]
    values = [float(text.partition(":")[0]) for text in ranked[0]]
    assert values == pytest.approx(server.probabilities(SETOSA)[:given])


def test_triton_is_told_by_name_what_is_not_supported(triton, client):
    def infer(rows=None, output=None):
        rows = rows or tensor(triton, "rows", ROWS)
        client.infer("svm", [rows], outputs=output and [output])

    shared_input = triton.InferInput("rows", [2, 4], "FP64").set_shared_memory("region", 64)
    shared_output = triton.InferRequestedOutput("predict")
    shared_output.set_shared_memory("region", 64)
    for name, call, *arguments in [
        ("statistics", client.get_inference_statistics),
        ("statistics", client.get_inference_statistics, "svm"),
        ("statistics", client.get_inference_statistics, "svm", "1"),
        ("load and unload", client.load_model, "svm"),
        ("load and unload", client.unload_model, "svm"),
        ("trace", client.get_trace_settings),
        ("trace", client.update_trace_settings, "svm"),
        ("logging", client.get_log_settings),
        ("shared memory", client.get_system_shared_memory_status),
        ("shared memory", client.unregister_cuda_shared_memory),
        ("shared memory", infer, shared_input),
        ("shared memory", infer, None, shared_output),
    ]:
        with pytest.raises(triton.InferenceServerException, match=f"Triton's {name} .*supported"):
            call(*arguments)
    with pytest.raises(triton.InferenceServerException, match=r"class_count.*of predict_proba"):
        infer(output=triton.InferRequestedOutput("predict", class_count=1))


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("gzip", [None, "gzip"])
@pytest.mark.parametrize("copies", [1, 10_000])
def test_triton_infers(triton, client, server, binary, gzip, copies):
    result = client.infer(
        "svm",
        [tensor(triton, "rows", np.tile(ROWS, (copies, 1)), binary_data=binary)],
        model_version="1",
        request_id="r-7",
        outputs=[
            triton.InferRequestedOutput(name, binary) for name in ("predict_proba", "predict")
        ],
        request_compression_algorithm=gzip,
        response_compression_algorithm=gzip,
    )
    expected = [server.probabilities(row, model="svm") for row in (SETOSA, VIRGINICA)]
    np.testing.assert_allclose(result.as_numpy("predict_proba"), expected * copies, atol=1e-9)
    assert result.as_numpy("predict").astype(str).tolist() == ["setosa", "virginica"] * copies
    assert result.get_response()["id"] == "r-7"


def test_triton_sends_named_columns_and_reads_errors(triton, client, mixed, numbered):
    by_column, expected = mixed
    arrays = {k: np.array(v, dtype=float if k == "spend" else object) for k, v in by_column.items()}
    inputs = [tensor(triton, name, array) for name, array in arrays.items()]
    result = client.infer("mixed", inputs, outputs=[triton.InferRequestedOutput("predict_proba")])
    np.testing.assert_allclose(result.as_numpy("predict_proba"), expected, atol=1e-9)
    result = client.infer(numbered, [tensor(triton, "x", np.array([1, 9], dtype=np.int32))])
    assert result.as_numpy("predict").tolist() == [7, -2]
    with pytest.raises(triton.InferenceServerException, match=r"400.*row 1: sepal_length must be"):
        client.infer("softmax", [tensor(triton, "rows", np.full((1, 4), np.inf, np.float32))])


@pytest.mark.exhaustive
def test_kserve_v2(kserve, server):
    def request(array):
        rows = kserve.InferInput("rows", list(array.shape), "FP32")
        rows.set_data_from_numpy(array.astype(np.float32))
        return kserve.InferRequest("softmax", [rows], request_id="k-1")

    async def talk():
        async with kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v2")) as client:
            assert await client.is_server_live(server.url)
            assert await client.is_server_ready(server.url)
            assert await client.is_model_ready(server.url, "softmax")
            with pytest.raises(httpx.HTTPStatusError, match=r"takes \[rows, 4\].*400"):
                await client.infer(server.url, request(ROWS[:, :3]), "softmax")
            return await client.infer(server.url, request(ROWS), "softmax")

    reply = asyncio.run(talk())
    assert (reply.id, reply.model_name) == ("k-1", "softmax")
    assert reply.outputs[0].as_numpy().tolist() == ["setosa", "virginica"]


@pytest.mark.exhaustive
def test_kserve_v1(kserve, server):
    async def talk():
        async with kserve.InferenceRESTClient() as client:
            assert await client.is_server_live(server.url)
            assert await client.is_model_ready(server.url, "svm")
            with pytest.raises(httpx.HTTPStatusError, match=":explain is not supported"):
                await client.explain(server.url, "svm", {"instances": ROWS.tolist()})
            return await client.infer(server.url, {"instances": ROWS.tolist()}, "svm")

    assert asyncio.run(talk()) == {"predictions": ["setosa", "virginica"]}
