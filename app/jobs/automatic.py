"""`retrain_after`: every worker watches the logs, and the one that wins a claim queues the job."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from separatrix.app.errors import as_service_error
from separatrix.app.feedback.taking import Claim, claim_next, give_up
from separatrix.app.jobs.retrain import Retrainer
from separatrix.app.store.store import Store
from separatrix.models.errors import SeparatrixError
from separatrix.schemas.requests import RetrainRequest

log = logging.getLogger(__name__)

POLL_SECONDS = 1
RETRY_SECONDS = 300


@asynccontextmanager
async def retraining_when_due(retrainer: Retrainer, store: Store) -> AsyncIterator[None]:
    async def watch() -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            with suppress(SeparatrixError):  # The database is down, which others report.
                if claim := await asyncio.to_thread(claim_next, store.database):
                    await _retrain(retrainer, store, claim)

    task = asyncio.create_task(watch())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


async def _retrain(retrainer: Retrainer, store: Store, claim: Claim) -> None:
    try:
        since = await asyncio.to_thread(store.registry.last_deletion)
        await retrainer.submit(claim.name, RetrainRequest(outcomes=True), None, since, claim)
    except asyncio.CancelledError:  # This worker is stopping, and another may take over at once.
        with suppress(SeparatrixError):
            await asyncio.to_thread(give_up, store.database, claim, None, 0)
        raise
    except Exception as error:
        cause = str(as_service_error(error))
        log.warning("%s was not retrained on its outcomes: %s", claim.name, cause)
        await asyncio.to_thread(give_up, store.database, claim, cause, RETRY_SECONDS)
