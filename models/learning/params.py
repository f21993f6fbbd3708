"""The parameters that every algorithm takes."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from separatrix.models.arrays import Floats, Indices
from separatrix.models.errors import ModelError
from separatrix.models.fields import ClassWeight, PositiveOrInf, Seed

Algorithm = Literal["softmax", "svm"]


class Params(BaseModel):
    """The parameters that every algorithm takes. Instances are validated and immutable."""

    algorithm: ClassVar[Algorithm]
    model_config = ConfigDict(frozen=True, extra="forbid")

    C: PositiveOrInf = Field(
        default=1.0,
        description='Inverse strength of the L2 penalty. "inf" is no penalty, or a hard margin.',
    )
    class_weight: ClassWeight = Field(
        default=None,
        description='"balanced" gives every class the same total weight. '
        "An object gives weights by class label; classes left out weigh 1.",
    )
    random_state: Seed = Field(default=0, description="Seed of every random choice in the fit.")

    @property
    def gives_probabilities(self) -> bool:
        """Whether a model fitted with these parameters has probabilities."""
        return True

    def requirements(self) -> dict[str, str]:
        """The parameters that have no effect beside the others, each with what it would need."""
        return {}

    def advice(self) -> str | None:
        """What to change if a model with these parameters has learned nothing."""
        return None


def row_weights(
    y: Indices,
    classes: Sequence[Any] | NDArray[Any],
    class_weight: Literal["balanced"] | Mapping[Any, float] | None,
    sample_weight: Floats | None = None,
) -> Floats | None:
    """Each row's own weight times its class's, or None if neither is given."""
    if class_weight is None:
        return sample_weight
    if isinstance(class_weight, str):
        totals = np.bincount(y, sample_weight, minlength=len(classes))
        weights = totals.sum() / (np.count_nonzero(totals) * totals[y])
    else:
        by_class = np.ones(len(classes))
        for key, weight in class_weight.items():
            if (index := class_index(str(key), classes)) is None:
                known = ", ".join(map(str, classes[:20])) + (", ..." if len(classes) > 20 else "")
                raise ModelError(
                    f"class_weight names the unknown class {str(key)[:80]!r}; "
                    f"the classes are {known}"
                )
            by_class[index] = weight
        weights = by_class[y]
    return np.asarray(weights if sample_weight is None else weights * sample_weight, np.float64)


def class_index(key: str, classes: Sequence[Any] | NDArray[Any]) -> int | None:
    """Find a class by the text of its label, since JSON has no other kind of key."""
    names = [str(label) for label in classes]
    if key in names:
        return names.index(key)
    for index, label in enumerate(classes):
        if not isinstance(label, str) and key in (str(float(label)), str(int(label))):
            return index
    return None
