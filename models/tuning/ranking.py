"""From the candidates' held-out predictions to a model: the best of them, or a blend of two."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.evaluation.leaderboard import LeaderboardEntry
from separatrix.models.evaluation.outcome import Outcome, as_loss
from separatrix.models.learning.params import row_weights
from separatrix.models.pipeline import LEARNERS, Cutoff, blend
from separatrix.models.tuning.space import Candidate, Members, SearchSpace

# An SVM is slower to serve and to explain, so it must remove this share of the loss.
SVM_PRICE = 0.004
# An SVM that earns less weight than this in the screening is not worth its fits in the folds.
MIN_FINALIST_WEIGHT = 0.15
# The SVM's weights that are considered.
WEIGHTS = np.arange(1, 20) / 20


@dataclass(frozen=True)
class Trial:
    """A candidate's held-out predictions, from fits of so many rows, or else why it has none."""

    rows: int
    outcome: Outcome | None = None
    note: str | None = None


def blended(outcomes: Sequence[Outcome], weight: float, cutoff: Cutoff | None) -> Outcome:
    """The outcome of one model, or of two with `weight` on the first."""
    if len(outcomes) == 1:
        return outcomes[0]
    first, second = (each.probabilities for each in outcomes)
    assert first is not None
    assert second is not None
    probabilities = blend(first, second, weight)
    classified = probabilities.argmax(axis=1), probabilities
    predicted = cutoff.apply(classified)[0] if cutoff else classified[0]
    return replace(outcomes[0], predicted=predicted, probabilities=probabilities)


class Ranking:
    """Of trials that were scored on the same rows.

    Attributes:
        best_first: The candidates that have a score.
        members: The model to fit. With no score at all, that is the first algorithm's default.
    """

    def __init__(self, space: SearchSpace, trials: Mapping[Candidate, Trial]) -> None:
        self._space, self._goal, self.trials = space, space.goal, dict(trials)
        self._outcomes: dict[Candidate, Outcome] = {}
        self._losses: dict[Candidate, float] = {}
        for candidate, trial in trials.items():
            if trial.outcome is None:
                continue
            if (loss := self._loss(trial.outcome)) is None:
                note = f"{self._goal.ranking_metric} needs probabilities, on two classes or more"
                self.trials[candidate] = Trial(trial.rows, note=note)
            else:
                self._outcomes[candidate], self._losses[candidate] = trial.outcome, loss
        self.best_first = sorted(
            self._losses, key=lambda c: (self._losses[c], space.distance_from_default(c), c.C)
        )
        self._blended = self._blend()
        options: list[Members] = [*([(leader, 1.0)] for leader in self._leaders()), self._blended]
        self.members = min(
            filter(None, options), key=self._priced, default=[(space.defaults[0], 1.0)]
        )

    def finalists(self) -> list[Candidate]:
        """The leaders, but for an SVM that adds too little."""
        weak = [c for c, w in self._blended if c.algorithm == "svm" and w < MIN_FINALIST_WEIGHT]
        return [each for each in self._leaders() if each not in weak]

    def _leaders(self) -> list[Candidate]:
        """The best plain softmax, the best on rules, and the best SVM."""
        leaders: dict[tuple[str, bool], Candidate] = {}
        for each in self.best_first:
            leaders.setdefault((each.algorithm, each.basis == "rules"), each)
        return [leaders[kind] for kind in sorted(leaders)]

    def entry(self, candidate: Candidate, members: Members) -> LeaderboardEntry:
        trial, weights = self.trials[candidate], dict(members)
        score = log_loss = None
        note, best = trial.note, self._losses.get(members[0][0])
        if outcome := trial.outcome:
            score = outcome.score(self._goal.metric, self._row_weights(outcome))
            # An SVM that is only ranked has probabilities that are not calibrated.
            if self._goal.output == "probabilities":
                log_loss = outcome.score("log_loss", self._row_weights(outcome))
            if len(weights) > 1 and candidate in weights:
                note = f"it is in the blend, with a weight of {weights[candidate]:g}"
            elif len(weights) == 1 and best is not None and self._losses[candidate] < best:
                note = "it is too close to the winner, which is simpler"
        return LeaderboardEntry(
            algorithm=candidate.algorithm,
            params=self._space.params(candidate).model_dump(mode="json"),
            basis=candidate.basis,
            score=score,
            log_loss=log_loss,
            rows=trial.rows,
            note=note,
        )

    def _blend(self) -> Members:
        """Of the best softmax and the best SVM, if there may be one."""
        linear, kernels = ([c for c in self._leaders() if c.algorithm == name] for name in LEARNERS)
        if not (self._space.may_blend and linear and kernels):
            return []
        return self._weighed(min(linear, key=lambda each: self._priced([(each, 1.0)])), kernels[0])

    def _weighed(self, softmax: Candidate, svm: Candidate) -> Members:
        """With the mean of the SVM's possible weights, each counted by its likelihood.

        Many rows make that the best weight. Few leave it near the prior's mean, which is a third.
        """
        outcomes = [self._outcomes[svm], self._outcomes[softmax]]
        weights = self._row_weights(outcomes[0])
        losses = np.array([blended(outcomes, w, None).score("log_loss", weights) for w in WEIGHTS])
        posterior = (1 - WEIGHTS) * np.exp(outcomes[0].effective_rows * (losses.min() - losses))
        weight = round(float(np.average(WEIGHTS, weights=posterior)), 2)
        return sorted([(softmax, round(1 - weight, 2)), (svm, weight)], key=lambda each: -each[1])

    def _priced(self, members: Members) -> float:
        """The loss, in which rules and an SVM each count as one more row that is wrong."""
        outcomes = [self._outcomes[candidate] for candidate, _ in members]
        loss = self._loss(blended(outcomes, members[0][1], self._goal.cutoff)) or 0
        has_svm = any(candidate.algorithm == "svm" for candidate, _ in members)
        extras = has_svm + any(candidate.basis == "rules" for candidate, _ in members)
        return loss * (1 + has_svm * SVM_PRICE) + extras / outcomes[0].effective_rows

    def _loss(self, outcome: Outcome) -> float | None:
        metric = self._goal.ranking_metric
        score = outcome.score(metric, self._row_weights(outcome))
        return None if score is None else as_loss(score, metric)

    def _row_weights(self, outcome: Outcome) -> Floats | None:
        """Unweighted, the search would favour whichever candidate best undoes the class weights."""
        class_weight = next(iter(self._goal.params.values())).class_weight
        return row_weights(outcome.y, self._space.classes, class_weight, outcome.weights)
