"""Serving Iris beside MLServer and BentoML: one worker on one core, wrk on the other."""

import argparse
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import median

import httpx

from benchmarks.measuring import print_heading, print_row, resident_mb
from benchmarks.peers import servers
from benchmarks.peers.servers import BATCH, Contender
from benchmarks.wrk import SERVER_CORE, requests_per_second
from tests.harness import environment

Samples = dict[tuple[str, str], list[float]]
"""By server and figure, a value for each round."""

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
    "file_start": "The same with `--model`, ms",
    "memory": "Memory when idle, MB",
    "file_memory": "The same with `--model`, MB",
}
# What a server does in one turn. Our binary tensor is compared with the peers' JSON batch.
TURNS = (["row"], ["alone"], ["probabilities"], ["binary", "batch"])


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
            deadline = time.monotonic() + 120
            while not predicts():  # At an even pace, so that a slow start looks no slower.
                if time.monotonic() > deadline:
                    raise TimeoutError(f"{server.name} makes no prediction:\n{log.read_text()}")
                time.sleep(0.01)
            yield process
        finally:
            process.terminate()
            process.wait()


def measure_restarts(contenders: list[Contender], rounds: int, samples: Samples) -> None:
    for server in contenders * rounds:
        started = time.perf_counter()
        with running(server) as process:
            samples[server.name, "start"].append((time.perf_counter() - started) * 1000)
            samples[server.name, "memory"].append(resident_mb(process.pid))


def measure_rates(contenders: list[Contender], rounds: int, seconds: int, samples: Samples) -> None:
    """The servers take short turns at each figure, since a shared core's speed keeps changing."""
    with ExitStack() as stack:
        for server in contenders:
            stack.enter_context(running(server))
        for figures, _, server in product(TURNS, range(rounds), contenders):
            for figure in filter(server.calls.__contains__, figures):
                call = server.calls[figure]
                rows, connections = (len(BATCH), 4) if figure in ("batch", "binary") else (1, 32)
                connections = 1 if figure == "alone" else connections
                url = f"http://127.0.0.1:{server.port}{call.path}"
                rate = requests_per_second(url, call.body, call.headers, connections, seconds)
                samples[server.name, figure].append(rows * rate)
                time.sleep(0.3)  # The requests that wrk left behind would slow the next server.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=int, default=1, help="of each measurement")
    options = parser.parse_args()
    samples: Samples = defaultdict(list)
    with tempfile.TemporaryDirectory() as root:
        contenders = [
            servers.separatrix(Path(tempfile.mkdtemp(dir=root))),
            servers.mlserver(Path(tempfile.mkdtemp(dir=root)), batching=False),
            servers.mlserver(Path(tempfile.mkdtemp(dir=root)), batching=True),
            servers.bentoml(Path(tempfile.mkdtemp(dir=root))),
        ]
        for server in contenders:
            server.calls["alone"] = server.calls["row"]
        file = Path(tempfile.mkdtemp(dir=root)) / "softmax.zip"
        with running(contenders[0]):  # The first start trains, so it is not a restart.
            url = f"http://127.0.0.1:{contenders[0].port}/models/softmax/versions/1/artifact"
            file.write_bytes(httpx.get(url).raise_for_status().content)
        measure_restarts([servers.separatrix_file(file), *contenders], options.rounds, samples)
        logging = servers.separatrix(Path(tempfile.mkdtemp(dir=root)))
        logging.environment["SEPARATRIX_ACCESS_LOG"] = "true"
        contenders.insert(1, replace(logging, name="Logging", calls={"row": logging.calls["row"]}))
        measure_rates(contenders, options.rounds, options.seconds, samples)

    samples["Separatrix", "logged"] = samples["Logging", "row"]
    for figure in ("start", "memory"):
        samples["Separatrix", f"file_{figure}"] = samples["One file", figure]
    print_results(samples)


def print_results(samples: Samples) -> None:
    print_heading("", "Separatrix", "MLServer", "BentoML", "Ratio to MLServer")
    for figure, title in FIGURES.items():
        theirs = {"binary": "batch", "logged": "row"}.get(figure, figure.removeprefix("file_"))
        best = min if theirs in ("start", "memory") else max
        ours, bento = median(samples["Separatrix", figure]), median(samples["BentoML", theirs])
        setups = [samples[name, theirs] for name in ("MLServer", "MLServer, batching")]
        mlserver = best(filter(None, setups), key=median)
        ratio = median(a / b for a, b in zip(samples["Separatrix", figure], mlserver, strict=True))
        rates = (f"{value:,.0f}" for value in (ours, median(mlserver), bento))
        print_row(title, *rates, f"{ratio:.2f}")


if __name__ == "__main__":
    main()
