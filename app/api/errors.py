"""From any failure to a reply in the one error shape."""

import re
from collections.abc import Mapping

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from separatrix.app.api.context import route_path
from separatrix.app.errors import Problem
from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import ErrorCode
from separatrix.models.wording import describe_invalid, quoted

STATUS_OF_CODE = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "too_large": 413,
    "invalid_input": 422,
    "training_failed": 422,
    "busy": 429,
    "internal_error": 500,
    "damaged": 503,
    "unavailable": 503,
    "storage_full": 507,
}
_PROTOCOL_PATHS = ("/v1/", "/v2/", "/invocations")
_V2_READINESS = re.compile(r"/v2/(health|models/.+)/ready")
_HEADERS_OF_CODE = {
    "unauthorized": {"WWW-Authenticate": "Bearer"},
    "busy": {"Retry-After": "5"},
    "unavailable": {"Retry-After": "5"},
}


def problem_response(
    request: Request,
    problem: Problem,
    status: int | None = None,
    headers: Mapping[str, str] | None = None,
) -> Response:
    request.scope["error_code"] = problem.code
    status = status or STATUS_OF_CODE[problem.code]
    if status == 422 and route_path(request).startswith(_PROTOCOL_PATHS):
        status = 400
    if status == 503 and _V2_READINESS.fullmatch(route_path(request)):
        status = 400  # The Open Inference Protocol says "not ready" with a 4xx.
    headers = {**_HEADERS_OF_CODE.get(problem.code, {}), **(headers or {})}
    return Response(problem.model_dump_json(), status, headers, "application/json")


async def error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _routing_error(request, error)
    if isinstance(error, RequestValidationError):
        entries = [entry | {"loc": entry["loc"][1:]} for entry in error.errors()]
        error = InvalidInputError.of([describe_invalid(entry) for entry in entries])
    return problem_response(request, Problem.of(error))


def _routing_error(request: Request, error: HTTPException) -> Response:
    path, message = quoted(request.scope["path"]), error.detail
    code: ErrorCode = "invalid_input"
    if error.status_code == 404:
        code = "not_found"
        message = f"there is no route {path}; /docs lists them"
    elif error.status_code == 405 and error.headers:
        code = "method_not_allowed"
        message = f"{path} does not take {request.method}; use {error.headers['Allow']}"
    problem = Problem(error=message, code=code)
    return problem_response(request, problem, error.status_code, error.headers)
