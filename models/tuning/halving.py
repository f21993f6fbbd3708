"""One run of successive halving: the remaining candidates, their scores, and the winner."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from pydantic import Field, JsonValue

from ..base.params import row_weights
from ..base.records import Label, Record
from ..evaluation.metrics import as_loss, pooled
from ..pipeline.pipeline import LEARNERS, Algorithm
from .goal import Goal
from .inner_splits import View
from .space import Candidate, SearchSpace
from .tasks import Key, Result

# One in this many goes on to the next round.
HALVING_FACTOR = 4
# To beat a simpler algorithm, a candidate must remove this fraction of its loss, and more than
# one row's worth.
TIE_MARGIN = 0.03


class LeaderboardEntry(Record):
    algorithm: Algorithm
    params: dict[str, JsonValue]
    score: float | None = Field(description="By `metric`, in the search; the best are optimistic.")
    rows: int = Field(description="In each of its last fits. Scores compare at equal rows.")
    note: str | None = Field(default=None, description="Why it was dropped.")


@dataclass(frozen=True)
class Trial:
    rows: int
    score: float | None = None
    seconds: float = 0
    """The mean time of one fit."""
    note: str | None = None


class SuccessiveHalving:
    def __init__(
        self, space: SearchSpace, view: View, goal: Goal, classes: Sequence[Label]
    ) -> None:
        self._space, self._view, self._metric = space, view.visible, goal.metric
        self._classes = classes
        self._class_weight = space.params(space.defaults[0]).class_weight
        self._one_row = 1 / max(view.distinct_rows, 1)
        self._remaining = space.coarse() if view.visible else []
        self.trials: dict[Candidate, Trial] = {}

    def required(self) -> list[Key]:
        return [(split, candidate) for split in self._view for candidate in self._remaining]

    def record(self, results: Mapping[Key, Result], rows: int) -> None:
        """Score the candidates whose fits are all there."""
        for candidate in self._remaining:
            if all((split, candidate) in results for split in self._view):
                own = [results[split, candidate] for split in self._view]
                self.trials[candidate] = self._trial(own, rows)

    def advance(self, *, refine: bool) -> None:
        """Keep the best of each algorithm: small samples cannot compare algorithms fairly."""
        candidates = []
        for default in self._space.defaults:
            ranked = [c for c in self._ranked(default.algorithm) if c in self._remaining]
            candidates += ranked[: math.ceil(len(ranked) / HALVING_FACTOR)]
            if refine and ranked:
                candidates += self._space.neighbours(ranked[0])
        self._remaining = list(dict.fromkeys(candidates))

    def drop(self, candidate: Candidate, note: str) -> None:
        self.trials[candidate] = replace(self.trials[candidate], note=note)

    def winner(self) -> Candidate:
        leaders = [ranked[0] for name in LEARNERS if (ranked := self._ranked(name))]
        if leaders:
            return reduce(self._break_tie, leaders)
        scored = [c for c in self._best_first() if self.trials[c].score is not None]
        return (scored or self._space.defaults)[0]

    def leaderboard(self) -> list[LeaderboardEntry]:
        winner = self.winner()
        unscored = Trial(0, note="it was not scored")
        entries = []
        for candidate in dict.fromkeys([winner, *self._best_first(), *self._space.defaults]):
            trial = self.trials.get(candidate, unscored)
            note = trial.note
            if note is None and self._rank_key(candidate)[:2] < self._rank_key(winner)[:2]:
                note = "it is too close to softmax, which is simpler and wins a tie"
            entries.append(
                LeaderboardEntry(
                    algorithm=candidate.algorithm,
                    params=self._space.params(candidate).model_dump(mode="json"),
                    score=trial.score,
                    rows=trial.rows,
                    note=note,
                )
            )
        return entries

    def _break_tie(self, simpler: Candidate, other: Candidate) -> Candidate:
        """The simpler algorithm's candidate, unless the other is clearly better."""
        lead = self._loss(simpler) - self._loss(other)
        # Log loss and ROC AUC are continuous. The other metrics move a row at a time.
        step = 0 if self._metric in ("log_loss", "roc_auc") else self._one_row
        return other if lead > max(TIE_MARGIN * self._loss(simpler), step) + 1e-12 else simpler

    def _trial(self, results: list[Result], rows: int) -> Trial:
        outcomes = []
        for result, visible in zip(results, self._view.values(), strict=True):
            if result.outcome is None:
                return Trial(rows, note=result.failure)
            outcomes.append(result.outcome.take(visible))
        outcome = pooled(outcomes)
        # Unweighted, the search would favour whichever candidate best undoes the class weights.
        weights = row_weights(outcome.y, self._classes, self._class_weight)
        score = outcome.score(self._metric, weights)
        if score is None:
            return Trial(rows, note=f"{self._metric} needs probabilities, on two classes or more")
        return Trial(rows, score, sum(result.seconds for result in results) / len(results))

    def _ranked(self, algorithm: Algorithm) -> list[Candidate]:
        best_first = self._best_first()
        return [c for c in best_first if c.algorithm == algorithm and not self.trials[c].note]

    def _best_first(self) -> list[Candidate]:
        return sorted(self.trials, key=self._rank_key)

    def _rank_key(self, candidate: Candidate) -> tuple[int, float, float, float]:
        rows = self.trials[candidate].rows
        return (
            -rows,
            self._loss(candidate),
            self._space.distance_from_default(candidate),
            candidate.C,
        )

    def _loss(self, candidate: Candidate) -> float:
        score = self.trials[candidate].score
        return math.inf if score is None else as_loss(score, self._metric)
