"""How requests and settings meet the table readers."""

from collections.abc import Callable
from dataclasses import fields

from app.settings import Settings
from models.base.records import Notice
from models.errors import InvalidInputError
from models.features.origin import Origin
from models.tables import Limits, ReadOptions, Table


class WithReadOptions(ReadOptions, defer_build=True):
    """The base of every request that may bring a table."""

    def reading(self) -> ReadOptions:
        return ReadOptions(**{name: getattr(self, name) for name in ReadOptions.model_fields})


def table_limits(settings: Settings, *, predicting: bool = False) -> Limits:
    names = {limit.name: limit.name for limit in fields(Limits) if limit.name != "settings"}
    if predicting:
        names["max_rows"] = "max_request_rows"
    return Limits(
        **{limit: getattr(settings, name) for limit, name in names.items()},
        settings={limit: f"SEPARATRIX_{name.upper()}" for limit, name in names.items()},
    )


def read_like(origin: Origin, read: Callable[[ReadOptions], Table], given: ReadOptions) -> Table:
    """With the training file's conventions, where the options and this file leave them open."""
    if given.missing_values is None and origin.missing_values:
        given = given.using(missing_values=origin.missing_values)
    try:
        table = read(given)
    except InvalidInputError as error:
        if origin.decimal != "," or not error.is_at("decimal"):
            raise
        table = read(given.using(decimal=","))
        if not _shares_mark(origin, table):
            raise
    else:
        if not (table.decimal_guessed and _shares_mark(origin, table)):
            return table
        table = read(given.using(decimal=origin.decimal))
    table.notices.append(mark_as_in_training(origin.decimal))
    return table


def mark_as_in_training(mark: str | None) -> Notice:
    message = f"the decimal mark was in doubt, and was taken to be {mark!r} as in training"
    return Notice(code="decimal_guessed", message=message)


def _shares_mark(origin: Origin, table: Table) -> bool:
    """Decimal commas go with any separator but the comma; a point may only be the default."""
    separator = table.reading.separator
    if origin.decimal == "," and separator not in (None, ","):
        return True
    return origin.decimal is not None and separator == origin.separator
