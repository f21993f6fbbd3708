import re
import subprocess

import pytest
from fastapi.routing import iter_route_contexts
from starlette.requests import Request

from separatrix.app.api.access import AccessControl
from separatrix.app.errors import ForbiddenError
from separatrix.app.keys import key_to_enforce
from separatrix.app.main import Application
from separatrix.app.settings import Settings
from tests.harness import ADMIN_KEY, COMMAND, PREDICT_KEY, SETOSA, ok, refusal

OPEN = {
    "/",
    "/ping",
    "/v2/health/live",
    "/v2/health/ready",
    "/health",
    "/ready",
    "/openapi.json",
    "/docs",
    "/docs/{asset}",
    "/ui",
    "/ui/{asset:path}",
}
PREDICTING = {"/predict", "/predict_proba", "/invocations", "/version", "/metrics"}
ROW = {"features": SETOSA}


def test_every_route_takes_the_key_that_it_should(keyed):
    routes = list(iter_route_contexts(Application(Settings()).routes))
    assert {route.path for route in routes} > OPEN | PREDICTING
    offers = {
        "none": {},
        "wrong": {"Authorization": "Bearer nope", "X-API-Key": b"\xff"},
        "predict": {"X-API-Key": PREDICT_KEY},
        "admin": {"Authorization": f"bearer {ADMIN_KEY}"},
    }
    for route in routes:
        predicting = route.path in PREDICTING or route.path.startswith(("/v1/", "/v2"))
        expected = {"admin", "predict"} if predicting else {"admin"}
        for method in route.methods:
            url = re.sub(r"\{.*?\}", "9", route.path)
            replies = {
                k: keyed.request(method, url, headers=h, content="{") for k, h in offers.items()
            }
            let_in = {offer for offer, r in replies.items() if r.status_code not in (401, 403)}
            assert let_in == (set(offers) if route.path in OPEN else expected), (method, url)
    for path, variable in {"/models": "ADMIN_KEY", "/metrics": "PREDICT_KEY"}.items():
        for offer, cause in {"none": "no key was sent", "wrong": "the key is wrong"}.items():
            body = ok(keyed.get(path, headers=offers[offer]), 401)
            (detail,) = body["details"]
            assert detail["loc"] == ["key"]
            for message in (body["error"], detail["message"]):
                assert re.match(f"{cause}; .*SEPARATRIX_{variable}", message)
    assert "`separatrix key`" in refusal(keyed.get("/models"), 401)
    assert ok(
        keyed.post("/predict", json=ROW, headers={"X-API-Key": ADMIN_KEY, "Host": "ml.example"})
    )
    assert "secret" not in keyed.log


def test_with_no_key_other_origins_change_nothing(server):
    foreign = {"Origin": "http://other.example"}
    assert "other.example" in refusal(server.post("/train", headers=foreign), 403)
    assert refusal(server.delete("/models/none", headers={"Sec-Fetch-Site": "same-site"}), 403)
    assert refusal(server.delete("/models/none", headers={"Origin": server.url}), 404)
    assert "access-control-allow-origin" not in server.get("/models", headers=foreign).headers


def test_with_no_key_other_hosts_get_only_health(server):
    foreign = {"Host": "rebound.example:8000"}
    assert "SEPARATRIX_ALLOWED_HOSTS" in refusal(server.get("/models", headers=foreign), 403)
    assert refusal(server.post("/predict", json=ROW, headers=foreign), 403)
    assert ok(server.get("/health", headers=foreign))
    for host in ("localhost:9", "[::1]:9", "127.0.0.2"):
        assert ok(server.get("/models", headers={"Host": host}))


def test_hosts_and_origins_can_be_allowed(start_server):
    server = start_server(allowed_hosts="a.example, ML.example", cors_origins="https://app.example")
    headers = {"Host": "ml.example:443", "Origin": "https://app.example"}
    reply = server.put("/models/svm/live", json={"version": 1}, headers=headers)
    assert ok(reply)
    assert reply.headers["access-control-allow-origin"] == "https://app.example"


def test_admin_calls_that_arrive_off_loopback_are_refused():
    # A made-up request, since the tests listen on loopback only.
    scope = {"type": "http", "method": "GET", "server": ("192.0.2.1", 8000)}
    request = Request(scope | {"headers": [(b"host", b"localhost")]})
    with pytest.raises(ForbiddenError, match="loopback only"):
        AccessControl(Settings()).check(request, "/models")
    AccessControl(Settings()).check(request, "/predict")
    AccessControl(Settings(open_admin=True)).check(request, "/models")


def test_an_exposed_service_makes_a_key_and_keeps_it(tmp_path):
    exposed = {"host": "0.0.0.0", "data_dir": tmp_path}
    assert key_to_enforce(Settings(data_dir=tmp_path)) is None
    assert key_to_enforce(Settings(**exposed, open_admin=True)) is None
    assert key_to_enforce(Settings(**exposed, admin_key=ADMIN_KEY)) is None
    key = key_to_enforce(Settings(**exposed))
    assert len(key) > 40
    assert key_to_enforce(Settings(**exposed)) == key
    assert (tmp_path / "admin.key").stat().st_mode & 0o777 == 0o600
    assert (
        subprocess.check_output([*COMMAND, "key", "--data-dir", tmp_path], text=True) == f"{key}\n"
    )


@pytest.mark.parametrize("name", ["Forwarded", "X-Forwarded-For", "X-Real-IP", "Via"])
def test_with_no_key_a_caller_behind_a_local_proxy_may_only_predict(server, name):
    forwarded = {name: "192.0.2.7"}
    assert "not through a proxy" in refusal(server.get("/models", headers=forwarded), 403)
    assert refusal(server.delete("/models/none", headers=forwarded), 403)
    assert ok(server.post("/predict", json=ROW, headers=forwarded))
    scope = {"type": "http", "method": "GET", "server": ("127.0.0.1", 8000)}
    request = Request(scope | {"headers": [(name.lower().encode(), b"192.0.2.7")]})
    AccessControl(Settings(open_admin=True)).check(request, "/models")
