"""Telling how far a long piece of work has come."""

import math
import time
from collections.abc import Callable

Progress = Callable[[float], None]
"""Told the estimated fraction done, several times a second. It may raise to abandon the work."""


def no_progress(fraction: float) -> None:
    """The `Progress` of a caller who is not watching."""


Report = Callable[[str, float], None]
"""Told the current phase, and the fraction of the whole work that is done. It may raise."""

REPORT_SECONDS = 0.1


def portion(progress: Progress, start: float, end: float) -> Progress:
    """The `Progress` of a step that takes the whole from `start` to `end`."""
    return lambda fraction: progress(start + (end - start) * fraction)


class Phases:
    """Reports phases in turn as one fraction, at a steady pace and never backwards."""

    def __init__(self, report: Report, costs: dict[str, float]) -> None:
        self._report, self._costs = report, costs
        self._begun = self._fraction = 0.0
        self._due = -math.inf

    def begin(self, phase: str) -> Progress:
        def progress(fraction: float) -> None:
            self._fraction = min(1.0, max(self._fraction, fraction))
            if (now := time.monotonic()) >= self._due:
                self._due = now + REPORT_SECONDS
                self._report(phase, self._fraction)

        start = self._begun
        self._begun += self._costs[phase] / sum(self._costs.values())
        self._due = -math.inf
        progress(start)
        return portion(progress, start, self._begun)
