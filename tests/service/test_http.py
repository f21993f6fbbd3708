"""What HTTP's own specifications say of methods and headers."""

import pytest

from tests.harness import SETOSA, ok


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
