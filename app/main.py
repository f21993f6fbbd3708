"""The ASGI application: `uvicorn app.main:app`."""

import signal
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial
from types import FrameType

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from app import __version__
from app.api import datasets, evaluate, health, models, pages, predict, releases, train
from app.api.errors import error_response
from app.api.gateway import Gateway
from app.api.openapi import build_schema
from app.logs import configure_logging
from app.service import Service
from app.settings import Settings, load_settings


def create_app(settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[dict[str, Service]]:
        configure_logging(settings)
        service = Service(settings)
        _notice_stop_signals(service)
        async with service.running():
            yield {"service": service}

    app = FastAPI(
        title="Separatrix",
        version=__version__,
        description="A table in, a classifier behind an API out.",
        root_path=settings.root_path,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        exception_handlers={HTTPException: error_response, RequestValidationError: error_response},
        generate_unique_id_function=lambda route: route.name,
    )
    for routes in (predict, train, models, evaluate, releases, datasets, health, pages):
        app.include_router(routes.router)
    shortcuts = {
        "/predict": predict.predict_classes,
        "/predict_proba": predict.predict_probabilities,
    }
    app.add_middleware(Gateway, settings=settings, shortcuts=shortcuts)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["*"],
        )
    app.openapi = cache(partial(build_schema, app))  # type: ignore[method-assign]
    return app


def _notice_stop_signals(service: Service) -> None:
    """The server drains requests before it tells us to stop, so long waits must learn sooner."""
    if threading.current_thread() is not threading.main_thread():
        return
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def handle(number: int, frame: FrameType | None) -> None:
        service.stopping = True
        if callable(servers_own := handlers[signal.Signals(number)]):
            servers_own(number, frame)

    for number, handler in handlers.items():
        if callable(handler):
            signal.signal(number, handle)


app = create_app(load_settings())
