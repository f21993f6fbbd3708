"""The warning for a feature that only tells where a row stands in a sorted file."""

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.columns.recognition import MANY_VALUES
from separatrix.models.features.samples import Samples
from separatrix.models.messages import Notice
from separatrix.models.wording import listed

FOLLOWS_ORDER = 0.99
# A file is sorted by its label if that changes this seldom, against the same rows shuffled.
FEW_CHANGES = 0.15
_ROWS = 2000


def check_row_order(samples: Samples) -> list[Notice]:
    y, shares = samples.y, samples.class_counts() / len(samples)
    if np.count_nonzero(y[1:] != y[:-1]) > FEW_CHANGES * len(y) * (1 - shares @ shares):
        return []
    columns = zip(samples.features, samples.raw[:: 1 + len(y) // _ROWS].T, strict=True)
    names = [f.name for f, column in columns if f.encoding == "number" and _follows_order(column)]
    if not names:
        return []
    message = (
        f"the rows are sorted by their label and by {listed(names, 5)}, which may predict the "
        "label for that reason alone; if it is a counter or the time of entry, name it in ignore"
    )
    return [Notice(code="row_order", message=message)]


def _follows_order(column: Floats) -> bool:
    """By Spearman's correlation with the row's position."""
    column = column[~np.isnan(column)]
    values, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
    if len(values) < MANY_VALUES:
        return False
    ranks = (np.cumsum(counts) - counts / 2)[codes]
    return bool(abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) >= FOLLOWS_ORDER)
