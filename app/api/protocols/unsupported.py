"""The calls of stock clients that have no counterpart here. Each is refused by its name."""

from collections.abc import Awaitable, Callable

from fastapi import APIRouter

from separatrix.app.errors import NotFoundError

router = APIRouter(include_in_schema=False)

NO_STATISTICS = "Triton's statistics extension is not supported; read /metrics"
NO_SHARED_MEMORY = "Triton's shared memory extension is not supported; send tensors in the body"

_PATHS_OF_REFUSAL = {
    NO_STATISTICS: ["/v2/models/{model:path}/stats"],
    NO_SHARED_MEMORY: ["/v2/systemsharedmemory/{call:path}", "/v2/cudasharedmemory/{call:path}"],
    "Triton's load and unload are not supported; a version is loaded when it is asked for": [
        "/v2/repository/models/{call:path}"
    ],
    "Triton's trace extension is not supported; the log gives each request's time": [
        "/v2/trace/setting",
        "/v2/models/{name}/trace/setting",
    ],
    "Triton's logging extension is not supported; see SEPARATRIX_ACCESS_LOG": ["/v2/logging"],
    "KServe's :explain is not supported; POST /predict?explain=3 gives reasons": [
        "/v1/models/{model:path}:explain"
    ],
    "TensorFlow Serving's :classify and :regress are not supported; use :predict": [
        "/v1/models/{model:path}:classify",
        "/v1/models/{model:path}:regress",
    ],
    "TensorFlow Serving's version labels are not supported; use /versions/N, or no version for "
    "the live one": ["/v1/models/{name}/labels/{call:path}"],
}


def _refusing(message: str) -> Callable[[], Awaitable[None]]:
    async def refuse() -> None:
        raise NotFoundError(message)

    return refuse


for _message, _paths in _PATHS_OF_REFUSAL.items():
    for _path in _paths:
        router.add_api_route(_path, _refusing(_message), methods=["GET", "POST"])
