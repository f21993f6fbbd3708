"""Changing which versions exist and which are in service."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from sqlalchemy import Connection, Row, delete, insert, select, update

from separatrix.app.errors import ConflictError, DamagedError
from separatrix.app.releases.comparing import NEW
from separatrix.app.releases.gate import Decision, Live, Proposal, decide
from separatrix.app.store.blobs import Blob
from separatrix.app.store.database import now
from separatrix.app.store.encoders import adding_versions, encoder_columns
from separatrix.app.store.jobs import cancel_jobs_of
from separatrix.app.store.registry import (
    Registry,
    card_of,
    change_model,
    is_version,
    require_model,
    require_not_deleted,
    require_version,
)
from separatrix.app.store.schema import (
    corrections,
    evaluations,
    logs,
    models,
    taken_outcomes,
    versions,
)
from separatrix.app.store.store import Store
from separatrix.models.artifact.card import Card, contract_changes, takes_same_rows
from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import Notice, WarningCode, calling
from separatrix.schemas.records import Canary, Version

REMEMBERED_RELEASES = 100

_NO_CANARY = {"canary_version": None, "canary_percent": None}


@dataclass(frozen=True)
class NewVersion:
    name: str
    blob: Blob
    proposal: Proposal


class Releases:
    def __init__(self, registry: Registry) -> None:
        self._registry, self._transaction = registry, registry.transaction

    def require_live(self, name: str, expected: int | None) -> None:
        """Refuse work that expects another live version, before it starts."""
        if expected is not None:
            live = self._registry.live(name)
            _check_expected(name, live[0].version if live else None, expected)

    def add(self, new: NewVersion, since: float = math.inf) -> int:
        """`since` is the `last_deletion` as the request began. A model deleted later stays so."""
        with self._transaction() as connection:
            require_not_deleted(connection, new.name, since)
            return add_version(connection, new)

    def release(
        self, name: str, version: int | None, canary: Canary | None, expected: int | None = None
    ) -> list[Notice]:
        """Returns how what is now in service differs from what was live."""
        with self._transaction(essential=True) as connection:
            model = _require_live(connection, name, expected)
            version = version or model.live_version
            if version is None:
                raise InvalidInputError.at(["version"], f"{name} has no live version; give version")
            require_version(connection, name, version)
            warnings = _differences(connection, name, model.live_version, version)
            if canary:
                require_version(connection, name, canary.version)
                if canary.version == version:
                    message = f"version {version} cannot be both live and the canary"
                    raise InvalidInputError.at(["canary", "version"], message)
                cards = (card_of(connection, name, each) for each in (version, canary.version))
                if not takes_same_rows(*cards):
                    raise ConflictError(
                        f"versions {version} and {canary.version} take different features, so they "
                        "cannot share requests"
                    )
                warnings += _differences(connection, name, version, canary.version)
            make_live(connection, model, version, canary)
            return warnings + _canary_ending(model, version, canary.version if canary else None)

    def roll_back(self, name: str, expected: int | None = None) -> list[Notice]:
        with self._transaction(essential=True) as connection:
            model = _require_live(connection, name, expected)
            if not model.previously_live:
                raise ConflictError(f"{name} has no earlier release to go back to")
            *earlier, last = model.previously_live
            if expected == last:  # Repeated, it would pass the check again and go further back.
                raise ConflictError(
                    f"the last release only started a canary; DELETE /models/{name}/canary ends it"
                )
            change_model(connection, name, live_version=last, previously_live=earlier, **_NO_CANARY)
            ending = _canary_ending(model, last)
            return _differences(connection, name, model.live_version, last) + ending

    def end_canary(self, name: str, expected: int | None = None) -> None:
        with self._transaction(essential=True) as connection:
            model = _require_live(connection, name, expected)
            if model.canary_version is not None:
                make_live(connection, model, model.live_version)

    def delete_version(self, name: str, number: int) -> None:
        with self._transaction(essential=True) as connection:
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

    def delete_model(self, name: str, expected: int | None = None) -> None:
        with self._transaction(essential=True) as connection:
            _require_live(connection, name, expected)
            connection.execute(delete(versions).where(versions.c.name == name))
            for table in (corrections, evaluations, logs, taken_outcomes):
                connection.execute(delete(table).filter_by(name=name))
            cancel_jobs_of(connection, name)
            emptied: dict[str, Any] = {"live_version": None, "previously_live": [], **_NO_CANARY}
            change_model(connection, name, deleted_at=now(connection), **emptied)


def add_file(store: Store, name: str, file: Path, new: Proposal, since: float) -> Version:
    """Store a model file as a new version, which goes live if the gate lets it."""
    with adding_versions(store, [file], [new.card]) as (blob,):
        number = Releases(store.registry).add(NewVersion(name, blob, new), since)
    return store.registry.version(name, number)


def publish(connection: Connection, results: Sequence[NewVersion]) -> list[tuple[str, int]]:
    return [(new.name, add_version(connection, new)) for new in results]


def add_version(connection: Connection, new: NewVersion) -> int:
    name, card = new.name, new.proposal.card
    model = connection.execute(select(models).where(models.c.name == name)).first()
    if model is None:
        fresh = insert(models).values(name=name, last_version=0, changes=0, previously_live=[])
        model = connection.execute(fresh.returning(models)).one()
    number: int = model.last_version + 1
    live = model.live_version and Live(
        model.live_version, card_of(connection, name, model.live_version)
    )
    decision = decide(new.proposal, live)
    release, comparison, held_back = decision.release, decision.comparison, None
    warnings = card.warnings + new.proposal.findings.warnings
    warnings += [each for each in decision.objections if each.code != release.reason]
    if not release.live:
        held_back = _held_back(name, decision)
    elif live:
        ending = _canary_ending(model)
        warnings += _callers_affected(live.version, live.card, number, card) + ending
        message = "; ".join([release.message, *(each.cause for each in ending)])
        release = release.model_copy(update={"message": message})
    if comparison:
        scores = {str(number) if k == NEW else k: v for k, v in comparison.scores.items()}
        comparison = comparison.model_copy(update={"scores": scores})
    card = card.model_copy(update={"warnings": warnings, "comparison": comparison})
    connection.execute(
        insert(versions).values(
            name=name,
            version=number,
            **new.blob.columns(),
            **encoder_columns(connection, card, new.blob),
            card=card.model_dump(mode="json"),
            release=release.model_dump(),
            held_back=held_back and held_back.model_dump(),
            imported=new.proposal.imported,
            created_at=now(connection),
        )
    )
    change_model(connection, name, last_version=number)
    if release.live:
        make_live(connection, model, number)
    return number


def _held_back(name: str, decision: Decision) -> Notice:
    """The warning that a version has until it is promoted."""
    release, objection = decision.release, next(iter(decision.objections), None)
    remedy = calling(f"PUT /models/{name}/live", "to serve it" + " all the same" * bool(objection))
    context = objection.context if objection else {}
    return Notice.of(cast("WarningCode", release.reason), release.message, remedy, **context)


def _canary_ending(model: Row[Any], *staying: int | None) -> list[Notice]:
    if model.canary_version in (None, *staying):
        return []
    cause = f"that ended the canary of version {model.canary_version}"
    return [Notice.of("canary_ended", cause, version=model.canary_version)]


def _callers_affected(old_number: int, old: Card, new_number: int, new: Card) -> list[Notice]:
    if not (changes := contract_changes(old, new)):
        return []
    cause = f"callers of version {old_number} may break on version {new_number}"
    return [Notice.of("callers_affected", f"{cause}: {', and '.join(changes)}")]


def make_live(
    connection: Connection, model: Row[Any], number: int, canary: Canary | None = None
) -> None:
    """Put a version in service, in place of the live one and of any canary.

    Starting a canary counts as a release, so that a rollback ends it and goes no further.
    """
    history = list(model.previously_live)
    if history[-1:] == [model.live_version]:
        history.pop()
    if model.live_version is not None and (model.live_version != number or canary):
        history.append(model.live_version)
    change_model(
        connection,
        model.name,
        live_version=number,
        previously_live=history[-REMEMBERED_RELEASES:],
        canary_version=canary and canary.version,
        canary_percent=canary and canary.percent,
    )
    connection.execute(
        update(versions).where(is_version(model.name, number)).values(held_back=None)
    )


def _require_live(connection: Connection, name: str, expected: int | None) -> Row[Any]:
    model, _ = require_model(connection, name)
    _check_expected(name, model.live_version, expected)
    return model


def _check_expected(name: str, live: int | None, expected: int | None) -> None:
    if expected not in (None, live or 0):
        which = f"version {live}" if live else "no version"
        raise ConflictError(
            f"expected_version is {expected}, but {which} of {name} is live; nothing was changed"
        )


def _differences(connection: Connection, name: str, old: int | None, new: int) -> list[Notice]:
    if old is None:
        return []
    try:
        before, after = (card_of(connection, name, number) for number in (old, new))
    except DamagedError:
        return []  # A release must be able to replace a version that cannot be read.
    return _callers_affected(old, before, new, after)
