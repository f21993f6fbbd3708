"""Serving Iris beside MLServer and BentoML: one worker on one core, wrk on the other."""

import argparse
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from statistics import median

import httpx

from benchmarks.measuring import print_heading, print_row, resident_mb
from benchmarks.peers import servers
from benchmarks.peers.servers import BATCH, Contender
from benchmarks.wrk import SERVER_CORE, requests_per_second
from tests.harness import environment, eventually

# Everyone starts from compiled bytecode, as after `pip install`.
EVERY_SERVER = {"DO_NOT_TRACK": "true", "PYTHONDONTWRITEBYTECODE": ""}
FIGURES = {
    "row": "One row, softmax, requests/s",
    "logged": "The same with our access log on, requests/s",
    "alone": "One row over one connection, requests/s",
    "probabilities": "One row's probabilities, RBF SVM, requests/s",
    "batch": "1,000 rows as JSON, rows/s",
    "binary": "1,000 rows as a binary tensor (peers: JSON), rows/s",
    "start": "Restart to first prediction, ms",
    "memory": "Memory when idle, MB",
}


@contextmanager
def running(server: Contender) -> Iterator[subprocess.Popen[bytes]]:
    """Yields once it has made a prediction."""
    call, client = (
        next(iter(server.calls.values())),
        httpx.Client(base_url=f"http://127.0.0.1:{server.port}", timeout=60),
    )

    def predicts() -> bool:
        if process.poll() is not None:
            raise RuntimeError(f"{server.name} stopped:\n{log.read_text()}")
        with suppress(httpx.TransportError):
            return client.post(call.path, content=call.body, headers=call.headers).is_success
        return False

    log = server.folder / "log"
    with log.open("w") as output, client:
        process = subprocess.Popen(
            ["taskset", "-c", SERVER_CORE, *server.command],
            cwd=server.folder,
            env=environment() | EVERY_SERVER | server.environment,
            stdout=output,
            stderr=output,
        )
        try:
            eventually(predicts)
            yield process
        finally:
            process.terminate()
            process.wait()


def measure(server: Contender, seconds: int) -> Iterator[tuple[str, float]]:
    started = time.perf_counter()
    with running(server) as process:
        yield "start", (time.perf_counter() - started) * 1000
        yield "memory", resident_mb(process.pid)
        for figure, call in server.calls.items():
            rows, connections = (len(BATCH), 4) if figure in ("batch", "binary") else (1, 32)
            connections = 1 if figure == "alone" else connections
            url = f"http://127.0.0.1:{server.port}{call.path}"
            yield (
                figure,
                rows * requests_per_second(url, call.body, call.headers, connections, seconds),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=3, help="of each measurement")
    options = parser.parse_args()
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as root:
        contenders = [
            servers.separatrix(Path(tempfile.mkdtemp(dir=root))),
            servers.mlserver(Path(tempfile.mkdtemp(dir=root)), batching=False),
            servers.mlserver(Path(tempfile.mkdtemp(dir=root)), batching=True),
            servers.bentoml(Path(tempfile.mkdtemp(dir=root))),
        ]
        for server in contenders:
            server.calls["alone"] = server.calls["row"]
        ours = contenders[0]
        logging = ours.environment | {"SEPARATRIX_ACCESS_LOG": "true"}
        calls = {"logged": ours.calls["row"]}
        contenders.append(replace(ours, name="Logging", environment=logging, calls=calls))
        with running(ours):
            pass  # The first start trains, so it is not a restart.
        for _ in range(options.rounds):
            for server in contenders:
                for figure, value in measure(server, options.seconds):
                    samples[server.name, figure].append(value)

    samples["Separatrix", "logged"] = samples["Logging", "logged"]
    print_results(samples)


def print_results(samples: dict[tuple[str, str], list[float]]) -> None:
    print_heading("", "Separatrix", "MLServer", "BentoML", "Ratio to MLServer")
    for figure, title in FIGURES.items():
        theirs = {"binary": "batch", "logged": "row"}.get(figure, figure)
        best = min if figure in ("start", "memory") else max
        ours, bento = median(samples["Separatrix", figure]), median(samples["BentoML", theirs])
        setups = [samples[name, theirs] for name in ("MLServer", "MLServer, batching")]
        mlserver = best(median(values) for values in setups if values)
        print_row(
            title, f"{ours:,.0f}", f"{mlserver:,.0f}", f"{bento:,.0f}", f"{ours / mlserver:.2f}"
        )


if __name__ == "__main__":
    main()
