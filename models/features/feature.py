"""What every feature type does. Each has a subclass in its own file, and `types.py` lists them.

A value takes two steps. Its `Feature` encodes a cell as a raw value, in training and in prediction
alike. A `Transformer`, made from steps that are fitted inside each validation fold, turns raw
values into a classifier's columns.

A number is its own raw value, a category has its position in `Feature.categories` (or `UNSEEN`), a
date its seconds since 1970, and a gap is NaN. A feature with many parts, such as a text, has only
its size there. Its content is a bag: a sparse matrix with a column for each of `Feature.terms`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Protocol, Self, cast

import numpy as np
from pydantic import Field, InstanceOf, model_validator
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import CoreSchema

from separatrix.models.arrays import Floats, Indices
from separatrix.models.features.encoder import Embedding, Encoder
from separatrix.models.fields import Scaling
from separatrix.models.messages import Notice
from separatrix.models.records import Record
from separatrix.models.sparse_matrix import Sparse
from separatrix.models.tables.table import Column
from separatrix.models.tables.times import Order

if TYPE_CHECKING:
    from separatrix.models.features.samples import Samples

UNSEEN = -1
HISTOGRAM_BINS = 10

Kind = Literal["number", "duration", "date", "category", "choices", "sparse", "text"]
FeatureRole = Literal["number", "category", "text", "date", "sparse"]
"""What the options and the rules decide of a column. Its cells then decide the kind."""
TimeUnit = Literal["s", "ms", "us", "ns", "excel", "digits"]
Spans = Mapping[str, list[tuple[int, int]]]
"""Each part of a text, and the places where it stands."""


class DateFormat(Record):
    order: Order | None = Field(
        description="Of a date such as 03/04/05. Null if training had none in such a form."
    )
    utc_offset: Annotated[int, Field(gt=-1440, lt=1440)] = Field(
        description="In minutes: the zone of its hours and weekdays, and of a value that has none."
    )
    zone: str | None = Field(default=None, description="In its place, a zone with summer time.")
    as_written: bool = Field(
        default=False, description="Whether a value's hour and weekday are at its own offset."
    )
    unit: TimeUnit | None = Field(default=None, description="Of training's dates, if numbers.")
    years: list[int] = Field(default=[], description="The first and the last of training's dates.")
    placeholders: list[str] = Field(default=[], description="The days that stand for a gap.")
    cycles: bool = Field(default=True, description="Whether its hour, weekday and month count.")
    trend: bool = Field(default=False, description="Whether the date itself counts too.")


@dataclass(frozen=True)
class Hints:
    """What training knows of a column, beyond its cells."""

    missing_values: Sequence[str] = ()
    order: Order | None = None
    """Of a date's day, month and year."""
    trend: bool = False
    """Whether a date itself counts, and not only its cycles."""
    plain: bool = False
    """Whether an option asked for a category, so that its cells are not to be taken apart."""


class Transformer(Protocol):
    """The fitted steps of all the features of one type, applied together."""

    step: ClassVar[type[Record]]
    center: Floats
    scale: Floats
    """For each output column: its value in original units is `center + scale * x`."""

    def __init__(self, steps: Sequence[Any]) -> None: ...

    def transform(self, raw: Floats) -> Floats:
        """The output columns for these features' raw values."""

    def column_names(self, features: Sequence["Feature"]) -> list[str]:
        """A name for each output column."""

    def sources(self) -> list[tuple[int, ...]]:
        """For each output column, the features that it is made from, counted among these."""


class BagTransformer(Protocol):
    """The fitted step of one feature whose output columns are sparse."""

    step: ClassVar[type[Record]]
    vocabulary: Sequence[int]
    """For each output column, its place in `Feature.terms`."""
    width: int
    scale: Floats
    """For each output column: its value in original units is `scale * x`."""
    vector_scale: Floats
    """The same for the dense columns that it also gives: those of a text's embedding."""

    def __init__(self, step: Any) -> None: ...

    def transform(self, bag: Sparse) -> Sparse: ...


