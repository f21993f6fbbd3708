"""A trained model that takes frames, rows or files, and answers in kind."""

import io
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, Unpack, overload

from pydantic import BaseModel, PositiveInt

from separatrix.model import frames
from separatrix.model.display import progress_bar, warn
from separatrix.model.values import Array, ColumnT, Data, Frame, FrameT, Rows, plain_options
from separatrix.models.artifact import (
    Artifact,
    Prediction,
    Predictor,
    read_artifact,
    write_artifact,
)
from separatrix.models.artifact.card import Card
from separatrix.models.artifact.evaluate import EvaluationOptions, evaluate_table
from separatrix.models.artifact.explanation import Explanation
from separatrix.models.artifact.held_out import HeldOutRow, Suspect, held_out_rows, suspects
from separatrix.models.artifact.inspection import Effects, effects_of, row_schema
from separatrix.models.artifact.prediction import ExplainOptions
from separatrix.models.artifact.predictor import MOST_REASONS
from separatrix.models.artifact.writing import Wanted, as_fields
from separatrix.models.errors import InvalidInputError
from separatrix.models.evaluation.metrics import Metrics
from separatrix.models.fields import Dialect
from separatrix.models.progress import Progress
from separatrix.models.recipe import ColumnOptions
from separatrix.models.records import Label
from separatrix.models.tables.formats.parquet import read_arrow
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.read import read_table
from separatrix.models.tables.table import Table
from separatrix.models.wording import validate_options
from separatrix.report import summary
from separatrix.schemas.keywords import (
    DetailKeywords,
    EvaluationKeywords,
    ExplainKeywords,
    ReadKeywords,
    RecipeKeywords,
    ScoringKeywords,
    documented,
)

_FILES = (bytes, str, PathLike, Table)


