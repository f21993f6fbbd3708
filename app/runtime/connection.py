"""uvicorn's HTTP connection, sending each reply as one packet and tolerating HTTP/2 offers."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class Connection(HttpToolsProtocol):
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

        self.connections.discard(self)
        slower = H11Protocol(self.config, self.server_state, self.app_state)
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
