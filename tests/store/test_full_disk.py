"""The service on a small file system of its own, which needs no root where Linux allows that."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.engines import require_namespaces
from tests.harness import COMMAND, Server, eventually, ok, refusal

ARTIFACT = "/models/svm/versions/1/artifact"
MOUNT = 'mount -t tmpfs -o size=24m tmpfs "$0" && echo && exec cat'


class Disk:
    """Mounted at `folder` for the `serve` command, and seen from here at `outside`."""

    def __init__(self, folder, holder):
        self.folder = folder
        self.outside = Path(f"/proc/{holder}/root{folder}")
        enter = ["nsenter", f"--target={holder}", "--user", "--mount", "--preserve-credentials"]
        self.serve = [*enter, *COMMAND, "serve"]

    def fill(self):
        with suppress(OSError), (self.outside / "filler").open("ab", buffering=0) as file:
            while file.write(bytes(2**20)):
                pass


@pytest.fixture
def disk(tmp_path):
    require_namespaces()
    (folder := tmp_path / "data").mkdir()
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield Disk(folder, holder.pid)


@pytest.mark.exhaustive
def test_a_full_disk_can_be_freed_through_the_api(disk, first_start):
    shutil.copytree(first_start, disk.outside, dirs_exist_ok=True)
    table = "text,label\n" + "".join(f"{os.urandom(500).hex()},{n % 2}\n" for n in range(2000))
    with Server(disk.folder, disk.serve, run_jobs=False) as server:
        artifact = server.get(ARTIFACT).content
        for _ in range(2):
            ok(server.post("/models/svm/versions", content=artifact))
        ok(server.upload("/datasets", table, "large.csv"))
        job = server.start_slow_job()

        def when_full(method, path, **options):
            disk.fill()
            reply = server.request(method, path, **options)
            assert reply.is_success, (method, path, reply.text)

        disk.fill()
        assert "disk is full" in refusal(server.post("/models/svm/versions", content=artifact), 507)
        when_full("POST", "/models/svm/rollback")
        when_full("PUT", "/models/svm/live", json={"canary": {"version": 1, "percent": 5}})
        when_full("DELETE", "/models/svm/canary")
        when_full("POST", f"{job}/cancel")
        assert server.probabilities(model="svm")
        for path in ("", "/drift", "/versions/1", "/versions/1/artifact"):
            when_full("GET", f"/models/svm{path}")
        for path in ("/ready", "/metrics", "/models", "/jobs", "/datasets/large"):
            when_full("GET", path)
        when_full("DELETE", "/models/svm/versions/3")

        server.stop()
        disk.fill()
        assert ok(server.start().get("/models/svm"))["live_version"] == 2
        when_full("DELETE", "/models/svm")
        when_full("DELETE", "/datasets/large")
        assert ok(server.post("/models/svm/versions", content=artifact))["version"] == 4


@pytest.mark.exhaustive
def test_a_full_cache_is_emptied_for_a_new_release(disk, postgres, s3, tmp_path):
    shared = {"database_url": postgres.new_database(), "storage_url": s3.new_prefix()}
    with (
        Server(tmp_path / "other", **shared, open_admin=True) as other,
        Server(disk.folder, disk.serve, **shared, open_admin=True, run_jobs=False) as replica,
    ):
        disk.fill()
        ok(other.post("/models/copy/versions", content=other.get(ARTIFACT).content))
        eventually(lambda: replica.get("/v2/models/copy/ready").status_code != 404)
        assert replica.probabilities(model="copy") == other.probabilities(model="copy")