class Model:
    """A trained classifier, as `train` and `load` return it.

    Its methods take a pandas or Polars frame, an Arrow table, a path, a file's bytes, a matrix, a
    list of rows, or one row. A row is a dict by name, or a list in the order of `card.features`.
    A frame in gives a frame or a Series of the same library out, and anything else gives lists.

    They raise `InvalidInputError` for a bad row, and warn of a doubtful one with
    `SeparatrixWarning`. Besides the options that say how to read a file, they take:

    - `threshold`: with two classes, the probability from which `card.positive` is predicted;
    - `missing`: `fill` or `refuse`, for what a row lacks;
    - `on_error`: `report` gives None for a bad row, and scores the others.

    Attributes:
        predictor: The same model, with results that also hold IDs and decision values.
    """

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    @property
    def card(self) -> Card:
        """The features, classes, held-out scores and warnings."""
        return self.predictor.card

    @overload
    def predict(self, data: Rows, **options: Unpack[ScoringKeywords]) -> list[Label | None]: ...
    @overload
    def predict(self, data: Frame[ColumnT], **options: Unpack[ScoringKeywords]) -> ColumnT: ...
    @overload
    def predict(self, data: Array, **options: Unpack[ScoringKeywords]) -> Any: ...
    def predict(self, data: Any, **options: Unpack[ScoringKeywords]) -> Any:
        """Each row's class."""
        labels = self._score(data, options).labels
        return frames.labels_like(data, self.card.classes, labels)

    @overload
    def predict_proba(
        self, data: Rows, **options: Unpack[ScoringKeywords]
    ) -> list[list[float] | None]: ...
    @overload
    def predict_proba(self, data: FrameT, **options: Unpack[ScoringKeywords]) -> FrameT: ...
    @overload
    def predict_proba(self, data: Array, **options: Unpack[ScoringKeywords]) -> Any: ...
    def predict_proba(self, data: Any, **options: Unpack[ScoringKeywords]) -> Any:
        """Each row's probability of each of `card.classes`, which name a frame's columns."""
        self.predictor.require_probabilities()
        fields = as_fields(self._score(data, options), Wanted(probabilities=True, errors=False))
        return frames.probabilities_like(data, self.card.classes, fields["probabilities"])

    @overload
    def explain(
        self, data: Rows, n: int = ..., **options: Unpack[ExplainKeywords]
    ) -> list[Explanation | None]: ...
    @overload
    def explain(self, data: FrameT, n: int = ..., **options: Unpack[ExplainKeywords]) -> FrameT: ...
    @overload
    def explain(self, data: Array, n: int = ..., **options: Unpack[ExplainKeywords]) -> Any: ...
    def explain(self, data: Any, n: int = MOST_REASONS, **options: Unpack[ExplainKeywords]) -> Any:
        """The `n` largest Shapley values of each row's predicted class, against the typical row.

        Keyword Args:
            explain_class: The class that the reasons are about, in every row.
            explain_sign: `positive` for only the reasons that speak for that class, or `negative`
                for only those against it. A row may then have fewer than `n`.

        Returns:
            For a frame: a column of effects for each feature, and then `class`, `base`, `output`,
            `rest` and `exact`. Otherwise a list of explanations, as `/predict` gives them.
        """
        n = validate_options(_Count, plain_options({"n": n})).n
        which = {name: options.get(name) for name in ("explain_class", "explain_sign")}
        asked = validate_options(ExplainOptions, plain_options(which) | {"explain": n})
        question = self.predictor.question(asked)
        prediction = self._score(data, {k: v for k, v in options.items() if k not in which})
        with progress_bar(None if len(prediction.indices) > 1 else False) as show:
            self.predictor.explained(prediction, question, Progress(show).part(0, 1, "explaining"))
        return frames.explanations_like(data, prediction.explanations or [])

    @overload
    def confident(self, data: Rows, **options: Unpack[ScoringKeywords]) -> list[bool]: ...
    @overload
    def confident(self, data: Frame[ColumnT], **options: Unpack[ScoringKeywords]) -> ColumnT: ...
    @overload
    def confident(self, data: Array, **options: Unpack[ScoringKeywords]) -> Any: ...
    def confident(self, data: Any, **options: Unpack[ScoringKeywords]) -> Any:
        """Whether each row's prediction is sure enough for the model's `target_accuracy`."""
        return frames.confident_like(data, self._score(data, options).confident)

    def score(self, data: Data, **options: Unpack[DetailKeywords]) -> Prediction:
        """All that is said of the rows at once: `labels`, `confident`, and with `top_k`, `top`."""
        return self._score(data, options)

    def evaluate(self, data: Data | Table, **options: Unpack[EvaluationKeywords]) -> Metrics:
        """Its scores on a labelled table, by default with training's `weight` and `segments`."""
        own, keywords = self.predictor, _by_name(plain_options(options), data)
        given = validate_options(_EvaluationOptions, keywords)
        if isinstance(data, Table):
            table = data
        elif isinstance(data, bytes | str | PathLike):
            table = own.read(data if isinstance(data, bytes) else Path(data), given, Limits())
        else:
            gaps = {"missing_values": own.origin.missing_values or None}
            table = _as_table(data, gaps | keywords, own.columns)
        metrics, warnings = evaluate_table(own, table, given, own.evidence.fingerprints)
        warn(warnings)
        return metrics

    def held_out(self) -> list[HeldOutRow]:
        """What it said of each training row while that was held out. `row` counts from 1."""
        return held_out_rows(self.predictor, None)[0]

    def suspects(self, limit: int = 50) -> list[Suspect]:
        """The training rows whose label is most likely wrong. `row` counts from 1."""
        return suspects(self.predictor, None, slice(limit))[0]

    def effects(self) -> Effects:
        """For the main features: the effect of each value, with the other features typical."""
        return effects_of(self.predictor)

    def schema(self) -> dict[str, Any]:
        """The JSON Schema of a row by name."""
        return row_schema(self.predictor)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, which `load` reads and the service imports."""
        self.predictor.save(path)

    def to_html(self, title: str | None = None) -> str:
        """Its report: one HTML file, in ASCII, which makes no request and prints well."""
        from separatrix.report.document import as_document

        return as_document(self.predictor, title=title)

    def to_sql(self, table: str = "rows", dialect: Dialect = "duckdb") -> str:
        """One `SELECT` of the table's columns, `prediction` and each `probability_<class>`.

        Raises:
            InvalidInputError: SQL cannot express this model, or the extra `export` is missing.
        """
        from separatrix.models.export import to_sql

        return to_sql(self.predictor, table, dialect)

    def to_onnx(self) -> bytes:
        """An ONNX file with an input for each feature, and the outputs `label` and `probabilities`.

        Raises:
            InvalidInputError: ONNX cannot express this model, or the extra `export` is missing.
        """
        from separatrix.models.export import to_onnx

        return to_onnx(self.predictor)

    def _score(self, data: Any, keywords: Mapping[str, Any]) -> Prediction:
        options = plain_options(keywords) if keywords else {}
        if frames.library_of(data):
            if not options and (rows := frames.few_rows(data, self.predictor.columns)):
                # Anything doubtful is left to the table's reader, which knows more spellings.
                with suppress(InvalidInputError):
                    if not (prediction := self.predictor.predict(rows)).warnings:
                        return prediction
            gaps = self.predictor.origin.missing_values or None
            data = _as_table(data, {"missing_values": gaps} | options, self.predictor.columns)
        elif not isinstance(data, _FILES):
            own = self.predictor.rows
            data = frames.to_rows(data, own.names[0] if own.is_one_text else None)
        prediction = self.predictor.predict(data, **options)
        warn(prediction.warnings)
        return prediction

    def __repr__(self) -> str:
        return summary.as_text(self.card)

    def _repr_html_(self) -> str:
        return summary.for_notebook(self.card)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the saved file, which every later release opens."""
        file, own = io.BytesIO(), self.predictor
        write_artifact(Artifact(own.card, own.pipeline, own.evidence), file)
        return load, (file.getvalue(),)


