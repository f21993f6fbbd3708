"""uvicorn's HTTP connection, with a time limit on receiving, and writes that go through `outbox`.

This uses uvicorn's internals, which is why `pyproject.toml` gives uvicorn a highest version.
"""

import asyncio
import math
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from separatrix.app.errors import Problem
from separatrix.app.server.outbox import HoldingTransport

# A request must arrive at least this fast, on average, or it could trickle in for ever.
MIN_BYTES_PER_SECOND = 1024
MAX_HEAD_BYTES = 1024 * 1024

if TYPE_CHECKING:
    _EitherProtocol = HttpToolsProtocol
else:
    _EitherProtocol = object


class _ReceiveTimeout(_EitherProtocol):
    """Ends a request that stops arriving, and a connection that is idle.

    Its one timer is moved only when it fires, since setting one for each request is slow.
    """

    receive_seconds = math.inf
    _due = math.inf
    _receiving: object = None
    _head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._become_idle()
        self._check()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        cycle = self.cycle
        if cycle is None or cycle.more_body or cycle.response_complete:
            self._expect_more(len(data))
        else:
            self._due = math.inf

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _become_idle(self) -> None:
        self._due, self._head_bytes = self.loop.time() + self.timeout_keep_alive, 0
        self._receiving = False

    def _expect_more(self, received: int) -> None:
        latest = self.loop.time() + self.receive_seconds
        if self._receiving is not self.scope:
            self._receiving, self._due, self._head_bytes = self.scope, latest, 0
        self._due = min(latest, self._due + received / MIN_BYTES_PER_SECOND)
        is_head = self.cycle is None or self.cycle.scope is not self.scope
        self._head_bytes = self._head_bytes + received if is_head else 0
        if self._head_bytes > MAX_HEAD_BYTES:
            problem = Problem(error="the request's headers are over 1 MB", code="too_large")
            self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, problem)

    def _check(self) -> None:
        cycle, now = self.cycle, self.loop.time()
        is_open = cycle is not None and not cycle.response_complete
        if is_open and (
            self.flow.read_paused or cycle.waiting_for_100_continue or not cycle.more_body
        ):
            self._due = max(self._due, now + self.receive_seconds)  # The caller is waiting for us.
        if now < self._due:
            wait = min(self._due - now, self.receive_seconds, self.timeout_keep_alive)
            self._timer = self.loop.call_later(wait, self._check)
        elif self._head_bytes or (is_open and not cycle.response_started):
            message = (
                f"the request stopped arriving for {self.receive_seconds:g} seconds "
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


class Connection(_ReceiveTimeout, HttpToolsProtocol):
    def __init__(self, receive_seconds: float, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.receive_seconds = receive_seconds

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._holding = HoldingTransport(transport)
        super().connection_made(cast(asyncio.Transport, self._holding))

    def eof_received(self) -> None:
        # The event loop now closes the real transport, but the caller may still be reading.
        self._holding.flush()

    def on_response_complete(self) -> None:
        self._become_idle()
        if self.pipeline or self.flow.read_paused:
            super().on_response_complete()

    def data_received(self, data: bytes) -> None:
        if self.cycle is None and b"\r\nupgrade:" in data.partition(b"\r\n\r\n")[0].lower():
            self._hand_to_h11(data)
        else:
            super().data_received(data)

    def _expect_more(self, received: int) -> None:
        cycle = self.cycle
        if cycle is not None and cycle.response_complete and cycle.scope is self.scope:
            self._become_idle()  # This is the rest of a body that was refused early.
        else:
            super()._expect_more(received)

    def _hand_to_h11(self, data: bytes) -> None:
        """httptools drops the body of a request that offers HTTP/2, as Java's client does."""
        from uvicorn.protocols.http.h11_impl import H11Protocol

        self._timer.cancel()
        self.connections.discard(self)
        limit = {"receive_seconds": self.receive_seconds}
        timed = type("H11Connection", (_ReceiveTimeout, H11Protocol), limit)
        slower = timed(self.config, self.server_state, self.app_state)
        self.transport.set_protocol(slower)
        slower.connection_made(self._holding.transport)
        slower.data_received(data)
