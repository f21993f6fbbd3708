"""Reporting how much of a long computation is done."""

import math
import time
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Self

REPORT_SECONDS = 0.1

ProgressCallback = Callable[[float], None]
"""What the public functions accept: a `Progress`, or a plain function of the fraction done."""


def no_progress(fraction: float) -> None:
    """The callback of a caller who wants no reports."""


@dataclass
class _Total:
    """The state that a `Progress` shares with its parts."""

    fraction: float = 0.0
    phase: str = ""
    due: float = -math.inf


class Progress:
    """Call it with the fraction of your own step that is done, and give sub-steps a `part`.

    Args:
        report: Receives the phase and the fraction of the whole, which never decreases. It may
            raise to cancel the work.
        throttle: Report only every `REPORT_SECONDS`, at each new phase, and on completion.
    """

    def __init__(
        self, report: Callable[[str, float], object] = lambda *_: None, *, throttle: bool = True
    ) -> None:
        self._report, self._interval = report, REPORT_SECONDS if throttle else 0.0
        self._total, self._phase, self._start, self._end = _Total(), "", 0.0, 1.0

    @classmethod
    def of(cls, callback: ProgressCallback, *, throttle: bool = True) -> "Progress":
        """Wrap a plain function of the fraction. A `Progress` is returned as it is."""
        if isinstance(callback, Progress):
            return callback
        return cls(lambda _, fraction: callback(fraction), throttle=throttle)

    def __call__(self, fraction: float = 0.0) -> None:
        """Without a fraction, this only gives the caller a chance to cancel."""
        total, now, reached = self._total, time.monotonic(), self._overall(min(fraction, 1.0))
        urgent = self._phase != total.phase or reached >= 1 > total.fraction
        total.fraction = max(total.fraction, reached)
        if urgent or now >= total.due:
            total.phase, total.due = self._phase, now + self._interval
            self._report(self._phase, total.fraction)

    def part(self, start: float, end: float, phase: str | None = None) -> Self:
        """The progress of a sub-step that takes this one from `start` to `end`."""
        part = copy(self)
        part._start, part._end = self._overall(start), self._overall(end)
        part._phase = phase or self._phase
        return part

    def step(self, index: int, count: int) -> Self:
        """The progress of one of `count` equal sub-steps."""
        return self.part(index / count, (index + 1) / count)

    def phases(self, costs: Mapping[str, float]) -> dict[str, Self]:
        """A part for each named phase, in proportion to its cost."""
        ends = list(accumulate(costs.values(), initial=0.0))
        return {
            phase: self.part(start / ends[-1], end / ends[-1], phase)
            for phase, (start, end) in zip(costs, pairwise(ends), strict=True)
        }

    def _overall(self, fraction: float) -> float:
        return self._start * (1 - fraction) + self._end * fraction
