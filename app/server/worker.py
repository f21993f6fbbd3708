"""A process that runs jobs and serves nothing."""

import logging
import signal
import threading
from contextlib import closing

from separatrix.app.jobs.runner import Runner
from separatrix.app.monitoring.logs import configure_logging
from separatrix.app.periodic import run_logged
from separatrix.app.settings import Settings
from separatrix.app.store.store import SWEEP_SECONDS, Store
from separatrix.app.workers.supervisor import Supervisor

log = logging.getLogger(__name__)


def work(settings: Settings) -> None:
    configure_logging(settings)
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    with (
        closing(Store(settings)) as store,
        closing(Supervisor(settings.job_memory_mb)) as supervisor,
        Runner(store, supervisor, settings).running(),
    ):
        log.info("Separatrix is waiting for jobs")
        while True:
            run_logged(store.sweep)
            supervisor.retire_idle()
            if stopping.wait(SWEEP_SECONDS):
                return
