"""The words that speak most for each class of a text model."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

from separatrix.models.arrays import Floats
from separatrix.models.features.samples import Samples
from separatrix.models.features.text import TextFeature, is_word
from separatrix.models.pipeline import Pipeline
from separatrix.models.records import Record

MOST_WORDS = 8


class MainWords(Record):
    feature: str
    words: list[list[str]] = Field(description="For each of `classes`. The strongest is first.")


def main_words(pipeline: Pipeline, samples: Samples) -> list[MainWords]:
    return [
        MainWords(feature=feature.name, words=list(_by_class(pipeline, samples, index)))
        for index, feature in enumerate(samples.features)
        if isinstance(feature, TextFeature)
    ]


def _by_class(pipeline: Pipeline, samples: Samples, index: int) -> Iterator[list[str]]:
    """By how much more a word adds to the class's score in its own rows than in the others.

    A kernel has no coefficients, so there it is by how much more the class uses the word.
    """
    block = pipeline.preprocessor.bag_blocks[index]
    terms = [samples.features[index].terms[code] for code in block.vocabulary]
    columns = np.flatnonzero([is_word(term) for term in terms])
    bag, slopes = block.transform(samples.bags[index]), pipeline.classifier.class_slopes()
    labels = samples.y.repeat(bag.counts)
    totals = np.bincount(bag.indices, bag.data, bag.width)[columns]
    if slopes is not None:
        slopes = slopes[:, pipeline.bag_columns(index)[1] + columns]
        slopes = slopes - slopes.mean(axis=0)
    for label, count in enumerate(samples.class_counts().tolist()):
        own = labels == label
        sums = np.bincount(bag.indices[own], bag.data[own], bag.width)[columns]
        strength: Floats = np.maximum(sums / count - (totals - sums) / (len(samples) - count), 0)
        if slopes is not None:
            strength *= slopes[label]
        strongest = np.argsort(-strength, kind="stable")[:MOST_WORDS]
        yield [terms[columns[place]] for place in strongest if strength[place] > 0]
