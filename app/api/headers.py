"""Reading one header."""

from starlette.requests import Request


def header(request: Request, name: bytes) -> str:
    """Cheaper than `request.headers`, which tells on a route that answers in 100 microseconds."""
    for key, value in request.scope["headers"]:
        if key == name:
            return str(value, "latin-1")
    return ""
