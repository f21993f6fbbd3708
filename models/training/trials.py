"""Where a column could be read in two ways, held-out rows choose.

A rival reading must predict them clearly better than the present one, and clearly better than no
column at all. So on labels that have nothing to do with a column, its reading stays as it was, and
the choice cannot raise the score. The trials count their cost in rows and columns and have a seed
of their own, so a table always gets the same roles.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.columns.recognition import LEFT_OUT
from separatrix.models.columns.roles import Roles
from separatrix.models.columns.selection import Use
from separatrix.models.errors import ModelError
from separatrix.models.features.date import DateFeature, has_days
from separatrix.models.features.samples import Samples
from separatrix.models.messages import Notice
from separatrix.models.parallel.threads import one_blas_thread
from separatrix.models.pipeline import Configuration, fit_pipeline
from separatrix.models.progress import Progress
from separatrix.models.softmax.params import SoftmaxParams
from separatrix.models.splits import Split, Splitter, stratified_sample
from separatrix.models.training.keys import Keys, splitter_of

STANDARD_ERRORS = 2.5
# A date's cycles change nothing for callers, so a weaker sign will do.
CYCLE_STANDARD_ERRORS = 1
# On more rows a few useless cycles do no harm, unless they tell groups apart.
MAX_ROWS_TO_TRY_CYCLES = 10_000
# A text of fewer characters, such as a name or an address, is often only noise.
SHORT_TEXT = 50
# Numbers are codes if their order tells less than this share of what their values tell.
MAX_SHARE_OF_ORDER = 0.5
MAX_FITTED_TRIALS = 16
MAX_COUNTED_TRIALS = 60

_SEED = 0
_ROWS_TO_FIT = 3000
_ROWS_TO_COUNT = 50_000
_CELLS_TO_COUNT = 500_000
_OTHER_FEATURES = 50
_ENOUGH_FOR_ONE_SPLIT = 20_000  # rows times classes
# A strong penalty, since overfitting would hide a small gain.
_MODEL = SoftmaxParams(C=0.3, tol=1e-3)
# A value's class frequencies are pulled towards the overall ones by this many imaginary rows.
_SMOOTHING = (2, 16)
_MAX_STEPS = 12
_VALUES_PER_STEP = 3


@dataclass(frozen=True, eq=False)
class Reading:
    """One column, encoded as one type of feature."""

    use: Use
    samples: Samples
    warnings: list[Notice]


def settle_readings(
    samples: Samples,
    readings: list[Reading],
    read: Callable[[Use], Reading],
    keys: Keys,
    roles: Roles,
) -> list[Reading]:
    """Each of `readings`, which are the columns of `samples`, or what held-out rows prefer to it.

    `read` encodes a column anew. A column that does not help comes back marked as left out.
    """
    # If an entity were on both sides of a split, any column that identifies it would win.
    entity = [key for key in keys if key.option == "group" and key.is_sure][:1]
    splitter = splitter_of(
        {k: keys[k] for k in keys if k in entity or k[:2] == ("time", roles.time)}
    )
    trials = Trials(_with_dates(samples, cycles=False), splitter)
    short = [reading for reading in readings if _is_short_text(reading)]
    if len(short) == len(readings):  # There is nothing else to learn from.
        short.remove(max(short, key=lambda reading: float(np.nansum(reading.samples.raw))))
    settled = {reading.use.name: _if_useful(reading, trials) for reading in short}
    tries_cycles = len(readings) > 1 and (
        len(samples) <= MAX_ROWS_TO_TRY_CYCLES or splitter.groups is not None
    )
    for reading in readings:
        name = reading.use.name
        if reading.use.type == "date":
            reading = _best_date(
                reading, trials, splitter, tries_cycles and name not in roles.dates
            )
        settled.setdefault(name, _best_type(reading, trials, read))
    return [settled[reading.use.name] for reading in readings]


def _is_short_text(reading: Reading) -> bool:
    is_optional = reading.use.type == "text" and reading.use.by_rule
    return is_optional and bool(np.nanmean(np.append(reading.samples.raw, 0)) < SHORT_TEXT)


def _if_useful(text: Reading, trials: "Trials") -> Reading:
    role = text.use.summary.role or "text"
    if (trials.is_spent and role == "text") or trials.prefer(text.samples, None):
        return text
    reason = LEFT_OUT.get(role, "a short text that does not help to predict")
    return Reading(Use(text.use.summary, None, reason, role, True), text.samples, [])


def _best_type(present: Reading, trials: "Trials", read: Callable[[Use], Reading]) -> Reading:
    use = present.use
    if use.rival is None:
        return present
    reason = f"held-out rows are predicted better with it as a {use.rival} than as a {use.type}"
    other = replace(use, type=use.rival, reason=reason, rival=None)
    if use.type == "number":
        return read(other) if trials.are_codes(present.samples.raw[:, 0]) else present
    if trials.is_spent:
        return present
    rival = read(other)
    return rival if trials.prefer(rival.samples, present.samples) else present


def _best_date(date: Reading, trials: "Trials", splitter: Splitter, tries_cycles: bool) -> Reading:
    """Its cycles count if they help, and its age if that helps on rows later than those fitted."""
    best, moments = date.samples, date.samples.raw[:, 0]
    if tries_cycles:
        plain = _with_dates(best, cycles=False)
        best = best if trials.prefer(best, plain, CYCLE_STANDARD_ERRORS) else plain
    later = Splitter(times=moments if splitter.times is None else splitter.times)
    aged = _with_dates(best, trend=True)
    if (
        has_days(moments)
        and aged.features != best.features
        and trials.prefer(aged, best, splitter=later)
    ):
        best = aged
    return date if best is date.samples else replace(date, samples=best)


def _with_dates(samples: Samples, **form: bool) -> Samples:
    features = [
        each.with_format(**form) if isinstance(each, DateFeature) else each
        for each in samples.features
    ]
    return replace(samples, features=features)


class Trials:
    """The trials of one table. A reading is a `Samples` of one feature, or None for no column.

    Args:
        settled: The features beside which a reading is judged.
        splitter: How rows are held out, unless a trial says otherwise.
    """

    def __init__(self, settled: Samples, splitter: Splitter) -> None:
        self._settled, self._splitter = settled, splitter
        self._left, self._left_to_count = MAX_FITTED_TRIALS, MAX_COUNTED_TRIALS

    def prefer(
        self,
        rival: Samples,
        present: Samples | None,
        standard_errors: float = STANDARD_ERRORS,
        splitter: Splitter | None = None,
    ) -> bool:
        """Whether a small softmax model does clearly better with `rival`."""
        if self.is_spent:
            return False
        self._left -= 1
        sample, name = self._sample, rival.features[0].name
        # Texts would make each fit far slower.
        others = [i for i, f in enumerate(sample.features) if f.name != name and not f.has_bag]
        beside = sample.with_features(others[:_OTHER_FEATURES])
        splits = (splitter or self._splitter)(sample.rows, sample.y, _SEED)
        if len(sample) * len(sample.classes) > _ENOUGH_FOR_ONE_SPLIT:
            splits = splits[:1]
        try:
            losses = _fitted_losses(beside, rival, splits)
            return all(
                _is_clear(_fitted_losses(beside, other, splits) - losses, standard_errors)
                for other in ([present, None] if present else [None])
            )
        except ModelError:
            return False  # The training itself will say what is wrong with the table.

    @property
    def is_spent(self) -> bool:
        return self._left <= 0

    def are_codes(self, numbers: Floats) -> bool:
        """Whether whole numbers predict far better as labels than as quantities.

        The models here are class frequencies. They cost so little that they can use every row,
        which a code with thousands of values needs, and can follow a quantity's curve.
        """
        if self._left_to_count <= 0:
            return False
        self._left_to_count -= 1
        rows, splits = self._counted
        y, n_classes = self._settled.y[rows], len(self._settled.classes)
        values, codes, counts = np.unique(numbers[rows], return_inverse=True, return_counts=True)

        def losses(slots: Indices) -> Floats:
            tried = (_counted_losses(slots[codes], y, n_classes, splits, n) for n in _SMOOTHING)
            return min(tried, key=np.sum)

        ranks = np.arange(len(values))
        absent, coded = losses(0 * ranks), losses(ranks)
        if not _is_clear(absent - coded, STANDARD_ERRORS):
            return False
        # A quantity is cut into steps of equally many values, or of equally many rows.
        steps = int(np.clip(len(values) // _VALUES_PER_STEP, 2, _MAX_STEPS))
        places = ranks / len(values), (np.cumsum(counts) - counts / 2) / len(rows)
        cuts = [np.where(np.isnan(values), steps, each * steps).astype(np.intp) for each in places]
        cuts += [(ranks > end).astype(np.intp) for end in (0, len(values) - 2)]
        ordered = min(map(losses, cuts), key=np.sum)
        is_unordered = (absent - ordered).sum() < MAX_SHARE_OF_ORDER * (absent - coded).sum()
        return bool(is_unordered) and _is_clear(ordered - coded, STANDARD_ERRORS)

    @cached_property
    def _sample(self) -> Samples:
        return self._settled.take(self._rows(_ROWS_TO_FIT))

    @cached_property
    def _counted(self) -> tuple[Indices, list[Split]]:
        rows = self._rows(min(_ROWS_TO_COUNT, _CELLS_TO_COUNT // len(self._settled.classes)))
        return rows, self._splitter(rows, self._settled.y[rows], _SEED)

    def _rows(self, size: int) -> Indices:
        return stratified_sample(self._settled.y, self._settled.rows, size, _SEED)


def _is_clear(gains: Floats, standard_errors: float) -> bool:
    return bool(len(gains) and gains.mean() > standard_errors * gains.std() / np.sqrt(len(gains)))


def _fitted_losses(beside: Samples, reading: Samples | None, splits: list[Split]) -> Floats:
    """Each held-out row's log loss."""
    samples = beside
    if reading:
        own = reading.take(beside.rows)
        samples = replace(
            beside,
            features=[*beside.features, *own.features],
            raw=np.column_stack((beside.raw, own.raw)),
            bags={len(beside.features): bag for bag in own.bags.values()},
        )
    if not samples.features:
        return _counted_losses(0 * samples.y, samples.y, len(samples.classes), splits, 1)
    losses = [np.empty(0)]
    for split in splits:
        test = samples.take(split.test)
        with one_blas_thread():  # The rounding would depend on the number of threads.
            model = fit_pipeline(samples.take(split.train), Configuration(_MODEL), Progress())
            _, probabilities = model.classify(test.raw, bags=test.bags)
        assert probabilities is not None
        losses.append(-np.log(np.maximum(probabilities[np.arange(len(test)), test.y], 1e-16)))
    return np.concatenate(losses)


def _counted_losses(
    slots: Indices, y: Indices, n_classes: int, splits: list[Split], smoothing: int
) -> Floats:
    """Each held-out row's log loss by the class frequencies of the training rows in its slot."""
    losses, n_slots = [np.empty(0)], slots.max() + 1
    for split in splits:
        cells = slots[split.train] * n_classes + y[split.train]
        counts = np.bincount(cells, minlength=n_slots * n_classes).reshape(n_slots, n_classes)
        prior = (counts.sum(axis=0) + 1) / (len(cells) + n_classes)
        slot, label = slots[split.test], y[split.test]
        hits = counts[slot, label] + smoothing * prior[label]
        losses.append(np.log((counts.sum(axis=1)[slot] + smoothing) / hits))
    return np.concatenate(losses)
