"""A model that stands alone: raw rows or a table in, predictions and warnings out."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Indices
from separatrix.models.artifact.explanation import Question, Reasons
from separatrix.models.artifact.format import Artifact, read_artifact, write_artifact
from separatrix.models.artifact.prediction import (
    ExplainOptions,
    IdOptions,
    Prediction,
    RowWarning,
    ScoringOptions,
)
from separatrix.models.errors import MOST_DETAILS, ArtifactError, InvalidInputError
from separatrix.models.explanation import Explainer
from separatrix.models.features.matching import label_matcher
from separatrix.models.messages import setting
from separatrix.models.progress import Progress
from separatrix.models.rows.batch import Batch
from separatrix.models.rows.from_table import TableEncoder
from separatrix.models.rows.from_values import Row, RowEncoder
from separatrix.models.rows.ids import ids_of_rows
from separatrix.models.rows.reading import read_for_prediction, read_texts
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.read import read_table
from separatrix.models.tables.table import Table
from separatrix.models.wording import listed, quoted, validate_options

MOST_REASONS = 1000
_SIGNS = {None: 0, "positive": 1, "negative": -1}


class PredictorOptions(ScoringOptions, IdOptions, ExplainOptions, ReadOptions):
    """What `Predictor.predict` takes."""


_defaults = cache(PredictorOptions)


class Predictor:
    """Scores raw rows with a trained model, exactly as the service does.

    Args:
        artifact: The trained model. `Predictor.load` and `train_model` supply it.
        title: What messages call the model.

    Attributes:
        card: The model's features, classes, scores and warnings.

    Example:
        >>> model = Predictor.load("svm-1.zip")
        >>> model.predict([[5.1, 3.5, 1.4, 0.2]]).labels
        ['setosa']
    """

    def __init__(self, artifact: Artifact, title: str = "the model") -> None:
        if artifact.card.origin is None:
            raise ArtifactError("it does not say which table it was trained on")
        self.title, self.card, self.pipeline = title, artifact.card, artifact.pipeline
        self.origin, self.evidence = artifact.card.origin, artifact.evidence
        self.rows = RowEncoder(self.card.features, self.origin.columns)
        self._low, self._high = np.array([f.usual_range() for f in self.card.features]).T.copy()

    @cached_property
    def columns(self) -> list[str]:
        """The names of all the training table's columns."""
        return self.rows.expanded(self.origin.columns)

    @cached_property
    def explainer(self) -> Explainer:
        """Made on first use, since most models are never asked for reasons."""
        return Explainer(self.pipeline, self.card.features)

    @staticmethod
    def load(path: str | PathLike[str]) -> "Predictor":
        """Open a file that `save` wrote or the service exported. It can never run code.

        Raises:
            ArtifactError: The file is damaged, or of a newer format.
        """
        with Path(path).open("rb") as file:
            return Predictor(read_artifact(file))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as one file, which `load` reads and the service can import."""
        with Path(path).open("wb") as file:
            write_artifact(Artifact(self.card, self.pipeline, self.evidence), file)

    def predict(
        self,
        data: Sequence[Row] | NDArray[Any] | Table | bytes | str | PathLike[str],
        **options: Any,
    ) -> Prediction:
        """Score rows or a table.

        Args:
            data: A list of rows, each a list in the order of `card.features` or a dict by name;
                a matrix; or a table, as a path, a file's bytes or a `Table`.
            **options: Those of the service's `/predict`, such as `ids`, `explain`, `top_k`,
                `threshold` and `on_error`, and those that say how to read a file.

        Raises:
            InvalidInputError: The input or an option is bad. The message names the row and column.
            TooLargeError: The file is past the default `Limits`.
        """
        given = validate_options(PredictorOptions, options) if options else _defaults()
        if given.top_k:
            self.require_probabilities()
        question = self.question(given) if given.wants_reasons() else None
        prediction = self.score(self._encode(data, given), given)
        prediction.top_k = given.top_k
        return self.explained(prediction, question) if question else prediction

    def question(self, options: ExplainOptions) -> Question:
        """Raises `InvalidInputError` if `explain_class` is none of the model's classes."""
        label, classes = None, self.card.classes
        if (named := options.explain_class) is not None:
            label = label_matcher(classes).find(str(named))
            if label is None:
                cause = (
                    f"{quoted(named)} is not a class of {self.title}; they are {listed(classes)}"
                )
                raise InvalidInputError.at(["explain_class"], f"explain_class: {cause}")
        count = min(options.explain or 0, self.rows.width, MOST_REASONS)
        return Question(count, label, _SIGNS[options.explain_sign])

    def explained(
        self, prediction: Prediction, question: Question, progress: Progress | None = None
    ) -> Prediction:
        """The prediction, with each row's reasons."""
        card = self.card
        reasons = Reasons(self.pipeline, self.explainer, card.features, card.classes, question)
        batch, progress = prediction.batch, progress or Progress()
        prediction.n_reasons = question.count
        prediction.explanations = [None] * len(batch.raw)
        for row, label in enumerate(prediction.indices.tolist()):
            progress(row / len(batch.raw))
            if row not in batch.errors:
                prediction.explanations[row] = reasons.of_row(batch, row, label, progress)
        return prediction

    def _encode(self, data: Any, given: PredictorOptions) -> Batch:
        if isinstance(data, bytes | str | PathLike):
            data = self.read(data if isinstance(data, bytes) else Path(data), given, Limits())
        if isinstance(data, Table):
            return self.table_encoder(data).encode(ids=given.ids, missing=given.missing)
        if not (isinstance(data, Sequence | np.ndarray) and len(data)):
            raise InvalidInputError("give a list of one row or more, a matrix, or a table's file")
        if not isinstance(data, np.ndarray):
            data = [row.tolist() if isinstance(row, np.ndarray) else row for row in data]
        batch = self.rows.encode_rows(data, "instances", nan_is_gap=True)
        if given.ids:
            rows = data.tolist() if isinstance(data, np.ndarray) else data
            batch.ids = ids_of_rows(given.ids, rows, self.rows.names, Limits())
        return batch

    def read(self, source: bytes | Path, options: ReadOptions, limits: Limits) -> Table:
        """Read a file as the training file was read, wherever it leaves room for doubt."""
        read: Callable[[ReadOptions], Table] = partial(
            read_table,
            source,
            limits=limits,
            expected=self.columns,
            keep_uneven=isinstance(options, ScoringOptions) and options.on_error == "report",
        )
        if self.rows.is_one_text:
            read = partial(read_texts, self.rows.names[0], len(self.columns), read)
        return read_for_prediction(self.origin, len(self.card.features), read, options)

    def table_encoder(self, table: Table) -> TableEncoder:
        """The table's columns, matched with the model's."""
        return TableEncoder(table, self.rows, self.origin, self.title)

    def score(self, batch: Batch, options: ScoringOptions) -> Prediction:
        """Check encoded rows against the training data, and classify them."""
        if options.threshold is not None:
            if self.card.positive is None:
                count = len(self.card.classes)
                message = f"threshold is for two classes, and {self.title} has {count}"
                raise InvalidInputError.at(["threshold"], message)
            self.require_probabilities()
        raw, warnings = batch.raw, []
        if options.missing == "fill":
            for row in batch.lacking:
                batch.errors.pop(row, None)
        # Gaps and unseen categories fail this comparison too, so it clears a usual batch at once.
        usual = (raw >= self._low) & (raw <= self._high)
        if np.count_nonzero(usual) < usual.size:
            usual[list(batch.errors)] = True
            for column in np.flatnonzero(~usual.all(axis=0)).tolist():
                warnings += self._inspect(batch, options, column, np.flatnonzero(~usual[:, column]))
        _raise_errors(batch, options)
        indices, probabilities = self.pipeline.classify(raw, options.threshold, batch.bags)
        if indices.min() < 0:
            for row in np.flatnonzero(indices < 0).tolist():
                name = self.rows.names[np.nan_to_num(np.abs(raw[row])).argmax()]
                batch.reject(row, f"{name} is so large that the result overflows", name)
            _raise_errors(batch, options)
        decision = self.pipeline.decision(raw, batch.bags) if options.decision else None
        classes, confidence = self.card.classes, self.card.confidence
        return Prediction(classes, indices, probabilities, decision, batch, warnings, confidence)

    def require_probabilities(self) -> None:
        """Raise `InvalidInputError` if the model was trained without them."""
        if not self.pipeline.classifier.has_probabilities:
            raise InvalidInputError.at(
                ["model"],
                f"{self.title} was trained without probabilities; "
                'train it again with "params": {"probability": true}',
            )

    def _inspect(
        self, batch: Batch, options: ScoringOptions, column: int, rows: Indices
    ) -> list[RowWarning]:
        """Warn of the unusual values of one feature, or reject their rows."""
        feature, warnings = self.card.features[column], []
        is_gap = np.isnan(batch.raw[rows, column])
        gaps, strange = rows[is_gap], rows[~is_gap]
        fill = options.missing == "fill" if options.missing else batch.is_table or feature.has_gaps
        if not fill:
            nans = None if options.missing else batch.nans
            filled = np.zeros(len(gaps), bool) if nans is None else nans[gaps, column]
            for row in gaps[~filled].tolist():
                if row not in batch.errors:
                    batch.remedies[row] = setting("missing", "fill", "to fill it as in training")
                batch.reject(row, f"{feature.name} is empty", feature.name)
            gaps = gaps[filled]
        if len(gaps):
            cause, advice = f"{feature.name} is empty", ", and was filled as in training"
            if column in batch.lacking.get(int(gaps[0]), ()):
                cause, advice = f"{feature.name} is missing", ", and counted as a gap"
            warnings.append(RowWarning("missing_filled", feature.name, cause, gaps, advice))
        if len(strange) and not feature.is_quantity:
            values = list(map(quoted, dict.fromkeys(map(str, batch.cells(column, strange)))))
            cause = f"{feature.name} has a value that training never saw"
            warnings.append(
                RowWarning(
                    "unseen_category", feature.name, cause, strange, f": {listed(values, 5)}"
                )
            )
        elif len(strange):
            cause = f"{feature.name} is far outside its training range"
            flipped = (feature.min or 0) >= 0 > batch.raw[strange, column].min()
            check = "the sign and the unit" if flipped else "the unit"
            advice = f"; that was {feature.min:g} to {feature.max:g}, so check {check}"
            warnings.append(RowWarning("out_of_range", feature.name, cause, strange, advice))
        return warnings


def _raise_errors(batch: Batch, options: ScoringOptions) -> None:
    if batch.errors and options.on_error == "refuse":
        rows = sorted(batch.errors)[:MOST_DETAILS]
        error = InvalidInputError.of([batch.errors[row] for row in rows], len(batch.errors))
        raise error.adding(batch.remedies[rows[0]]) if rows[0] in batch.remedies else error
