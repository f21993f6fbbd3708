"""Which version answers for each name."""

import random
from dataclasses import dataclass

from separatrix.app.errors import ConflictError, NotFoundError
from separatrix.app.inference.model import StoredVersion
from separatrix.app.store.snapshot import Deployment, unknown_version
from separatrix.models.messages import calling, setting


@dataclass(frozen=True)
class Routing:
    """One consistent view of what is served."""

    models: dict[str, Deployment]
    default_model: str

    def choose(self, name: str | None, version: int | None, canary: bool = True) -> StoredVersion:
        """The version that is to answer. Each call draws between the live one and the canary."""
        name = self.default_model if name is None else name
        model = self.models.get(name)
        if model is None:
            raise NotFoundError.among("model", name, self.models)
        if version is None:
            version = model.live
            if canary and model.canary and random.random() * 100 < model.canary.percent:
                version = model.canary.version
        if version is None:
            remedies = [setting("version"), calling(f"PUT /models/{name}/live")]
            raise ConflictError(f"{name} has no live version", remedies=remedies)
        if version not in model.blobs:
            raise unknown_version(name, version, list(model.blobs))
        return StoredVersion(name, version, model.blobs[version])

    def only(self, chosen: StoredVersion) -> "Routing":
        """The view in which this version is live, and so is chosen again."""
        rule = self.models[chosen.name].log
        model = Deployment(chosen.version, None, {chosen.version: chosen.blob}, rule)
        return Routing(self.models | {chosen.name: model}, self.default_model)


class Catalog:
    """What is served, where that never changes. `StoredCatalog` follows a database."""

    def __init__(self, routing: Routing) -> None:
        self._routing = routing

    async def current(self) -> Routing:
        return self._routing

    async def can_predict(self) -> bool:
        return True
