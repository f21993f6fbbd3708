"""The feature types, in the order of their columns in a classifier's input."""

from typing import Annotated

from pydantic import Field

from .category import CategoryEncoder, CategoryStep
from .encoder import Encoder
from .number import NumberEncoder, NumberStep

ENCODERS: dict[str, type[Encoder]] = {"number": NumberEncoder, "category": CategoryEncoder}
Step = Annotated[NumberStep | CategoryStep, Field(discriminator="type")]
