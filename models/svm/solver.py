"""Solves many dual problems side by side, so that their SMO steps can share array operations."""

import math
from collections import deque
from collections.abc import Sequence

from models.classifier import Progress
from models.svm.dual import Dual
from models.svm.params import SVMParams
from models.svm.problem import Problem, Solution
from models.svm.smo import solve_blocks
from models.threads import share

_LARGEST_BLOCK = 768
_MAX_TOGETHER = 128
# A running problem holds copies of its rows, so large problems take turns.
_MAX_VALUES_TOGETHER = 4_000_000


def solve(problems: Sequence[Problem], params: SVMParams, progress: Progress) -> list[Solution]:
    """The solutions, in the order of the problems, which may differ in data, kernel and costs."""
    if not problems:
        return []
    largest = max(len(problem.rows) * problem.data.left.shape[1] for problem in problems)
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
            if not dual.choose():
                solutions[index] = running.pop(index).solution()
        duals = list(running.values())
        blocks = share(Dual.block, duals)
        solve_blocks(blocks)
        for dual, block in zip(duals, blocks, strict=True):
            dual.accept(block)
        share(Dual.update_gradient, duals)
        done = len(solutions) + sum(dual.fraction_done for dual in running.values())
        progress(done / len(problems))
    return [solutions[index] for index in range(len(problems))]
