"""One against one: the order of the class pairs, and how their decisions combine."""

import math

import numpy as np

from separatrix.models.arrays import Floats, Indices

# Keeps the coupling's equations regular, and every log-probability finite.
MAX_LOG_ODDS = 30.0
MIN_PROBABILITY = 1e-30
_CHUNK_VALUES = 2**18
# With this few classes, one row is coupled faster with Python floats than with array operations.
_FEW_CLASSES = 5


class Pairs:
    """Pair p has positive decision values for class `positive[p]`, as in scikit-learn's `SVC`."""

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes
        first, second = np.triu_indices(n_classes, 1)
        self.positive, self.negative = (second, first) if n_classes == 2 else (first, second)
        # `dual_coef` gives a support vector one row for each class other than its own.
        self.positive_row = self.negative - (self.negative > self.positive)
        self.negative_row = self.positive - (self.positive > self.negative)
        # Flat positions of (positive, negative) and of its mirror in a square matrix of classes.
        self._cells = self.positive * n_classes + self.negative
        self._mirrors = self.negative * n_classes + self.positive
        self._ones = np.ones(n_classes)
        self._classes = list(zip(self.positive.tolist(), self.negative.tolist(), strict=True))

    def __len__(self) -> int:
        return len(self.positive)

    def votes(self, decisions: Floats) -> Floats:
        """How many pairs each class wins. A decision of zero goes to the earlier class."""
        wins = decisions > 0 if self.n_classes == 2 else decisions >= 0
        return self._by_class(wins, ~wins)

    def one_against_rest(self, decisions: Floats) -> Floats:
        """The votes, plus a term below 1/3 that orders ties by the summed decision values."""
        sums = self._by_class(decisions, -decisions)
        return np.asarray(self.votes(decisions) + sums / (3 * (np.abs(sums) + 1)))

    def couple(self, log_odds: Floats) -> Floats:
        """The class probabilities p that best agree with each pair's probability r.

        Minimises the sum of (r_ji p_i - r_ij p_j)^2 with sum(p) = 1: the second method of Wu, Lin
        and Weng (2003). For that form's matrix Q, the answer is proportional to (Q + 1)^-1 1.
        """
        k = self.n_classes
        if len(log_odds) == 1 and k <= _FEW_CLASSES:
            return np.array([self._couple_one(log_odds.tolist()[0])])
        chunk = max(1, _CHUNK_VALUES // k**2)
        if len(log_odds) > chunk:
            starts = range(0, len(log_odds), chunk)
            return np.concatenate([self.couple(log_odds[i : i + chunk]) for i in starts])
        odds = np.exp(np.minimum(np.maximum(log_odds, -MAX_LOG_ODDS), MAX_LOG_ODDS))
        loses = 1 / (1 + odds)
        if k == 2:
            return np.concatenate((loses, odds * loses), axis=1)
        cells = np.zeros((k * k, len(log_odds)))
        cells[self._cells], cells[self._mirrors] = loses.T, (odds * loses).T
        beaten = cells.T.reshape(-1, k, k)  # beaten[:, i, j] is r_ji
        system = np.subtract(1, beaten * beaten.mT, order="C")
        system.reshape(-1, k * k)[:, :: k + 1] += np.vecdot(beaten, beaten)
        p = np.maximum(np.linalg.solve(system, self._ones), MIN_PROBABILITY)
        return np.asarray(p / (p @ self._ones)[:, None])

    def _couple_one(self, log_odds: list[float]) -> list[float]:
        k = self.n_classes
        system = [[1.0] * (k + 1) for _ in range(k)]  # The last column is the right-hand side.
        for (i, j), value in zip(self._classes, log_odds, strict=True):
            if abs(value) > MAX_LOG_ODDS:
                value = math.copysign(MAX_LOG_ODDS, value)
            odds = math.exp(value)
            loses = 1 / (1 + odds)
            wins = odds * loses
            if k == 2:
                return [loses, wins]
            system[i][i] += loses * loses
            system[j][j] += wins * wins
            system[i][j] -= wins * loses
        # Symmetric and positive definite, so the upper triangle is eliminated without pivoting.
        for i, j in self._classes:
            pivot, row = system[i], system[j]
            factor = pivot[j] / pivot[i]
            for column in range(j, k + 1):
                row[column] -= factor * pivot[column]
        p = [row[k] / row[i] for i, row in enumerate(system)]
        for i, j in reversed(self._classes):
            p[i] -= system[i][j] / system[i][i] * p[j]
        p = [value if value > MIN_PROBABILITY else MIN_PROBABILITY for value in p]
        total = sum(p)
        return [value / total for value in p]

    def _by_class(self, for_positive: np.ndarray, for_negative: np.ndarray) -> Floats:
        n, k = len(for_positive), self.n_classes
        offsets = np.arange(n)[:, None] * k

        def total(classes: Indices, values: np.ndarray) -> np.ndarray:
            return np.bincount((offsets + classes).ravel(), values.ravel(), minlength=n * k)

        sums = total(self.positive, for_positive) + total(self.negative, for_negative)
        return np.asarray(sums.reshape(n, k), np.float64)
