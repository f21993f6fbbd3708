"""Fetching the live version and the stored tables that a new version is examined against."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self

from separatrix.app.errors import NotFoundError
from separatrix.app.inference.cache import model_cache
from separatrix.app.inference.evaluating import read_stored, training_fingerprints
from separatrix.app.inference.model import StoredVersion
from separatrix.app.releases.changes import recipe_value
from separatrix.app.releases.comparing import Findings, ReadTable, Rival, examine
from separatrix.app.settings import Settings
from separatrix.app.store.revision import Revision
from separatrix.models.artifact import Predictor
from separatrix.models.artifact.card import Card
from separatrix.models.errors import SeparatrixError
from separatrix.schemas.records import Version

if TYPE_CHECKING:  # A job's process imports this module, and needs no database.
    from separatrix.app.store.store import Store


@dataclass(frozen=True)
class StoredRival:
    """Enough for a process with no database to examine a version against the live one."""

    version: StoredVersion
    data: Revision | None

    @classmethod
    def of(cls, store: "Store", name: str) -> Self | None:
        if not (live := store.registry.live(name)):
            return None
        version, blob = live
        data = store.datasets.trained_on(version.origin) if version.origin else None
        return cls(StoredVersion(name, version.version, blob), data)

    def card(self, settings: Settings) -> Card | None:
        """None if the version cannot be loaded."""
        try:
            return model_cache(settings).load(self.version).card
        except SeparatrixError:
            return None

    def examine(
        self,
        new: Predictor,
        settings: Settings,
        data: Revision | None = None,
        holdout: Revision | None = None,
        imported: bool = False,
    ) -> Findings:
        def reader(stored: Revision | None) -> ReadTable | None:
            return partial(read_stored, stored, settings) if stored else None

        try:
            model = model_cache(settings).load(self.version)
        except SeparatrixError:
            return Findings()  # A damaged version must be replaceable, so its card has to do.
        trained = training_fingerprints(model, self.data, settings)
        live = Rival(model.version, model, trained, reader(self.data))
        return examine(new, live, reader(data), reader(holdout), imported)


def holdout_of(store: "Store", version: Version) -> Revision | None:
    """The holdout that a version's recipe names, while it is stored."""
    try:
        name = recipe_value(version, "holdout")
        return store.datasets.revision(name) if isinstance(name, str) else None
    except NotFoundError:
        return None
