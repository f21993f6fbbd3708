"""What the benchmarks share."""

import threading
from contextlib import suppress
from types import TracebackType
from typing import Self

import psutil


def resident_mb(pid: int) -> float:
    """Of a process and all its descendants."""
    root, total = psutil.Process(pid), 0
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 2**20


class PeakMemory:
    """The most that a process and its descendants held together, sampled during the block."""

    def __init__(self, pid: int, interval: float = 0.05) -> None:
        self.mb = 0.0
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._sample, args=(pid, interval))

    def _sample(self, pid: int, interval: float) -> None:
        with suppress(psutil.NoSuchProcess):
            while not self._done.wait(interval):
                self.mb = max(self.mb, resident_mb(pid))

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self._done.set()
        self._thread.join()


def print_row(*cells: object) -> None:
    """One row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells: object) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
