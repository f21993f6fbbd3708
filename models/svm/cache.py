"""Kernel rows kept for variables that return to the working set."""

import numpy as np

from models.classifier import Floats, Indices
from models.svm.kernels import Gram, Matrix

_CHUNK_BYTES = 2**19
_MIN_CHUNK_ROWS = 16


class KernelCache:
    """Products with the square kernel matrix of some rows, within a budget of bytes.

    Most variables move once, straight to a bound, so a row is stored only on its second use.
    """

    def __init__(self, gram: Gram, left: Matrix, right: Matrix, budget: float) -> None:
        self._gram, self._left, self._right = gram, left, right
        n = len(left)
        row_bytes = n * left.itemsize
        capacity = 0 if gram.kernel.name == "linear" else min(n, int(budget // row_bytes))
        self._chunk = max(_MIN_CHUNK_ROWS, _CHUNK_BYTES // row_bytes)
        self._rows = np.empty((capacity, n), left.dtype)
        self._owner = np.full(capacity, -1)
        self._last_use = np.zeros(capacity, np.intp)
        self._slot = np.full(n, -1)
        self._seen = np.zeros(n, bool)
        self._clock = 0

    def product(self, columns: Indices, weights: Floats) -> Floats:
        """`K[:, columns] @ weights`, for distinct columns."""
        factors = weights.astype(self._left.dtype)
        self._admit(columns)
        slots = self._slot[columns]
        missed = slots < 0
        result = self._gram.product(self._left, self._right[columns[missed]], factors[missed])
        slots, factors = slots[~missed], factors[~missed]
        for start in range(0, len(slots), self._chunk):
            chunk = slice(start, start + self._chunk)
            result += factors[chunk] @ self._rows[slots[chunk]]
        return result

    def _admit(self, columns: Indices) -> None:
        """Store returning columns in place of the least recently used."""
        self._clock += 1
        slots = self._slot[columns]
        hits = slots[slots >= 0]
        self._last_use[hits] = self._clock
        returning = columns[(slots < 0) & self._seen[columns]][: len(self._rows) - len(hits)]
        self._seen[columns] = True
        if not len(returning):
            return
        places = np.argsort(self._last_use, kind="stable")[: len(returning)]
        evicted = self._owner[places]
        self._slot[evicted[evicted >= 0]] = -1
        self._slot[returning], self._owner[places] = places, returning
        self._last_use[places] = self._clock
        for start in range(0, len(places), self._chunk):
            chunk = slice(start, start + self._chunk)
            self._rows[places[chunk]] = self._gram.matrix(self._right[returning[chunk]], self._left)
