"""Softmax regression behind the `Learner` interface."""

from collections.abc import Sequence

from ..base.learner import Chain, Learner, Output
from ..base.progress import Progress
from .fit import fit_softmax
from .model import SoftmaxModel
from .params import SoftmaxParams


class SoftmaxLearner(Learner[SoftmaxParams, SoftmaxModel]):
    params_type, model_type = SoftmaxParams, SoftmaxModel
    fit = staticmethod(fit_softmax)
    cost_exponent = 1
    max_search_rows = 50_000
    coarse_C = tuple(4.0**power for power in range(-3, 4))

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
                model = fit_softmax(
                    chain.X, chain.y, n_classes, params, chain.weights, start=start, progress=step
                )
                models.append(model)
        return paths
