"""Choosing the method for each member of a model, and adding up their results."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.explanation.coalitions import coalition_count, effects_by_coalitions
from separatrix.models.explanation.game import Game, empty_bags
from separatrix.models.explanation.linear import LinearEffects
from separatrix.models.features.feature import Feature
from separatrix.models.features.samples import Bags, take_bags
from separatrix.models.pipeline import Pipeline
from separatrix.models.progress import Progress


@dataclass(frozen=True)
class Attribution:
    effects: Floats
    """For each player of the game."""
    exact: bool


class Explainer:
    """A blend's score is a weighted sum of its members' scores, and so are its Shapley values.

    Attributes:
        typical: The typical row.
        base: Each class's score for it.
        linear: The members that have a closed form, with their weights.
    """

    def __init__(self, pipeline: Pipeline, features: Sequence[Feature]) -> None:
        self.typical = np.array([feature.typical() for feature in features])
        self.base = pipeline.class_scores(self.typical[None], empty_bags(features, 1))[0]
        self.linear: list[tuple[LinearEffects, float]] = []
        self._others: list[tuple[Pipeline, float]] = []
        self._sparse = next((i for i, feature in enumerate(features) if feature.columns), None)
        for member, weight in pipeline.weighted_members:
            if (slopes := member.classifier.class_slopes()) is None:
                self._others.append((member, weight))
            else:
                self.linear.append((LinearEffects(member, slopes, self.typical), weight))

    @property
    def is_closed_form(self) -> bool:
        return not self._others

    def game(self, raw: Floats, bags: Bags) -> Game:
        """Of one raw row."""
        return Game(self.typical, raw, bags, self._sparse)

    def work(self, raw: Floats, bags: Bags) -> int:
        """About how many multiplications `attribute` takes for all these rows."""
        total = len(raw) * sum(linear.work for linear, _ in self.linear)
        for row in range(len(raw) if self._others else 0):
            game = self.game(raw[row], take_bags(bags, slice(row, row + 1)))
            count = coalition_count(int(game.active().sum()))
            total += count * sum(member.work(1, game.bags) for member, _ in self._others)
        return total

    def attribute(self, game: Game, label: int, progress: Progress) -> Attribution:
        effects, exact = np.zeros(game.n_players), True
        for linear, weight in self.linear:
            effects += weight * linear.effects(game, label)
        for member, weight in self._others:
            own, exact = effects_by_coalitions(member, game, label, progress)
            effects += weight * own
        return Attribution(effects, exact)
