"""One run of successive halving: the remaining candidates, their scores, and the winner."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from separatrix.models.arrays import Floats
from separatrix.models.evaluation.leaderboard import LeaderboardEntry
from separatrix.models.evaluation.outcome import Metric, Outcome, as_loss, pooled
from separatrix.models.learning.params import row_weights
from separatrix.models.pipeline import LEARNERS, Algorithm
from separatrix.models.records import Label
from separatrix.models.tuning.blending import blend_weight
from separatrix.models.tuning.goal import Goal
from separatrix.models.tuning.inner_splits import View
from separatrix.models.tuning.space import Candidate, SearchSpace
from separatrix.models.tuning.tasks import Key, Result

# One in this many goes on to the next round.
HALVING_FACTOR = 4
# To beat a simpler algorithm, a candidate must remove this fraction of its loss, and more than
# one row's worth.
TIE_MARGIN = 0.03
# A learned basis must remove this fraction of the plain columns' loss, divided by the square root
# of the rows scored, since a lead on few rows may be chance.
BASIS_MARGIN = 0.15


@dataclass(frozen=True)
class Trial:
    rows: int
    score: float | None = None
    seconds: float = 0
    """The mean time of one fit."""
    note: str | None = None
    loss: float = math.inf
    """By the ranking metric."""
    log_loss: float | None = None
    results: Sequence[Result] = ()


class SuccessiveHalving:
    def __init__(
        self, space: SearchSpace, view: View, goal: Goal, classes: Sequence[Label]
    ) -> None:
        self._space, self._view, self._metric = space, view.visible, goal.ranking_metric
        self._goal = goal
        self._classes = classes
        self._class_weight = space.params(space.defaults[0]).class_weight
        self._one_row = 1 / max(view.distinct_rows, 1)
        self._remaining = list(space.defaults) if view.visible else []
        self.trials: dict[Candidate, Trial] = {}

    def required(self) -> list[Key]:
        return [(split, candidate) for split in self._view for candidate in self._remaining]

    def record(self, algorithm: Algorithm, results: Mapping[Key, Result], rows: int) -> None:
        """Score the algorithm's candidates whose fits are all there."""
        for candidate in self._remaining:
            is_new = candidate not in self.trials or self.trials[candidate].rows != rows
            is_complete = all((split, candidate) in results for split in self._view)
            if candidate.algorithm == algorithm and is_new and is_complete:
                own = [results[split, candidate] for split in self._view]
                self.trials[candidate] = self._trial(own, rows)

    def advance(self, finished_round: int) -> None:
        """Choose the next round's candidates. Round 0 has only the defaults.

        Each algorithm keeps its own best, since small samples cannot compare algorithms fairly.
        """
        if not self._view:
            return
        candidates = self._space.coarse() if finished_round == 0 else []
        for default in self._space.defaults if finished_round else ():
            ranked = [c for c in self._ranked(default.algorithm) if c in self._remaining]
            kept = math.ceil(len(ranked) / HALVING_FACTOR)
            # With bases to compare, the last rounds have many more rows, and so fewer fits.
            most = kept if self._goal.basis != "auto" else 2 if finished_round == 1 else 1
            candidates += ranked[: min(kept, most)]
            if finished_round == 1 and ranked:
                candidates += self._space.neighbours(ranked[0])
        if finished_round == 1:
            candidates += self._space.late()
        self._remaining = list(dict.fromkeys(candidates))

    def drop(self, candidate: Candidate, note: str) -> None:
        self.trials[candidate] = replace(self.trials[candidate], note=note)

    def winner(self) -> Candidate:
        leaders = [ranked[0] for name in LEARNERS if (ranked := self._ranked(name))]
        if leaders:
            return reduce(self._break_tie, leaders)
        scored = [c for c in self._best_first() if self.trials[c].score is not None]
        return (scored or self._space.defaults)[0]

    def members(self, may_blend: bool) -> list[tuple[Candidate, float]]:
        """The winner alone or, if that is clearly better, a blend with its heavier member first."""
        winner = self.winner()
        others = [
            r[0] for name in LEARNERS if name != winner.algorithm and (r := self._ranked(name))
        ]
        if not (may_blend and others and self._ranked(winner.algorithm)):
            return [(winner, 1.0)]
        first, second = (self._visible(self.trials[c].results) for c in (winner, others[0]))
        weight = blend_weight(first, second, self._weights(first), self._goal, self._space.n_rows)
        members = [(winner, weight), (others[0], round(1 - weight, 2))]
        return sorted((each for each in members if each[1]), key=lambda each: -each[1])

    def leaderboard(self, members: Sequence[tuple[Candidate, float]]) -> list[LeaderboardEntry]:
        weights, winner = dict(members), self.winner()
        unscored = Trial(0, note="it was not scored")
        too_slow = Trial(0, note="it is too slow on sparse features with this many classes")
        entries = []
        for candidate in dict.fromkeys(
            [*weights, *self._best_first(), *self._space.defaults, *self._space.unfit]
        ):
            trial = self.trials.get(
                candidate, too_slow if candidate in self._space.unfit else unscored
            )
            note = trial.note
            if len(weights) > 1 and candidate in weights:
                note = f"it is in the blend, with a weight of {weights[candidate]:g}"
            elif note is None and self._lost_a_tie(candidate, winner):
                note = "it is too close to the winner, which is simpler and wins a tie"
            entries.append(
                LeaderboardEntry(
                    algorithm=candidate.algorithm,
                    params=self._space.params(candidate).model_dump(mode="json"),
                    basis=candidate.basis,
                    score=trial.score,
                    log_loss=trial.log_loss,
                    rows=trial.rows,
                    note=note,
                )
            )
        return entries

    def _lost_a_tie(self, candidate: Candidate, winner: Candidate) -> bool:
        ours, best = self.trials[candidate], self.trials.get(winner)
        return best is not None and ours.rows >= best.rows and ours.loss < best.loss

    def _break_tie(self, simpler: Candidate, other: Candidate) -> Candidate:
        """The simpler algorithm's candidate, unless the other is clearly better."""
        lead = self._loss(simpler) - self._loss(other)
        # Log loss and ROC AUC are continuous. The other metrics move a row at a time.
        step = 0 if self._metric in ("log_loss", "roc_auc") else self._one_row
        return other if lead > max(TIE_MARGIN * self._loss(simpler), step) + 1e-12 else simpler

    def _trial(self, results: list[Result], rows: int) -> Trial:
        if failed := [result for result in results if result.outcome is None]:
            return Trial(rows, note=failed[0].failure)
        outcome = self._visible(results)
        metrics: set[Metric] = {self._metric, self._goal.metric, "log_loss"}
        scores = {metric: outcome.score(metric, self._weights(outcome)) for metric in metrics}
        if (ranking := scores[self._metric]) is None:
            return Trial(rows, note=f"{self._metric} needs probabilities, on two classes or more")
        seconds = sum(result.seconds for result in results) / len(results)
        loss = as_loss(ranking, self._metric)
        # An SVM that is only ranked has probabilities that are not calibrated.
        log_loss = scores["log_loss"] if self._goal.output == "probabilities" else None
        return Trial(rows, scores[self._goal.metric], seconds, None, loss, log_loss, results)

    def _visible(self, results: Sequence[Result]) -> Outcome:
        parts = zip(results, self._view.values(), strict=True)
        return pooled([result.outcome.take(rows) for result, rows in parts if result.outcome])

    def _weights(self, outcome: Outcome) -> Floats | None:
        """Unweighted, the search would favour whichever candidate best undoes the class weights."""
        return row_weights(outcome.y, self._classes, self._class_weight)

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
        margin = 0 if candidate.basis == "none" else BASIS_MARGIN * self._one_row**0.5
        return self.trials[candidate].loss * (1 + margin)
