"""The SVM behind the `Learner` interface."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.fields import BasisName
from separatrix.models.learning.classifier import Classified
from separatrix.models.learning.learner import Chain, Learner, Output
from separatrix.models.progress import Progress
from separatrix.models.sparse_matrix import Matrix
from separatrix.models.splits import FOLDS
from separatrix.models.svm.absent_classes import with_all_classes
from separatrix.models.svm.fit import fit_chains, gamma_of
from separatrix.models.svm.kernels import DISTANCE_KERNELS
from separatrix.models.svm.model import SVMModel
from separatrix.models.svm.params import SVMParams

# A slow candidate is cut off by steps and not by seconds, so every machine drops the same ones.
_SEARCH_STEPS_PER_ROW = 30
_MIN_SEARCH_STEPS = 5000
_SEARCH_TOL = 1e-2
# Each fold of a calibration costs a fit, and a line needs only about this many rows of a class.
_SEARCH_CALIBRATION_ROWS = 100
_FINAL_CALIBRATION_ROWS = 1000
# The Laplacian kernel makes most rows support vectors, which is too slow for a longer fit.
_MAX_LAPLACIAN_ROWS = 12_000


class SVMLearner(Learner[SVMParams, SVMModel]):
    params_type, model_type = SVMParams, SVMModel
    cost_exponent = 2
    calibration_cost = 4
    max_search_rows = 6000
    coarse_C = tuple(4.0**power for power in range(-1, 4))
    bases = ("ramps",)
    basis_C = (1.0, 8.0)
    sparse_C = (0.25, 1.0, 4.0)
    max_sparse_classes = 10
    text_weight = 1.0

    def fit(
        self, rows: Chain[SVMParams], n_classes: int, params: SVMParams, progress: Progress
    ) -> SVMModel:
        chain = replace(rows, params=[params])
        if chain.is_learned:
            chain = _with_fewer_folds(chain, _FINAL_CALIBRATION_ROWS)
        return _fit_present([chain], n_classes, progress)[0][0]

    def variants(self, params: SVMParams, n_rows: int) -> list[tuple[BasisName, str | None]]:
        # A given gamma, and the other kernels' parameters, are meant for the plain columns.
        if params.kernel not in DISTANCE_KERNELS or not isinstance(params.gamma, str):
            return []
        is_settled = "kernel" in params.model_fields_set or n_rows > _MAX_LAPLACIAN_ROWS
        kernels = [None] if is_settled else [None, "laplacian"]
        return [("ramps", kernel) for kernel in kernels]

    def sparse_kernel(self, params: SVMParams) -> str | None:
        # With so many columns a straight boundary is enough, and serves from one weight vector.
        return None if {"kernel", "gamma"} & params.model_fields_set else "linear"

    def fit_paths(
        self, chains: Sequence[Chain[SVMParams]], n_classes: int, output: Output, progress: Progress
    ) -> list[list[SVMModel]]:
        given, rows = chains[0].params[0], max(len(chain.y) for chain in chains)
        limits = {
            "max_iter": max(_MIN_SEARCH_STEPS, _SEARCH_STEPS_PER_ROW * rows),
            "tol": _SEARCH_TOL,
        }
        cheaper = {name: limits[name] for name in limits.keys() - given.model_fields_set}
        calibrated = given.probability and output == "probabilities"
        cheaper["probability"] = calibrated and not all(chain.held_out for chain in chains)
        chains = [
            replace(chain, params=[params.model_copy(update=cheaper) for params in chain.params])
            for chain in (_with_fewer_folds(each, _SEARCH_CALIBRATION_ROWS) for each in chains)
        ]
        paths = _fit_present(chains, n_classes, progress)
        if calibrated and not cheaper["probability"]:
            return [
                [model.calibrated_on(*chain.held_out) for model in path]
                for chain, path in zip(chains, paths, strict=True)
                if chain.held_out
            ]
        if output == "ranking" and given.probability:
            # Calibration keeps the order of two classes' rows, so any rising line ranks as well.
            identity = np.array([[1.0], [0.0]])
            return [[replace(model, calibration=identity) for model in path] for path in paths]
        return paths

    def classify_path(self, models: Sequence[SVMModel], X: Matrix) -> list[Classified]:
        return SVMModel.classify_chain(models, X)

    def gamma(self, X: Matrix, params: SVMParams, counts: Floats | None) -> float | None:
        return None if params.kernel == "linear" else gamma_of(X, params, counts)


def _fit_present(
    chains: Sequence[Chain[SVMParams]], n_classes: int, progress: Progress
) -> list[list[SVMModel]]:
    """As `fit_chains`, though a chain may have no row of some class."""
    if all(np.bincount(chain.y, minlength=n_classes).all() for chain in chains):
        return fit_chains(chains, n_classes, progress)
    paths = []
    for done, chain in enumerate(chains):
        present, y = np.unique_inverse(chain.y)
        (path,) = fit_chains([replace(chain, y=y)], len(present), progress.step(done, len(chains)))
        paths.append([with_all_classes(model, present, n_classes) for model in path])
    return paths


def _with_fewer_folds(chain: Chain[SVMParams], rows_per_class: int) -> Chain[SVMParams]:
    """With only the first folds, as many as hold about that many rows of a middling class."""
    if chain.splits is None or chain.params[0].loss == "squared":  # Its folds cost little.
        return chain
    middling = np.sort(np.bincount(chain.y))[chain.y.max() // 2]
    needed = math.ceil(FOLDS * rows_per_class / max(middling, 1))
    return replace(chain, splits=chain.splits[:needed])
