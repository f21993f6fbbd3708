"""Columns that give the label away, and so promise a score that new rows will not reach."""

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.columns.recognition import MANY_VALUES
from separatrix.models.features.samples import Samples
from separatrix.models.messages import Notice, setting
from separatrix.models.wording import listed, quoted

# In a smaller table, an honest column may well match the label by chance or by design.
MIN_ROWS = 100
LEAK_ACCURACY = 0.99
LEAK_ERRORS_REMOVED = 0.95
# A status has a few values for each class. A category with more is rather an entity or a place.
VALUES_PER_CLASS, ROWS_PER_VALUE = 5, 10
# A column belongs to a class if it is set in this much of it, and hardly ever outside.
MIN_SHARE_OF_CLASS = 0.1
MAX_STRAYS = 0.002
MAX_CHANCE = 1e-9

FOLLOWS_ORDER = 0.99
# A file is sorted by its label if that changes this seldom, against the same rows shuffled.
FEW_CHANGES = 0.15
_ROWS_FOR_ORDER = 2000


def allowed_errors(y: Indices) -> float:
    """How many of these labels a column may get wrong, and still be said to give them away."""
    baseline_errors = len(y) - np.bincount(y).max()
    return float(min((1 - LEAK_ACCURACY) * len(y), (1 - LEAK_ERRORS_REMOVED) * baseline_errors))


def find_leaks(samples: Samples) -> dict[str, str]:
    """The features that are made from the label, each with what shows it.

    A measurement is never among them only because it separates the classes well.
    """
    if len(samples) < MIN_ROWS:
        return {}
    leaks, y, sizes = {}, samples.y, samples.class_counts()
    for feature, column in zip(samples.features, samples.raw.T, strict=True):
        if feature.columns:
            continue
        is_set, how = ~np.isnan(column), "filled"
        is_status = feature.kind == "category" and _settles(column, y, len(sizes))
        if is_status or (not feature.has_bag and _restates(column, y, len(sizes))):
            leaks[feature.name] = "restates the label"
            continue
        if feature.is_quantity and _sole_class(y[is_set], sizes) is None:
            is_set, how = is_set & (column != 0), "non-zero"
            # Among many classes, an honest yes or no often marks one, as feathers mark birds.
            if len(sizes) > 2 and (column[is_set] == 1).all():
                continue
        if (owner := _sole_class(y[is_set], sizes)) is not None:
            leaks[feature.name] = f"is {how} only for the class {quoted(samples.classes[owner])}"
    return leaks


def _restates(column: Floats, y: Indices, n_classes: int) -> bool:
    """Whether each class has one value of its own, a gap counting as a value."""
    allowed = allowed_errors(y)
    if len(np.unique(column[: int(2 * (n_classes + allowed))])) > n_classes + allowed:
        return False
    values, codes = np.unique(column, return_inverse=True)
    pairs, counts = np.unique(y * len(values) + codes, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    labels, codes = np.divmod(pairs[order], len(values))
    # A pair counts if it is the commonest both of its class and of its value.
    firsts = np.intersect1d(np.unique_all(labels).indices, np.unique_all(codes).indices)
    return bool(len(y) - counts[order][firsts].sum() <= allowed)


def _settles(column: Floats, y: Indices, n_classes: int) -> bool:
    """Whether there are few values, each of which belongs to one class."""
    values, codes = np.unique(column, return_inverse=True)
    if len(values) > min(VALUES_PER_CLASS * n_classes, len(y) / ROWS_PER_VALUE):
        return False
    counts = np.bincount(codes * n_classes + y, minlength=len(values) * n_classes)
    return bool(len(y) - counts.reshape(-1, n_classes).max(axis=1).sum() <= allowed_errors(y))


def _sole_class(labels: Indices, sizes: Indices) -> int | None:
    """The class that these rows have, if they have only one and chance cannot explain that."""
    counts = np.bincount(labels, minlength=len(sizes))
    owner = int(counts.argmax())
    is_sole = (
        counts[owner] >= max(MANY_VALUES, MIN_SHARE_OF_CLASS * sizes[owner])
        and len(labels) - counts[owner] <= MAX_STRAYS * min(len(labels), sizes.sum() - sizes[owner])
        and (sizes[owner] / sizes.sum()) ** counts[owner] < MAX_CHANCE
    )
    return owner if is_sole else None


def check_row_order(samples: Samples) -> list[Notice]:
    """Warn of a number that only tells where a row stands in a file that is sorted by label."""
    y, shares = samples.y, samples.class_counts() / len(samples)
    if np.count_nonzero(y[1:] != y[:-1]) > FEW_CHANGES * len(y) * (1 - shares @ shares):
        return []
    columns = zip(samples.features, samples.raw[:: 1 + len(y) // _ROWS_FOR_ORDER].T, strict=True)
    names = [f.name for f, column in columns if f.is_quantity and _follows_order(column)]
    if not names:
        return []
    cause = (
        f"the rows are sorted by their label and by {listed(names, 5)}, which may predict the "
        "label for that reason alone"
    )
    remedy = setting("ignore", [*names], "if it is a counter or the time of entry")
    return [Notice.of("row_order", cause, remedy, columns=names)]


def _follows_order(column: Floats) -> bool:
    """By Spearman's correlation with the row's position."""
    column = column[~np.isnan(column)]
    values, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
    if len(values) < MANY_VALUES:
        return False
    ranks = (np.cumsum(counts) - counts / 2)[codes]
    return bool(abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) >= FOLLOWS_ORDER)
