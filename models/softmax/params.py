"""The parameters of softmax regression."""

from typing import Literal

from pydantic import Field

from separatrix.models.fields import NonNegative, Positive, PositiveInt
from separatrix.models.learning.params import Params


class SoftmaxParams(Params):
    """The parameters of softmax regression."""

    algorithm = "softmax"

    solver: Literal["auto", "newton", "newton-cg", "lbfgs", "cg", "gd"] = Field(
        default="auto",
        description='"auto" takes the fastest for the shape of the data. "cg" is nonlinear '
        'conjugate gradients, and "gd" plain gradient descent. Under `increasing` or `decreasing`, '
        'all but "gd" are "newton".',
    )
    tol: NonNegative = Field(
        default=1e-6, description="Stop when no entry of the gradient is larger than this."
    )
    max_iter: PositiveInt = Field(
        default=1000, description='The most steps to take; for "gd", the most epochs.'
    )
    learning_rate: Positive = Field(default=0.1, description='The step size of "gd".')
    batch_size: PositiveInt | None = Field(
        default=None, description='Rows in each mini-batch of "gd". By default, all of them.'
    )

    def requirements(self) -> dict[str, str]:
        if self.solver == "gd":
            return {}
        return dict.fromkeys(["learning_rate", "batch_size"], '"solver": "gd"')
