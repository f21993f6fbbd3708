"""uvicorn's HTTP connection, with time limits, joined writes, and two cases that it gets wrong.

This is the one file that uses uvicorn's internals, for which `pyproject.toml` limits its version.
"""

import asyncio
import math
import socket
from http import HTTPStatus
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from separatrix.app.errors import Problem

# A request must arrive at least this fast, on average, or it could trickle in for ever.
MIN_BYTES_PER_SECOND = 1024
MAX_HEAD_BYTES = 1024 * 1024
PROBE_SECONDS = 0.5
_MAX_HELD_BYTES = 64 * 1024


class Connection(HttpToolsProtocol):
    _due = math.inf
    _receiving: object = None
    _head_bytes = 0

    def __init__(self, receive_seconds: float, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._receive_seconds = receive_seconds

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._outbox = _Outbox(transport)
        super().connection_made(cast(asyncio.Transport, self._outbox))
        self._become_idle()
        self._check_time()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        try:
            self._parse(data)
        except httptools.HttpParserError:
            self.send_400_response("Invalid HTTP request received.")
        cycle = self.cycle
        if cycle is not None and cycle.response_complete and cycle.scope is self.scope:
            self._become_idle()  # This is the rest of a body that was refused early.
        elif cycle is None or cycle.more_body or cycle.response_complete:
            self._expect_more(len(data))
        else:
            self._due = math.inf

    def on_response_complete(self) -> None:
        self._become_idle()
        if self.pipeline or self.flow.read_paused:
            super().on_response_complete()

    # An offer to upgrade, as Java's client makes of HTTP/2.

    def _parse(self, data: bytes | memoryview) -> None:
        """httptools skips the body after an offer, so the request is parsed again without it."""
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as offer:
                data = memoryview(data)[offer.args[0] :]
            if not self._should_upgrade():
                return
            version = self.parser.get_http_version().encode()
            start = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)
            fields = [b"%s: %s" % field for field in self.headers if field[0] != b"upgrade"]
            self.parser = httptools.HttpRequestParser(self)
            self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn does.
            self.parser.feed_data(b"\r\n".join([start, *fields, b"\r\n"]))

    def _should_upgrade(self) -> bool:
        """Keeps uvicorn from starting the request that `_parse` will parse again."""
        is_tunnel = self.parser.get_method() == b"CONNECT"
        return not is_tunnel and any(name == b"upgrade" for name, _ in self.headers)

    # A caller that has finished sending, and may or may not still be reading.

    def eof_received(self) -> bool:  # type: ignore[override]
        cycle = self.cycle
        if cycle is None or cycle.response_complete or (cycle.more_body and not self.pipeline):
            self.transport.close()
        else:
            cycle.keep_alive = False
            self.loop.call_later(PROBE_SECONDS, self._probe)
        return True

    def _probe(self) -> None:
        """Only sending tells the two apart: a caller that has left resets the connection."""
        if self.transport.is_closing():
            return
        if not (self.pipeline or self.cycle.response_started):
            self._outbox.send_first_byte()
        if self.transport.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            self.transport.abort()
        else:
            self.loop.call_later(PROBE_SECONDS / 5, self._probe)

    # Time limits. Their one timer is moved only when it fires, since setting a timer is slow.

    def _become_idle(self) -> None:
        self._due, self._head_bytes = self.loop.time() + self.timeout_keep_alive, 0
        self._receiving = False

    def _expect_more(self, received: int) -> None:
        latest = self.loop.time() + self._receive_seconds
        if self._receiving is not self.scope:
            self._receiving, self._due, self._head_bytes = self.scope, latest, 0
        self._due = min(latest, self._due + received / MIN_BYTES_PER_SECOND)
        is_head = self.cycle is None or self.cycle.scope is not self.scope
        self._head_bytes = self._head_bytes + received if is_head else 0
        if self._head_bytes > MAX_HEAD_BYTES:
            problem = Problem(error="the request's headers are over 1 MB", code="too_large")
            self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, problem)

    def _check_time(self) -> None:
        cycle, now = self.cycle, self.loop.time()
        is_open = cycle is not None and not cycle.response_complete
        if is_open and (
            self.flow.read_paused or cycle.waiting_for_100_continue or not cycle.more_body
        ):
            self._due = max(self._due, now + self._receive_seconds)  # The caller waits for us.
        if now < self._due:
            wait = min(self._due - now, self._receive_seconds, self.timeout_keep_alive)
            self._timer = self.loop.call_later(wait, self._check_time)
        elif self._head_bytes or (is_open and not cycle.response_started):
            message = (
                f"the request stopped arriving for {self._receive_seconds:g} seconds "
                "(SEPARATRIX_RECEIVE_SECONDS), or came slower than 1 KB a second"
            )
            self._refuse(HTTPStatus.REQUEST_TIMEOUT, Problem(error=message, code="request_timeout"))
        else:
            self.transport.close()

    def _refuse(self, status: HTTPStatus, problem: Problem) -> None:
        body = problem.model_dump_json()
        self.transport.write(
            f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: application/json\r\n"
            f"content-length: {len(body)}\r\nconnection: close\r\n\r\n{body}".encode()
        )
        self.transport.close()


_unsent: list["_Outbox"] = []


class _Outbox:
    """A transport that holds small writes back until the next turn of the event loop.

    A reply's head and body then go as one packet, which costs about as much as a prediction.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self.is_closing = transport.is_closing
        self._held = b""
        self._is_ahead = False

    def write(self, data: bytes) -> None:
        if self._is_ahead:
            data, self._is_ahead = data[1:], False
        if len(self._held) + len(data) > _MAX_HELD_BYTES:
            self.flush()
            self._transport.write(data)
            return
        if not self._held:
            if not _unsent:
                asyncio.get_running_loop().call_soon(_flush_all)
            _unsent.append(self)
        self._held += data

    def send_first_byte(self) -> None:
        """Send the H of "HTTP/1.1" ahead of the reply, which `write` then leaves out."""
        if not self._is_ahead:
            self.write(b"H")
            self._is_ahead = True

    def flush(self) -> None:
        held, self._held = self._held, b""
        if held and not self.is_closing():
            self._transport.write(held)

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


def _flush_all() -> None:
    outboxes, _unsent[:] = _unsent[:], ()
    for outbox in outboxes:
        outbox.flush()
