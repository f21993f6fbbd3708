"""Runs rivals in turn, and keeps each one's median time and peak memory."""

import ctypes
import gc
import re
import statistics
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

MAX_RUNS = 7
# A side runs again until it has used this many seconds, so a slow one runs once.
ENOUGH_SECONDS = 2.0
IDLE_SECONDS = 0.02


@dataclass
class Timing:
    result: Any = None
    times: list[float] = field(default_factory=list)
    mb: float | None = None
    """The most resident memory that the first run added, in workers too. Known on Linux only."""

    @property
    def seconds(self) -> float:
        return statistics.median(self.times)

    def cells(self) -> tuple[str, str]:
        memory = "unknown" if self.mb is None else f"{self.mb:,.0f} MB"
        return f"{self.seconds:.3g} s ({len(self.times)})", memory


def race(*sides: Callable[[], Any]) -> list[Timing]:
    timings = [Timing() for _ in sides]
    for _ in range(MAX_RUNS):
        for side, timing in zip(sides, timings, strict=True):
            if not timing.times:
                _first_run(side, timing)
            elif sum(timing.times) < ENOUGH_SECONDS:
                _wait_for_idle_threads()
                timing.times.append(timed(side)[1])
    return timings


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def _first_run(side: Callable[[], Any], timing: Timing) -> None:
    before = _reset_peaks()
    _wait_for_idle_threads()
    timing.result, seconds = timed(side)
    timing.times.append(seconds)
    if before:
        timing.mb = sum(peak - before.get(pid, 0) for pid, peak in _peaks_mb().items())


def _wait_for_idle_threads() -> None:
    """BLAS and OpenMP threads spin after their work, and would take a core from the next side."""
    for _ in range(50):
        used = time.process_time()
        time.sleep(IDLE_SECONDS)
        if time.process_time() - used < IDLE_SECONDS / 10:
            return


def _reset_peaks() -> dict[int, float]:
    """The kernel's own mark misses no spike, and needs no sampling thread to compete for a core."""
    gc.collect()
    with suppress(OSError, AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)  # Or a run would reuse, unseen, what the last one freed.
        for pid in _peaks_mb():
            Path(f"/proc/{pid}/clear_refs").write_text("5")
        return _peaks_mb()
    return {}


def _peaks_mb() -> dict[int, float]:
    peaks, process = {}, psutil.Process()
    for each in process, *process.children():
        with suppress(OSError, TypeError):  # An idle worker may have just ended.
            status = Path(f"/proc/{each.pid}/status").read_text()
            peaks[each.pid] = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024
    return peaks