class _EvaluationOptions(ReadOptions, EvaluationOptions):
    pass


class _Count(BaseModel, strict=True):
    n: PositiveInt


def _as_table(data: Any, options: dict[str, Any], expected: list[str] | None = None) -> Table:
    """From a frame, a list of rows or a dict of columns."""
    given = {name: options[name] for name in options.keys() & ReadOptions.model_fields}
    reading = validate_options(ReadOptions, given)
    if frames.library_of(data):
        return read_arrow(frames.to_arrow(data), reading, None, expected)
    return read_table(frames.to_file(data), reading)


def _by_name(options: dict[str, Any], data: Any) -> dict[str, Any]:
    if frames.library_of(data) != "pandas":
        return options
    about_columns = options.keys() & {*ColumnOptions.model_fields, "key"}
    return options | {name: _as_name(options[name], data.columns) for name in about_columns}


def _as_name(reference: Any, labels: Any) -> Any:
    """pandas may label a column with an integer, which then is its name and not a position."""
    if isinstance(reference, list):
        return [_as_name(each, labels) for each in reference]
    return str(reference) if type(reference) is int and reference in labels else reference


def load(file: str | PathLike[str] | bytes) -> Model:
    """Open a model that `Model.save` wrote or the service exported. It can never run code.

    Args:
        file: Its path, or its bytes.

    Raises:
        InvalidInputError: The file is damaged, or of a newer format.
    """
    if isinstance(file, bytes):
        return Model(Predictor(read_artifact(io.BytesIO(file))))
    return Model(Predictor.load(file))


def checksum(data: Data | Table, **options: Unpack[ReadKeywords]) -> str:
    """The SHA-256 that the report of a model shows, if it was trained on `data`.

    A file's is that of its bytes. A frame's covers its names and cells in order, as they are read
    with `options`, and is the same in pandas, Polars and Arrow.
    """
    from separatrix.models.training.provenance import checksum_of

    given = plain_options(options)
    validate_options(ReadOptions, given)
    return checksum_of(data if isinstance(data, _FILES) else _as_table(data, given)).sha256


@documented(RecipeKeywords)
def train(
    data: Data | Table, *, progress: bool | None = None, **options: Unpack[RecipeKeywords]
) -> Model:
    """Train a classifier in this process, exactly as the service's `/train` does.

    Args:
        data: A pandas or Polars frame, an Arrow table, a path, a file's bytes, a list of rows,
            or a dict of columns.
        progress: Whether to show a progress bar. By default only a terminal or notebook gets one.

    Raises:
        InvalidInputError: The table or an option allows no model. The message says why.
        TooLargeError: The table is past the default limits.

    Warns:
        SeparatrixWarning: For each of the card's warnings.

    Example:
        >>> model = separatrix.train(frame, target="Churn")
        >>> model.predict_proba(frame)["Yes"]
    """
    from separatrix.models.training.model import train_model

    given = _by_name(plain_options(options), data)
    table: Any = data
    if not isinstance(data, _FILES):
        table = _as_table(data, given)
    with progress_bar(progress) as show:
        model = Model(train_model(table, Progress(show), **given))
    warn(model.card.warnings)
    return model
