"""Reading a new file with the conventions of the file that a model was trained on."""

from collections.abc import Callable

from ..base.records import Notice
from ..errors import InvalidInputError
from ..tables import ReadOptions, Table
from .origin import Origin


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
    table.notices.append(_mark_as_in_training(origin.decimal))
    return table


def read_for_prediction(
    origin: Origin, n_features: int, read: Callable[[ReadOptions], Table], given: ReadOptions
) -> Table:
    """As `read_like`, for a file that may have only a few rows to judge by."""
    if given.zero_based is None:
        given = given.using(zero_based=origin.zero_based)
    table = read_like(origin, read, given)
    # For a model with one feature, the lines `2,75` and `1,25` are two values and not four.
    lone = n_features == 1 and not table.named and len(table.columns) == 2
    commas = (given.decimal or origin.decimal) == "," == table.reading.separator
    if lone and commas and given.separator is None and origin.separator != ",":
        table = read_like(origin, read, given.using(separator=";", decimal=","))
        table.notices.append(_mark_as_in_training(","))
    return table


def _mark_as_in_training(mark: str | None) -> Notice:
    message = f"the decimal mark was in doubt, and was taken to be {mark!r} as in training"
    return Notice(code="decimal_guessed", message=message)


def _shares_mark(origin: Origin, table: Table) -> bool:
    """Decimal commas go with any separator but the comma; a point may only be the default."""
    separator = table.reading.separator
    if origin.decimal == "," and separator not in (None, ","):
        return True
    return origin.decimal is not None and separator == origin.separator
