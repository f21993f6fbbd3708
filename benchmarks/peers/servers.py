"""How to start each server on loopback at its fastest, and what to send it."""

import json
import shutil
import socket
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from sklearn.datasets import load_iris

from tests.harness import COMMAND

HERE = Path(__file__).parent
ENVIRONMENTS = Path.home() / ".cache" / "separatrix" / "peers"
MLSERVER = ("mlserver==1.7.1", "mlserver-sklearn==1.7.1", "uvloop<0.22")
RUNTIMES = {".joblib": "mlserver_sklearn.SKLearnModel", ".bst": "mlserver_lightgbm.LightGBMModel"}
JSON = {"Content-Type": "application/json"}
ONE_ROW, BATCH = load_iris().data[:1], np.resize(load_iris().data, (1000, 4))


@dataclass(frozen=True)
class Call:
    path: str
    body: bytes
    headers: dict[str, str] = field(default_factory=lambda: JSON)


@dataclass(frozen=True)
class Contender:
    """`calls` are keyed by the figure that each measures."""

    name: str
    folder: Path
    port: int
    command: list[str]
    environment: dict[str, str]
    calls: dict[str, Call]


def separatrix(folder: Path) -> Contender:
    described = tensor(BATCH) | {"data": None, "parameters": {"binary_data_size": BATCH.nbytes}}
    text = dumps({"inputs": [described], "parameters": {"binary_data_output": True}})
    length = {"Inference-Header-Content-Length": str(len(text))}
    calls = {
        "row": Call("/predict", dumps({"features": ONE_ROW[0].tolist()})),
        "probabilities": Call(
            "/predict_proba", dumps({"model": "svm", "features": ONE_ROW[0].tolist()})
        ),
        "batch": Call("/predict", dumps({"instances": BATCH.tolist()})),
        "binary": Call("/v2/models/softmax/infer", text + BATCH.tobytes(), length),
    }
    return separatrix_with(folder / "data", calls)


def separatrix_file(file: Path) -> Contender:
    calls = {"row": Call("/predict", dumps({"features": ONE_ROW[0].tolist()}))}
    whole = separatrix_with(file.with_name("unused"), calls)
    return replace(whole, name="One file", command=[*whole.command, "--model", str(file)])


def separatrix_with(data_dir: Path, calls: dict[str, Call]) -> Contender:
    port = _free_port()
    command = [*COMMAND, "serve", "--port", str(port)]
    settings = {"SEPARATRIX_ACCESS_LOG": "false", "SEPARATRIX_DATA_DIR": str(data_dir)}
    return Contender("Separatrix", data_dir.parent, port, command, settings, calls)


def mlserver(folder: Path, *, batching: bool) -> Contender:
    programs = _prepare(folder, "mlserver", *MLSERVER)
    models = {name: folder / f"{name}.joblib" for name in ("softmax", "svm")}
    one_row = {"inputs": [tensor(ONE_ROW)]}
    calls = {
        "row": Call("/v2/models/softmax/infer", dumps(one_row)),
        "probabilities": Call(
            "/v2/models/svm/infer", dumps(one_row | {"outputs": [{"name": "predict_proba"}]})
        ),
    }
    if not batching:
        calls["batch"] = Call("/v2/models/softmax/infer", dumps({"inputs": [tensor(BATCH)]}))
    return mlserver_with(models, calls, folder, programs, batching=batching)


def mlserver_with(
    models: dict[str, Path], calls: dict[str, Call], folder: Path, programs: Path, *, batching: bool
) -> Contender:
    """MLServer with these model files, each in the runtime that its suffix calls for."""
    port = _free_port()
    settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": _free_port()}
    settings |= {
        "parallel_workers": 0,
        "debug": False,
        "gzip_enabled": False,
        "metrics_endpoint": None,
    }
    (folder / "settings.json").write_bytes(dumps(settings))
    for name, file in models.items():
        model = {
            "name": name,
            "implementation": RUNTIMES[file.suffix],
            "parameters": {"uri": str(file)},
            **({"max_batch_size": 32, "max_batch_time": 0.002} if batching else {}),
        }
        (folder / name).mkdir()
        (folder / name / "model-settings.json").write_bytes(dumps(model))
    name = "MLServer, batching" if batching else "MLServer"
    return Contender(name, folder, port, [str(programs / "mlserver"), "start", "."], {}, calls)


def bentoml(folder: Path) -> Contender:
    programs, port = _prepare(folder, "bentoml", "bentoml==1.4.40", "scikit-learn"), _free_port()
    shutil.copy(HERE / "bento_service.py", folder / "service.py")
    one_row = dumps({"instances": ONE_ROW.tolist()})
    calls = {
        "row": Call("/predict", one_row),
        "probabilities": Call("/predict_proba", one_row),
        "batch": Call("/predict", dumps({"instances": BATCH.tolist()})),
    }
    command = [
        str(programs / "bentoml"),
        "serve",
        "service:Iris",
        "--host",
        "127.0.0.1",
        f"--port={port}",
    ]
    quiet = {"BENTOML_DO_NOT_TRACK": "True", "BENTOML_HOME": str(folder / "home")}
    return Contender("BentoML", folder, port, command, quiet, calls)


def install(name: str, *requirements: str) -> Path:
    """Install a peer in an environment of its own, and give the folder of its programs."""
    uv, environment = Path(sys.executable).with_name("uv"), ENVIRONMENTS / name
    subprocess.run(
        [uv, "venv", "-q", "--allow-existing", "-p", sys.executable, environment], check=True
    )
    pip = [uv, "pip", "install", "-q", "--no-config", "--compile-bytecode", "-p", environment]
    subprocess.run([*pip, *requirements], check=True)
    return environment / "bin"


def _prepare(folder: Path, name: str, *requirements: str) -> Path:
    """As `install`, and save the peer's Iris models in `folder`."""
    programs = install(name, *requirements)
    fit = [programs / "python", "-W", "ignore", HERE / "fit_models.py"]
    subprocess.run(fit, cwd=folder, check=True)
    return programs


def tensor(rows: np.ndarray) -> dict[str, object]:
    return {"name": "rows", "datatype": "FP64", "shape": rows.shape, "data": rows.ravel().tolist()}


def dumps(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
