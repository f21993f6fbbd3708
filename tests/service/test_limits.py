import gzip
import json

import psutil
import pytest

from tests.harness import SETOSA, eventually, ok, refusal

GZIP = {"Content-Encoding": "gzip"}


@pytest.fixture(scope="module")
def strict(new_server):
    limits = {"max_body_mb": 1, "max_upload_mb": 2, "max_unpacked_mb": 3, "max_cells": 200_000}
    with new_server(max_request_rows=20_000, max_heavy_requests=1, **limits) as server:
        yield server


def batch(rows):
    return json.dumps({"instances": [SETOSA] * rows}).encode()


@pytest.mark.parametrize(
    ("path", "content", "headers", "setting"),
    [
        ("/predict", lambda: batch(60_000), {}, "MAX_BODY_MB"),
        ("/predict", lambda: iter([batch(60_000)]), {}, "MAX_BODY_MB"),
        ("/predict", lambda: gzip.compress(b"{" + b" " * 10**8, 1), GZIP, "MAX_BODY_MB"),
        ("/predict", lambda: batch(20_001), {}, "MAX_REQUEST_ROWS"),
        ("/predict", lambda: b"1,2,3,4\n" * 20_001, {}, "MAX_REQUEST_ROWS"),
        ("/datasets", lambda: b"1,2\n" * 600_000, {}, "MAX_UPLOAD_MB"),
        ("/datasets", lambda: iter([b"1,2\n" * 600_000]), {}, "MAX_UPLOAD_MB"),
        ("/datasets", lambda: gzip.compress((b"x" * 999 + b",2\n") * 9000), {}, "MAX_UNPACKED_MB"),
        (
            "/train",
            lambda: b"a,y\n" + b"1,0\n2,1\n" * 50_001,
            {},
            "MAX_CELLS",
        ),
    ],
)
def test_input_past_a_limit_is_refused_naming_the_setting(strict, path, content, headers, setting):
    reply = strict.post(path, content=content(), headers=headers)
    assert f"SEPARATRIX_{setting}" in refusal(reply, 413)
    assert strict.probabilities()


def test_deep_json_and_broken_encodings_are_refused(strict):
    deep = b'{"features": ' + b"[" * 40 + b"]" * 40 + b"}"
    assert "SEPARATRIX_MAX_JSON_DEPTH" in refusal(strict.post("/predict", content=deep))
    cut = gzip.compress(batch(1))[:-9]
    assert "cut off" in refusal(strict.post("/predict", content=cut, headers=GZIP))
    assert "not valid gzip" in refusal(strict.post("/predict", content=batch(1), headers=GZIP))
    form = {"Content-Type": "multipart/form-data; boundary=b"}
    assert "cut off" in refusal(strict.post("/train", content=b"--b\r\n", headers=form))


def test_a_large_batch_is_scored_in_a_helper_that_may_die_between_requests(strict):
    ok(strict.post("/predict", content=batch(20_000)))
    helpers = psutil.Process(strict.pid).children()
    assert helpers
    for helper in helpers:
        helper.kill()
        eventually(lambda helper=helper: helper.status() == psutil.STATUS_ZOMBIE)
    assert len(ok(strict.post("/predict", content=batch(20_000)))["predictions"]) == 20_000


def cpu_seconds(server):
    return sum(psutil.Process(server.pid).cpu_times()[:2])


@pytest.mark.parametrize(
    ("content", "headers"),
    [
        (b"a=" + b" " * 250_000 + b"\nx", {}),
        (b"ids=a&" * 43_000, {}),
        (gzip.compress(b"") * 50_000, GZIP),
        (b"1,2\n", {"Content-Type": 'text/csv; a="' + ";" * 500_000}),
        (b"1,2\n", {"Content-Type": "multipart/form-data" + " ;" * 250_000}),
        (b"1,2\n", {"Accept": ";" + " ;" * 250_000}),
        (b"[1" + b"]  " * 80_000 + b"x", {}),
        (b"{" + b"}\n  " * 60_000, {}),
    ],
    ids=["spaces", "fields", "members", "quoted", "options", "accept", "brackets", "braces"],
)
def test_no_body_or_header_takes_time_out_of_proportion_to_its_size(strict, content, headers):
    """Each takes a fraction of a second. A step that is quadratic would pass the cap."""
    before = cpu_seconds(strict)
    assert strict.post("/predict", content=content, headers=headers).is_client_error
    assert cpu_seconds(strict) - before < 5
