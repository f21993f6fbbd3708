"""Newton steps on a block's free variables, for when SMO only zigzags.

Moving two variables at a time needs steps in proportion to the kernel's condition number, which
is in the millions for a large C or unscaled features. Moving all the free ones at once does not.
"""

import numpy as np

from separatrix.models.svm.smo import Block

# Keeps a singular kernel invertible. Along its null space the step then runs to a bound.
_RIDGE = 1e-11


def newton_steps(block: Block) -> None:
    """Move towards the optimum over the free variables, fixing each one that meets a bound."""
    free = np.flatnonzero((block.lower < block.beta) & (block.beta < block.upper))
    if len(free) < 3:
        return
    kernel = block.kernel[np.ix_(free, free)]
    lower, upper = block.lower[free], block.upper[free]
    beta, gradient = block.beta[free], block.gradient[free]
    ridged = kernel + np.diag(_RIDGE * np.abs(kernel.diagonal()) + block.min_curvature)
    try:
        # The inverse is root @ root.T. Projecting the root keeps that product positive
        # semidefinite as constraints are added, which subtracting from the inverse would not.
        root = np.linalg.inv(np.linalg.cholesky(ridged)).T.copy()
    except np.linalg.LinAlgError:
        return  # An indefinite kernel has no Newton step.

    moving = np.ones(len(free), bool)
    constraint = root.sum(axis=0)
    for n_moving in range(len(free), 1, -1):
        root -= np.outer(root @ constraint, constraint / (constraint @ constraint))
        root[~moving] = 0
        gradient -= gradient[moving].mean()
        direction = root @ (gradient @ root)
        direction[moving] -= direction.sum() / n_moving
        change = kernel @ direction
        slope, curvature = gradient @ direction, direction @ change
        if not slope > 0:
            break
        bounds = np.where(direction > 0, upper, lower)
        room = np.where(direction != 0, (bounds - beta) / direction, np.inf)
        first = room.argmin()
        step = min(slope / curvature if curvature > 0 else 1.0, room[first])
        beta = np.clip(beta + step * direction, lower, upper)
        gradient -= step * change
        if step < room[first]:
            break
        beta[first], moving[first], constraint = bounds[first], False, root[first].copy()

    if np.isfinite(beta).all():
        block.gradient -= (beta - block.beta[free]) @ block.kernel[free]
        block.beta[free] = beta
