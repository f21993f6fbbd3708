"""The SVM's races."""

from collections import ChainMap
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC

from benchmarks.solvers.report import Row
from benchmarks.solvers.sets import DataSet
from benchmarks.solvers.timing import Timing, race
from separatrix.models.features.number import NumberFeature
from separatrix.models.features.samples import Samples
from separatrix.models.learning.learner import Chain
from separatrix.models.progress import no_progress
from separatrix.models.splits import Split
from separatrix.models.svm.fit import fit_chains
from separatrix.models.svm.model import SVMModel
from separatrix.models.svm.params import SVMParams
from separatrix.models.tuning.goal import Goal
from separatrix.models.tuning.space import Candidate
from separatrix.models.tuning.tasks import make_tasks, run_here

HAS_INTELEX = find_spec("sklearnex") is not None
SAME_OPTIMUM = 1e-4
# Rows that lie within `tol` of a boundary may fall on either side.
SAME_ACCURACY = 0.002
PREDICTED_ROWS = 5000
KERNEL_ROWS = 500
GRID_C = [0.01, 0.1, 1.0, 10.0, 100.0]
GRID_GAMMA_TIMES_FEATURES = [0.01, 0.1, 0.3, 1.0, 10.0]


def fit(data: DataSet) -> Iterator[Row]:
    ours, svc, *_ = _everyday_fits(data)
    yield _fit_row(data, ours, svc, _settings(data))


def intelex(data: DataSet) -> Iterator[Row]:
    ours, _, peer = _everyday_fits(data)
    yield _fit_row(data, ours, peer, _settings(data))


def hard(data: DataSet) -> Iterator[Row]:
    if data.name == "noisy":
        yield _against_svc(data, "RBF, C=100", C=100.0)
    else:
        yield _against_svc(data, "linear", kernel="linear")
        yield _against_svc(data, "cubic", kernel="poly")


def sparse(data: DataSet) -> Iterator[Row]:
    """A gamma of 1 suits TF-IDF, whose rows have that length."""
    yield _against_svc(data, "", **({"gamma": 1.0} if data.name == "sms" else {}))


def probabilities(data: DataSet) -> Iterator[Row]:
    settings = _settings(data)
    calibrated = CalibratedClassifierCV(SVC(**settings), ensemble=False)
    ours, peer = race(
        lambda: _our_fit(data, settings, probability=True), lambda: calibrated.fit(data.X, data.y)
    )
    svc = calibrated.calibrated_classifiers_[0].estimator
    objectives = _objective(data, ours.result, settings), _objective(data, svc, settings)
    X, y = _batch(data)
    chances = ours.result.classify(X)[1], calibrated.predict_proba(X)
    reached = [
        f"{objective:,.2f}; {log_loss(y, p):.3f}"
        for objective, p in zip(objectives, chances, strict=True)
    ]
    yield Row(data, ours, peer, tuple(reached), ours.result.converged and _as_good(*objectives))


def grid(data: DataSet) -> Iterator[Row]:
    X, y = data.X, data.y
    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
    gammas = [factor / X.shape[1] for factor in GRID_GAMMA_TIMES_FEATURES]

    def our_search() -> float:
        """One round of the product's search, held to the peer's tolerance, with no step limit."""
        given = SVMParams(tol=1e-3, max_iter=-1, probability=False)
        features = [NumberFeature(name=str(column)) for column in range(X.shape[1])]
        samples = Samples(features, list(range(data.n_classes)), X, y)
        splits = {index: Split(*fold) for index, fold in enumerate(folds)}
        candidates = [Candidate("svm", C, gamma) for C in GRID_C for gamma in gammas]
        fits = {
            (index, each): given.model_copy(update={"C": each.C, "gamma": each.gamma})
            for index in splits
            for each in candidates
        }
        tasks = make_tasks(Goal({"svm": given}, scaling="none"), splits, fits, X.shape[1])
        results = ChainMap(*run_here(samples, tasks, no_progress))
        return max(
            np.mean([results[index, each].outcome.score("accuracy") for index in splits])
            for each in candidates
        )

    search = GridSearchCV(SVC(), {"C": GRID_C, "gamma": gammas}, cv=folds, n_jobs=2, refit=False)
    ours, peer = race(our_search, lambda: search.fit(X, y).best_score_)
    agree = abs(ours.result - peer.result) <= SAME_ACCURACY
    yield Row(data, ours, peer, (f"{ours.result:.4f}", f"{peer.result:.4f}"), agree)


