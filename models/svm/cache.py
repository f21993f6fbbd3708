"""Kernel rows kept for variables that return to the working set."""

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.parallel.threads import thread_map
from separatrix.models.svm.kernels import AnyFloats, Gram, Lifted, even_slices, take

_CHUNK_BYTES = 2**19
_MIN_CHUNK_ROWS = 8
_USES_BEFORE_STORING = 2
# For a problem that ends in fewer rounds, caching costs more than it saves.
_ROUNDS_BEFORE_STORING = 8


class KernelCache:
    """Products with the square kernel matrix of some rows, within a budget of bytes.

    Most variables move once or twice, and storing a row costs about as much as computing it,
    so a row is stored only when it keeps coming back.
    """

    def __init__(self, gram: Gram, left: Lifted, right: Lifted, budget: float) -> None:
        self._gram, self._left, self._right = gram, left, right
        n = len(left)
        row_bytes = n * left.itemsize
        capacity = 0 if gram.kernel.name == "linear" else min(n, int(budget // row_bytes))
        self._chunk = max(_MIN_CHUNK_ROWS, _CHUNK_BYTES // row_bytes)
        self._rows = np.empty((0, n), left.dtype)
        self._owner = np.full(capacity, -1)
        self._last_use = np.zeros(capacity, np.intp)
        self._slot = np.full(n, -1)
        self._uses = np.zeros(n, np.intp)
        self._clock = 0

    def product(self, columns: Indices, weights: Floats) -> Floats:
        """`K[:, columns] @ weights`, for distinct columns."""
        factors = weights.astype(self._left.dtype)
        self._clock += 1
        self._uses[columns] += 1
        if self._clock < _ROUNDS_BEFORE_STORING or not len(self._owner):
            return self._gram.product(self._left, take(self._right, columns), factors)
        fresh = self._admit(columns)
        slots = self._slot[columns]
        missed = slots < 0
        result = self._gram.product(self._left, self._right[columns[missed]], factors[missed])

        def compute(part: Indices) -> AnyFloats:
            rows = self._gram.matrix(self._right[columns[part]], self._left)
            self._rows[slots[part]] = rows
            return np.asarray(factors[part] @ rows)

        def look_up(part: Indices) -> AnyFloats:
            return np.asarray(factors[part] @ self._rows.take(slots[part], axis=0))

        stored = ~missed
        stored[fresh] = False
        for work, which in (compute, fresh), (look_up, stored.nonzero()[0]):
            for sums in thread_map(
                work, [which[part] for part in even_slices(len(which), self._chunk)]
            ):
                result += sums
        return result

    def _admit(self, columns: Indices) -> Indices:
        """Give returning columns the least recently used slots. Returns their positions."""
        slots = self._slot[columns]
        hits = slots[slots >= 0]
        self._last_use[hits] = self._clock
        returning = (slots < 0) & (self._uses[columns] > _USES_BEFORE_STORING)
        fresh = returning.nonzero()[0][: len(self._owner) - len(hits)]
        if len(fresh):
            if not len(self._rows):
                self._rows = np.empty((len(self._owner), len(self._left)), self._left.dtype)
            places = np.argsort(self._last_use, kind="stable")[: len(fresh)]
            evicted = self._owner[places]
            self._slot[evicted[evicted >= 0]] = -1
            self._slot[columns[fresh]], self._owner[places] = places, columns[fresh]
            self._last_use[places] = self._clock
        return fresh
