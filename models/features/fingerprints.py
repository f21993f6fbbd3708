"""A hash of each raw row, to tell which rows repeat, and which a model was trained on."""

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Floats
from separatrix.models.features.samples import Bags

Fingerprints = NDArray[np.uint64]

_CELLS_AT_ONCE = 2**17


def fingerprints(raw: Floats, bags: Bags) -> Fingerprints:
    """Saved models hold these, so the hash must never change."""
    step, columns = max(1, _CELLS_AT_ONCE // raw.shape[1]), np.arange(raw.shape[1])
    parts = [_hashed(raw[i : i + step], columns).sum(axis=1) for i in range(0, len(raw), step)]
    total = np.concatenate(parts)
    for index, bag in bags.items():
        sums = np.append(
            np.uint64(0), _hashed(bag.data, bag.indices + np.int64((index + 1) << 32)).cumsum()
        )
        total += np.diff(sums[bag.indptr])
    return np.asarray(total)


def _hashed(values: Floats, places: NDArray[np.int64]) -> Fingerprints:
    # Every gap gets one bit pattern, and so do 0 and -0.
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    return _mixed(bits ^ _mixed(places.astype(np.uint64) + np.uint64(1)))


def _mixed(bits: Fingerprints) -> Fingerprints:
    """SplitMix64's last step, after which every bit depends on all the others."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(bits ^ (bits >> np.uint64(31)))


def were_seen(given: Fingerprints, trained: Fingerprints) -> NDArray[np.bool_]:
    """Whether each row is among the sorted `trained`. One that is there twice counts for two."""
    order = np.argsort(given, kind="stable")
    ordered = given[order]
    copy_number = np.arange(len(given)) - ordered.searchsorted(ordered)
    seen = np.empty(len(given), bool)
    seen[order] = copy_number < trained.searchsorted(ordered, "right") - trained.searchsorted(
        ordered
    )
    return seen
