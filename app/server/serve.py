"""Starting the HTTP server, with whatever can go wrong checked first and said in one line."""

import gc
import logging
import math
import os
import socket
from functools import partial
from pathlib import Path
from typing import Any, cast

import uvicorn
from uvicorn.importer import import_from_string
from uvicorn.supervisors import Multiprocess

from separatrix.app.errors import StartupError
from separatrix.app.inference.cache import model_cache
from separatrix.app.inference.model_file import catalog_of, name_of
from separatrix.app.keys import key_to_enforce
from separatrix.app.monitoring.exchange import ParentExchange, keep_counts_of_workers
from separatrix.app.monitoring.logs import configure_logging
from separatrix.app.server.connection import Connection
from separatrix.app.settings import PREFIX, Settings, load_settings, require_extra

log = logging.getLogger(__name__)

DRAIN_SECONDS = 25


def serve(**overrides: Any) -> None:
    _export(**overrides)
    settings = load_settings()
    configure_logging(settings)
    with _listen(settings) as listener:
        if settings.model:
            _prepare_file(settings.model, settings)
        else:
            _prepare_store(settings)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        log.info("Separatrix is starting at http://%s:%d", host, listener.getsockname()[1])
        to_parent = keep_counts_of_workers() if settings.model and settings.workers > 1 else None
        config = uvicorn.Config(
            partial(_application, to_parent),
            factory=True,
            http=cast(type[Connection], partial(Connection, settings.receive_seconds)),
            ws="none",
            workers=settings.workers,
            access_log=False,
            log_config=None,
            proxy_headers=False,
            timeout_keep_alive=settings.keep_alive_seconds,
            timeout_graceful_shutdown=DRAIN_SECONDS,
            server_header=False,
            lifespan="on",
        )
        if settings.workers > 1:
            gc.enable()
            Multiprocess(config, sockets=[listener]).run()
        else:
            uvicorn.Server(config).run([listener])


def _application(to_parent: socket.socket | None) -> Any:
    """Called in each worker, once `serve` has exported the settings."""
    app = import_from_string("separatrix.app.main:app")
    if to_parent:
        app.exchange = ParentExchange(to_parent)
    return app


def _prepare_file(file: Path, settings: Settings) -> None:
    catalog_of(file, settings)
    log.info("serving %r as the model %s", str(file), name_of(file))
    if settings.workers > 1:
        # Each worker loads its own copy, and this process answers no request.
        catalog_of.cache_clear()
        model_cache.cache_clear()


def _prepare_store(settings: Settings) -> None:
    from separatrix.app.store.store import Store  # Late, since `--model` needs no database.

    settings.require_safe_to_serve()
    if settings.dask_scheduler and settings.run_jobs:
        require_extra("dask", "distributed", "DASK_SCHEDULER")
    Store(settings).close()
    if key := key_to_enforce(settings):
        _export(admin_key=key)
        log.info("open to the network, so admin calls need the key that `separatrix key` prints")


def _export(**settings: object) -> None:
    """Through the environment, because each worker process builds its own settings."""
    os.environ.update({PREFIX + k.upper(): str(v) for k, v in settings.items() if v is not None})


def _listen(settings: Settings) -> socket.socket:
    """Listens before start-up ends, so that an early caller waits and is not refused."""
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        cause = error.strerror.partition(" (while")[0] if error.strerror else error
        raise StartupError(f"cannot listen on {settings.host}:{settings.port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        # Otherwise a reply that its caller does not read would stay in memory for ever.
        milliseconds = math.ceil(min(settings.receive_seconds * 1000, 2**31 - 1))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, milliseconds)
    return listener
