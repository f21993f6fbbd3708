"""Receiving a request's body, within a limit."""

from starlette.requests import Request

from app.errors import TooLargeError
from app.settings import MB


async def read_body(request: Request, limit_mb: float) -> bytes:
    chunks, size = [], 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > limit_mb * MB:
            raise TooLargeError(f"the body is larger than {limit_mb:g} MB (SEPARATRIX_MAX_BODY_MB)")
        chunks.append(chunk)
    return b"".join(chunks)
