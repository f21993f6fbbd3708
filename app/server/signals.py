"""How a serving process learns that it is to stop."""

import asyncio
import multiprocessing
import os
import signal
import threading
from types import FrameType

from separatrix.app.scoring import ScoringService


def notice_stop_signals(service: ScoringService) -> None:
    """Ends long waits at the signal, since uvicorn only tells us after the last request."""
    if threading.current_thread() is not threading.main_thread():
        return
    loop = asyncio.get_running_loop()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def handle(number: int, frame: FrameType | None) -> None:
        # Meanwhile it serves but fails its health checks, so that a proxy turns elsewhere.
        delay = 0 if service.stopping else service.settings.stop_delay_seconds
        service.stopping = True
        if callable(servers_own := handlers[signal.Signals(number)]):
            if delay:
                loop.call_soon_threadsafe(loop.call_later, delay, servers_own, number, frame)
            else:
                servers_own(number, frame)

    for number, handler in handlers.items():
        if callable(handler):
            signal.signal(number, handle)


def stop_with_supervisor() -> None:
    """Otherwise the workers of a killed supervisor would keep its port and take jobs."""
    supervisor = multiprocessing.parent_process()
    if supervisor is None:
        return

    def watch() -> None:
        supervisor.join()
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
