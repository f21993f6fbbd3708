"""Changing which versions exist and which are in service."""

from sqlalchemy import Connection, delete, select

from app.errors import ConflictError
from app.store.records import Canary
from app.store.registry import (
    NewVersion,
    Registry,
    add_version,
    change_model,
    is_version,
    make_live,
    require_model,
    require_version,
)
from app.store.schema import versions
from models.errors import InvalidInputError

_NO_CANARY = {"canary_version": None, "canary_percent": None}


class Releases:
    def __init__(self, registry: Registry) -> None:
        self._transaction = registry.transaction

    def add(self, new: NewVersion) -> int:
        with self._transaction() as connection:
            return add_version(connection, new)

    def release(self, name: str, version: int | None, canary: Canary | None) -> None:
        with self._transaction() as connection:
            model, _ = require_model(connection, name)
            version = version or model.live_version
            if version is None:
                raise InvalidInputError.at(["version"], f"{name} has no live version; give version")
            require_version(connection, name, version)
            if canary:
                require_version(connection, name, canary.version)
                if canary.version == version:
                    message = f"version {version} cannot be both live and the canary"
                    raise InvalidInputError.at(["canary", "version"], message)
                if _inputs(connection, name, version) != _inputs(connection, name, canary.version):
                    raise ConflictError(
                        f"versions {version} and {canary.version} take different features, so they "
                        "cannot share requests"
                    )
            make_live(connection, model, version, canary)

    def roll_back(self, name: str) -> None:
        with self._transaction() as connection:
            model, _ = require_model(connection, name)
            if not model.previously_live:
                raise ConflictError(f"{name} has no earlier release to go back to")
            *earlier, last = model.previously_live
            change_model(connection, name, live_version=last, previously_live=earlier, **_NO_CANARY)

    def delete_version(self, name: str, number: int) -> None:
        with self._transaction() as connection:
            model = require_version(connection, name, number)
            if number in (model.live_version, model.canary_version):
                role = "live" if number == model.live_version else "the canary"
                raise ConflictError(
                    f"version {number} of {name} is {role}; release another first, "
                    f"or delete the whole model with DELETE /models/{name}"
                )
            connection.execute(delete(versions).where(is_version(name, number)))
            history = [earlier for earlier in model.previously_live if earlier != number]
            while history[-1:] == [model.live_version] and model.canary_version is None:
                history.pop()
            change_model(connection, name, previously_live=history)

    def delete_model(self, name: str) -> None:
        with self._transaction() as connection:
            require_model(connection, name)
            connection.execute(delete(versions).where(versions.c.name == name))
            change_model(connection, name, live_version=None, previously_live=[], **_NO_CANARY)


def _inputs(connection: Connection, name: str, number: int) -> list[tuple[str, str]]:
    card = connection.execute(select(versions.c.card).where(is_version(name, number))).scalar_one()
    return [
        ("" if each.get("columns") else each["name"], each["type"]) for each in card["features"]
    ]
