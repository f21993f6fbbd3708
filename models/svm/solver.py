"""Solves many dual problems side by side, so that their SMO steps can share array operations."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from separatrix.models.parallel.threads import MAX_CORES, one_blas_thread, thread_map
from separatrix.models.parallel.workers import process_map
from separatrix.models.progress import Progress
from separatrix.models.svm.dual import Dual
from separatrix.models.svm.kernels import even_slices
from separatrix.models.svm.params import SVMParams
from separatrix.models.svm.problem import DualProblem, Solution
from separatrix.models.svm.smo import solve_blocks

Result = TypeVar("Result")

_LARGEST_BLOCK = 768
_MAX_TOGETHER = 128
# A running problem holds copies of its rows, so large problems take turns.
_MAX_VALUES_TOGETHER = 4_000_000
_ROWS_IN_A_BATCH = 60_000
# Past these sizes, threads already use the cores, and copying the data to workers costs too much.
_MAX_ROWS_TO_SEND = 10_000
_MAX_BYTES_TO_SEND = 2**25

BatchWork = Callable[[slice, SVMParams, Progress], list[Result]]


def solve(problems: Sequence[DualProblem], params: SVMParams, progress: Progress) -> list[Solution]:
    """The solutions, in the order of the problems, which may differ in data, kernel and costs."""
    return in_batches(partial(_solve_batch, problems), problems, 1, params, progress)


def in_batches(
    work: BatchWork[Result],
    problems: Sequence[DualProblem],
    fits_each: int,
    params: SVMParams,
    progress: Progress,
) -> list[Result]:
    """A result for each problem. Many small problems are cut into batches for worker processes."""
    rows = sum(len(problem.rows) for problem in problems)
    size = sum(data.nbytes for data in {problem.data for problem in problems})
    portable = rows <= _MAX_ROWS_TO_SEND * len(problems) and size <= _MAX_BYTES_TO_SEND
    if not portable or 2 * fits_each * rows < _ROWS_IN_A_BATCH:
        return work(slice(0, len(problems)), params, progress)
    count = 2 * math.ceil(fits_each * rows / _ROWS_IN_A_BATCH / 2)  # Even, to balance two cores.
    batches = even_slices(len(problems), math.ceil(len(problems) / count))
    cache_size = params.cache_size / min(len(batches), MAX_CORES)
    each = partial(_run_batch, work, params.model_copy(update={"cache_size": cache_size}))
    return [result for results in process_map(each, batches, progress) for result in results]


def _run_batch(
    work: BatchWork[Result], params: SVMParams, batch: slice, progress: Progress
) -> list[Result]:
    with np.errstate(all="ignore"), one_blas_thread():  # As in `fit_chains`, for a worker.
        return work(batch, params, progress)


def _solve_batch(
    problems: Sequence[DualProblem], batch: slice, params: SVMParams, progress: Progress
) -> list[Solution]:
    return solve_together(problems[batch], params, progress)


def solve_together(
    problems: Sequence[DualProblem], params: SVMParams, progress: Progress
) -> list[Solution]:
    """As `solve`, in this process."""
    if not problems:
        return []
    largest = max(len(p.rows) * (p.data.left.size // len(p.data.left) or 1) for p in problems)
    together = max(1, min(len(problems), _MAX_TOGETHER, _MAX_VALUES_TOGETHER // largest))
    cache_bytes = params.cache_size * 2**20 / together
    largest_block = min(_LARGEST_BLOCK, math.isqrt(_MAX_VALUES_TOGETHER // together))

    waiting = deque(enumerate(problems))
    running: dict[int, Dual] = {}
    solutions: dict[int, Solution] = {}
    while waiting or running:
        while waiting and len(running) < together:
            index, problem = waiting.popleft()
            limit = params.max_iter if params.max_iter > 0 else 10_000 + 200 * len(problem.rows)
            running[index] = Dual(problem, params.tol, limit, cache_bytes, largest_block)
        for index, dual in list(running.items()):
            if not dual.select_working_set():
                solutions[index] = running.pop(index).solution()
        duals = list(running.values())
        blocks = thread_map(Dual.block, duals)
        solve_blocks(blocks)
        for dual, block in zip(duals, blocks, strict=True):
            dual.accept(block)
        thread_map(Dual.update_gradient, duals)
        done = len(solutions) + sum(dual.fraction_done for dual in running.values())
        progress(done / len(problems))
    return [solutions[index] for index in range(len(problems))]
