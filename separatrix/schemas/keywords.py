"""The keywords of `train`, `Model` and `Client`, for editors and type checkers.

Each group mirrors the options of a route, and a test holds them to it. None means "not given".
"""

from collections.abc import Callable, Iterable, Mapping
from inspect import cleandoc
from os import PathLike
from textwrap import fill
from typing import Any, Literal, TypedDict, TypeVar

from separatrix.models.fields import BasisName, Metric, Scaling
from separatrix.models.tables.options import Format
from separatrix.schemas.requests import Promote, RetrainRequest

Function = TypeVar("Function", bound=Callable[..., Any])
Column = str | int
Columns = Column | Iterable[Column]


class ReadKeywords(TypedDict, total=False):
    format: Format | Literal["tsv", "ndjson", "svmlight"] | None
    encoding: str | None
    separator: str | None
    quote: str | None
    header: bool | None
    skip_rows: int | None
    units_row: bool | None
    skip_footer: int | None
    decimal: str | None
    thousands: str | None
    sheet: str | int | None
    missing_values: str | Iterable[str] | None
    zero_based: bool | None


class ThresholdKeywords(TypedDict, total=False):
    threshold: float | None
    min_recall: float | None
    min_precision: float | None
    costs: Mapping[str, float] | None
    target_accuracy: float | None


class RecipeKeywords(ReadKeywords, ThresholdKeywords, total=False):
    """The recipe, but for the options that only a service has."""

    target: Column | None
    ignore: Columns | None
    keep: Columns | None
    categorical: Columns | None
    numeric: Columns | None
    text: Columns | None
    dates: Columns | None
    day_first: bool | None
    group: Column | None
    time: Column | None
    ids: Columns | None
    weight: Column | None
    increasing: Columns | None
    decreasing: Columns | None
    segments: Columns | None
    key: Column | None
    window: str | None
    embedding: bool | str | PathLike[str] | None
    positive: str | float | bool | None
    class_weight: Literal["balanced"] | Mapping[Any, float] | None
    metric: Metric | None
    algorithm: Literal["softmax", "svm", "auto"] | None
    params: Mapping[str, Any]
    tune: bool | None
    tune_seconds: float | None
    scaling: Scaling | None
    basis: Literal["auto", BasisName] | None
    test_size: float | None
    seed: int


class ReleaseKeywords(TypedDict, total=False):
    promote: Promote
    expected_version: int | None


class TrainKeywords(RecipeKeywords, ReleaseKeywords, total=False):
    name: str | None
    dataset: str | None
    revision: int | None
    clear: str | Iterable[str] | None
    min_score: float | None
    holdout: str | None
    time_limit: float | None


class RetrainKeywords(TrainKeywords, total=False):
    version: int | None
    append: bool
    outcomes: bool


class SetThresholdKeywords(ThresholdKeywords, ReleaseKeywords):
    pass


class ScoringKeywords(ReadKeywords, total=False):
    threshold: float | None
    missing: Literal["fill", "refuse"] | None
    on_error: Literal["refuse", "report"]


class PredictKeywords(ScoringKeywords, total=False):
    model: str | None
    version: int | None
    track: bool


class ExplainKeywords(ScoringKeywords, total=False):
    explain_class: str | float | bool | None
    explain_sign: Literal["positive", "negative"] | None


class RemoteExplainKeywords(PredictKeywords, ExplainKeywords):
    pass


class DetailKeywords(ExplainKeywords, total=False):
    decision: bool
    explain: int | None
    top_k: int | None
    ids: str | Iterable[str] | None


class ScoreKeywords(PredictKeywords, DetailKeywords):
    pass


class _LabelledKeywords(ScoringKeywords, total=False):
    target: Column | None
    weight: Column | None


class EvaluationKeywords(_LabelledKeywords, total=False):
    segments: Columns | None


class EvaluateKeywords(EvaluationKeywords, total=False):
    dataset: str | None
    version: int | None
    track: bool


class CompareKeywords(_LabelledKeywords, total=False):
    dataset: str | None
    versions: Iterable[int] | None
    metric: Metric | None


def documented(keywords: Any) -> Callable[[Function], Function]:
    """Ends a docstring with each of these training keywords and the recipe's help text for it."""

    def decorate(function: Function) -> Function:
        lines = (
            fill(
                f"    {name}: {RetrainRequest.model_fields[name].description}",
                96,
                subsequent_indent=" " * 8,
            )
            for name in keywords.__annotations__
        )
        function.__doc__ = "\n".join(
            [cleandoc(function.__doc__ or ""), "", "Keyword Args:", *lines]
        )
        return function

    return decorate
