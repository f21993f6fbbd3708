"""Logs as readable lines or as JSON. Each carries its request's ID, and none a feature value."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime

from separatrix.app.settings import Settings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class _Readable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        request = f" [{current}]" if (current := request_id.get()) else ""
        return f"{self.formatTime(record)} {record.levelname}{request} {super().format(record)}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname,
            "message": super().format(record),
            "request_id": request_id.get(),
        }
        return json.dumps({key: value for key, value in entry.items() if value is not None})


class _OncePerMinute(logging.Filter):
    """Drops repeats, since during an outage every poll logs the same warning."""

    def __init__(self) -> None:
        self._minute = 0
        self._said: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING or record.exc_info:
            return True
        if (minute := int(record.created // 60)) != self._minute:
            self._minute, self._said = minute, set()
        new = record.getMessage() not in self._said
        self._said.add(record.getMessage())
        return new


def configure_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if settings.log_format == "json" else _Readable())
    handler.addFilter(_OncePerMinute())
    # uvicorn's own access log shows the query, which may hold feature values.
    for name in ("separatrix", "uvicorn", "uvicorn.access"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [] if name == "uvicorn.access" else [handler], False
        logger.setLevel(logging.INFO)
