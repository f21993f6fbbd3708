"""Softmax and the SVM in ONNX: from a classifier's input to its probabilities, or its votes."""

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.export.onnx.graph import Graph
from separatrix.models.learning.classifier import Classifier
from separatrix.models.pipeline import LEAST_PROBABILITY
from separatrix.models.softmax.model import SoftmaxModel
from separatrix.models.sparse_matrix import Sparse
from separatrix.models.svm.kernels import DISTANCE_KERNELS, ROUNDING, Gram
from separatrix.models.svm.model import SVMModel
from separatrix.models.svm.pairs import MAX_LOG_ODDS, MIN_PROBABILITY, Pairs


def classify(g: Graph, model: Classifier, X: str) -> tuple[str, int]:
    """A column for each class, and about how many values the work holds for each row."""
    if isinstance(model, SoftmaxModel):
        # Two classes have only the second's row.
        first = model.n_classes - len(model.coef)
        coef, intercept = (
            np.pad(model.coef.T, ((0, 0), (first, 0))),
            np.pad(model.intercept, (first, 0)),
        )
        return g("Softmax", g("Add", g("MatMul", X, coef), intercept)), model.n_features
    assert isinstance(model, SVMModel)
    sums, values = _sums(g, model, X)
    decisions, pairs = g("Add", sums, model.intercept), Pairs(model.n_classes)
    values += model.n_features + model.values_per_row
    if model.calibration is None:
        wins = g.doubles(g("Greater" if model.n_classes == 2 else "GreaterOrEqual", decisions, 0.0))
        return g(
            "ReduceSum", _by_classes(g, pairs, wins, g("Sub", 1.0, wins)), [2], keepdims=0
        ), values
    slopes, offsets = model.calibration
    return _couple(g, pairs, g("Add", g("Mul", decisions, slopes), offsets)), values


def blend(g: Graph, first: str, second: str, weight: float) -> str:
    logs = [g("Log", g("Max", each, LEAST_PROBABILITY)) for each in (first, second)]
    return g("Softmax", g("Add", g("Mul", logs[0], weight), g("Mul", logs[1], 1 - weight)))


def _sums(g: Graph, model: SVMModel, X: str) -> tuple[str, int]:
    """Each pair's decision value before its intercept, and the values held for each row."""
    kernel, stored = model.kernel, model.support_vectors
    if kernel.name == "linear":
        return g("MatMul", X, model.coef.T), 0
    vectors: Floats = stored.toarray() if isinstance(stored, Sparse) else stored
    gram, held = Gram(kernel, vectors), len(vectors)
    if gram.by_differences:
        differences = g("Sub", g.column(X), vectors)
        squares = g("ReduceSumSquare", differences, [2], keepdims=0)
        products, held = g("Mul", squares, -kernel.distance_factor), vectors.size
    elif kernel.name in DISTANCE_KERNELS:
        # A runtime may fold a single factor into the product, in single precision.
        right, factors = gram.right(vectors), np.full(model.n_features, kernel.distance_factor**0.5)
        moved = g("Mul", g("Sub", X, gram.origin), factors)
        products = g("Add", g("MatMul", moved, right[:, :-2].T), right[:, -2])
        products = g("Sub", products, g("ReduceSumSquare", moved, [1]))
    else:
        products = g("Add", g("MatMul", X, kernel.gamma * vectors.T), kernel.coef0)
    if kernel.name == "laplacian":
        floor = 0.0 if gram.by_differences else ROUNDING * (1 + gram.reach)
        products = g("Neg", g("Sqrt", g("Max", g("Sub", -floor, products), 0.0)))
    if kernel.name == "poly":
        values = g("Pow", products, float(kernel.degree))
    else:
        values = g("Tanh" if kernel.name == "sigmoid" else "Exp", products)
    return g("MatMul", values, model.coef_by_pair), held


def _by_classes(g: Graph, pairs: Pairs, positive: str, negative: str) -> str:
    """For each row a square: at (i, j), the value of class i in its pair with j, or else 0."""
    places = np.full((pairs.n_classes, pairs.n_classes), 2 * len(pairs))
    places[pairs.positive, pairs.negative] = np.arange(len(pairs))
    places[pairs.negative, pairs.positive] = len(pairs) + np.arange(len(pairs))
    values = g("Pad", g("Concat", positive, negative, axis=1), [0, 0, 0, 1])
    return g("Gather", values, places, axis=1)


def _couple(g: Graph, pairs: Pairs, log_odds: str) -> str:
    """As `Pairs.couple`. Its equations are positive definite, so they need no pivoting."""
    k, odds = pairs.n_classes, g("Exp", g("Clip", log_odds, -MAX_LOG_ODDS, MAX_LOG_ODDS))
    total = g("Add", odds, 1.0)
    wins, loses = g("Div", odds, total), g("Div", 1.0, total)
    if k == 2:
        return g("Concat", loses, wins, axis=1)
    beaten, identity = _by_classes(g, pairs, loses, wins), g.constant(np.eye(k))
    system = g("Sub", 1.0, g("Mul", beaten, g("Transpose", beaten, perm=[0, 2, 1])))
    system = g("Add", system, g("Mul", g("ReduceSumSquare", beaten, [2]), identity))
    system = g("Pad", system, [0, 0, 0, 0, 0, 1], 1.0)
    for step in range(k):
        row = g("Gather", system, [step], axis=1)
        row = g("Div", row, g("Gather", row, [step], axis=2))
        # Taking 1 from the pivot leaves its own row divided by it, and clears the others.
        factors = g("Sub", g("Gather", system, [step], axis=2), np.eye(k)[:, [step]])
        system = g("Sub", system, g("Mul", factors, row))
    solved = g("Max", g("Gather", system, k, axis=2), MIN_PROBABILITY)
    return g("Div", solved, g.row_sums(solved))
