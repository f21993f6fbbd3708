"""Runs an exported model on the real engines, and compares it with the model itself."""

import sqlite3
from contextlib import closing, contextmanager

import duckdb
import numpy as np
import onnx
import onnxruntime
import pyarrow as pa

from separatrix.models.export import to_onnx, to_sql

ENGINES = ["duckdb", "postgres", "sqlite"]


def name(text):
    return '"' + text.replace('"', '""') + '"'


class Database:
    """A table is a dict of columns. A column's SQL type is in `types`, or else is its values'."""

    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def load(self, columns, types=None, table="rows"):
        usual = {bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE PRECISION", str: "TEXT"}
        kinds = {
            column: (types or {}).get(column)
            or usual[type(next((cell for cell in cells if cell is not None), ""))]
            for column, cells in columns.items()
        }
        table, execute = table if "." in table else name(table), self.connection.execute
        execute(f"DROP TABLE IF EXISTS {table}")
        execute(f"CREATE TABLE {table} ({', '.join(f'{name(c)} {k}' for c, k in kinds.items())})")
        rows = zip(*columns.values(), strict=True)
        if self.dialect == "duckdb":
            arrays = {f"c{index}": cells for index, cells in enumerate(columns.values())}
            self.connection.register("given", pa.table(arrays))
            execute(f"INSERT INTO {table} SELECT * FROM given")
        elif self.dialect == "sqlite":
            marks = ", ".join("?" * len(columns))
            self.connection.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        else:
            with self.connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)

    def run(self, sql):
        cursor = self.connection.execute(sql)
        return [each[0] for each in cursor.description], cursor.fetchall()

    def score(self, model, columns, types=None, table="rows"):
        """The labels and the probabilities. NULL gives None and NaN."""
        columns = {"place": list(range(len(next(iter(columns.values()))))), **columns}
        self.load(columns, types, table)
        first, sql = len(columns), to_sql(model, table, self.dialect)
        rows = sorted(self.run(sql)[1])
        return [row[first] for row in rows], np.array([row[first + 1 :] for row in rows], float)


@contextmanager
def opened(dialect, postgres=None):
    if dialect == "postgres":
        import psycopg

        connection = psycopg.connect(postgres.new_database(), autocommit=True)
    elif dialect == "duckdb":
        connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    else:
        connection = sqlite3.connect(":memory:")
    with closing(connection):
        yield Database(dialect, connection)


def session_of(model):
    graph = to_onnx(model)
    onnx.checker.check_model(graph, full_check=True)
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def onnx_score(model, columns):
    session, inputs = session_of(model), {}
    for given, feature in zip(session.get_inputs(), model.card.features, strict=True):
        cells = columns[feature.name]
        if feature.is_quantity:
            inputs[given.name] = np.array(cells, float)
        else:
            inputs[given.name] = np.array(["" if c is None else str(c) for c in cells], object)
    labels, *probabilities = session.run(None, inputs)
    return labels.tolist(), probabilities[0] if probabilities else np.empty((len(labels), 0))


def predicted(model, columns):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return model.predict(rows, missing="fill")


def assert_agrees(scored, prediction, tolerance=1e-9):
    labels, probabilities = scored
    if prediction.probabilities is None:
        assert probabilities.shape[1] == 0
    else:
        np.testing.assert_allclose(probabilities, prediction.probabilities, 0, tolerance)
    for row, (label, expected) in enumerate(zip(labels, prediction.labels, strict=True)):
        if label != expected:  # Between two classes that tie, rounding decides.
            own = prediction.probabilities[row]
            gap = own[prediction.classes.index(label)] - own[prediction.classes.index(expected)]
            assert abs(gap) < 1e-14, (row, label, expected)
