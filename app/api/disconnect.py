"""Ending a request's work when nobody waits for it any more."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request

from separatrix.app.api.context import service_of

T = TypeVar("T")


async def while_caller_waits(request: Request, work: Awaitable[T]) -> T:
    """The result of `work`, which is cancelled if the caller leaves. Receive the body first."""
    result, left = asyncio.ensure_future(work), asyncio.ensure_future(_disconnect(request))
    try:
        await asyncio.wait((result, left), return_when=asyncio.FIRST_COMPLETED)
        if not result.done():
            raise ClientDisconnect
        return result.result()
    finally:
        result.cancel()
        left.cancel()


async def in_helper(request: Request, work: Callable[[], T]) -> T:
    """For a request that counts as heavy though its body is small."""
    helpers = service_of(request).helpers
    with helpers.admission():
        return await while_caller_waits(request, helpers.run(work))


async def _disconnect(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
