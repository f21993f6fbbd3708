"""The feature types. Their order is that of their columns in a classifier's input."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from separatrix.models.features.category import CategoryFeature, CategoryStep
from separatrix.models.features.choices import ChoicesFeature
from separatrix.models.features.date import DateFeature, DateStep
from separatrix.models.features.feature import Feature, FeatureRole, Hints
from separatrix.models.features.number import DurationFeature, NumberFeature, NumberStep
from separatrix.models.features.sparse import SparseFeature, SparseStep
from separatrix.models.features.text import TextFeature, TextStep
from separatrix.models.tables.table import Column

TYPES: tuple[type[Feature], ...] = (
    NumberFeature,
    DurationFeature,
    DateFeature,
    CategoryFeature,
    SparseFeature,
    ChoicesFeature,
    TextFeature,
)
Step = Annotated[
    NumberStep | DateStep | CategoryStep | SparseStep | TextStep, Field(discriminator="type")
]

_BY_KIND = {each.model_fields["kind"].default: each for each in TYPES}


def describe(role: FeatureRole, column: Column, hints: Hints) -> Feature:
    """A training column as a feature of its role's first type, unless a later one recognises it."""
    usual, *special = (each for each in TYPES if each.role == role)
    chosen = next((each for each in special if each.recognises(column, hints)), usual)
    return chosen.of(column, hints).changed(missing_values=list(hints.missing_values))


def _of_its_type(stored: Any) -> Any:
    own = _BY_KIND.get(str(stored.get("kind"))) if isinstance(stored, dict) else None
    return own.model_validate(stored) if own else stored


StoredFeature = Annotated[Feature, BeforeValidator(_of_its_type)]
"""For a record's field: JSON becomes the subclass that its `kind` names."""
