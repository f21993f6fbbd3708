"""SMO on small dense blocks of the dual problem that `models.svm.dual` states.

A step takes the variable i that can rise with the largest gradient, and the variable j whose
fall would gain the most by the second-order model, and moves the pair to its best point.
Fan, Chen and Lin (2005), "Working set selection using second order information for training
support vector machines".

A step on one block costs mostly interpreter time, so many blocks advance in lockstep, as the
rows of one array. The last few finish alone, where scalars are cheaper than index arrays.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.classifier import Floats

_MIN_LOCKSTEP = 6


@dataclass
class Block:
    """A working set, with the other variables held still. Solvers update it in place."""

    kernel: Floats
    beta: Floats
    gradient: Floats
    lower: Floats
    upper: Floats
    tol: float
    max_steps: int
    steps: int = 0

    @property
    def least_curvature(self) -> float:
        """Stands in where the kernel is flat or, like the sigmoid, bends the wrong way."""
        return max(1e-15 * float(np.abs(self.kernel.diagonal()).max()), 1e-150)


def solve_blocks(blocks: Sequence[Block]) -> None:
    """Step each block until it is within its tolerance or out of steps."""
    while len(blocks) >= _MIN_LOCKSTEP:
        blocks = _step_together(blocks)
    for block in blocks:
        _step_alone(block)


def _barrier(movable: object) -> Floats:
    """Added to a score, rules out the variables that cannot move."""
    return np.where(np.asarray(movable), 0.0, -np.inf)


def _step_alone(block: Block) -> None:
    kernel, gradient = block.kernel, block.gradient
    can_rise, can_fall = _barrier(block.beta < block.upper), _barrier(block.beta > block.lower)
    beta, lower, upper = block.beta.tolist(), block.lower.tolist(), block.upper.tolist()
    half_diagonal, floor = kernel.diagonal() / 2, block.least_curvature
    scales: dict[int, Floats] = {}
    while block.steps < block.max_steps:
        i = int((gradient + can_rise).argmax())
        slopes = can_fall - gradient
        slopes += gradient[i] + can_rise[i]
        if not slopes[slopes.argmax()] > block.tol:
            break
        if i not in scales:
            scales[i] = 1 / np.sqrt(np.maximum(half_diagonal + half_diagonal[i] - kernel[i], floor))
        j = int((slopes * scales[i]).argmax())
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        step = min(slopes.item(j) * scales[i].item(j) ** 2 / 2, room_i, room_j)
        beta[i] = upper[i] if step == room_i else beta[i] + step
        beta[j] = lower[j] if step == room_j else beta[j] - step
        gradient -= step * (kernel[i] - kernel[j])
        for moved in i, j:
            can_rise[moved] = 0 if beta[moved] < upper[moved] else -np.inf
            can_fall[moved] = 0 if beta[moved] > lower[moved] else -np.inf
        block.steps += 1
    block.beta[:] = beta


def _step_together(blocks: Sequence[Block]) -> list[Block]:
    """Step all the blocks until most are finished, and return the others."""
    count, size = len(blocks), max(len(block.beta) for block in blocks)
    # Padding has lower == upper, so it is never chosen.
    kernels = np.zeros((count, size, size))
    state = np.zeros((4, count, size))
    for index, block in enumerate(blocks):
        n = len(block.beta)
        kernels[index, :n, :n] = block.kernel
        state[:, index, :n] = block.beta, block.gradient, block.lower, block.upper
    gradient = state[1]
    can_rise, can_fall = _barrier(state[0] < state[3]), _barrier(state[0] > state[2])
    half_diagonal = kernels.diagonal(axis1=1, axis2=2) / 2
    tol = np.array([block.tol for block in blocks])
    floor = np.array([[block.least_curvature] for block in blocks])
    steps = np.array([block.steps for block in blocks])
    max_steps = np.array([block.max_steps for block in blocks])

    # One flat index a block is much cheaper than a pair of them.
    beta, _, lower, upper = state.reshape(4, -1)
    kernel_rows, offsets = kernels.reshape(-1, size), np.arange(count) * size
    while True:
        scores = gradient + can_rise
        i = scores.argmax(axis=1) + offsets
        slopes = can_fall - gradient
        slopes += scores.take(i)[:, None]
        running = (slopes.take(slopes.argmax(axis=1) + offsets) > tol) & (steps < max_steps)
        if np.count_nonzero(running) <= count // 4:
            break
        row_i = kernel_rows.take(i, axis=0)
        half_curvature = half_diagonal - row_i
        half_curvature += half_diagonal.take(i)[:, None]
        np.maximum(half_curvature, floor, out=half_curvature)
        j = (slopes * np.abs(slopes) / half_curvature).argmax(axis=1) + offsets
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        best = slopes.take(j) / (2 * half_curvature.take(j))
        step = np.where(running, np.minimum(best, np.minimum(room_i, room_j)), 0)
        beta[i] = np.where(step == room_i, upper[i], beta[i] + step)
        beta[j] = np.where(step == room_j, lower[j], beta[j] - step)
        row_i -= kernel_rows.take(j, axis=0)
        row_i *= step[:, None]
        gradient -= row_i
        moved = np.concatenate((i, j))
        can_rise.put(moved, _barrier(beta[moved] < upper[moved]))
        can_fall.put(moved, _barrier(beta[moved] > lower[moved]))
        steps += running

    for index, block in enumerate(blocks):
        block.beta[:], block.gradient[:] = state[:2, index, : len(block.beta)]
        block.steps = int(steps[index])
    return [block for block, unfinished in zip(blocks, running, strict=True) if unfinished]
