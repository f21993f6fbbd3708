"""The ASGI application: `uvicorn app.main:app`."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import APIRouter, Depends, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.errors import ServerErrorMiddleware
from starlette.types import ASGIApp

from separatrix.app.api.errors import error_response
from separatrix.app.api.middleware import Gateway, PredictRouter
from separatrix.app.api.openapi import build_schema
from separatrix.app.api.protocols import kserve_v1, mlflow, open_inference, triton, unsupported
from separatrix.app.api.routes import health, metrics, pages, predict
from separatrix.app.api.strict import refuse_unread_options
from separatrix.app.inference.model_file import catalog_of
from separatrix.app.monitoring.exchange import Exchange
from separatrix.app.monitoring.logs import configure_logging
from separatrix.app.monitoring.metrics import ServiceMetrics
from separatrix.app.scoring import ScoringService
from separatrix.app.server.signals import notice_stop_signals, stop_with_supervisor
from separatrix.app.settings import Settings, load_settings
from separatrix.models.errors import SeparatrixError
from separatrix.version import __version__

_PROTOCOLS = (open_inference, kserve_v1, mlflow, triton, unsupported)


class Application(FastAPI):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.exchange = Exchange()
        configure_logging(settings)
        super().__init__(
            title="Separatrix",
            version=__version__,
            description="A table in, a classifier behind an API out.",
            root_path=settings.root_path,
            lifespan=_lifespan,
            openapi_url=None,
            telemetry={"tracing": False, "metrics": False, "logs": False},
            exception_handlers={
                HTTPException: error_response,
                SeparatrixError: error_response,
                RequestValidationError: error_response,
            },
            generate_unique_id_function=lambda route: route.name,
        )
        managing = [] if settings.model else _managing_routers()
        for router in (predict.router, *managing, metrics.router, health.router, pages.router):
            self.include_router(router, dependencies=[Depends(refuse_unread_options)])
        for module in _PROTOCOLS:
            self.include_router(module.router)

    def build_middleware_stack(self) -> ASGIApp:
        """From the outside in: the gateway, added middleware, the predict routes, and FastAPI."""
        added, self.user_middleware = self.user_middleware, []
        app = super().build_middleware_stack()
        self.user_middleware = added
        if isinstance(app, ServerErrorMiddleware):
            app = app.app  # The gateway answers unexpected failures itself.
        routes = [route for module in (predict, *_PROTOCOLS) for route in module.router.routes]
        posts = [r for r in routes if isinstance(r, APIRoute) and r.methods == {"POST"}]
        app = PredictRouter(app, posts)
        for middleware, args, kwargs in reversed(added):
            app = middleware(app, *args, **kwargs)
        gateway = Gateway(app, self.settings)
        if not self.settings.cors_origins:
            return gateway
        every = ["*"]
        return CORSMiddleware(
            gateway, self.settings.cors_origins, every, every, expose_headers=every
        )

    def openapi(self) -> dict[str, Any]:
        self.openapi_schema = self.openapi_schema or build_schema(self, self.settings.default_model)
        return self.openapi_schema


def _managing_routers() -> list[APIRouter]:
    """Imported late, as `Service` is, so that `serve --model` starts without the store."""
    from separatrix.app.api.routes import (
        datasets,
        drift,
        evaluate,
        exports,
        feedback,
        held_out,
        models,
        releases,
        train,
    )

    modules = train, models, held_out, exports, evaluate, releases, datasets, feedback, drift
    return [*(module.router for module in modules), pages.console]


def _service(settings: Settings, exchange: Exchange) -> ScoringService:
    if settings.model:
        counts = ServiceMetrics(exchange)
        return ScoringService(settings, catalog_of(settings.model, settings), counts)
    from separatrix.app.service import Service

    return Service(settings)


@asynccontextmanager
async def _lifespan(app: Application) -> AsyncIterator[dict[str, ScoringService]]:
    service = _service(app.settings, app.exchange)
    notice_stop_signals(service)
    stop_with_supervisor()
    async with service.running():
        # Objects made at start-up are never freed, so the garbage collector can skip them.
        gc.freeze()
        # A batch's rows are thousands of lists, and are freed without the collector's help.
        gc.set_threshold(20_000)
        gc.enable()
        yield {"service": service}


app = Application(load_settings())
