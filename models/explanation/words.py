"""The words of a text that counted most: how far the score falls when one is taken out."""

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.explanation.explainer import Explainer
from separatrix.models.explanation.game import Game
from separatrix.models.features.feature import Feature
from separatrix.models.pipeline import Pipeline
from separatrix.models.sparse_matrix import vstack

MAX_WORDS_TRIED = 50


def word_effects(
    pipeline: Pipeline,
    explainer: Explainer,
    game: Game,
    label: int,
    index: int,
    feature: Feature,
    cell: object,
    sign: int,
) -> tuple[list[str], Floats]:
    """Words and their effects. `cell` is the row's value of `feature`, which is at `index`.

    Of a long text only the most promising words are tried: those of this `sign`, unless it is 0.
    """
    text, places = feature.parts(cell)
    words = list(places)
    if len(words) > MAX_WORDS_TRIED:
        transformer = pipeline.preprocessor.bag_blocks[index]
        if explainer.linear:
            columns, weights, _ = explainer.linear[0][0].of_bag(game, index, label)
            weights = sign * weights if sign else np.abs(weights)
        else:
            bag = transformer.transform(game.bags[index])
            columns, weights = bag.indices, np.abs(bag.data)
        terms = (feature.terms[transformer.vocabulary[column]] for column in columns.tolist())
        weight_of = dict(zip(terms, weights.tolist(), strict=True))
        words = sorted(words, key=lambda word: -weight_of.get(word, 0))[:MAX_WORDS_TRIED]

    texts = [text, *(_without(text, places[word]) for word in words)]
    bags = {i: vstack([bag] * len(texts)) for i, bag in game.bags.items() if i != index}
    bags[index] = feature.bag_of_cells(texts)
    scores = pipeline.class_scores(np.tile(game.raw, (len(texts), 1)), bags)[:, label]
    return words, scores[0] - scores[1:]


def _without(text: str, spans: list[tuple[int, int]]) -> str:
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
