"""Softmax regression behind the `Learner` interface."""

from collections.abc import Sequence
from typing import Any

from ..base.arrays import Indices
from ..base.learner import Chain, Learner, Output
from ..base.params import BasisName
from ..base.progress import Progress
from .fit import fit_softmax
from .model import SoftmaxModel
from .params import SoftmaxParams

_SEARCH_TOL = 1e-3


class SoftmaxLearner(Learner[SoftmaxParams, SoftmaxModel]):
    params_type, model_type = SoftmaxParams, SoftmaxModel
    cost_exponent = 1
    max_search_rows = 50_000
    coarse_C = tuple(4.0**power for power in range(-3, 4))
    bases = ("rules",)
    basis_C = tuple(4.0**power for power in range(-2, 3))

    @staticmethod
    def fit(*arguments: Any, progress: Progress, folds: Indices) -> SoftmaxModel:
        return fit_softmax(*arguments, progress=progress)

    def variants(self, params: SoftmaxParams) -> list[tuple[BasisName, str | None]]:
        return [] if params.solver == "gd" else [("rules", None)]

    def fit_paths(
        self,
        chains: Sequence[Chain[SoftmaxParams]],
        n_classes: int,
        output: Output,
        progress: Progress,
    ) -> list[list[SoftmaxModel]]:
        paths: list[list[SoftmaxModel]] = [[] for _ in chains]
        for index, (chain, models) in enumerate(zip(chains, paths, strict=True)):
            for params in chain.params:
                # Gradient descent seldom reaches the optimum, so a warm start would score
                # better than the final fit, which starts from zero.
                start = models[-1] if models and params.solver != "gd" else None
                step = progress.step(index, len(chains)).step(len(models), len(chain.params))
                if "tol" not in params.model_fields_set and params.solver != "gd":
                    params = params.model_copy(update={"tol": _SEARCH_TOL})
                model = fit_softmax(
                    chain.X, chain.y, n_classes, params, chain.weights, start=start, progress=step
                )
                models.append(model)
        return paths
