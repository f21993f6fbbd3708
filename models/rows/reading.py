"""Reading a new file with the conventions of the file that a model was trained on."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from separatrix.models.columns.origin import Origin
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.matching import column_matcher
from separatrix.models.messages import Notice
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.table import Table

_NO_SEPARATOR = "\x1f"


def read_like(origin: Origin, read: Callable[[ReadOptions], Table], given: ReadOptions) -> Table:
    """With the training file's conventions, where the options and this file leave them open."""
    if given.missing_values is None and origin.missing_values:
        given = given.using(missing_values=origin.missing_values)
    if given.encoding is None and not (origin.encoding or "utf").startswith("utf"):
        read = partial(_in_likelier_encoding, origin, read)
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


def _in_likelier_encoding(
    origin: Origin, read: Callable[[ReadOptions], Table], given: ReadOptions
) -> Table:
    """A file that is not UTF is in training's encoding, unless its header shows another."""
    try:
        guessed = read(given)
    except InvalidInputError as error:
        with suppress(InvalidInputError):
            return read(given.using(encoding=origin.encoding))
        raise error
    if guessed.reading.encoding == origin.encoding or all(
        notice.code != "encoding" for notice in guessed.notices
    ):
        return guessed
    try:
        trained = read(given.using(encoding=origin.encoding))
    except InvalidInputError:
        return guessed
    known = set(origin.columns)
    return max(trained, guessed, key=lambda table: sum(c.name in known for c in table.columns))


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


def read_texts(
    name: str, width: int, read: Callable[[ReadOptions], Table], given: ReadOptions
) -> Table:
    """For a model of one text: a table, or a text a line. Training's table had `width` columns."""
    if given.separator or given.format not in (None, "csv") or given.header:
        return read(given)
    lines = given.using(
        separator=_NO_SEPARATOR, quote="none", header=False, skip_rows=0, skip_footer=0
    )
    try:
        table = read(given)
    except InvalidInputError:
        # A broken table must not pass for lines of text, and its header shows what it is.
        if name.casefold() in "".join(read(lines).columns[0].text().values[:1]).casefold():
            raise
    else:
        names = [column.name for column in table.columns]
        is_whole = not table.uneven and not any(
            notice.code in ("skipped_rows", "separator") for notice in table.notices
        )
        is_table = (
            is_whole and table.reading.separator != " " and (table.named or len(names) == width)
        )
        if (
            is_table
            or table.reading.format != "csv"
            or column_matcher(names).find(name) is not None
        ):
            return table
    table = read(lines)
    table.notices.append(Notice.of("separator", "each line was taken as one text"))
    return table


def _mark_as_in_training(mark: str | None) -> Notice:
    message = f"the decimal mark was in doubt, and was taken to be {mark!r} as in training"
    return Notice.of("decimal_guessed", message, decimal=mark)


def _shares_mark(origin: Origin, table: Table) -> bool:
    """Decimal commas go with any separator but the comma; a point may only be the default."""
    separator = table.reading.separator
    if origin.decimal == "," and separator not in (None, ","):
        return True
    return origin.decimal is not None and separator == origin.separator
