"""Shares tiles among the cores, in place of BLAS's own threads.

BLAS would thread only the products, its idle threads spin, and their number changes the rounding.
Tiles' results are added in order, so the model is the same on any number of cores.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]

# Fewer tiles than this are done before another thread has woken.
MIN_SHARED_TILES = 4
MAX_THREADS = 8


@contextmanager
def shared_map() -> Iterator[Map]:
    """A `map` on as many threads as BLAS was allowed. Until the block ends, BLAS gets one."""
    threads = min([MAX_THREADS, *(library["num_threads"] for library in _blas().info())])
    quiet = partial(np.seterr, all="ignore")
    with _blas().limit(limits=1), ThreadPoolExecutor(threads, initializer=quiet) as pool:

        def shared(work: Callable[[Any], Any], tiles: Sequence[Any]) -> Iterator[Any]:
            alone = threads == 1 or len(tiles) < MIN_SHARED_TILES
            return map(work, tiles) if alone else pool.map(work, tiles)

        yield shared


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
