"""Sending the replies of one turn of the event loop together, each as one packet.

A packet costs as much as a prediction, and the code that runs just after one is slow too, since the
kernel has filled the processor's caches.
"""

import asyncio
from typing import Any

_MAX_HELD_BYTES = 64 * 1024

_unsent: list["HoldingTransport"] = []


class HoldingTransport:
    """A transport that holds small writes back until the next turn of the event loop."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self.transport = transport
        self.is_closing = transport.is_closing
        self._held = b""

    def write(self, data: bytes) -> None:
        if len(self._held) + len(data) > _MAX_HELD_BYTES:
            self.flush()
            self.transport.write(data)
            return
        if not self._held:
            if not _unsent:
                asyncio.get_running_loop().call_soon(_flush_all)
            _unsent.append(self)
        self._held += data

    def flush(self) -> None:
        held, self._held = self._held, b""
        if held and not self.is_closing():
            self.transport.write(held)

    def close(self) -> None:
        self.flush()
        self.transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.transport, name)


def _flush_all() -> None:
    transports, _unsent[:] = _unsent[:], ()
    for transport in transports:
        transport.flush()
