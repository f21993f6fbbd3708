"""A real server process on loopback, for tests and benchmarks."""

import http.client
import json
import os
import pty
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx
import psutil

ADMIN_KEY, PREDICT_KEY = "admin-secret", "predict-secret"
SETOSA = [5.1, 3.5, 1.4, 0.2]
VIRGINICA = [6.7, 3.3, 5.7, 2.5]
# As from Java's HttpClient, or `curl --http2`.
OFFERS_HTTP2 = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAQ"}
COMMAND = [str(Path(sys.executable).with_name("separatrix"))]
# Jobs run at low priority, so on a busy machine a few seconds of work can take minutes.
JOB_SECONDS = 600


def environment(**settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("SEPARATRIX_")}
    return inherited | {f"SEPARATRIX_{k.upper()}": str(v) for k, v in settings.items()}


def eventually(condition, seconds=120):
    """The first truthy result of `condition`."""
    began = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, "gave up waiting"
        # Asking takes CPU from the job that is waited for, so a long wait asks less often.
        time.sleep(min(0.02 + waited / 20, 0.25))
    return result


def files_in(folder, pattern="*"):
    """Unlike `rglob`, this passes over a folder that a server removes meanwhile."""
    found = (Path(root, name) for root, _, names in os.walk(folder) for name in names)
    return [path for path in found if path.match(pattern)]


def in_terminal(command, variables, folder):
    """A command's exit status, and all that it sent to a terminal of 100 columns."""
    screen, terminal = pty.openpty()
    variables, sent = variables | {"TERM": "xterm", "COLUMNS": "100"}, b""
    with subprocess.Popen(
        command, env=variables, cwd=folder, stdout=terminal, stderr=terminal
    ) as process:
        os.close(terminal)
        with suppress(OSError):  # Linux reports the end of the output as an error.
            while chunk := os.read(screen, 65536):
                sent += chunk
    os.close(screen)
    return process.returncode, sent.decode()


class Server:
    """Speaks HTTP as an httpx client does: `server.post("/predict", json=...)`."""

    def __init__(self, data_dir, command=(*COMMAND, "serve"), **settings):
        self.data_dir = Path(data_dir)
        self.command = command
        self.settings = {"port": 0, "data_dir": data_dir} | settings
        self.log_file = self.data_dir.with_suffix(".log")
        self.process = self.client = None

    def start(self):
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(
                self.command, env=environment(**self.settings), stdout=log, stderr=log
            )
        try:
            self.url = eventually(self._announced_url)
            # Plain uvicorn closes a connection after five idle seconds, perhaps as it is reused.
            limits = httpx.Limits(keepalive_expiry=2)
            self.client = httpx.Client(
                base_url=self.url, timeout=2 * JOB_SECONDS, limits=limits, trust_env=False
            )
            self.get("/health").raise_for_status()
        except BaseException:
            with self.process:
                self.process.terminate()
            raise
        return self

    def _announced_url(self):
        assert self.process.poll() is None, self.log
        found = re.search(r"http://127\.0\.0\.1:\d+", self.log)
        return found and found[0]

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        status = self.process.wait(60)
        self.client.close()
        return status

    def restart(self, how=signal.SIGTERM):
        self.stop(how)
        return self.start()

    @property
    def pid(self):
        return self.process.pid

    @property
    def log(self):
        return self.log_file.read_text()

    def __getattr__(self, method):
        return getattr(self.client, method)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def train(self, **fields):
        """The version that a successful /train made."""
        return self.version_from(self.post("/train", json=fields))

    def job_from(self, reply):
        """The job that a request started, once it has succeeded."""
        if reply.status_code == 202:  # On a busy machine a job can outlast the wait.
            job = self.job_when(reply.headers["location"], lambda job: job["finished_at"])
        else:
            job = ok(reply)
        assert job["status"] == "succeeded", job["error"]
        return job

    def version_from(self, reply):
        (version,) = self.job_from(reply)["models"]
        return version

    def names_of(self, listing):
        """All the names in "models" or "datasets", whichever page they are on."""
        names = []
        while page := ok(self.get(f"/{listing}?offset={len(names)}"))[listing]:
            names += [each["name"] for each in page]
        return names

    def start_slow_job(self, name="slow", **fields):
        """The URL of a job that would run for hours."""
        params = {"solver": "gd", "tol": 0, "max_iter": 10**9, "learning_rate": 1e-6}
        request = {"name": name, "algorithm": "softmax", "params": params, "wait": 0, **fields}
        return f"/jobs/{ok(self.post('/train', json=request), 202)['id']}"

    def job_when(self, url, condition):
        return eventually(lambda: condition(job := ok(self.get(url))) and job, JOB_SECONDS)

    def trainer(self, url):
        """The process of a job, once that is hard at work."""
        self.job_when(url, lambda job: job["progress"]["phase"] == "validating")
        children = psutil.Process(self.pid).children(recursive=True)
        return max(children, key=lambda child: child.nice())

    def upload(self, path, content, filename="table.csv", headers=None, **fields):
        if isinstance(content, Path):
            content, filename = content.read_bytes(), content.name
        return self.post(path, files={"file": (filename, content)}, data=fields, headers=headers)

    def train_on(self, content, filename="table.csv", **fields):
        return self.version_from(self.upload("/train", content, filename, **fields))

    def post_together(self, path, bodies):
        """The replies to requests that the server finds all waiting, as it was paused meanwhile."""
        with ExitStack() as stack:
            host = self.url.removeprefix("http://")
            connections = [
                stack.enter_context(closing(http.client.HTTPConnection(host))) for _ in bodies
            ]
            for connection in connections:
                connection.request("GET", "/health")
                connection.getresponse().read()
            self.process.send_signal(signal.SIGSTOP)
            try:
                eventually(lambda: psutil.Process(self.pid).status() == psutil.STATUS_STOPPED)
                for connection, body in zip(connections, bodies, strict=True):
                    connection.request("POST", path, json.dumps(body))
            finally:
                self.process.send_signal(signal.SIGCONT)
            return [json.load(connection.getresponse()) for connection in connections]

    def probabilities(self, row=SETOSA, **options):
        return ok(self.post("/predict_proba", json={"features": row, **options}))["probabilities"][
            0
        ]


def ok(reply, status=200):
    assert reply.status_code == status, reply.text[:3000]
    return reply.json()


def refusal(reply, status=422):
    """The message of an error reply, which must have the one error shape."""
    body = ok(reply, status)
    assert reply.headers["content-type"] == "application/json"
    assert set(body) == {"error", "code", "cause", "details", "remedies"}
    assert len(reply.content) < 10_000
    return body["error"]


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def codes(body):
    return [warning["code"] for warning in body["warnings"]]
