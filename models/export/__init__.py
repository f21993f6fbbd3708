"""A trained model as SQL or ONNX, which score rows with no Separatrix and give its own results."""

from importlib.util import find_spec
from typing import get_args

from separatrix.models.artifact import Predictor
from separatrix.models.errors import InvalidInputError
from separatrix.models.export.refusals import require_onnx_model, require_sql_model
from separatrix.models.export.sql.dialects import ENGINES
from separatrix.models.export.sql.statement import statement
from separatrix.models.fields import Dialect
from separatrix.models.wording import how_to_install, listed, quoted


def to_sql(model: Predictor, table: str = "rows", dialect: str = "duckdb") -> str:
    """One `SELECT` of a table's columns, `prediction` and each `probability_<class>`.

    Args:
        model: A softmax or a linear SVM, on numbers, dates and categories.
        table: The table or view with the model's columns, such as `sales.customers`. A part that
            holds a dot goes in double quotes.
        dialect: `duckdb`, `postgres`, `sqlite`, `bigquery`, `snowflake` or `spark`.

    Raises:
        InvalidInputError: SQL cannot express this model. The message says how to train one.
    """
    if dialect not in (dialects := get_args(Dialect)):
        message = f"dialect must be one of {listed(dialects)}, not {quoted(dialect)}"
        raise InvalidInputError.at(["dialect"], message)
    require_sql_model(model)
    if dialect not in ENGINES:
        _require_extra("sqlglot", f"SQL for {dialect}")
    return statement(model, table, dialect)


def to_onnx(model: Predictor) -> bytes:
    """An ONNX file with an input for each column, and the outputs `label` and `probabilities`.

    An input is a vector: doubles with NaN for a gap, or a category's strings with "" for one.

    Raises:
        InvalidInputError: The model has a date or a text. The message says how to train without.
    """
    require_onnx_model(model)
    _require_extra("onnx", "ONNX")
    from separatrix.models.export.onnx.network import network

    return bytes(network(model).SerializeToString())


def _require_extra(module: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise InvalidInputError(f"{purpose} needs an extra: {how_to_install('export')}")
