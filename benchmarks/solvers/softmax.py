"""Softmax at its defaults, against `LogisticRegression` at its best for each set."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression
from threadpoolctl import ThreadpoolController

from benchmarks.measuring import print_heading, print_row
from benchmarks.solvers.report import Row
from benchmarks.solvers.sets import DataSet
from benchmarks.solvers.timing import race, timed
from separatrix.models.arrays import Floats
from separatrix.models.softmax.fit import MAX_DENSE, fit_softmax
from separatrix.models.softmax.params import SoftmaxParams

OWN_SOLVERS = ("newton", "newton-cg", "lbfgs", "cg")
SAME_OPTIMUM = 1e-6
TOLERANCES = [10 ** (-half / 2) for half in range(4, 21)]
MAX_CHOLESKY_UNKNOWNS = 4000
# A solver is dropped once it has taken this many times the best time without arriving.
HOPELESS = 1.5
FEWEST_EPOCHS = 5
THREAD_POOLS = ThreadpoolController()


@dataclass(frozen=True)
class Peer:
    solver: str
    tol: float = TOLERANCES[-1]
    threads: int | None = 1
    max_iter: int = 10_000

    def fit(self, data: DataSet) -> tuple[Floats, Floats]:
        model = LogisticRegression(
            solver=self.solver,
            tol=self.tol,
            max_iter=self.max_iter,
            intercept_scaling=100,  # Only liblinear reads this; it all but frees the intercept.
            random_state=0,
        )
        with THREAD_POOLS.limit(limits=self.threads), warnings.catch_warnings(action="ignore"):
            model.fit(data.X, data.y)
        return model.coef_, model.intercept_

    def __str__(self) -> str:
        return f"{self.solver}, tol={self.tol:.0e}, {'1 thread' if self.threads else 'all threads'}"


def fit(data: DataSet) -> Iterator[Row]:
    def our_fit(**changes: float) -> tuple[Floats, Floats]:
        model = fit_softmax(data.rows, data.y, data.n_classes, SoftmaxParams(**changes))
        return model.coef, model.intercept

    optimum = _objective(data, *our_fit(tol=1e-10))
    best = _fastest_peer(data, optimum)
    ours, peer = race(our_fit, partial(best.fit, data))
    objectives = [_objective(data, *side.result) for side in (ours, peer)]
    counts = max(objectives) <= min(optimum, *objectives) + SAME_OPTIMUM
    yield Row(data, ours, peer, (f"{objectives[0]:.8f}", f"{objectives[1]:.8f} ({best})"), counts)


def print_own_races(sets: list[DataSet]) -> None:
    """Our solvers against each other. One that wins no race has no reason to stay."""
    print("\n### Softmax's solvers, in seconds")
    print_heading("Set", *OWN_SOLVERS, "Fastest")
    for data in sets:
        unknowns = (data.X.shape[1] + 1) * (data.n_classes if data.n_classes > 2 else 1)
        names = [name for name in OWN_SOLVERS if name != "newton" or unknowns <= MAX_DENSE]
        fit_with = partial(fit_softmax, data.rows, data.y, data.n_classes)
        timings = race(*(partial(fit_with, SoftmaxParams(solver=name)) for name in names))
        seconds = {n: t.seconds for n, t in zip(names, timings, strict=True) if t.result.converged}
        cells = [f"{seconds[name]:.3g}" if name in seconds else "" for name in OWN_SOLVERS]
        print_row(str(data), *cells, min(seconds, key=seconds.get))


def _fastest_peer(data: DataSet, optimum: float) -> Peer:
    """Each solver gets its loosest tolerance that arrives, on one thread and on all."""
    solvers = ["lbfgs", "newton-cg", "sag", "saga"]
    if data.n_classes * data.X.shape[1] <= MAX_CHOLESKY_UNKNOWNS:
        solvers.insert(0, "newton-cholesky")
    if data.n_classes == 2:
        solvers.append("liblinear")
    times: dict[Peer, float] = {}
    for solver in solvers:
        limit = HOPELESS * min(times.values(), default=math.inf)
        if peer := _loosest(data, solver, optimum, limit):
            for each in (peer, replace(peer, threads=None)):
                times[each] = timed(partial(each.fit, data))[1]
    # One run is noisy, so those that came close race again.
    finalists = sorted(times, key=times.get)[:3]
    close = [peer for peer in finalists if times[peer] <= 1.3 * times[finalists[0]]]
    if len(close) > 1:
        timings = race(*(partial(peer.fit, data) for peer in close))
        times = {peer: timing.seconds for peer, timing in zip(close, timings, strict=True)}
    return min(times, key=times.get, default=Peer("lbfgs"))


def _loosest(data: DataSet, solver: str, optimum: float, limit: float) -> Peer | None:
    peer = Peer(solver)
    if solver in ("sag", "saga", "liblinear"):
        # These can run for minutes, so they get only the epochs that fit in the limit.
        epoch = timed(partial(replace(peer, max_iter=1).fit, data))[1]
        peer = replace(peer, max_iter=math.ceil(min(peer.max_iter, 2 * limit / epoch)))
        if peer.max_iter < FEWEST_EPOCHS:
            return None
    spent = 0.0
    for tol in TOLERANCES:
        peer = replace(peer, tol=tol)
        fitted, seconds = timed(partial(peer.fit, data))
        if _objective(data, *fitted) <= optimum + SAME_OPTIMUM:
            return peer
        spent += seconds
        if seconds > limit or spent > 5 * limit:
            break
    return None


def _objective(data: DataSet, coef: Floats, intercept: Floats) -> float:
    """Mean cross-entropy plus the penalty at C=1."""
    scores = data.X @ coef.T + intercept
    if len(coef) == 1:
        scores = np.column_stack((np.zeros(len(scores)), scores))
    losses = logsumexp(scores, axis=1) - scores[np.arange(len(scores)), data.y]
    return float(losses.mean() + np.vdot(coef, coef) / (2 * len(scores)))
