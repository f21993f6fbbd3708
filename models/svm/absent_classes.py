"""An SVM for rows that lack some of the classes, as a split by group or by time may."""

from dataclasses import replace

import numpy as np

from separatrix.models.arrays import Indices
from separatrix.models.svm.model import SVMModel
from separatrix.models.svm.pairs import Pairs

_SURE_LOG_ODDS = 30.0


def with_all_classes(model: SVMModel, present: Indices, n_classes: int) -> SVMModel:
    """Widen a model of the `present` classes to all of them. An absent class loses every pair."""
    if len(present) == n_classes:
        return model
    pairs = Pairs(n_classes)
    wins, loses = np.isin(pairs.positive, present), np.isin(pairs.negative, present)
    # With two classes, a positive decision means the later class. With more, it is the earlier.
    fitted, sign = wins & loses, -1 if len(present) == 2 else 1

    def by_pair(values: np.ndarray, otherwise: object) -> np.ndarray:
        widened = np.zeros(len(pairs), values.dtype) + otherwise
        widened[fitted] = values
        return np.asarray(widened)

    n_support = np.zeros(n_classes, np.intp)
    n_support[present] = model.n_support
    dual_coef, owners = (
        np.zeros((n_classes - 1, len(model.support))),
        present.repeat(model.n_support),
    )
    for own in present:
        others = present[present != own]
        dual_coef[np.ix_(others - (others > own), owners == own)] = model.dual_coef[
            :, owners == own
        ]
    calibration = model.calibration
    if calibration is not None:
        slopes, offsets = calibration
        calibration = np.array([by_pair(slopes, _SURE_LOG_ODDS), by_pair(sign * offsets, 0)])
    return replace(
        model,
        n_support=n_support,
        dual_coef=sign * dual_coef,
        intercept=by_pair(sign * model.intercept, 1.0 * wins - loses),
        calibration=calibration,
        hinge_loss=by_pair(model.hinge_loss, 0),
        dual_objective=by_pair(model.dual_objective, 0),
        n_iter=by_pair(model.n_iter, 0),
    )
