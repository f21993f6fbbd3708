"""Softmax regression behind the `Learner` interface."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from separatrix.models.fields import BasisName
from separatrix.models.learning.learner import Chain, Learner, Output
from separatrix.models.progress import Progress
from separatrix.models.softmax.model import SoftmaxModel
from separatrix.models.softmax.params import SoftmaxParams
from separatrix.models.softmax.rotation import MAX_COLUMNS, rotate, rotate_back
from separatrix.models.sparse_matrix import Sparse

_SEARCH_TOL = 1e-3
# The smaller axes of a basis change its loss too little to matter in choosing C.
_SEARCH_AXES = 240
# A mean of several fits makes up for the axes that each one lacks.
_AVERAGED_AXES = 480


class SoftmaxLearner(Learner[SoftmaxParams, SoftmaxModel]):
    params_type, model_type = SoftmaxParams, SoftmaxModel
    cost_exponent = 1
    max_search_rows = 50_000
    coarse_C = tuple(4.0**power for power in range(-3, 4))
    bases = ("rules",)
    basis_C = (1 / 64, 1 / 16, 1 / 4, 1.0, 4.0, 16.0)
    sparse_C = (1 / 16, 1 / 4, 1.0, 4.0, 16.0)
    # TF-IDF values are so small that C=1 would shrink their effects far too much.
    text_weight = 4.0

    def fit(
        self, rows: Chain[SoftmaxParams], n_classes: int, params: SoftmaxParams, progress: Progress
    ) -> SoftmaxModel:
        chain = replace(rows, params=[params])
        if chain.is_averaged:
            return self.fit_paths([chain], n_classes, "probabilities", progress)[0][0]
        return _fit_path(chain, n_classes, progress)[0]

    def variants(self, params: SoftmaxParams, n_rows: int) -> list[tuple[BasisName, str | None]]:
        return [] if params.solver == "gd" else [("rules", None)]

    def fit_paths(
        self,
        chains: Sequence[Chain[SoftmaxParams]],
        n_classes: int,
        output: Output,
        progress: Progress,
    ) -> list[list[SoftmaxModel]]:
        given = chains[0].params[0]
        is_loose = "tol" not in given.model_fields_set and given.solver != "gd"
        update = {"tol": _SEARCH_TOL} if is_loose else {}
        return [
            _fit_path(
                replace(
                    chain, params=[params.model_copy(update=update) for params in chain.params]
                ),
                n_classes,
                progress.step(index, len(chains)),
                _AVERAGED_AXES if chain.is_averaged else _SEARCH_AXES,
            )
            for index, chain in enumerate(chains)
        ]


def _fit_path(
    chain: Chain[SoftmaxParams], n_classes: int, progress: Progress, most_axes: int | None = None
) -> list[SoftmaxModel]:
    from separatrix.models.softmax.fit import (
        fit_softmax,  # Late, so that serving starts without the solvers.
    )

    X, axes, signs = chain.X, None, chain.signs
    terms = X.dense if isinstance(X, Sparse) else X
    if chain.is_learned and terms.shape[1] <= MAX_COLUMNS:
        bounded = None if signs is None else np.flatnonzero(signs)
        rotated, axes = rotate(terms, most_axes, bounded)
        signs = None if signs is None else signs[bounded]
        X = replace(X, dense=rotated) if isinstance(X, Sparse) else rotated
    models: list[SoftmaxModel] = []
    for params in chain.params:
        # Gradient descent seldom reaches the optimum, so a warm start would score better than
        # the final fit, which starts from zero.
        start = models[-1] if models and params.solver != "gd" else None
        step = progress.step(len(models), len(chain.params))
        models.append(
            fit_softmax(
                X,
                chain.y,
                n_classes,
                params,
                chain.weights,
                start=start,
                signs=signs,
                progress=step,
            )
        )
    return models if axes is None else [rotate_back(model, axes) for model in models]
