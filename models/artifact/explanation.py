"""The reasons for a prediction, in the user's own columns and values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NotRequired

import numpy as np
from typing_extensions import TypedDict

from separatrix.models.arrays import Floats, Indices
from separatrix.models.explanation import Explainer
from separatrix.models.explanation.game import Game
from separatrix.models.explanation.words import word_effects
from separatrix.models.features.feature import Feature
from separatrix.models.features.samples import take_bags
from separatrix.models.pipeline import Pipeline
from separatrix.models.progress import Progress
from separatrix.models.records import Label
from separatrix.models.rows.batch import Batch
from separatrix.models.wording import clipped

MOST_WORDS = 10
# Rounding leaves a column that has no effect with a far smaller one than this, of either sign.
_NEGLIGIBLE = 1e-9


class WordEffect(TypedDict):
    """How far the output falls when the word is taken out of the text."""

    word: str
    effect: float


class Contribution(TypedDict):
    """A column's Shapley value. A text also has the words that counted most."""

    feature: str
    value: float | str | None
    effect: float
    words: NotRequired[list[WordEffect]]


Explanation = TypedDict(
    "Explanation",
    {
        "class": Label,
        "base": float,
        "output": float,
        "contributions": list[Contribution],
        "rest": float,
        "exact": bool,
    },
)
"""`base`, the effects and `rest` add up to `output`, the score of `class`."""


@dataclass(frozen=True, slots=True)
class Question:
    """Which reasons are wanted."""

    count: int
    label: int | None = None
    """The class that they are about, by position. By default it is each row's predicted class."""
    sign: int = 0
    """1 for only the reasons for that class, -1 for only those against it, and 0 for both."""

    def ranked(self, effects: Floats) -> Indices:
        """The positions of the effects that have the wanted sign, the largest first."""
        order = np.argsort(-np.abs(effects), kind="stable")
        return order[self.sign * effects[order] > _NEGLIGIBLE] if self.sign else order


class Reasons:
    """Explains one model's predictions. A row's reasons do not depend on the other rows."""

    def __init__(
        self,
        pipeline: Pipeline,
        explainer: Explainer,
        features: Sequence[Feature],
        classes: Sequence[Label],
        question: Question,
    ) -> None:
        self._pipeline, self._explainer = pipeline, explainer
        self._features, self._classes, self._question = features, classes, question

    def of_row(self, batch: Batch, row: int, predicted: int, progress: Progress) -> Explanation:
        label = predicted if self._question.label is None else self._question.label
        game = self._explainer.game(batch.raw[row], take_bags(batch.bags, slice(row, row + 1)))
        found = self._explainer.attribute(game, label, progress)
        ranked = self._question.ranked(found.effects)
        if game.sparse is not None:
            ranked = ranked[ranked != game.sparse]
        base, shown = float(self._explainer.base[label]), ranked[: self._question.count]
        return {
            "class": self._classes[label],
            "base": base,
            "output": base + float(found.effects.sum()),
            "contributions": [
                self._contribution(batch, row, game, label, player, effect)
                for player, effect in zip(
                    shown.tolist(), found.effects[shown].tolist(), strict=True
                )
            ],
            "rest": float(np.delete(found.effects, shown).sum()),
            "exact": found.exact,
        }

    def _contribution(
        self, batch: Batch, row: int, game: Game, label: int, player: int, effect: float
    ) -> Contribution:
        if game.sparse is not None and (place := player - len(game.raw)) >= 0:
            bag, names = game.bags[game.sparse], self._features[game.sparse].terms
            value = float(bag.data[place])
            return {"feature": names[bag.indices[place]], "value": value, "effect": effect}
        feature, raw = self._features[player], float(game.raw[player])
        result: Contribution = {"feature": feature.name, "value": None, "effect": effect}
        if math.isnan(raw):
            return result
        if (decoded := feature.decode(raw)) is not None:
            return result | {"value": decoded}
        cell = next(iter(batch.cells(player, np.array([row]))))
        result["value"] = str(cell)
        if feature.has_bag:
            words, effects = word_effects(
                self._pipeline,
                self._explainer,
                game,
                label,
                player,
                feature,
                cell,
                self._question.sign,
            )
            largest = self._question.ranked(effects)[:MOST_WORDS]
            result["words"] = [{"word": words[i], "effect": float(effects[i])} for i in largest]
        return result


def as_reason(contribution: Any) -> str:
    """Such as `Contract = Month-to-month  +0.71`."""
    value = contribution["value"]
    shown = "(empty)" if value is None else f"{value:.10g}" if type(value) is float else str(value)
    reason = f"{contribution['feature']} = {clipped(shown)}  {_signed(contribution['effect'])}"
    words = [f"{w['word']} {_signed(w['effect'])}" for w in contribution.get("words", [])[:3]]
    return f"{reason} ({', '.join(words)})" if words else reason


def _signed(effect: float) -> str:
    """With two decimals, unless those would make a small effect look like none."""
    return f"{effect:+.1g}" if _NEGLIGIBLE < abs(effect) < 0.005 else f"{effect:+.2f}"
