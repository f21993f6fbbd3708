"""The catalog of a store, kept fresh with no query on the request path."""

import asyncio
import logging
import threading

from separatrix.app.errors import UnavailableError
from separatrix.app.inference.cache import model_cache
from separatrix.app.inference.catalog import Catalog, Routing
from separatrix.app.inference.model import StoredVersion
from separatrix.app.settings import Settings
from separatrix.app.store.snapshot import Deployment, Snapshot
from separatrix.app.store.store import Store
from separatrix.models.errors import SeparatrixError

log = logging.getLogger(__name__)


class StoredCatalog(Catalog):
    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(Routing({}, settings.default_model))
        self._store = store
        self._cache = model_cache(settings)
        self._reloading = threading.Lock()
        self._awaiting_reload = asyncio.Lock()
        self._seen_stamp = b""
        self._changes = -1
        self._unusable: set[tuple[str, int]] = set()

    async def current(self) -> Routing:
        """What is served, including every release that has returned on this host."""
        if self._store.stamp.read() != self._seen_stamp:
            async with self._awaiting_reload:
                if self._store.stamp.read() != self._seen_stamp:
                    await asyncio.to_thread(self.refresh)
        return self._routing

    def refresh(self) -> None:
        """Catch up with the database. While that is down, what is loaded goes on serving."""
        with self._reloading:
            # Read first, so that a release made during this reload causes another.
            stamp = self._store.stamp.read()
            try:
                if self._unusable or self._store.registry.changes() != self._changes:
                    self._adopt(self._store.registry.snapshot())
            except UnavailableError as error:
                log.warning("serving what is loaded: %s", error)
            self._seen_stamp = stamp

    def _adopt(self, snapshot: Snapshot) -> None:
        """The new versions are loaded before the old ones go."""
        models, unusable = dict(snapshot.models), set()
        self._cache.pin(_keys_in_service(models))
        for name, model in snapshot.models.items():
            for version in model.in_service():
                try:
                    self._cache.load(StoredVersion(name, version, model.blobs[version]))
                except (SeparatrixError, OSError) as error:
                    unusable.add((name, version))
                    log.error("%s", error)
                    if isinstance(error, UnavailableError) and name in self._routing.models:
                        # The store is down, so the previous release serves until it is back.
                        models[name] = self._routing.models[name]
        self._routing = Routing(models, self._routing.default_model)
        self._changes, self._unusable = snapshot.changes, unusable
        existing = {blob.key for model in models.values() for blob in model.blobs.values()}
        self._cache.keep_only(_keys_in_service(models), existing)

    async def can_predict(self) -> bool:
        models = (await self.current()).models
        return any(r.live and (name, r.live) not in self._unusable for name, r in models.items())


def _keys_in_service(models: dict[str, Deployment]) -> set[str]:
    return {r.blobs[version].key for r in models.values() for version in r.in_service()}
