"""Finding the thresholds and interactions that matter, with shallow boosted trees.

The trees are only a search, as in RuleFit (Friedman and Popescu, 2008). Their conditions become
columns for softmax and their gains weigh an SVM's columns; the trees are then thrown away.
"""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.basis.directions import one_way_parts
from separatrix.models.basis.inputs import Columns
from separatrix.models.basis.terms import Condition, Rule
from separatrix.models.progress import Progress

# A rule may have several conditions on one feature, but only this many features.
MAX_FEATURES = 3
# With fewer, the nearest cut may miss a sharp threshold, and misplace the rows in between.
BINS = 512

_MAX_ROWS = 50_000
_MAX_CELLS = 5_000_000
_LEARNING_RATE = 0.2
_L2 = 1.0
# Each tree sees a sample of the rows and of the features, which makes the rules more varied.
_ROW_FRACTION = 0.4
_MAX_TREE_ROWS = 10_000
_MAX_TREE_FEATURES = 100
_MIN_TREE_FEATURES = 4
# The first trees have one split, so that later ones do not spend their depth on main effects.
_STUMP_FRACTION = 0.1


@dataclass
class Findings:
    rows: Indices
    """Those that the trees saw."""
    probabilities: Floats
    """A row for each class, and a column for each of those rows."""
    gains: dict[Rule, float] = field(default_factory=lambda: defaultdict(float))
    """How much each rule lowered the loss."""
    effects: dict[Rule, float] = field(default_factory=lambda: defaultdict(float))
    """How far each rule moved the log-odds."""
    importance: Floats = field(default_factory=lambda: np.zeros(0))
    """For each column, the gain of its feature's splits."""


