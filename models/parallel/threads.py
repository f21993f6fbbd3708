"""Array work on several threads. Callers split it the same way on any number of cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each thread needs the GIL between array operations, so more threads would only wait for it.
MAX_CORES = 4
_cores_taken: ContextVar[Callable[[], bool]] = ContextVar("cores_taken", default=lambda: False)


def thread_map(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work` of each item, in order. The caller takes part, and nested calls use no threads."""
    if len(items) < 2 or _cores_taken.get()():
        return [work(item) for item in items]
    waiting = deque(enumerate(items))
    results: dict[int, Result] = {}
    failures: dict[int, Exception] = {}

    def drain() -> None:
        _cores_taken.set(lambda: True)
        while not failures:
            try:
                index, item = waiting.popleft()
            except IndexError:
                return
            try:
                results[index] = work(item)
            except Exception as failure:
                failures[index] = failure

    with one_blas_thread():
        # A copy of the context carries NumPy's error state along.
        others = [_pool().submit(copy_context().run, drain) for _ in range(thread_count() - 1)]
        try:
            copy_context().run(drain)
        finally:
            waiting.clear()
            wait([other for other in others if not other.cancel()])
    if failures:
        raise failures[min(failures)]
    return [results[index] for index in range(len(items))]


@contextmanager
def single_threaded_while(cores_taken: Callable[[], bool]) -> Iterator[None]:
    """Within this, `thread_map` uses only the calling thread while `cores_taken()` is true."""
    outer = _cores_taken.get()
    token = _cores_taken.set(lambda: cores_taken() or outer())
    try:
        yield
    finally:
        _cores_taken.reset(token)


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_CORES)


class _BlasLimit:
    """Holds BLAS to one thread. The limit is process-wide, so the last holder to leave lifts it."""

    def __init__(self) -> None:
        self._lock, self._holders, self._limit = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limit.close()


one_blas_thread = _BlasLimit()


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_CORES - 1, "tiles")


if hasattr(os, "register_at_fork"):  # A child has none of its parent's threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)
