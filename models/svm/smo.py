"""SMO on small dense blocks of the dual problem that `dual.py` states.

A step takes the variable i that can rise with the largest gradient, and the variable j whose
fall would gain the most by the second-order model, and moves the pair just past its best point.
Fan, Chen and Lin (2005), "Working set selection using second order information for training
support vector machines".

A step on one block costs mostly interpreter time, so many blocks advance in lockstep, as the
rows of one array. The last few finish alone, where scalars are cheaper than index arrays.
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Floats
from separatrix.models.svm.kernels import AnyFloats

_MIN_LOCKSTEP = 8
_SMALL = 64
_STEPS_BETWEEN_CHECKS = 4
# Stepping past a pair's optimum still improves the objective, and reduces zigzagging.
_OVER_RELAXATION = 1.3
_BARRIERS = np.array([-np.inf, 0.0])


@dataclass
class Block:
    """A working set, with the other variables held still. Solvers update it in place."""

    kernel: AnyFloats
    beta: Floats
    gradient: Floats
    lower: Floats
    upper: Floats
    tol: float
    max_steps: int
    steps: int = 0

    @property
    def min_curvature(self) -> float:
        """Replaces a curvature that is zero or negative, as the sigmoid kernel's can be."""
        least = 1e-15 if self.kernel.dtype == np.float32 else 1e-150
        return max(1e-15 * float(np.abs(self.kernel.diagonal()).max()), least)

    def move_to(self, beta: Floats, steps: int) -> None:
        beta = np.minimum(np.maximum(beta, self.lower), self.upper)
        self.gradient -= self.kernel @ (beta - self.beta).astype(self.kernel.dtype)
        self.beta, self.steps = beta, steps


def solve_blocks(blocks: Sequence[Block]) -> None:
    """Step each block until it is within its tolerance or out of steps."""
    kinds = defaultdict(list)
    for block in blocks:
        # Lockstep pads every block to the largest, so only those of like size go together.
        kinds[block.kernel.dtype, max(len(block.beta) - 1, _SMALL).bit_length()].append(block)
    for alike in kinds.values():
        while len(alike) >= _MIN_LOCKSTEP:
            alike = _step_together(alike)
        for block in alike:
            _step_alone(block)


def barrier(movable: NDArray[np.bool_]) -> Floats:
    """Added to a score, rules out the variables that cannot move."""
    return _BARRIERS.take(movable.view(np.uint8))


def _step_alone(block: Block) -> None:
    kernel, tol, inf = block.kernel, block.tol, np.inf
    # The gradient twice over, each with infinities for the variables that cannot move that way.
    rising = (block.gradient + barrier(block.beta < block.upper)).astype(kernel.dtype)
    falling = (block.gradient - barrier(block.beta > block.lower)).astype(kernel.dtype)
    beta, lower, upper = block.beta.tolist(), block.lower.tolist(), block.upper.tolist()
    half_diagonal = kernel.diagonal() / 2
    floor = np.full_like(half_diagonal, block.min_curvature)
    ready: dict[int, AnyFloats] = {}
    # NumPy's overhead per call dominates here, so the loop avoids allocations and conversions.
    scratch, scalar = np.empty_like(rising), np.empty((), kernel.dtype)
    subtract, multiply = np.subtract, np.multiply
    steps = block.steps
    while steps < block.max_steps:
        i = int(rising.argmax())
        scalar[()] = top = rising.item(i)
        if (scale := ready.get(i)) is None:
            scale = ready[i] = half_diagonal - kernel[i]
            scale += half_diagonal[i, ...]
            np.sqrt(np.maximum(scale, floor, out=scale), scale)
        j = int(np.divide(subtract(scalar, falling, scratch), scale, scratch).argmax())
        slope = top - falling.item(j)
        if not (slope > tol or (slope > 0 and top - falling.item(falling.argmin()) > tol)):
            break
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        root = scale.item(j)
        scalar[()] = step = min(_OVER_RELAXATION * slope / (2 * root * root), room_i, room_j)
        falling[i], rising[j] = top, falling.item(j)
        multiply(subtract(kernel[i], kernel[j], scratch), scalar, scratch)
        subtract(rising, scratch, rising)
        subtract(falling, scratch, falling)
        beta[i] += step
        beta[j] -= step
        if step == room_i:
            beta[i], rising[i] = upper[i], -inf
        if step == room_j:
            beta[j], falling[j] = lower[j], inf
        steps += 1
    block.move_to(np.array(beta), steps)


def _step_together(blocks: Sequence[Block]) -> list[Block]:
    """Step all the blocks until half are finished, and return the others."""
    count, size = len(blocks), max(len(block.beta) for block in blocks)
    precision = blocks[0].kernel.dtype
    # Padding has lower == upper, so it is never chosen.
    kernels = np.zeros((count, size, size), precision)
    state = np.zeros((4, count, size))
    for index, block in enumerate(blocks):
        n = len(block.beta)
        kernels[index, :n, :n] = block.kernel
        state[:, index, :n] = block.beta, block.gradient, block.lower, block.upper
    rising = (state[1] + barrier(state[0] < state[3])).astype(precision)
    falling = (state[1] - barrier(state[0] > state[2])).astype(precision)
    half_diagonal = kernels.diagonal(axis1=1, axis2=2) / 2
    floor = np.array([[block.min_curvature] for block in blocks], precision).repeat(size, axis=1)
    tol = np.array([block.tol for block in blocks])
    steps = np.array([block.steps for block in blocks])
    max_steps = np.array([block.max_steps for block in blocks])

    # One flat index a block is much cheaper than a pair of them.
    beta, _, lower, upper = state.reshape(4, -1)
    flat_rising, flat_falling = rising.reshape(-1), falling.reshape(-1)
    kernel_rows, offsets = kernels.reshape(-1, size), np.arange(count) * size
    running = np.ones(count, bool)
    for turn in itertools.count():
        i = rising.argmax(axis=1) + offsets
        top = flat_rising[i]
        running &= steps < max_steps
        if turn % _STEPS_BETWEEN_CHECKS == 0:
            running &= top - flat_falling[falling.argmin(axis=1) + offsets] > tol
            if np.count_nonzero(running) <= count // 2:
                break
        row_i = kernel_rows.take(i, axis=0)
        half_curvature = half_diagonal - row_i
        half_curvature += half_diagonal.take(i)[:, None]
        np.maximum(half_curvature, floor, out=half_curvature)
        gains = top[:, None] - falling
        gains *= np.abs(gains)
        gains /= half_curvature
        j = gains.argmax(axis=1) + offsets
        bottom = flat_falling[j]
        running &= top > bottom
        best = _OVER_RELAXATION * (top - bottom) / (2 * half_curvature.take(j))
        live = running.nonzero()[0]
        row_i -= kernel_rows.take(j, axis=0)
        i, j = i[live], j[live]
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        step = np.minimum(best[live], np.minimum(room_i, room_j))
        factors = np.zeros(count, precision)
        factors[live] = step
        row_i *= factors[:, None]
        flat_falling[i], flat_rising[j] = top[live], bottom[live]
        rising -= row_i
        falling -= row_i
        beta[i] += step
        beta[j] -= step
        full, empty = i[step == room_i], j[step == room_j]
        beta[full], flat_rising[full] = upper[full], -np.inf
        beta[empty], flat_falling[empty] = lower[empty], np.inf
        steps += running

    for index, block in enumerate(blocks):
        block.move_to(state[0, index, : len(block.beta)], int(steps[index]))
    return [block for block, unfinished in zip(blocks, running, strict=True) if unfinished]
