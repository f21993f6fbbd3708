"""The reasons for a prediction, in the user's own columns and values."""

import math
from collections.abc import Sequence
from typing import Any, NotRequired

import numpy as np
from typing_extensions import TypedDict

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
"""`base`, the effects and `rest` add up to `output`, the predicted class's score."""


class Reasons:
    """Explains one model's predictions. A row's reasons do not depend on the other rows."""

    def __init__(
        self,
        pipeline: Pipeline,
        explainer: Explainer,
        features: Sequence[Feature],
        classes: Sequence[Label],
    ) -> None:
        self._pipeline, self._explainer = pipeline, explainer
        self._features, self._classes = features, classes

    def of_row(
        self, batch: Batch, row: int, label: int, count: int, progress: Progress
    ) -> Explanation:
        """The `count` largest effects on the class `label`."""
        game = self._explainer.game(batch.raw[row], take_bags(batch.bags, slice(row, row + 1)))
        found = self._explainer.attribute(game, label, progress)
        ranked = np.argsort(-np.abs(found.effects), kind="stable")
        if game.sparse is not None:
            ranked = ranked[ranked != game.sparse]
        base, effects = float(self._explainer.base[label]), found.effects[ranked].tolist()
        return {
            "class": self._classes[label],
            "base": base,
            "output": base + sum(effects),
            "contributions": [
                self._contribution(batch, row, game, label, player, effect)
                for player, effect in zip(ranked[:count].tolist(), effects, strict=False)
            ],
            "rest": sum(effects[count:], 0.0),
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
            words = word_effects(
                self._pipeline, self._explainer, game, label, player, feature, cell
            )
            largest = sorted(words, key=lambda word: -abs(words[word]))[:MOST_WORDS]
            result["words"] = [{"word": word, "effect": words[word]} for word in largest]
        return result


def as_reason(contribution: Any) -> str:
    """Such as `Contract = Month-to-month  +0.71`."""
    value = contribution["value"]
    shown = "(empty)" if value is None else f"{value:.10g}" if type(value) is float else str(value)
    reason = f"{contribution['feature']} = {clipped(shown)}  {contribution['effect']:+.2f}"
    words = [f"{each['word']} {each['effect']:+.2f}" for each in contribution.get("words", [])[:3]]
    return f"{reason} ({', '.join(words)})" if words else reason