def predict(data: DataSet) -> Iterator[Row]:
    model, svc, *_ = (timing.result for timing in _everyday_fits(data))
    X, y = _batch(data)
    ours, peer = race(lambda: model.classify(X)[0], lambda: svc.predict(X))
    accuracies = tuple(f"{np.mean(side.result == y):.4f}" for side in (ours, peer))
    yield Row(data, ours, peer, accuracies, np.mean(ours.result != peer.result) <= SAME_ACCURACY)


def scale(data: DataSet, *, with_peer: bool) -> Iterator[Row]:
    detail = f"with a cache of {SVMParams().cache_size:.0f} MB"
    if with_peer:
        yield _against_svc(data, detail)
    else:
        (ours,) = race(lambda: _our_fit(data, _settings(data)))
        reached = f"{_objective(data, ours.result, _settings(data)):,.2f}", ""
        yield Row(data, ours, None, reached, ours.result.converged, detail)


def _settings(data: DataSet, **changes: Any) -> dict[str, Any]:
    return {"kernel": "rbf", "C": 1.0, "gamma": 1 / data.X.shape[1], "tol": 1e-3} | changes


def _our_fit(data: DataSet, settings: dict[str, Any], *, probability: bool = False) -> SVMModel:
    params = SVMParams(**settings, probability=probability)
    return fit_chains([Chain(data.rows, data.y, [params])], data.n_classes)[0][0]


def _race_fits(data: DataSet, settings: dict[str, Any], *peers: type) -> list[Timing]:
    rivals = [lambda peer=peer: peer(**settings).fit(data.X, data.y) for peer in peers]
    return race(lambda: _our_fit(data, settings), *rivals)


@cache
def _everyday_fits(data: DataSet) -> list[Timing]:
    """Ours, `SVC`'s, and intelex's if it is installed. Three tables share them."""
    if not HAS_INTELEX:
        return _race_fits(data, _settings(data), SVC)
    from sklearnex.svm import SVC as IntelSVC

    return _race_fits(data, _settings(data), SVC, IntelSVC)


def _against_svc(data: DataSet, detail: str, **changes: Any) -> Row:
    settings = _settings(data, **changes)
    return _fit_row(data, *_race_fits(data, settings, SVC), settings, detail)


def _fit_row(
    data: DataSet, ours: Timing, peer: Timing, settings: dict[str, Any], detail: str = ""
) -> Row:
    objectives = [_objective(data, side.result, settings) for side in (ours, peer)]
    reached = tuple(f"{objective:,.2f}" for objective in objectives)
    return Row(data, ours, peer, reached, ours.result.converged and _as_good(*objectives), detail)


def _as_good(ours: float, peer: float) -> bool:
    """A peer that stops short of our objective has only saved itself time."""
    return ours <= peer + SAME_OPTIMUM * abs(peer)


def _batch(data: DataSet) -> tuple[np.ndarray, np.ndarray]:
    rows = np.random.default_rng(0).permutation(len(data.y))[:PREDICTED_ROWS]
    return data.X[rows], data.y[rows]


def _objective(data: DataSet, model: Any, settings: dict[str, Any]) -> float:
    """The dual objective, summed over the class pairs. No side's own figure is trusted."""
    if isinstance(model, SVMModel):
        support, dual_coef = model.support, model.dual_coef
    else:
        support, dual_coef = model.support_, model.dual_coef_
    dual_coef = dual_coef.toarray() if hasattr(dual_coef, "toarray") else dual_coef
    labels, total = data.y[support], 0.0
    kernel = {"metric": settings["kernel"], "gamma": settings["gamma"], "degree": 3, "coef0": 0}
    for first, second in combinations(range(data.n_classes), 2):
        beta = dual_coef[second - 1] * (labels == first) + dual_coef[first] * (labels == second)
        vectors, beta = data.X[support[beta != 0]], beta[beta != 0]
        for start in range(0, len(beta), KERNEL_ROWS):
            rows = slice(start, start + KERNEL_ROWS)
            values = pairwise_kernels(vectors[rows], vectors, filter_params=True, **kernel)
            total += beta[rows] @ values @ beta / 2
        total -= np.abs(beta).sum()
    return total
