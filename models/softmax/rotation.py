"""Solving along the principal axes of columns that overlap heavily, as a basis's terms do.

A rotation changes neither the scores nor the L2 penalty, so the optimum is the same. It takes far
fewer steps to reach, since the rotated columns are uncorrelated.
"""

from dataclasses import replace

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.parallel.threads import one_blas_thread, thread_map
from separatrix.models.softmax.design import tiles
from separatrix.models.softmax.model import SoftmaxModel

MAX_COLUMNS = 2000
_SAMPLE_ROWS = 8000
_NO_VARIANCE = 1e-12


def rotate(
    X: Floats, most: int | None = None, fixed: Indices | None = None
) -> tuple[Floats, Floats]:
    """The rows along the axes, and the axes as columns. `most` keeps only the largest axes.

    The `fixed` columns are not rotated: they are the first axes, besides those `most`.
    """
    sample = X[:: -(-len(X) // _SAMPLE_ROWS)]
    if fixed is not None:
        sample = np.delete(sample, fixed, axis=1)
    centred = sample - sample.mean(axis=0)
    with one_blas_thread():
        variances, axes = np.linalg.eigh(centred.T @ centred)
        # An axis along which no row differs gets no weight anyway. A sample cannot show that.
        is_flat = (variances < _NO_VARIANCE * variances.max(initial=0)) & (len(sample) == len(X))
        axes = np.ascontiguousarray(axes[:, ~is_flat][:, ::-1][:, :most])
        if fixed is not None:
            unit = np.eye(X.shape[1])
            axes = np.hstack((unit[:, fixed], np.delete(unit, fixed, axis=1) @ axes))
        rotated = np.empty((len(X), axes.shape[1]))
        thread_map(lambda rows: np.matmul(X[rows], axes, out=rotated[rows]), list(tiles(*X.shape)))
    return rotated, axes


def rotate_back(model: SoftmaxModel, axes: Floats) -> SoftmaxModel:
    """The same model, for the columns as they were. Any after the rotated ones are unchanged."""
    rotated, others = np.hsplit(model.coef, [axes.shape[1]])
    with one_blas_thread():
        return replace(model, coef=np.hstack((rotated @ axes.T, others)))
