"""Load from wrk, pinned to a core that the server does not use."""

import re
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

SERVER_CORE, LOAD_CORE = "0", "1"


def requests_per_second(
    url: str, body: bytes, headers: Mapping[str, str], connections: int, seconds: int
) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "body").write_bytes(body)
        script = Path(folder, "post.lua")
        script.write_text('wrk.method = "POST"\nwrk.body = io.open("body", "rb"):read("*a")\n')
        command = ["taskset", "-c", LOAD_CORE, "wrk", "-t1", f"-c{connections}", f"-d{seconds}s"]
        command += [f"-H{name}: {value}" for name, value in headers.items()]
        output = subprocess.check_output([*command, "-s", script, url], cwd=folder, text=True)
    rate = re.search(r"Requests/sec:\s+([\d.]+)", output)
    if rate is None or "Non-2xx" in output or "Socket errors" in output:
        raise RuntimeError(f"requests to {url} failed:\n{output}")
    return float(rate[1])
