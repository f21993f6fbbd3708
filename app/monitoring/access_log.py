"""A log line for each request, in the formats of `logs.py`. It has no query, and so no features.

The `logging` module takes as long over a line as we do over a prediction, so lines are gathered
and written together.
"""

import asyncio
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from urllib.parse import quote

from separatrix.app.settings import Settings

WRITE_SECONDS = 0.02
# Several workers may share one pipe, which keeps a write whole only up to this size.
_ATOMIC_BYTES = 4096


class AccessLog:
    def __init__(self, settings: Settings) -> None:
        self._as_json = settings.log_format == "json"
        self._lines: list[str] = []

    def add(
        self,
        request_id: str,
        method: str,
        path: str,
        status: int,
        seconds: float,
        served: tuple[str, int] | None,
    ) -> None:
        """No value needs escaping: the path is percent-encoded, and the others were validated."""
        if not self._lines:
            asyncio.get_running_loop().call_later(WRITE_SECONDS, self.write)
        second, micros = divmod(time.time_ns() // 1000, 10**6)
        path, ms = _encoded(path[:200]), seconds * 1000
        message = f"{method} {path} {status} {ms:.1f} ms"
        if self._as_json:
            model = f', "model": "{served[0]}", "version": {served[1]}' if served else ""
            line = (
                f'{{"time": "{_utc(second)}.{micros:06}+00:00", "level": "INFO", '
                f'"message": "{message}", "request_id": "{request_id}", "method": "{method}", '
                f'"path": "{path}", "status": {status}, "ms": {ms:.3f}{model}}}\n'
            )
        else:
            line = f"{_local(second)},{micros // 1000:03} INFO [{request_id}] {message}\n"
        self._lines.append(line)

    def write(self) -> None:
        lines, self._lines = self._lines, []
        step = max(1, _ATOMIC_BYTES // max(map(len, lines), default=1))
        with suppress(OSError):  # A full disk or a closed pipe must not stop the service.
            for first in range(0, len(lines), step):
                sys.stderr.write("".join(lines[first : first + step]))
                sys.stderr.flush()


@lru_cache(maxsize=256)
def _encoded(path: str) -> str:
    return quote(path, safe="/:", errors="replace")


@lru_cache(maxsize=1)
def _local(second: int) -> str:
    return f"{datetime.fromtimestamp(second):%Y-%m-%d %H:%M:%S}"


@lru_cache(maxsize=1)
def _utc(second: int) -> str:
    return f"{datetime.fromtimestamp(second, UTC):%Y-%m-%dT%H:%M:%S}"
