"""uvicorn's HTTP connection, with a time limit on receiving, and each reply as one packet.

This uses uvicorn's internals, which is why `pyproject.toml` gives uvicorn a highest version.
"""

import asyncio
import math
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from app.errors import Problem

# A request must arrive at least this fast, on average, or it could trickle in for ever.
MIN_BYTES_PER_SECOND = 1024
MAX_HEAD_BYTES = 1024 * 1024

if TYPE_CHECKING:
    _EitherProtocol = HttpToolsProtocol
else:
    _EitherProtocol = object


class _ReceiveTimeout(_EitherProtocol):
    """Ends a request that stops arriving. One that comes in a single packet needs no timer."""

    receive_seconds = math.inf
    _timer: asyncio.TimerHandle | None = None
    _timed: object = None
    _due = 0.0
    _head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # uvicorn starts this timer only after the first reply.
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        cycle = self.cycle
        if cycle is None or cycle.more_body or cycle.response_complete:
            self._expect_more(len(data))
        elif self._timer:
            self._stop_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def _expect_more(self, received: int) -> None:
        latest = self.loop.time() + self.receive_seconds
        if self._timer is None or self._timed is not self.scope:
            self._stop_timer()
            self._timed = self.scope
            self._due, self._timer = latest, self.loop.call_at(latest, self._check)
        self._due = min(latest, self._due + received / MIN_BYTES_PER_SECOND)
        is_head = self.cycle is None or self.cycle.scope is not self.scope
        self._head_bytes = self._head_bytes + received if is_head else 0
        if self._head_bytes > MAX_HEAD_BYTES:
            problem = Problem(error="the request's headers are over 1 MB", code="too_large")
            self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, problem)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._head_bytes = None, 0

    def _check(self) -> None:
        cycle, now = self.cycle, self.loop.time()
        is_open = cycle is not None and not cycle.response_complete
        if is_open and (self.flow.read_paused or cycle.waiting_for_100_continue):
            self._due = now + self.receive_seconds  # The caller is waiting for us.
        if now < self._due:
            self._timer = self.loop.call_at(self._due, self._check)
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
        # A reply's head and body would be two packets, and each costs as much as a prediction.
        super().connection_made(cast(asyncio.Transport, _CoalescingTransport(transport)))

    def data_received(self, data: bytes) -> None:
        if self.cycle is None and b"\r\nupgrade:" in data.partition(b"\r\n\r\n")[0].lower():
            self._hand_to_h11(data)
        else:
            super().data_received(data)

    def _hand_to_h11(self, data: bytes) -> None:
        """httptools drops the body of a request that offers HTTP/2, as Java's client does."""
        from uvicorn.protocols.http.h11_impl import H11Protocol

        self._stop_timer()
        self._unset_keepalive_if_required()
        self.connections.discard(self)
        limit = {"receive_seconds": self.receive_seconds}
        timed = type("H11Connection", (_ReceiveTimeout, H11Protocol), limit)
        slower = timed(self.config, self.server_state, self.app_state)
        self.transport.set_protocol(slower)
        slower.connection_made(self.transport)
        slower.data_received(data)


class _CoalescingTransport:
    """A transport that sends, as one, all that was written in a turn of the event loop."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._call_soon = asyncio.get_running_loop().call_soon
        self._held: list[bytes] = []
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if not self._held:
            self._call_soon(self._flush)
        self._held.append(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        held, self._held = self._held, []
        if held and not self.is_closing():
            self._transport.writelines(held)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
