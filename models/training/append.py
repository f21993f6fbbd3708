"""Adding the rows of a new table to those that a model was trained on."""

from separatrix.models.errors import InvalidInputError
from separatrix.models.features.matching import match_columns
from separatrix.models.messages import Notice
from separatrix.models.tables.append import as_csv, libsvm_lines
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.table import Table
from separatrix.models.wording import listed


def appended(
    old: Table, new: Table, needed: set[str], limits: Limits
) -> tuple[bytes, ReadOptions, list[Notice]]:
    """A file of both tables' rows, and how to read it. `new` must have the `needed` columns."""
    if old.sparse or new.sparse:
        if not (old.sparse and new.sparse and new.target):
            message = "append needs both tables to be LIBSVM with labels, or neither"
            raise InvalidInputError.at(["append"], message)
        zero_based = bool(old.reading.zero_based)
        lines = (line + "\n" for table in (old, new) for line in libsvm_lines(table, zero_based))
        return "".join(lines).encode(), ReadOptions(format="libsvm", zero_based=zero_based), []
    names, given = ([column.name for column in table.columns] for table in (old, new))
    limits.check_shape(old.n_rows + new.n_rows, len(names))
    if not new.named and len(given) == len(names):
        given = names
    try:
        found = match_columns(names, given, set(names) - needed)
    except InvalidInputError as error:
        raise error.adding("rows to append need the columns that the model learns from") from None
    columns = [None if index is None else new.columns[index] for index in found]
    warnings = list(new.notices)
    if extra := [name for index, name in enumerate(given) if index not in found]:
        message = f"the model's table has no {listed(extra, 5)}, so that was not appended"
        warnings.append(Notice(code="extra_columns", message=message))
    return *as_csv(names, [(old, old.columns), (new, columns)]), warnings
