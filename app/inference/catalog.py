"""Which version answers for each name, kept fresh with no query on the request path."""

import asyncio
import logging
import random
import threading
from dataclasses import dataclass

from separatrix.app.errors import ConflictError, NotFoundError, UnavailableError
from separatrix.app.inference.cache import model_cache
from separatrix.app.inference.model import StoredVersion
from separatrix.app.settings import Settings
from separatrix.app.store.registry import Release, Snapshot, unknown_version
from separatrix.app.store.store import Store
from separatrix.models.errors import SeparatrixError
from separatrix.models.messages import calling, setting

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Routing:
    """One consistent view of what is served."""

    releases: dict[str, Release]
    default_model: str

    def choose(self, name: str | None, version: int | None, canary: bool = True) -> StoredVersion:
        """The version that is to answer. Each call draws between the live one and the canary."""
        name = self.default_model if name is None else name
        release = self.releases.get(name)
        if release is None:
            raise NotFoundError.among("model", name, self.releases)
        if version is None:
            version = release.live
            if canary and release.canary and random.random() * 100 < release.canary.percent:
                version = release.canary.version
        if version is None:
            remedies = [setting("version"), calling(f"PUT /models/{name}/live")]
            raise ConflictError(f"{name} has no live version", remedies=remedies)
        if version not in release.blobs:
            raise unknown_version(name, version, list(release.blobs))
        return StoredVersion(name, version, release.blobs[version])

    def only(self, chosen: StoredVersion) -> "Routing":
        """The view in which this version is live, and so is chosen again."""
        rule = self.releases[chosen.name].log
        release = Release(chosen.version, None, {chosen.version: chosen.blob}, rule)
        return Routing(self.releases | {chosen.name: release}, self.default_model)


class Catalog:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._cache = model_cache(settings)
        self._reloading = threading.Lock()
        self._awaiting_reload = asyncio.Lock()
        self._seen_stamp = b""
        self._changes = -1
        self._routing = Routing({}, settings.default_model)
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
        releases, unusable = dict(snapshot.releases), set()
        self._cache.pin(_keys_in_service(releases))
        for name, release in snapshot.releases.items():
            for version in release.in_service():
                try:
                    self._cache.load(StoredVersion(name, version, release.blobs[version]))
                except (SeparatrixError, OSError) as error:
                    unusable.add((name, version))
                    log.error("%s", error)
                    if isinstance(error, UnavailableError) and name in self._routing.releases:
                        # The store is down, so the previous release serves until it is back.
                        releases[name] = self._routing.releases[name]
        self._routing = Routing(releases, self._routing.default_model)
        self._changes, self._unusable = snapshot.changes, unusable
        existing = {blob.key for release in releases.values() for blob in release.blobs.values()}
        self._cache.keep_only(_keys_in_service(releases), existing)

    async def can_predict(self) -> bool:
        releases = (await self.current()).releases
        return any(r.live and (name, r.live) not in self._unusable for name, r in releases.items())


def _keys_in_service(releases: dict[str, Release]) -> set[str]:
    return {r.blobs[version].key for r in releases.values() for version in r.in_service()}
