"""The last part of `quality`: one row through a tuned model, beside LightGBM behind MLServer."""

import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.measuring import print_heading, print_row
from benchmarks.peers import servers
from benchmarks.peers.servers import Call, Contender, dumps
from benchmarks.serving import running
from benchmarks.wrk import requests_per_second

CONNECTIONS = 32
# MLServer's LightGBM runtime takes only numbers, so its caller has to encode the categories.
# Its scikit-learn runtime does the same job as we do, with a pipeline.
FORMS = {"by name": "pipeline.joblib", "encoded": "booster.bst"}


@dataclass(frozen=True)
class Served:
    """A table whose models are trained. `folder` holds the peer's, and bears the table's name."""

    folder: Path
    row: dict[str, str]
    our_numbers: set[str]
    peer_categories: dict[str, list[str]]


def our_call(table: Served) -> Call:
    row = {
        name: float(cell) if name in table.our_numbers else cell for name, cell in table.row.items()
    }
    return Call("/predict_proba", dumps({"model": table.folder.name, "features": row}))


def peer_request(table: Served, form: str) -> dict[str, object]:
    categories = table.peer_categories
    numbers = {name: float(cell) for name, cell in table.row.items() if name not in categories}
    if form == "encoded":
        codes = [values.index(table.row[name]) for name, values in categories.items()]
        return {"inputs": [servers.tensor(np.array([[*codes, *numbers.values()]]))]}
    text = {"datatype": "BYTES", "parameters": {"content_type": "str"}}
    inputs = [
        {"name": name, "shape": [1], "data": [numbers.get(name, cell)]}
        | ({"datatype": "FP64"} if name in numbers else text)
        for name, cell in table.row.items()
    ]
    outputs = [{"name": "predict_proba"}]
    return {"inputs": inputs, "outputs": outputs, "parameters": {"content_type": "pd"}}


def mlserver(tables: list[Served], root: Path, programs: Path, *, batching: bool) -> Contender:
    models, calls = {}, {}
    for table in tables:
        for form, file in FORMS.items():
            model = f"{table.folder.name}-{Path(file).stem}"
            models[model] = table.folder / file
            body = dumps(peer_request(table, form))
            calls[f"{table.folder.name} {form}"] = Call(f"/v2/models/{model}/infer", body)
    folder = Path(tempfile.mkdtemp(dir=root))
    return servers.mlserver_with(models, calls, folder, programs, batching=batching)


def compare(
    tables: list[Served], data_dir: Path, programs: Path | None, rounds: int, seconds: int
) -> None:
    """Print requests a second. Without the peers' `programs`, ours alone."""
    ours = servers.separatrix_with(data_dir, {t.folder.name: our_call(t) for t in tables})
    setups = (False, True) if programs else ()
    peers = [mlserver(tables, data_dir.parent, programs, batching=each) for each in setups]
    rates: dict[tuple[str, str], list[float]] = defaultdict(list)
    for _ in range(rounds):
        for server in (ours, *peers):
            with running(server):
                for figure, call in server.calls.items():
                    url = f"http://127.0.0.1:{server.port}{call.path}"
                    rate = requests_per_second(url, call.body, call.headers, CONNECTIONS, seconds)
                    rates[server.name, figure].append(rate)

    forms = FORMS if peers else ()
    titles = [title for form in forms for title in (f"MLServer, {form}", "Ratio")]
    print_heading("One row's probabilities, requests/s", "Separatrix, by name", *titles)
    for name in ours.calls:
        our_rate, cells = median(rates[ours.name, name]), []
        for form in forms:
            best = max(median(rates[peer.name, f"{name} {form}"]) for peer in peers)
            cells += [f"{best:,.0f}", f"{our_rate / best:.2f}"]
        print_row(name, f"{our_rate:,.0f}", *cells)
