"""The feature types, in the order of their columns in a classifier's input."""

from typing import Annotated

from pydantic import Field

from separatrix.models.features.category import CategoryEncoder, CategoryStep
from separatrix.models.features.date import DateEncoder, DateStep
from separatrix.models.features.encoder import Encoder
from separatrix.models.features.number import NumberEncoder, NumberStep
from separatrix.models.features.sparse import SparseEncoder, SparseStep
from separatrix.models.features.text import TextEncoder, TextStep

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
