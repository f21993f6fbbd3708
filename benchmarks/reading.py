"""Reading a CSV into columns, beside `pandas.read_csv`. Each reading has a process of its own."""

import gzip
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measuring import PeakMemory, print_heading, print_row
from benchmarks.upload import write_table

OURS = """
import pyarrow.compute, pyarrow.csv
from separatrix.models.tables.read import read_table

def read(path):
    return [c.numbers() if c.kind == "number" else c.text() for c in read_table(path).columns]
"""
PEER = """
import pandas

def read(path):
    return pandas.read_csv(path, **{options!r})
"""
TIMED = """
import pathlib, sys, time

started = time.process_time()
read(pathlib.Path(sys.argv[1]))
print(time.process_time() - started)
"""


def mixed_lines(rows: int) -> Iterator[str]:
    rng = np.random.default_rng(0)
    towns = ["Leeds", "Zürich", '"Paris, TX"', '"The ""Old"" Port"', "Graz", ""]
    yield "id,age,income,score,visits,town,plan,active,joined,label\n"
    for row, (a, b, c, d) in enumerate(rng.integers(10**7, size=(rows, 4)).tolist()):
        age = "NA" if a % 19 == 0 else 18 + a % 70
        income = "" if b % 11 == 0 else b / 100
        yield (
            f"C{row:07},{age},{income},{c / 10**7},{d % 500},{towns[a % 6]},plan {b % 40},"
            f"{c % 3 == 0},20{10 + d % 15}-0{1 + a % 9}-{10 + b % 19},{'abc'[d % 3]}\n"
        )


def files(path: Path) -> Iterator[tuple[str, dict[str, object]]]:
    """Writes each file in turn, and gives its name and the options that pandas needs for it."""
    write_table(path, 300_000)
    numeric = path.read_text()
    yield "300,000 x 21 long decimals", {}
    path.write_text(numeric.replace(",", ";").replace(".", ","))
    yield "with decimal commas", {"sep": ";", "decimal": ","}
    lines = list(mixed_lines(600_000))
    mixed = "".join(lines)
    path.write_text(mixed, "utf-8")
    yield "600,000 x 10 mixed", {}
    path.write_bytes(gzip.compress(mixed.encode(), 1))
    yield "gzipped", {"compression": "gzip"}
    spaced = (line.replace(",", ", ") + "\n" * (n % 50 == 49) for n, line in enumerate(lines))
    path.write_text(f"Customers\n\n{''.join(spaced)}Total,,1,,,,,,,\n", "cp1252", newline="\r\n")
    untidy = {"skiprows": 2, "skipinitialspace": True, "encoding": "cp1252"}
    yield "with a title, a total, blank lines, spaces, CRLF and cp1252", untidy
    write_table(path, 1_000_000)
    yield "1,000,000 x 21 long decimals", {}


def measure(reader: str, path: Path) -> tuple[float, float]:
    """Processor seconds, not counting imports, and peak memory."""
    process = subprocess.Popen([sys.executable, "-c", reader + TIMED, path], stdout=subprocess.PIPE)
    with PeakMemory(process.pid) as peak:
        output, _ = process.communicate()
    return float(output), peak.mb


def main() -> None:
    print_heading("File", "Size", "Ours", "Peak", "pandas", "Its peak", "Time, ours / pandas")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, options in files(path):
            seconds, mb = measure(OURS, path)
            peer_seconds, peer_mb = measure(PEER.format(options=options), path)
            print_row(
                name,
                f"{path.stat().st_size / 1e6:.0f} MB",
                f"{seconds:.2f} s",
                f"{mb:.0f} MB",
                f"{peer_seconds:.2f} s",
                f"{peer_mb:.0f} MB",
                f"{seconds / peer_seconds:.2f}",
            )


if __name__ == "__main__":
    main()