def boost(
    columns: Columns,
    y: Indices,
    n_classes: int,
    weights: Floats | None,
    rounds: int,
    depth: int,
    seed: int,
    progress: Progress,
    directions: Indices | None = None,
) -> Findings:
    """Given the columns' `directions`, no split goes against them, and no rule pulls both ways."""
    rng = np.random.default_rng(seed)
    size = min(len(y), _MAX_ROWS, max(1000, _MAX_CELLS // len(columns.widths)))
    rows = np.sort(rng.choice(len(y), size, replace=False))
    bins, y = _Bins(columns, rows, directions), y[rows]
    weights = np.ones(size) if weights is None else weights[rows] / weights[rows].mean()
    truth = np.arange(n_classes)[:, None] == y
    scores = np.log((truth @ weights + 1) / size)[:, None] + np.zeros(size)
    found = Findings(rows, _softmax(scores), importance=np.zeros(len(columns.widths)))
    for done in range(rounds):
        progress(done / rounds)
        p = found.probabilities
        gradients, hessians = (truth - p) * weights, p * (1 - p) * weights
        # A tree is grown for one class, most likely one that has much left to explain.
        left = np.vecdot(gradients, gradients) + 1e-300
        grown_for = 1 if n_classes == 2 else rng.choice(n_classes, p=left / left.sum())
        levels = 1 if done < _STUMP_FRACTION * rounds else depth
        leaves = _grow(bins, gradients[grown_for], hessians[grown_for], levels, rng, found)
        for c in [1] if n_classes == 2 else range(n_classes):
            steps = np.bincount(leaves, gradients[c]) / (np.bincount(leaves, hessians[c]) + _L2)
            scores[c] += (_LEARNING_RATE * (1 if c == grown_for else 0.5) * steps)[leaves]
        found.probabilities = _softmax(scores)
    found.importance = np.repeat(found.importance, columns.widths)
    return found


def _softmax(scores: Floats) -> Floats:
    p = np.exp(scores - scores.max(axis=0))
    return np.asarray(p / p.sum(axis=0))


class _Bins:
    """Each feature as small integers: a number's bin, or a category's indicator."""

    def __init__(self, columns: Columns, rows: Indices, directions: Indices | None) -> None:
        self.directions = np.zeros(sum(columns.widths), int) if directions is None else directions
        self.codes = np.empty((len(columns.widths), len(rows)), np.int16)
        self.is_category = np.array(columns.widths) > 1
        self.feature_directions = self.directions[np.cumsum(columns.widths) - 1]
        self.conditions: list[list[Condition]] = []
        first = 0
        for feature, width in enumerate(columns.widths):
            values = columns.values[rows, first : first + width]
            if width > 1:
                self.codes[feature] = np.where(values.any(axis=1), values.argmax(axis=1), width)
                self.conditions.append([Condition(first + i, 0, 1) for i in range(width)])
            else:
                below, above = _cuts(values[:, 0])
                self.codes[feature] = np.searchsorted(below, values[:, 0])
                pairs = zip(below.tolist(), above.tolist(), strict=True)
                self.conditions.append([Condition(first, *pair) for pair in pairs])
            first += width
        self.n_splits = np.array([len(each) for each in self.conditions])


def _cuts(values: Floats) -> tuple[Floats, Floats]:
    """The neighbouring values between which a number may be split."""
    ordered = np.sort(values)
    distinct = np.unique(ordered)
    below = distinct
    if len(distinct) > BINS:
        # Some cuts go by distinct values, or a column that is mostly zero would get few.
        quantiles = [
            each[len(each) * np.arange(1, count) // count]
            for each, count in ((ordered, BINS * 3 // 4), (distinct, BINS // 4))
        ]
        below = np.unique(np.concatenate(quantiles))
    below = below[below < distinct[-1]]
    return below, distinct[np.searchsorted(distinct, below, "right")]


def _grow(
    bins: _Bins, g: Floats, h: Floats, depth: int, rng: "np.random.Generator", found: Findings
) -> Indices:
    """Grow one tree level by level, adding its rules to `found`. Returns each row's leaf."""
    n_features, n_rows = bins.codes.shape
    count = min(n_features, _MAX_TREE_FEATURES, max(_MIN_TREE_FEATURES, n_features // 2))
    features = rng.choice(n_features, count, replace=False)
    rows = np.flatnonzero(rng.random(n_rows) < min(_ROW_FRACTION, _MAX_TREE_ROWS / n_rows))
    # A node's histogram has the features' bins end to end. `owners` has each bin's feature.
    n_splits = bins.n_splits[features]
    owners = np.repeat(np.arange(count), n_splits + 1)
    firsts, width = np.searchsorted(owners, np.arange(count)), len(owners)
    own_bins = np.arange(width) - firsts[owners]
    cells = bins.codes[features].take(rows, axis=1) + firsts[:, None]
    repeated = np.tile(g[rows], count), np.tile(h[rows], count)
    is_category, is_split = bins.is_category[features][owners], own_bins < n_splits[owners]

    nodes = np.zeros(n_rows, np.intp)
    paths: list[Rule] = [()]
    in_path = np.zeros((1, count), bool)
    for _ in range(depth):
        flat, size = (cells + nodes[rows] * width).ravel(), len(paths) * width
        histograms = [np.bincount(flat, values, size) for values in repeated]
        # Most bins of a deep node are empty, so they are skipped. Each node keeps its first.
        is_used = histograms[1] > 0
        is_used[::width] = True
        used = np.flatnonzero(is_used)
        starts = used.searchsorted(np.arange(len(paths)) * width)
        node_of = np.repeat(np.arange(len(paths)), np.diff(starts, append=len(used)))
        bin_of = used - node_of * width
        owner_of, sides = owners[bin_of], []
        for histogram in histograms:
            own = histogram[used]
            totals = np.add.reduceat(own, starts) / count
            # The running sum has gained each node's total once for each of its earlier features.
            total, before = totals[node_of], count * (totals.cumsum() - totals)
            running = own.cumsum() - before[node_of] - total * owner_of
            sides.append((np.where(is_category[bin_of], own, running), total))
        (g_one, g_all), (h_one, h_all) = sides
        gains = g_one**2 / (h_one + _L2) + (g_all - g_one) ** 2 / (h_all - h_one + _L2)
        gains -= g_all**2 / (h_all + _L2)
        allowed = in_path | (in_path.sum(axis=1, keepdims=True) < MAX_FEATURES)
        gains *= is_split[bin_of] & allowed.take(node_of * count + owner_of)
        if bins.directions.any():
            rises = (g_all - g_one) / (h_all - h_one + _L2) - g_one / (h_one + _L2)
            gains *= bins.feature_directions[features][owner_of] * rises >= 0
        best = np.maximum.reduceat(gains, starts)
        winners = np.flatnonzero(gains == best[node_of])
        best_bins = bin_of[winners[winners.searchsorted(starts)]]
        places, splits = owners[best_bins], own_bins[best_bins]
        chosen = features[places]
        is_useful = best > 1e-6
        in_path[np.flatnonzero(is_useful), places[is_useful]] = True
        in_path = in_path.repeat(2, axis=0)

        codes, at = bins.codes[chosen[nodes], np.arange(n_rows)], splits[nodes]
        is_true = np.where(bins.is_category[chosen][nodes], codes == at, codes > at)
        nodes = 2 * nodes + (is_true & is_useful[nodes])
        # A rule is measured on all the rows, since the sample that chose it flatters it.
        sums = np.bincount(nodes, g, 2 * len(paths)).reshape(-1, 2)
        variances = 1 / (np.bincount(nodes, h, 2 * len(paths)).reshape(-1, 2) + _L2)
        effects = np.abs(np.diff(sums * variances))[:, 0]

        children: list[Rule] = []
        for node, path in enumerate(paths):
            if not is_useful[node]:
                children += [path, path]
                continue
            true = bins.conditions[chosen[node]][splits[node]]
            false = Condition(true.column, true.end, true.start)
            children += [_narrowed(path, each) for each in (false, true)]
            found.importance[chosen[node]] += best[node]
            # At the root, one side says all that the other does.
            for rule in children[-2:] if path else children[-1:]:
                for part in one_way_parts(rule, bins.directions):
                    found.gains[part] += effects[node] ** 2 / variances[node].sum()
                    found.effects[part] += effects[node]
        paths = children
    return nodes


def _narrowed(rule: Rule, new: Condition) -> Rule:
    """The rule with one more condition, which replaces a looser one in the same direction."""
    direction = new.column, new.start < new.end
    kept = [old for old in rule if (old.column, old.start < old.end) != direction]
    return tuple(sorted([*kept, new]))
