"""What Python callers pass in, and results in the same form. pandas and Polars are optional."""

import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from separatrix.model.values import plain_rows, to_json
from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import setting
from separatrix.models.names import apart_from, are_booleans
from separatrix.models.tables.formats.parquet import UNTYPED, simple_table

Library = Literal["pandas", "polars", "pyarrow"]

_FRAMES: dict[Library, str] = {"pandas": "DataFrame", "polars": "DataFrame", "pyarrow": "Table"}
_FEW_ROWS = 32
_EXPECTED = "a path, a file's bytes, a pandas or Polars DataFrame, an Arrow table or a list of rows"


def library_of(data: object) -> Library | None:
    """The library that a frame is from. One that was never imported cannot have made it."""
    for name, kind in _FRAMES.items():
        if isinstance(data, getattr(sys.modules.get(name), kind, ())):
            return name
    return None


def to_arrow(frame: Any) -> Any:
    """An Arrow table with the frame's types.

    Strings that are all plain numbers were made strings on purpose. Other strings may be numbers
    that the frame's reader gave up on, because of a blank or a currency sign.
    """
    import pyarrow as pa

    convert = {"pandas": _from_pandas, "polars": _from_polars}.get(library_of(frame) or "")
    table = simple_table(convert(frame) if convert else frame)
    fields = list(table.schema)
    for index, (field, values) in enumerate(zip(fields, table.columns, strict=True)):
        if field.type == pa.large_string():
            try:
                values.cast(pa.float64())
            except pa.ArrowInvalid:
                fields[index] = field.with_metadata(UNTYPED)
    return pa.table(table.columns, schema=pa.schema(fields, table.schema.metadata))


def _from_polars(frame: Any) -> Any:
    """Arrow has neither Python's objects nor integers of 128 bits."""
    polars = sys.modules["polars"]
    for name, kind in frame.schema.items():
        if str(kind) in ("Int128", "UInt128"):
            exact = frame[name].cast(polars.Decimal(38, 0), strict=False)
            fits = exact.null_count() == frame[name].null_count()
            frame = frame.with_columns(exact if fits else frame[name].cast(polars.String))
        elif kind == polars.Object:
            cells = [None if cell is None else str(cell) for cell in frame[name]]
            frame = frame.with_columns(polars.Series(name, cells, polars.String))
    return frame.to_arrow()


def _from_pandas(frame: Any) -> Any:
    """An index counts only if it has a name."""
    import pyarrow as pa

    frame = frame.rename(columns=str)
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise InvalidInputError(f"the frame has two columns named {name!r}; rename one")
    for name, column in frame.items():
        if hasattr(column, "sparse"):
            frame[name] = column.sparse.to_dense()
        elif column.dtype.kind in "Oc":
            try:
                pa.array(column, from_pandas=True)
            except (pa.ArrowException, OverflowError):  # Arrow has no column of mixed types.
                frame[name] = column.astype(object).map(str, na_action="ignore")
    is_named = all(name is not None and name not in frame.columns for name in frame.index.names)
    return pa.Table.from_pandas(frame, preserve_index=is_named)


def few_rows(frame: Any, known: Collection[str]) -> list[dict[str, Any]] | None:
    """A short frame of known columns as rows, which are scored far sooner than a table is made."""
    if len(frame) > _FEW_ROWS or (library := library_of(frame)) == "pyarrow":
        return None
    names = list(frame.columns)
    # A table takes a 32-bit float for the decimal that it stands for, and a row does not.
    is_narrow = any(str(kind).lower() in ("float32", "float16") for kind in set(frame.dtypes))
    if is_narrow or len(names) != len({*names} & {*known}):
        return None
    rows = frame.to_numpy(object, na_value=None).tolist() if library == "pandas" else frame.rows()
    return [dict(zip(names, row, strict=True)) for row in rows]


def to_rows(data: Any, text_feature: str | None = None) -> Sequence[Any]:
    """A list of rows, from that, a matrix or one row.

    For a model whose only feature is `text_feature`, a text is a whole row.
    """
    if type(data).__name__ == "Series":
        names = getattr(data, "index", ())  # Polars has none.
        cells = data.to_numpy(object, na_value=np.nan).tolist() if len(names) else data.to_list()
        if text_feature is not None and text_feature not in names:
            return to_rows([[np.nan if cell is None else cell] for cell in cells])
        data = dict(zip(names, cells, strict=True)) if len(names) else cells
    if isinstance(data, Mapping):
        return [data]
    if isinstance(data, np.ndarray) and data.ndim in (1, 2):
        data = data.tolist()
    if not isinstance(data, Sequence):
        raise InvalidInputError(f"give {_EXPECTED}, not a {type(data).__name__}")
    if not data:
        raise InvalidInputError("there are no rows")
    are_rows = text_feature or isinstance(data[0], Mapping | list | tuple | np.ndarray)
    return data if are_rows else [data]


