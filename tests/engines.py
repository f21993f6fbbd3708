"""PostgreSQL, PgBouncer, SeaweedFS and Dask as real processes, every address on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest
import yaml

from tests.harness import eventually

ROOT = Path(__file__).parents[1]
PASSWORD = "hunter2-secret"


def free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def has_namespaces():
    command = ["unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "tmpfs", "/tmp"]
    return shutil.which("unshare") and not subprocess.run(command, capture_output=True).returncode


def require_namespaces():
    if not has_namespaces():
        pytest.skip("needs Linux's user namespaces, to mount a file system of its own")


class Engine:
    """A server that can be stopped, and started again at the same address."""

    stop_signal = signal.SIGKILL

    def __init__(self, command, log, is_up, **options):
        self.command, self.log, self.is_up, self.options = command, log, is_up, options

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, **self.options)

        def up():
            assert self.process.poll() is None, self.log.read_text()[-3000:]
            return self.is_up()

        eventually(up, 120)
        return self

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


@contextmanager
def running_postgres():
    psycopg = pytest.importorskip("psycopg")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debian[-1] if debian else None)
    if initdb is None:
        pytest.skip("install PostgreSQL to run the tests that need it")
    (port,) = free_ports(1)
    url = f"postgresql://tester:{PASSWORD}@127.0.0.1:{port}"

    def execute(statement, database=f"{url}/postgres"):
        with psycopg.connect(database, autocommit=True) as connection:
            return connection.execute(statement)

    def is_up():
        with suppress(psycopg.OperationalError):
            return execute("SELECT 1")

    def new_database(template="template1"):
        name = f"test_{uuid.uuid4().hex}"
        execute(f"CREATE DATABASE {name} TEMPLATE {template.rpartition('/')[2]}")
        return f"{url}/{name}"

    # PostgreSQL refuses to run as root, and another user cannot enter pytest's own folders.
    with tempfile.TemporaryDirectory() as name:
        folder, user = Path(name), "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)
        (folder / "password").write_text(PASSWORD)
        create = [
            initdb,
            "-D",
            "data",
            "-U",
            "tester",
            "--pwfile",
            "password",
            "-A",
            "password",
            "-N",
        ]
        subprocess.run(
            [*create, "-E", "UTF8"], cwd=folder, user=user, check=True, capture_output=True
        )
        command = [
            Path(initdb).with_name("postgres"),
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            f"-p{port}",
            "-k",
            "",
        ]
        engine = Engine(command, folder / "log", is_up, cwd=folder, user=user)
        engine.stop_signal, engine.new_database = signal.SIGINT, new_database
        engine.execute, engine.port, engine.programs = execute, port, Path(initdb).resolve().parent
        with engine:
            yield engine


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as engine:
        yield engine


@pytest.fixture
def pgbouncer(postgres):
    """The URL of a new database, through a pool of two sessions in transaction mode."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if program is None:
        pytest.skip("install PgBouncer to run the tests that need it")
    (port,) = free_ports(1)
    with tempfile.TemporaryDirectory() as name:
        folder, user = Path(name), "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)
        (folder / "users").write_text(f'"tester" "{PASSWORD}"')
        (folder / "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_file = users\npool_mode = transaction\ndefault_pool_size = 2\n"
        )
        log = folder / "log"
        with Engine([program, "ini"], log, lambda: "up:" in log.read_text(), cwd=folder, user=user):
            yield postgres.new_database().replace(f":{postgres.port}/", f":{port}/")


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    pytest.importorskip("obstore")
    if shutil.which("weed") is None:
        pytest.skip("install SeaweedFS (`weed`) to run the tests that need S3")
    from separatrix.app.errors import UnavailableError
    from separatrix.app.store.bucket import Bucket

    folder = tmp_path_factory.mktemp("s3")
    credentials = [{"accessKey": "tester", "secretKey": PASSWORD}]
    identity = {
        "name": "tester",
        "credentials": credentials,
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    flags = [
        f"{part}.port{kind}"
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    command = [
        "weed",
        "server",
        "-dir=.",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
    ]
    command += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=16"]
    command += ["-master.peers=none", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    command += [f"-{flag}={port}" for flag, port in ports.items()]

    def new_prefix():
        endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        return f"s3://tester:{PASSWORD}@models/{uuid.uuid4().hex}?endpoint={endpoint}&region=local"

    def is_up():
        with suppress(httpx.TransportError, UnavailableError):
            httpx.post(f"http://127.0.0.1:{ports['filer.port']}/buckets/models/", trust_env=False)
            Bucket(new_prefix()).upload(folder / "s3.json", "probe")
            return True

    with Engine(command, folder / "log", is_up, cwd=folder) as engine:
        engine.new_prefix = new_prefix
        yield engine


def compose(name="docker-compose.cluster.yml"):
    return yaml.safe_load((ROOT / name).read_text("utf-8"))


@pytest.fixture
def start_dask(tmp_path):
    """Starts a scheduler, or a worker of it as the Compose file does. Its `address` is theirs."""
    pytest.importorskip("distributed")
    (port,) = free_ports(1)
    address, program = f"tcp://127.0.0.1:{port}", Path(sys.executable).with_name("dask")
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    _, _, *options = compose()["services"]["dask-worker"]["command"].split()
    roles = {
        "scheduler": (["--port", str(port)], "Scheduler at"),
        "worker": ([address, *options, "--no-nanny"], "Registered to"),
    }
    with ExitStack() as stack:

        def start(role, **variables):
            (arguments, ready), log = roles[role], tmp_path / f"{uuid.uuid4().hex}.log"
            command, env = [program, role, *arguments, *quiet], os.environ | variables
            engine = Engine(command, log, lambda: ready in log.read_text(), cwd=tmp_path, env=env)
            return stack.enter_context(engine)

        start.address = address
        yield start


@pytest.fixture
def dask(start_dask):
    """A client of a scheduler with two workers, whose processes are its `workers`."""
    from distributed import Client

    start_dask("scheduler")
    workers = [start_dask("worker") for _ in range(2)]
    with Client(start_dask.address, set_as_default=False) as client:
        client.workers = workers
        yield client
