"""Accuracy in service, from the predictions that have a label, and whether it has fallen.

Labels are seldom a fair sample, since people look at the doubtful rows first. So predictions are
split into strata by how they came to be labelled, and a stratum's labels speak for it alone.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from separatrix.models.evaluation.intervals import Interval, wilson

FEWEST_LABELS = 30
SMALLEST_FALL = 0.02
WINDOWS = (500, 100, 2000)
"""In labels: for a fall of ten points, for a collapse, and for a small fall."""
HISTORY = 5000
"""How many of the latest labels `judge_stream` can use."""
# A verdict is asked for again and again, so one look must be surer than 95%. Short windows give
# more independent looks, and must be surer still.
_Z, _Z_PER_LOG = 2.4, 0.6
_MOST_UNSEEN_SHARE = 0.05
_LEANING_Z, _LEANING_GAP = 4, 0.03

Status = Literal["ok", "decayed", "insufficient_data"]


class Score(NamedTuple):
    accuracy: float
    rows: float
    """The effective sample size."""

    @property
    def interval(self) -> Interval:
        return wilson(self.accuracy, self.rows)


@dataclass
class Stratum:
    """Counts of predictions, with the sums of their probabilities and of the squares of those."""

    rows: int = 0
    labelled: int = 0
    right: int = 0
    probability: float = 0
    squares: float = 0
    labelled_probability: float = 0

    def add(self, other: "Stratum") -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)

    def with_labels(self, right: int, wrong: int) -> "Stratum":
        """With only some of its labels, taken to be as doubtful as all of them."""
        kept = self.labelled_probability * (right + wrong) / max(self.labelled, 1)
        return replace(self, labelled=right + wrong, right=right, labelled_probability=kept)

    def is_fairly_labelled(self) -> bool:
        """False if its labelled rows are clearly more doubtful than the rest, or less so."""
        mean = self.probability / self.rows
        spread = math.sqrt(max(0, self.squares / self.rows - mean**2) / self.labelled)
        gap = abs(self.labelled_probability / self.labelled - mean)
        return gap <= max(_LEANING_GAP, _LEANING_Z * spread)


def stratified(strata: Iterable[Stratum]) -> Score | None:
    """The accuracy on all the rows, or None if the labels cannot stand for them."""
    strata = [each for each in strata if each.rows]
    total = sum(each.rows for each in strata)
    accuracy = variance = inverse_rows = unseen = 0.0
    for each in strata:
        share, labels = each.rows / total, max(each.labelled, 1)
        own = each.right / labels if each.labelled else each.probability / each.rows
        accuracy += share * own
        variance += share**2 * own * (1 - own) / labels
        inverse_rows += share**2 / labels
        unseen += share * (not (each.labelled and each.is_fairly_labelled()))
    if not total or unseen > _MOST_UNSEEN_SHARE:
        return None
    accuracy = min(accuracy, 1)
    if 0 < accuracy < 1:
        inverse_rows = max(inverse_rows, variance / (accuracy * (1 - accuracy)))
    return Score(accuracy, 1 / inverse_rows)


def judge(score: Score | None, expected: Score | None) -> Status:
    """`decayed` if the fall is surely over `SMALLEST_FALL`, allowing for chance in both scores."""
    if not (score and expected) or round(score.rows) < FEWEST_LABELS:
        return "insufficient_data"
    # After the arcsine, a share's variance depends on its number of rows alone.
    fall = _angle(max(0, expected.accuracy - SMALLEST_FALL)) - _angle(score.accuracy)
    needed = _Z + _Z_PER_LOG * max(0, math.log(WINDOWS[0] / score.rows))
    return "decayed" if fall > needed * math.sqrt(1 / score.rows + 1 / expected.rows) else "ok"


def _angle(share: float) -> float:
    return 2 * math.asin(math.sqrt(share))


class Labelled(NamedTuple):
    day: int
    stratum: Hashable
    right: bool


class Judgement(NamedTuple):
    status: Status
    score: Score | None
    expected: Score


Days = Mapping[tuple[int, Hashable], Stratum]
"""All of a version's predictions, by day and stratum."""


def judge_stream(latest_first: Sequence[Labelled], days: Days, held_out: Score) -> Judgement:
    """The latest labels against the held-out score, and against that with the earlier labels."""
    found = []
    for size in WINDOWS:
        score, earlier = (_of(part, days) for part in (latest_first[:size], latest_first[size:]))
        for expected in (held_out, *([_combined([held_out, earlier])] if earlier else ())):
            found.append(Judgement(judge(score, expected), score, expected))
    return min(found, key=lambda each: ("decayed", "ok", "insufficient_data").index(each.status))


def _combined(scores: Sequence[Score]) -> Score:
    rows = sum(each.rows for each in scores)
    return Score(sum(each.accuracy * each.rows for each in scores) / rows, rows)


def _of(labels: Sequence[Labelled], days: Days) -> Score | None:
    """The accuracy of some labels, with each stratum as large as it was on their days."""
    distinct, counts = Counter(labels), Counter[tuple[Hashable, bool]]()
    for each_label, count in distinct.items():
        counts[each_label.stratum, each_label.right] += count
    spanned, strata = {each.day for each in distinct}, dict[Hashable, Stratum]()
    for (day, name), each in days.items():
        if day in spanned:
            strata.setdefault(name, Stratum()).add(each)
    return stratified(
        each.with_labels(counts[name, True], counts[name, False]) for name, each in strata.items()
    )
