"""The Dockerfile, the Compose file and the manifest, as far as that needs no container engine."""

import json
import re
import subprocess
import sys

import pytest
import yaml

from separatrix.app.errors import StartupError
from separatrix.app.settings import load_settings
from tests.engines import ROOT, compose, free_ports, require_namespaces
from tests.harness import COMMAND, SETOSA, Server, environment, ok, refusal

DOCKERFILE = (ROOT / "Dockerfile").read_text("utf-8").replace("\\\n", "")
IMAGE = dict(re.findall(r"(SEPARATRIX_\w+)=(\S+)", DOCKERFILE))
MANIFEST = re.search(
    r"```yaml\n(.*?)```", (ROOT / "docs/guides/containers.md").read_text("utf-8"), re.S
)[1]
SERVICE_LINK = "tcp://127.0.0.1:8000"
# As in a container, /dev/shm is a file system of its own, and stays writable.
READ_ONLY_ROOT = """
mount --bind "$0" "$0" && cd "$0" && mount -o remount,bind,ro / && ! test -w /usr &&
exec unshare --map-user=54321 --map-group=54321 env HOME=/ TMPDIR=/usr "$@"
"""


def as_settings(variables):
    return {name.removeprefix("SEPARATRIX_").lower(): value for name, value in variables.items()}


@pytest.mark.parametrize(
    ("variables", "port"),
    [
        ({"PORT": "81"}, 8000),
        ({"SEPARATRIX_PORT": SERVICE_LINK.replace("8000", "80")}, 8000),
        (IMAGE, 8000),
        (IMAGE | {"PORT": "81"}, 81),
        (IMAGE | {"PORT": "81", "SEPARATRIX_PORT": "82"}, 82),
        (IMAGE | {"PORT": "81", "SEPARATRIX_PORT": SERVICE_LINK}, 81),
        (IMAGE | {"PORT": "http"}, None),
    ],
)
def test_the_port_is_ours_or_else_in_the_image_the_platforms(variables, port, monkeypatch):
    monkeypatch.setattr("os.environ", variables)
    assert load_settings(port=83).port == 83
    if port:
        assert load_settings().port == port
    else:
        with pytest.raises(StartupError, match="bad setting PORT"):
            load_settings()


def validated(manifest):
    client = pytest.importorskip("kubernetes.client")
    workload, service = (
        getattr(client, f"V1{each['kind']}").model_validate(each)
        for each in yaml.safe_load_all(manifest)
    )
    pod = workload.spec.template
    (container,) = pod.spec.containers
    (port,), (mount,) = container.ports, container.volume_mounts
    probes = container.startup_probe, container.liveness_probe, container.readiness_probe
    assert (workload.api_version, service.api_version) == ("apps/v1", "v1")
    assert service.spec.selector == workload.spec.selector.match_labels == pod.metadata.labels
    assert {service.spec.ports[0].target_port, *(p.http_get.port for p in probes)} == {port.name}
    assert f"EXPOSE {port.container_port}\n" in DOCKERFILE
    assert mount.name == workload.spec.volume_claim_templates[0].metadata.name
    assert mount.mount_path == IMAGE["SEPARATRIX_DATA_DIR"]
    return container, probes


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("readOnlyRoot", "readonlyRoot"), ("replicas: 1", "replicas: one"), ("t: http}", "t: web}")],
)
def test_a_mistake_in_the_manifest_is_found(right, wrong):
    validated(MANIFEST)
    with pytest.raises((ValueError, AssertionError)):
        validated(MANIFEST.replace(right, wrong))


def test_the_pod_runs_on_a_read_only_root_as_an_unknown_user(tmp_path):
    require_namespaces()
    container, probes = validated(MANIFEST)
    (port,), (key,) = free_ports(1), container.env
    (folder := tmp_path / "data").mkdir()
    variables = IMAGE | {key.name: "secret", "SEPARATRIX_PORT": SERVICE_LINK}
    settings = as_settings(variables) | {"host": "127.0.0.1", "data_dir": folder}
    confined = ["unshare", "--map-root-user", "--mount", "sh", "-c", READ_ONLY_ROOT, folder]
    with Server(command=[*confined, f"PORT={port}", *COMMAND, "serve"], **settings) as server:
        assert server.url.endswith(f":{port}")
        assert all(server.get(probe.http_get.path).is_success for probe in probes)
        refusal(server.get("/models"), 401)
        large = server.post("/predict", json={"instances": [SETOSA] * 20_000})
        assert set(ok(large)["predictions"]) == {"setosa"}

        _, *arguments = json.loads(re.search(r"HEALTHCHECK .* CMD (.*)", DOCKERFILE)[1])
        for platforms, status in ((port, 0), (*free_ports(1), 1)):
            env = environment(**settings) | {"PORT": str(platforms)}
            check = subprocess.run([sys.executable, *arguments], env=env, capture_output=True)
            assert check.returncode == status


def test_another_container_can_call_the_service_by_its_name(start_server):
    ((name, service),) = compose("docker-compose.yml")["services"].items()
    server, row = start_server(**as_settings(service["environment"])), {"features": SETOSA}
    ok(server.post("/predict", json=row, headers={"Host": f"{name}:8000"}))
    refusal(server.post("/predict", json=row, headers={"Host": "rebound.example"}), 403)
