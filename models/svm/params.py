"""What a user may choose about an SVM."""

from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field, StrictBool

from separatrix.models.fields import Finite, NonNegativeInt, Positive, PositiveInt, one_message
from separatrix.models.learning.params import Params
from separatrix.models.svm.kernels import MAX_DEGREE, KernelName

Gamma = Annotated[
    Literal["scale", "auto"] | Positive,
    one_message("invalid_choice", '"scale", "auto" or a positive number'),
]
StepLimit = Annotated[
    Literal[-1] | PositiveInt, one_message("invalid_choice", "-1 or a positive whole number")
]
Flag = Annotated[StrictBool, BeforeValidator(lambda v: v.item() if isinstance(v, np.bool_) else v)]

_KERNELS_USING = {
    "gamma": ("rbf", "laplacian", "poly", "sigmoid"),
    "degree": ("poly",),
    "coef0": ("poly", "sigmoid"),
}


class SVMParams(Params):
    """The parameters of the SVM. Each field has its own description."""

    algorithm = "svm"

    kernel: KernelName = Field(default="rbf", description="The similarity of two rows.")
    gamma: Gamma = Field(
        default="scale",
        description='Coefficient of every kernel but the linear. "scale" is '
        "1 / (features * variance of X), or its root for the Laplacian kernel, "
        'and "auto" is 1 / features.',
    )
    degree: NonNegativeInt = Field(
        default=3, le=MAX_DEGREE, description="Degree of the polynomial kernel."
    )
    coef0: Finite = Field(
        default=0.0, description="Constant term of the polynomial and sigmoid kernels."
    )
    loss: Literal["hinge", "squared"] = Field(
        default="hinge",
        exclude_if=lambda loss: loss == "hinge",
        description='"squared" is the least-squares SVM, in which every row is a support vector.',
    )
    tol: Positive = Field(
        default=1e-3, le=1, description="Largest violation of the optimality conditions to accept."
    )
    probability: Flag = Field(
        default=True,
        description="Calibrate probabilities, at the cost of five more fits. "
        "Without them the prediction is the vote of the class pairs.",
    )
    max_iter: StepLimit = Field(
        default=-1,
        description="Most SMO steps for one pair of classes. -1 allows 10,000 plus 200 a row.",
    )
    cache_size: Positive = Field(
        default=200.0, le=65_536, description="Megabytes in which to keep kernel rows."
    )
    decision_function_shape: Literal["ovr", "ovo"] = Field(
        default="ovr", description="One decision value a class (ovr), or one a pair (ovo)."
    )

    @property
    def gives_probabilities(self) -> bool:
        return self.probability

    def requirements(self) -> dict[str, str]:
        return {
            name: f"the {' or '.join(kernels)} kernel"
            for name, kernels in _KERNELS_USING.items()
            if self.kernel not in kernels
        }

    def advice(self) -> str | None:
        if self.kernel == "poly" and self.degree % 2 == 0 and self.coef0 == 0:
            return (
                "a polynomial kernel of even degree cannot tell high values from low ones "
                'unless it has a constant term, so set "coef0": 1'
            )
        return None
