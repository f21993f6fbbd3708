"""The feature types, in the order of their columns in a classifier's input."""

from typing import Annotated

from pydantic import Field

from .category import CategoryEncoder, CategoryStep
from .date import DateEncoder, DateStep
from .encoder import Encoder
from .number import NumberEncoder, NumberStep
from .sparse import SparseEncoder, SparseStep
from .text import TextEncoder, TextStep

ENCODERS: dict[str, type[Encoder]] = {
    "number": NumberEncoder,
    "date": DateEncoder,
    "category": CategoryEncoder,
    "sparse": SparseEncoder,
    "text": TextEncoder,
}
Step = Annotated[
    NumberStep | DateStep | CategoryStep | SparseStep | TextStep, Field(discriminator="type")
]
