"""What HTTP's own specifications say of methods and headers."""

import json
import re
import socket

import httpx
import pytest

from tests.harness import OFFERS_HTTP2, SETOSA, VIRGINICA, ok


@pytest.mark.parametrize("path", ["/health", "/ready", "/ui/", "/docs", "/models", "/nowhere"])
def test_head_is_get_without_the_body(server, path):
    head, get = server.head(path), server.get(path)
    assert (head.status_code, head.content) == (get.status_code, b"")
    for name in ("content-type", "content-length"):
        assert head.headers[name] == get.headers[name]


@pytest.mark.parametrize(
    ("accept", "given"),
    [
        ("text/csv", "text/csv"),
        ("Text/CSV, */*", "text/csv"),
        ("text/csv, application/json", "text/csv"),
        ("application/json;q=0.5, text/csv", "text/csv"),
        ("application/json;q=0, text/csv;charset=utf-8;q=0.1", "text/csv"),
        ("application/json, text/csv", "application/json"),
        ("text/csv;q=0", "application/json"),
        ("text/csv; q=0.2, application/json", "application/json"),
        ("text/csv;q=0.2, */*", "application/json"),
    ],
)
def test_the_reply_has_the_type_that_accept_ranks_highest(server, accept, given):
    reply = server.post("/predict", json={"features": SETOSA}, headers={"Accept": accept})
    assert reply.headers["content-type"].startswith(given)


def test_a_weight_of_zero_refuses_a_page_and_an_encoding(server):
    assert ok(server.get("/", headers={"Accept": "text/html;q=0"}))
    tensor = {"name": "x", "datatype": "FP64", "shape": [500, 4], "data": SETOSA * 500}
    for accepted, used in (("gzip", "gzip"), ("gzip;q=0", None)):
        headers = {"Accept-Encoding": accepted}
        reply = server.post("/v2/models/svm/infer", json={"inputs": [tensor]}, headers=headers)
        assert reply.headers.get("content-encoding") == used


@pytest.mark.parametrize(
    "names",
    [
        "filename*=UTF-8''caf%C3%A9%20sales.csv",
        "filename=\"=?utf-8?B?Y2Fmw6k=?=\"; filename*=utf-8''caf%C3%A9%20sales.csv",
        "filename*=ISO-8859-1'fr'caf%E9%20sales.csv; filename=other.csv",
    ],
)
def test_a_file_may_be_named_by_the_extended_parameter(server, names):
    body = (
        f"--b\r\nContent-Disposition: form-data; name=file; {names}\r\nContent-Type: text/csv\r\n"
        "\r\nx,y\n1,a\n2,b\n\r\n--b--\r\n"
    )
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    plain = ok(server.upload("/datasets", b"x,y\n1,a\n2,b\n", "café sales.csv"))
    assert ok(server.post("/datasets", content=body, headers=headers))["name"] == plain["name"]


@pytest.mark.parametrize("offer", ["", "Connection: Upgrade\r\nUpgrade: h2c\r\n"])
def test_pipelined_requests_are_answered_in_order_before_the_connection_closes(server, offer):
    # The second reply is too long to be held back with the others.
    batches = [[SETOSA], [VIRGINICA] * 8000, [SETOSA] * 2, [VIRGINICA]]
    sent = ""
    for rows in batches:
        body = json.dumps({"instances": rows})
        last = "Connection: close\r\n" if rows is batches[-1] else ""
        sent += f"POST /predict HTTP/1.1\r\n{offer}{last}Content-Length: {len(body)}\r\n\r\n{body}"
    with socket.create_connection(("127.0.0.1", server.base_url.port), timeout=60) as connection:
        connection.sendall(sent.encode())
        with connection.makefile("rb") as stream:
            replies = re.findall(rb"\r\n\r\n({.*?})(?=HTTP|$)", stream.read())
    assert [json.loads(reply)["predictions"] for reply in replies] == [
        ["setosa"],
        ["virginica"] * 8000,
        ["setosa"] * 2,
        ["virginica"],
    ]


def test_an_offer_of_http2_is_declined_anywhere_in_a_connection(server):
    with httpx.Client(base_url=server.url, timeout=120, trust_env=False) as client:
        streams = set()
        for rows, headers in ((1, OFFERS_HTTP2), (2, {}), (30_000, OFFERS_HTTP2), (3, {})):
            body = json.dumps({"instances": [SETOSA] * rows}).encode()
            for content in (body, iter([body])):  # With a length, and in chunks.
                reply = client.post("/predict", content=content, headers=headers)
                assert ok(reply)["predictions"] == ["setosa"] * rows
                streams.add(reply.extensions["network_stream"])
            assert ok(client.get("/health", headers=headers))
        assert len(streams) == 1


def half_closed(server, path, body):
    """The JSON that a caller gets who closes its sending side after the request."""
    with socket.create_connection(("127.0.0.1", server.base_url.port), timeout=120) as connection:
        connection.sendall(f"POST {path} HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n".encode())
        connection.sendall(body.encode())
        connection.shutdown(socket.SHUT_WR)
        with connection.makefile("rb") as stream:
            head, _, reply = stream.read().partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 20")
    return json.loads(reply)


def test_a_caller_that_closes_its_sending_side_gets_its_reply(server):
    for body, rows in (
        (json.dumps({"features": SETOSA}), 1),
        ("5.1,3.5,1.4,0.2\n" * 2, 2),
        (json.dumps({"instances": [SETOSA] * 20_000}), 20_000),
    ):
        assert half_closed(server, "/predict", body)["predictions"] == ["setosa"] * rows
    # This reply takes so long that the server checks whether its caller is still there.
    params = {"solver": "gd", "tol": 0, "max_iter": 10**9, "learning_rate": 1e-6}
    request = {"name": "half-closed", "algorithm": "softmax", "params": params, "wait": 1}
    job = half_closed(server, "/train", json.dumps(request))
    ok(server.post(f"/jobs/{job['id']}/cancel"))
