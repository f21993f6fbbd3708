"""How two running copies of a database, as after a disk snapshot, notice that they share a bucket.

Each records a random heartbeat, and then leaves it in the bucket. One that is in the bucket but not
in the database must be another copy's.
"""

import logging
import time
import uuid
from datetime import timedelta
from typing import TYPE_CHECKING

from sqlalchemy import delete, insert, select

from separatrix.app.store.database import Database, now
from separatrix.app.store.schema import heartbeats

if TYPE_CHECKING:
    from separatrix.app.store.bucket import Bucket

log = logging.getLogger(__name__)

# A copy that has been silent for this long is taken to be gone.
LIFETIME = timedelta(days=1)
# Long enough for any other copy's next heartbeat, which comes with each of its sweeps.
LISTENING = timedelta(minutes=3)


class Heartbeats:
    def __init__(self, database: Database, bucket: "Bucket", identity: str) -> None:
        self._database, self._bucket = database, bucket
        self._folder = f"{identity}-heartbeats"
        self._started = time.monotonic()
        self._was_alone = True

    def beat(self) -> None:
        beat = uuid.uuid4().hex
        with self._database.writing() as connection:
            moment = now(connection)
            forgotten = heartbeats.c.created_at < moment - 2 * LIFETIME.total_seconds()
            connection.execute(delete(heartbeats).where(forgotten))
            connection.execute(insert(heartbeats).values(id=beat, created_at=moment))
        self._bucket.upload(b"", f"{self._folder}/{beat}")

    def is_alone(self, patience: timedelta) -> bool:
        """Beats, and says whether no other copy has. A new process first listens for a while."""
        self.beat()
        found = self._bucket.list(self._folder)
        with self._database.reading() as connection:
            own = set(connection.scalars(select(heartbeats.c.id).where(heartbeats.c.id.in_(found))))
        newest, alone = max(found.values(), default=None), True
        for beat, at in found.items():
            assert newest
            if at < newest - (LISTENING if beat in own else LIFETIME):
                self._bucket.delete(f"{self._folder}/{beat}")
            elif beat not in own:
                alone = False
        if self._was_alone and not alone:
            log.warning(
                "another copy of this database uses the same bucket prefix, so neither removes "
                "files; see 'Restoring or cloning the database' in docs/guides/scaling.md"
            )
        self._was_alone = alone
        listened = timedelta(seconds=time.monotonic() - self._started)
        return alone and listened >= min(patience, LISTENING)
