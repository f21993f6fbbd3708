"""One run of successive halving: who is still in, how each has scored, and who wins."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pydantic import Field, JsonValue

from ..base.params import row_weights
from ..base.records import Label, Record
from ..evaluation.metrics import pooled, shortfall
from ..pipeline.pipeline import Algorithm
from .goal import Goal
from .layout import View
from .space import Candidate, Space
from .tasks import Key, Result

# One in this many goes on to the next round.
CULL = 4
# An SVM is slower to fit and to serve, so it must remove this share of softmax's shortfall,
# and more than one row's worth.
TIE = 0.03


class LeaderboardEntry(Record):
    algorithm: Algorithm
    params: dict[str, JsonValue]
    score: float | None = Field(description="By `metric`, in the search; the best are optimistic.")
    rows: int = Field(description="In each of its last fits. Scores compare at equal rows.")
    note: str | None = Field(default=None, description="Why it was dropped.")


@dataclass(frozen=True)
class Standing:
    rows: int
    score: float | None = None
    seconds: float = 0
    """That one fit took."""
    note: str | None = None


class Contest:
    def __init__(self, space: Space, view: View, goal: Goal, classes: Sequence[Label]) -> None:
        self._space, self._view, self._metric = space, view.visible, goal.metric
        self._classes = classes
        self._class_weight = space.params(space.defaults[0]).class_weight
        self._one_row = 1 / max(view.distinct_rows, 1)
        self._entrants = space.coarse() if view.visible else []
        self.standings: dict[Candidate, Standing] = {}

    def wanted(self) -> list[Key]:
        return [(split, candidate) for split in self._view for candidate in self._entrants]

    def judge(self, results: Mapping[Key, Result], rows: int) -> None:
        """Score the entrants whose fits are all there."""
        for candidate in self._entrants:
            if all((split, candidate) in results for split in self._view):
                own = [results[split, candidate] for split in self._view]
                self.standings[candidate] = self._standing(own, rows)

    def advance(self, *, refine: bool) -> None:
        """Keep the best of each algorithm: small samples are no fair test between the two."""
        entrants = []
        for default in self._space.defaults:
            ranked = [c for c in self._ranked(default.algorithm) if c in self._entrants]
            entrants += ranked[: math.ceil(len(ranked) / CULL)]
            if refine and ranked:
                entrants += self._space.around(ranked[0])
        self._entrants = list(dict.fromkeys(entrants))

    def drop(self, candidate: Candidate, note: str) -> None:
        self.standings[candidate] = replace(self.standings[candidate], note=note)

    def winner(self) -> Candidate:
        softmax, svm = self._ranked("softmax"), self._ranked("svm")
        if softmax and svm and self._clearly_beats(svm[0], softmax[0]):
            return svm[0]
        scored = [c for c in self._by_merit() if self.standings[c].score is not None]
        return (softmax or svm or scored or self._space.defaults)[0]

    def leaderboard(self) -> list[LeaderboardEntry]:
        winner = self.winner()
        unscored = Standing(0, note="it was not scored")
        entries = []
        for candidate in dict.fromkeys([winner, *self._by_merit(), *self._space.defaults]):
            standing = self.standings.get(candidate, unscored)
            note = standing.note
            if note is None and self._merit(candidate)[:2] < self._merit(winner)[:2]:
                note = "it is too close to softmax, which is simpler and wins a tie"
            entries.append(
                LeaderboardEntry(
                    algorithm=candidate.algorithm,
                    params=self._space.params(candidate).model_dump(mode="json"),
                    score=standing.score,
                    rows=standing.rows,
                    note=note,
                )
            )
        return entries

    def _clearly_beats(self, svm: Candidate, softmax: Candidate) -> bool:
        lead = self._shortfall(softmax) - self._shortfall(svm)
        # Of the scores, only accuracy and its kin move in steps of a row.
        step = 0 if self._metric in ("log_loss", "roc_auc") else self._one_row
        return lead > max(TIE * self._shortfall(softmax), step) + 1e-12

    def _standing(self, results: list[Result], rows: int) -> Standing:
        outcomes = []
        for result, visible in zip(results, self._view.values(), strict=True):
            if result.outcome is None:
                return Standing(rows, note=result.failure)
            outcomes.append(result.outcome.take(visible))
        outcome = pooled(outcomes)
        # Unweighted, the search would favour whichever candidate best undoes the class weights.
        weights = row_weights(outcome.y, self._classes, self._class_weight)
        score = outcome.score(self._metric, weights)
        if score is None:
            return Standing(
                rows, note=f"{self._metric} needs probabilities, on two classes or more"
            )
        return Standing(rows, score, sum(result.seconds for result in results) / len(results))

    def _ranked(self, algorithm: Algorithm) -> list[Candidate]:
        by_merit = self._by_merit()
        return [c for c in by_merit if c.algorithm == algorithm and not self.standings[c].note]

    def _by_merit(self) -> list[Candidate]:
        return sorted(self.standings, key=self._merit)

    def _merit(self, candidate: Candidate) -> tuple[int, float, float, float]:
        rows = self.standings[candidate].rows
        return -rows, self._shortfall(candidate), self._space.oddness(candidate), candidate.C

    def _shortfall(self, candidate: Candidate) -> float:
        score = self.standings[candidate].score
        return math.inf if score is None else shortfall(score, self._metric)