class Feature(Record):
    """A column that a model learns from, and what it looked like in training."""

    name: str
    type: Literal["number", "category"] = Field(description="Whether it is sent as a number.")
    kind: Kind
    categories: list[str] = []
    gap_spellings: list[str] = Field(default=[], description="The text that stood for its gaps.")
    missing_values: list[str] = Field(default=[], description="Training's option of this name.")
    unit: str = Field(default="", description="What its cells had beside their numbers.")
    reason: str | None = Field(default=None, description="Why it has this kind, if not obvious.")
    date_format: DateFormat | None = None
    columns: int | None = Field(
        default=None, ge=1, description="How many columns of a sparse table it stands for."
    )
    # A description stays small without these, so they are stored beside the learned values.
    terms: SkipJsonSchema[list[str]] = Field(default=[], exclude=True, repr=False)
    embedding: Embedding | None = None
    encoder: SkipJsonSchema[InstanceOf[Encoder] | None] = Field(None, exclude=True, repr=False)
    has_gaps: bool = False
    min: float | None = None
    median: float | None = None
    max: float | None = None
    edges: list[float] = Field(
        default=[],
        description="Of a number, or a text's length: bin i is above edge i - 1, up to edge i.",
    )
    histogram: list[int] = Field(default=[0], description="Training rows in each bin or category.")
    unknown_words: list[int] = Field(
        default=[], description="For a text: training rows by their share of words new to the rest."
    )

    role: ClassVar[FeatureRole]
    transformer: ClassVar[Any]
    """A `Transformer`, or a `BagTransformer` if it has a bag."""
    has_bag: ClassVar[bool] = False
    is_ordered: ClassVar[bool] = True
    """Whether near raw values are alike. Those of a category are only codes."""
    is_quantity: ClassVar[bool] = False
    """Whether a raw value is the number that the user gave."""

    # Subclasses cache look-up tables, which a changed copy must not inherit nor a pickle carry.
    def __copy__(self) -> Self:
        return cast(Self, self.model_construct(**dict(self)))

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"__dict__": dict(self)}

    @model_validator(mode="after")
    def _has_only_its_own_fields(self) -> Self:
        owned = {"sparse": self.columns, "date": self.date_format, "text": self.embedding}
        if any(value and kind != self.kind for kind, value in owned.items()):
            raise ValueError(f"a feature of the kind {self.kind} has the fields of another")
        return self

    def changed(self, **fields: Any) -> Self:
        """A copy with other values in these fields."""
        return self.model_copy(update=fields)

    # Recognising

    @classmethod
    def recognises(cls, column: Column, hints: Hints) -> bool:
        """Whether a column that has this type's role can be of this type."""
        return True

    @classmethod
    def of(cls, column: Column, hints: Hints) -> Self:
        """The feature that a training column makes."""
        raise NotImplementedError

    def notes(self, column: Column) -> list[Notice]:
        """What a user should know of how the training column was taken."""
        return []

    # Validating and encoding

    @property
    def cell_schema(self) -> CoreSchema:
        """What Pydantic accepts as a value in a row, besides null."""
        raise NotImplementedError

    @property
    def expected(self) -> str:
        """What a message says that a value must be."""
        raise NotImplementedError

    def complaint(self, cell: object) -> str:
        """What is wrong with a cell that `cell_schema` refuses."""
        return f"{self.name} must be {self.expected}"

    def check_column(self, column: Column) -> list[Notice]:
        """Warn of a column that differs from training's, or raise `InvalidInputError`."""
        return []

    def encode_cells(self, cells: Sequence[Any]) -> Sequence[float | None]:
        """The raw values of cells that `cell_schema` has accepted. None or NaN is a gap."""
        return cells

    def encode_column(self, column: Column) -> tuple[Floats, Indices]:
        """The raw values of a table's column, and the rows that hold no valid value."""
        raise NotImplementedError

    def bag_of_cells(self, cells: Sequence[Any]) -> Sparse:
        """For cells that `cell_schema` has accepted, if the feature has a bag."""
        raise NotImplementedError

    def bag_of_column(self, column: Column) -> Sparse:
        text = column.text()
        return self.bag_of_cells([*text.values, None])[text.codes.astype(np.intp)]

    def decode(self, raw: float) -> float | str | None:
        """A raw value as a user would write it, or None if the cell cannot be recovered."""
        return None

    @cached_property
    def _gaps(self) -> set[str]:
        """The spellings that training took as gaps."""
        return {*self.missing_values, *self.gap_spellings}

    # Fitting

    @classmethod
    def fit(
        cls, samples: "Samples", indices: list[int], scaling: Scaling, text_weight: float
    ) -> Sequence[Any]:
        """A step to store for each of the features at `indices`, which are all of this type."""
        raise NotImplementedError

    def matches(self, step: Any) -> bool:
        """Whether it and a step of its type, both from a file that may be damaged, agree."""
        return len(self.histogram) == len(self.edges) + 1 and self.edges == sorted(self.edges)

    @property
    def vector_width(self) -> int:
        """How many of the first dense columns of its bag are an encoder's vector."""
        return self.embedding.width if self.embedding else 0

    def dense_width(self) -> int:
        """About how many of a classifier's dense columns it makes."""
        return 0

    # Profiling

    def profiled(self, raw: Floats, bag: Sparse | None) -> Self:
        """With what its training values look like."""
        values = np.sort(raw[~np.isnan(raw)])
        return self.changed(has_gaps=len(values) < len(raw), **self._profile(values, bag))

    def _profile(self, values: Floats, bag: Sparse | None) -> dict[str, Any]:
        """`values` are sorted, and have no gaps."""
        if not len(values):
            return {}
        edges = _bin_edges(values)
        counts = np.diff(np.searchsorted(values, edges, "right"), prepend=0, append=len(values))
        return {
            "min": float(values[0]),
            "median": float(np.median(values)),
            "max": float(values[-1]),
            "edges": edges.tolist(),
            "histogram": counts.tolist(),
        }

    def typical(self) -> float:
        """The raw value of the typical row."""
        return np.nan

    def usual_range(self) -> tuple[float, float]:
        """The raw values that draw no warning. Every training value is among them."""
        return -np.inf, np.inf

    def curve_points(self) -> Floats:
        """The raw values at which to draw its effect, if it can be drawn."""
        return np.empty(0)

    # Describing

    def description(self) -> str:
        """A sentence for the schema of a row."""
        return f"{self.expected[0].upper()}{self.expected[1:]}."

    def example(self, step: Any) -> Any:
        """A cell for the example of a row."""
        return None if np.isnan(raw := self.typical()) else self.decode(raw)

    def term_label(self, term: str) -> str:
        """The name of the classifier's column for one of its `terms`."""
        return term

    def parts(self, cell: Any) -> tuple[str, Spans]:
        """A cell as text, and the parts of it whose effects an explanation lists."""
        return str(cell), {}


def _bin_edges(values: Floats) -> Floats:
    steps = values[np.append(values[1:] > values[:-1], True)]
    # Few values get a bin each, or a rare one would hide in its neighbour's.
    if len(steps) <= HISTOGRAM_BINS:
        return np.asarray(steps)
    # Deciles, so that a skewed feature is resolved where its rows are.
    edges = values[len(values) * np.arange(1, HISTOGRAM_BINS) // HISTOGRAM_BINS]
    # If one value, such as zero, has most rows, the deciles say little of the others.
    others = values[values != values[len(values) // 2]]
    if 2 * len(others) < len(values):
        edges = np.append(values[len(values) // 2], others[len(others) * np.arange(1, 4) // 4])
    return np.unique(edges)


def given_as(cell: object) -> str:
    """What a message calls a cell of the wrong type."""
    names = {bool: "a boolean", str: "text", list: "an array", dict: "an object"}
    return names.get(type(cell), type(cell).__name__)
