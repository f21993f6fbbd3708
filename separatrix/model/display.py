"""What a person is shown while a call runs: a progress bar, and our warnings as Python's."""

import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from separatrix.models.errors import SeparatrixWarning
from separatrix.models.messages import Notice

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


def warn(notices: Iterable[Notice]) -> None:
    """Each points at the line that called into this package."""
    for notice in notices:
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_globals.get("__name__", "").startswith("separatrix."):
            frame, level = frame.f_back, level + 1
        warnings.warn(SeparatrixWarning(notice), stacklevel=level)