def rows_for_any_model(data: Any) -> Sequence[Any]:
    """As `to_rows`, where the model is not at hand. Strings alone are then taken for texts."""
    is_series = type(data).__name__ == "Series"
    is_named_row = is_series and all(isinstance(n, str) for n in getattr(data, "index", [0]))
    is_list = not is_named_row and (is_series or isinstance(data, list | tuple | np.ndarray))
    if is_list and all(isinstance(cell, str) or plain_rows(cell) is None for cell in data):
        return to_rows([[cell] for cell in data])
    return to_rows(data)


def to_file(data: Any) -> bytes:
    """Rows, or a dict of columns, as a JSON table."""
    return to_json(data if isinstance(data, Mapping) else to_rows(data))


def _library_for(data: Any, results: Sequence[Any]) -> str | None:
    """The library to answer in. A Series counts if it is a column, with a result for each cell."""
    if type(data).__name__ == "Series" and len(data) == len(results):
        return type(data).__module__.partition(".")[0]
    return library_of(data)


def labels_like(data: Any, classes: Sequence[Any], labels: list[Any]) -> Any:
    """The predicted classes as a column that goes with `data`, or as a list."""
    if are_booleans(classes):
        labels = [label and label == classes[1] for label in labels]
    return column_like(data, "prediction", labels)


def confident_like(data: Any, confident: list[bool] | None) -> Any:
    if confident is None:
        cause = "the model has no target_accuracy, so it does not say when it is confident"
        raise InvalidInputError.at(["target_accuracy"], cause, setting("target_accuracy"))
    return column_like(data, "confident", confident)


def column_like(data: Any, name: str, values: list[Any]) -> Any:
    match _library_for(data, values):
        case "pandas":
            return sys.modules["pandas"].Series(values, data.index, name=name)
        case "polars":
            return sys.modules["polars"].Series(name, values)
        case "pyarrow":
            return sys.modules["pyarrow"].array(values)
    return values


def probabilities_like(data: Any, classes: Sequence[Any], rows: list[Any]) -> Any:
    """A frame with a column for each class, or the rows as they are if `data` is no frame."""
    if not (library := _library_for(data, rows)):
        return rows
    columns = zip(*(row or [None] * len(classes) for row in rows), strict=True)
    names = [False, True] if are_booleans(classes) else classes
    return _frame_like(data, library, dict(zip(names, map(list, columns), strict=True)))


def explanations_like(data: Any, explanations: list[Any]) -> Any:
    """A frame with a column of effects for each feature, or the list if `data` is no frame."""
    if not (library := _library_for(data, explanations)):
        return explanations
    effects: dict[str, list[Any]] = {}
    for row, each in enumerate(explanations):
        for reason in each["contributions"] if each else ():
            cells = {reason["feature"]: reason["effect"]}
            if "words" in reason:
                cells[f"words({reason['feature']})"] = reason["words"]
            for name, cell in cells.items():
                if name not in effects:
                    effects[name] = [None] * len(explanations)
                effects[name][row] = cell
    names = data.column_names if library == "pyarrow" else getattr(data, "columns", ())
    order = {str(name): index for index, name in enumerate(names)}
    features = sorted(effects, key=lambda name: order.get(name, len(order)))
    fields = ["class", "base", "output", "rest", "exact"]
    columns = {name: effects[name] for name in features}
    for name, field in zip(apart_from(fields, features), fields, strict=True):
        columns[name] = [each and each[field] for each in explanations]
    return _frame_like(data, library, columns)


def _frame_like(data: Any, library: str, columns: dict[Any, list[Any]]) -> Any:
    if library == "pandas":
        return sys.modules["pandas"].DataFrame(columns, data.index)
    named = {str(name): values for name, values in columns.items()}
    if library == "polars":
        return sys.modules["polars"].DataFrame(named)
    return sys.modules["pyarrow"].table(named)
