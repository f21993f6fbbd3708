"""A progress bar on standard error, where a person is watching."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_WIDTH = 30


@contextmanager
def progress_bar(shown: bool | None = None) -> Iterator[Callable[[str, float], None]]:
    """Yields a function of the phase and the fraction done. By default it shows only in a
    terminal or a notebook.
    """
    if shown is None:
        shown = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    started, line = time.monotonic(), ""

    def report(phase: str, fraction: float) -> None:
        nonlocal line
        if shown:
            bar, seconds = "#" * round(fraction * _WIDTH), time.monotonic() - started
            line = f"{phase:<11} [{bar:.<{_WIDTH}}] {fraction:4.0%} {seconds:4.0f} s"
            print(line, end="\r", file=sys.stderr, flush=True)

    try:
        yield report
    finally:
        if line:
            print(" " * len(line), end="\r", file=sys.stderr, flush=True)
