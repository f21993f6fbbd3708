"""The words of a text that counted most: how far the score falls when one is taken out."""

import re
from collections import defaultdict
from typing import cast

import numpy as np

from separatrix.models.explanation.explainer import Explainer
from separatrix.models.explanation.game import Game
from separatrix.models.features.terms import WORD, folded
from separatrix.models.features.text import TextEncoder, TextStep
from separatrix.models.pipeline import Pipeline
from separatrix.models.sparse_matrix import vstack

MAX_WORDS_TRIED = 50


def word_effects(
    pipeline: Pipeline,
    explainer: Explainer,
    game: Game,
    label: int,
    index: int,
    encoder: TextEncoder,
    text: str,
) -> dict[str, float]:
    """`text` is the row's value of the feature at `index`, and `encoder` is that feature's."""
    text, places = folded(text), defaultdict(list)
    for match in re.finditer(WORD, text):
        places[match[0]].append(match.span())
    words = list(places)
    if len(words) > MAX_WORDS_TRIED:
        step = cast(TextStep, pipeline.preprocessor.steps[index])
        if explainer.linear:
            columns, weights = explainer.linear[0][0].of_bag(game, index, label)
        else:
            bag = pipeline.preprocessor.bag_blocks[index].transform(game.bags[index])
            columns, weights = bag.indices, bag.data
        terms = (encoder.feature.terms[step.vocabulary[column]] for column in columns.tolist())
        weight_of = dict(zip(terms, np.abs(weights).tolist(), strict=True))
        words = sorted(words, key=lambda word: -weight_of.get(word, 0))[:MAX_WORDS_TRIED]

    texts = [text, *(_without(text, places[word]) for word in words)]
    bags = {i: vstack([bag] * len(texts)) for i, bag in game.bags.items() if i != index}
    bags[index] = encoder.bag_of_cells(texts)
    scores = pipeline.class_scores(np.tile(game.raw, (len(texts), 1)), bags)[:, label]
    return dict(zip(words, (scores[0] - scores[1:]).tolist(), strict=True))


def _without(text: str, spans: list[tuple[int, int]]) -> str:
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
