"""A deletion removes what was asked for and no more, and what was deleted stays deleted."""

import re
import socket

from separatrix.app.api.access import Tier, tier_of
from tests.harness import ok, refusal
from tests.samples import columns

TABLE = columns(x=[n * 7 % 10 + 0.5 for n in range(40)], y=["low", "high"] * 20)


def test_a_revision_is_deleted_alone_and_its_number_is_not_reused(server):
    def upload():
        return ok(server.upload("/datasets", TABLE, name="pruned"))["revision"]

    assert [upload() for _ in range(3)] == [1, 2, 3]
    for mistake in ("revison=2", "revision=", "revision=0", "revision=two"):
        assert "revision" in refusal(server.delete(f"/datasets/pruned?{mistake}"))
    assert server.delete("/datasets/pruned?revision=3").status_code == 204
    assert server.request("DELETE", "/datasets/pruned", json={"revision": 1}).status_code == 204
    assert ok(server.get("/datasets/pruned"))["revision"] == 2
    assert upload() == 4
    assert "it has 4 and 2" in refusal(server.delete("/datasets/pruned?revision=3"), 404).replace(
        ",", " and"
    )
    assert server.delete("/datasets/pruned").status_code == 204
    assert refusal(server.get("/datasets/pruned?revision=2"), 404)


def test_a_model_is_deleted_only_as_the_caller_knows_it(server):
    server.train_on(TABLE, "doomed.csv", algorithm="softmax", target="y")
    assert "DELETE /models/doomed/versions/" in refusal(server.delete("/models/doomed?version=1"))
    for stale in (0, 2):
        assert "version 1 of" in refusal(
            server.delete(f"/models/doomed?expected_version={stale}"), 409
        )
    assert server.delete("/models/doomed?expected_version=1").status_code == 204


def test_a_model_deleted_during_an_import_stays_deleted(server):
    server.train_on(TABLE, "revived.csv", algorithm="softmax", target="y")
    file = server.get("/models/revived/versions/1/artifact").content
    host, port = server.url.removeprefix("http://").split(":")
    head = (
        f"POST /models/revived/versions HTTP/1.1\r\nHost: {host}\r\nExpect: 100-continue\r\n"
        f"Content-Type: application/zip\r\nContent-Length: {len(file)}\r\n\r\n"
    )
    with socket.create_connection((host, int(port))) as upload, upload.makefile("rb") as replies:
        upload.sendall(head.encode())
        # The service asks for the file only once the request has begun.
        assert (replies.readline().split()[1], replies.readline()) == (b"100", b"\r\n")
        assert server.delete("/models/revived").status_code == 204
        upload.sendall(file)
        assert replies.readline().split()[1] == b"409"
    assert refusal(server.get("/models/revived"), 404)
    assert ok(server.upload("/models/revived/versions", file, "revived.zip"))["live"]


def test_every_route_that_changes_something_refuses_what_it_does_not_know(server):
    routes = [
        (method, re.sub(r"\{\w+\}", "unheard-of", path.replace("{version}", "1")), operation)
        for path, operations in ok(server.get("/openapi.json"))["paths"].items()
        for method, operation in operations.items()
        if method != "get" and tier_of(path) is Tier.ADMIN
    ]
    assert len(routes) > 10
    for method, path, operation in routes:
        takes_file = "multipart/form-data" in operation.get("requestBody", {}).get("content", {})
        file = {"files": {"file": TABLE}} if takes_file else {}
        surplus = {"surplus": "1"}
        ways = [{"params": surplus}, {"data": surplus}, *([] if file else [{"json": surplus}])]
        for way in ways:
            assert "surplus" in refusal(server.request(method, path, **way, **file)), (path, way)
