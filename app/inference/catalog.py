"""Which version answers for each name, kept fresh with no query on the request path."""

import asyncio
import logging
import random
import threading
from dataclasses import dataclass

from app.errors import ConflictError, NotFoundError, UnavailableError
from app.inference.cache import Shelf
from app.inference.model import ServedModel
from app.settings import Settings
from app.store.registry import Release, Snapshot, unknown_version
from app.store.store import Store
from models.errors import SeparatrixError, TooLargeError

log = logging.getLogger(__name__)

# In multiplications: a few milliseconds.
INLINE_WORK = 10_000_000


class WouldBlockError(Exception):
    """The work is too slow for the event loop, and is to be started again off it."""


@dataclass(frozen=True)
class Models:
    """One consistent view of what is served."""

    releases: dict[str, Release]
    shelf: Shelf
    settings: Settings
    may_block: bool

    def pick(self, name: str | None, version: int | None, canary: bool = True) -> ServedModel:
        name = self.settings.default_model if name is None else name
        release = self.releases.get(name)
        if release is None:
            raise NotFoundError.among("model", name, self.releases)
        version = _version_in_service(name, release, canary) if version is None else version
        blob = release.blobs.get(version)
        if blob is None:
            raise unknown_version(name, version, list(release.blobs))
        model = self.shelf.peek(blob)
        if model is None:
            self.leave_event_loop()
        return model or self.shelf.load(name, version, blob)

    def admit(self, model: ServedModel, rows: int) -> None:
        """Call before scoring rows that were parsed on the event loop."""
        if rows > self.settings.max_request_rows:
            raise TooLargeError(
                f"{rows:,} rows are more than the limit of {self.settings.max_request_rows:,} "
                "(SEPARATRIX_MAX_REQUEST_ROWS); send them in parts"
            )
        if rows * model.work_per_row > INLINE_WORK:
            self.leave_event_loop()

    def leave_event_loop(self) -> None:
        """Call before anything slow."""
        if not self.may_block:
            raise WouldBlockError


def _version_in_service(name: str, release: Release, canary: bool) -> int:
    if release.live is None:
        raise ConflictError(
            f"{name} has no live version; name one with version=, or PUT /models/{name}/live"
        )
    if canary and release.canary and random.random() * 100 < release.canary.percent:
        return release.canary.version
    return release.live


class Catalog:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._shelf = Shelf(settings)
        self._reloading = threading.Lock()
        self._awaiting_reload = asyncio.Lock()
        self._seen_stamp = b""
        self._changes = -1
        self._models = Models({}, self._shelf, settings, may_block=False)
        self._unusable: set[tuple[str, int]] = set()

    async def current(self) -> Models:
        """What is served, including every release that has returned on this host."""
        if self._store.stamp.read() != self._seen_stamp:
            async with self._awaiting_reload:
                if self._store.stamp.read() != self._seen_stamp:
                    await asyncio.to_thread(self.refresh)
        return self._models

    def refresh(self) -> None:
        """Catch up with the database. While that is down, what is loaded goes on serving."""
        with self._reloading:
            # Read first: a release that lands during the reload must leave us looking stale.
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
        self._shelf.pin(_keys_in_service(releases))
        for name, release in snapshot.releases.items():
            for version in release.in_service():
                try:
                    self._shelf.load(name, version, release.blobs[version])
                except (SeparatrixError, OSError) as error:
                    unusable.add((name, version))
                    log.error("%s", error)
                    if isinstance(error, UnavailableError) and name in self._models.releases:
                        # The store is away, and the last release serves until it is back.
                        releases[name] = self._models.releases[name]
        self._models = Models(releases, self._shelf, self._settings, may_block=False)
        self._changes, self._unusable = snapshot.changes, unusable
        existing = {blob.key for release in releases.values() for blob in release.blobs.values()}
        self._shelf.keep_only(_keys_in_service(releases), existing)

    async def can_predict(self) -> bool:
        releases = (await self.current()).releases
        return any(r.live and (name, r.live) not in self._unusable for name, r in releases.items())


def _keys_in_service(releases: dict[str, Release]) -> set[str]:
    return {r.blobs[version].key for r in releases.values() for version in r.in_service()}
