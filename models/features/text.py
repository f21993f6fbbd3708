"""Text: TF-IDF over words and pairs, beside TF-IDF over character n-grams."""

import math
import re
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import islice, pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from pydantic_core import CoreSchema, core_schema

from separatrix.models.arrays import Floats, Indices
from separatrix.models.features.feature import Feature, Hints, Spans
from separatrix.models.features.samples import Samples
from separatrix.models.fields import Scaling
from separatrix.models.records import Record
from separatrix.models.sparse_matrix import Sparse, vstack
from separatrix.models.tables.cells import ALWAYS_MISSING, normalized, tidy
from separatrix.models.tables.table import Column

MAX_TEXT_LENGTH = 100_000
MAX_TERMS = 200_000
"""Half of these may be words and pairs, and half n-grams."""
# Terms are collected from a sample of a table that has more text than this.
_CHARACTERS_FOR_TERMS = 10_000_000
_CACHED_TOKENS = 20_000
_ROWS_AT_ONCE = 2000
_TERMS_OF_A_SHORT_TEXT = 150
_EXAMPLE_WORDS = 5
_VECTOR_WEIGHT = 2.0
"""The weight of an encoder's vector. The words and the n-grams each weigh 1."""
_LEAST_SPREAD = 0.1
UNKNOWN_WORD_EDGES = [0.0, 0.11, 0.26, 0.51]
"""The bins of a text's share of unknown words."""
_CELL = core_schema.union_schema(
    [
        core_schema.str_schema(strict=True, max_length=MAX_TEXT_LENGTH),
        core_schema.bool_schema(strict=True),
        core_schema.int_schema(strict=True, gt=-(10**100), lt=10**100),
        core_schema.float_schema(strict=True, allow_inf_nan=False),
    ]
)
NGRAM_MARK = "~"
"""Starts a character n-gram, which no word or pair does."""
NGRAM_SIZES = range(2, 6)
# N-grams help with short texts, where a misspelt word is much of the evidence. Of a long text they
# would make a huge bag, so they are taken from this many of its first characters.
NGRAM_CHARACTERS = 400

# Scripts that put no spaces between words. Each character counts as a word, so pairs are bigrams.
_UNSPACED = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uf900-\ufaff\U00020000-\U0003ffff"
)
# Accents and vowel signs, which `\w` leaves out though they stand inside words.
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670\u0900-\u0963\u0966-\u0dff"
# Not compiled here, since such long ranges take milliseconds and most models have no text.
WORD = rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[{_MARKS}])+"
# A flag, or a pictograph without its skin tone.
EMOJI = (
    "[\U0001f1e6-\U0001f1ff]{2}"
    "|[\u231a-\u23ff\u2600-\u2775\u2794-\u27bf\u2b00-\u2bff\U0001f300-\U0001f3fa\U0001f400-\U0001faff]"
)
_ASCII_WORD = re.compile(r"\w+", re.ASCII)


class TextStep(Record):
    type: Literal["text"] = "text"
    n_terms: int
    vocabulary: list[int]
    """The terms that have a column, as rising positions in `Feature.terms`."""
    idf: list[Annotated[float, Field(gt=0)]]
    n_words: Annotated[int, Field(ge=0)]
    """How many of the first columns are words and pairs."""
    weight: Annotated[float, Field(gt=0)]
    vector_width: Annotated[int, Field(ge=0, le=2**16)] = 0
    vector_weight: Annotated[float, Field(gt=0)] = 1

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        bounds = np.array([-1, *self.vocabulary, self.n_terms])
        if len(self.idf) != len(self.vocabulary) or (np.diff(bounds) <= 0).any():
            raise ValueError("a vocabulary does not match its terms")
        return self

    @classmethod
    def fit(cls, feature: Feature, bag: Sparse, text_weight: float, weights: Floats | None) -> Self:
        rows = np.bincount(bag.indices, minlength=bag.width)
        once = [code for code in np.flatnonzero(rows == 1).tolist() if is_word(feature.terms[code])]
        vocabulary = np.union1d(np.flatnonzero(rows > 1), np.array(once, np.intp))
        n_words = bisect_left(feature.terms, True, key=lambda term: term[0] == NGRAM_MARK)
        total, having = float(len(bag)), rows
        if weights is not None:
            total = weights.sum()
            having = np.bincount(bag.indices, weights.repeat(bag.counts), bag.width)
        weight, vector_weight = text_weight, 1.0
        if feature.embedding:
            weight, vector_weight = _shared_weights(text_weight, bag.dense[:, :-1])
        return cls(
            n_terms=bag.width,
            vocabulary=vocabulary.tolist(),
            idf=(1 + np.log((1 + total) / (1 + having[vocabulary]))).tolist(),
            n_words=int(vocabulary.searchsorted(n_words)),
            weight=weight,
            vector_width=feature.vector_width,
            vector_weight=vector_weight,
        )


class TextTransformer:
    step = TextStep

    def __init__(self, step: TextStep) -> None:
        self._step, self._idf, self.width = step, np.array(step.idf), len(step.idf)
        self.vocabulary, self.scale = step.vocabulary, np.full(self.width, 1 / step.weight)
        self.vector_scale = np.full(step.vector_width, 1 / step.vector_weight)

    @cached_property
    def _columns(self) -> Indices:
        columns = np.full(self._step.n_terms, -1)
        columns[self._step.vocabulary] = np.arange(self.width)
        return columns

    def transform(self, bag: Sparse) -> Sparse:
        if self.width < bag.width:
            bag = bag.renumbered(self._columns, self.width)
        values = np.log(bag.data)
        values += 1
        values *= self._idf[bag.indices]
        # A row's words, and its n-grams, are each scaled to one length.
        parts = 2 * bag.row_of_each_value() + (bag.indices >= self._step.n_words)
        lengths = np.sqrt(np.bincount(parts, values * values, 2 * len(bag))) / self._step.weight
        # The n-grams cover only the start of a long text, so they count for less there.
        words = np.bincount(parts, bag.data, len(lengths))[::2]
        lengths[1::2] *= np.sqrt(np.maximum(1, words / _TERMS_OF_A_SHORT_TEXT))
        values /= lengths[parts]
        vectors = bag.dense[:, : self._step.vector_width] * self._step.vector_weight
        return Sparse(vectors, bag.indptr, bag.indices, values, self.width)


class TextFeature(Feature):
    """A raw value is the text's length.

    A bag's dense columns are the encoder's vector, if any, and then the share of unknown words.
    """

    type: Literal["category"] = "category"
    kind: Literal["text"] = "text"

    role = "text"
    transformer = TextTransformer
    has_bag = True

    @classmethod
    def of(cls, column: Column, hints: Hints) -> Self:
        """Its terms are all that a fold may choose from: the words, and other terms that repeat."""
        text = column.text()
        cells = [text.values[code][:MAX_TEXT_LENGTH] for code in text.codes.tolist() if code >= 0]
        words: Counter[str] = Counter()
        tokens: Counter[str] = Counter()
        for cell in islice(cells, 0, None, 1 + sum(map(len, cells)) // _CHARACTERS_FOR_TERMS):
            if cell not in text.missing:
                own = words_of(cell := folded(cell))
                words.update({*own, *pairs_of(own), *emoji_of(cell)})
                tokens.update(tokens_of(cell))
        ngrams: Counter[str] = Counter()
        for token, count in tokens.items():
            for ngram in ngrams_of(token):
                ngrams[ngram] += count
        return cls(
            name=column.name,
            gap_spellings=sorted(text.missing),
            terms=[*_commonest(words), *_commonest(ngrams)],
        )

    @property
    def cell_schema(self) -> CoreSchema:
        return _CELL

    @property
    def expected(self) -> str:
        return f"a text of at most {MAX_TEXT_LENGTH:,} characters"

    def encode_cells(self, cells: Sequence[Any]) -> list[float | None]:
        return [len(text) or None for text in map(self.text_of, cells)]

    def encode_column(self, column: Column) -> tuple[Floats, Indices]:
        text = column.text()
        lengths = np.array([*self.encode_cells(text.values), math.nan], np.float64)[text.codes]
        return lengths, np.flatnonzero(lengths > MAX_TEXT_LENGTH)

    def bag_of_cells(self, cells: Sequence[Any]) -> Sparse:
        if len(cells) > _ROWS_AT_ONCE:  # Python's lists take several times the memory of arrays.
            starts = range(0, len(cells), _ROWS_AT_ONCE)
            return vstack([self.bag_of_cells(cells[i : i + _ROWS_AT_ONCE]) for i in starts])
        rows, unknown, width = [], [], len(self._codes)
        for cell in cells:
            words = words_of(text := folded(self.text_of(cell)[:MAX_TEXT_LENGTH]))
            known = _known(self._codes, words)
            others = _known(self._codes, pairs_of(words) + emoji_of(text))
            rows.append(b"".join([known, others, *map(self._known_ngrams, tokens_of(text))]))
            unknown.append([1 - len(known) / 8 / len(words) if words else math.nan])
        # Each term is numbered apart for each row, so that one sort counts them all.
        firsts = width * np.arange(len(rows) + 1)
        keys = np.frombuffer(b"".join(rows), np.int64)
        if len(rows) > 1:
            keys = keys + firsts[:-1].repeat([len(row) // 8 for row in rows])
        keys, counts = _counted(keys)
        codes = (keys % max(width, 1)).astype(np.int32)
        dense = np.array(unknown)
        if self.embedding:
            assert self.encoder
            texts = [self.text_of(cell)[:MAX_TEXT_LENGTH] for cell in cells]
            dense = np.hstack((self.encoder.encode(texts), dense))
        return Sparse(dense, keys.searchsorted(firsts), codes, counts, width)

    @classmethod
    def fit(
        cls, samples: Samples, indices: list[int], scaling: Scaling, text_weight: float
    ) -> list[TextStep]:
        return [
            TextStep.fit(samples.features[i], samples.bags[i], text_weight, samples.weights)
            for i in indices
        ]

    def matches(self, step: TextStep) -> bool:
        has_bins = len(self.unknown_words) == len(UNKNOWN_WORD_EDGES) + 1
        has_shape = (step.n_terms, step.vector_width) == (len(self.terms), self.vector_width)
        return has_shape and has_bins and super().matches(step)

    def _profile(self, values: Floats, bag: Sparse | None) -> dict[str, Any]:
        assert bag is not None
        shares = _unknown_shares(self.terms, bag)
        bins = np.searchsorted(UNKNOWN_WORD_EDGES, shares[~np.isnan(shares)])
        counts = np.bincount(bins, minlength=len(UNKNOWN_WORD_EDGES) + 1)
        return super()._profile(values, bag) | {"unknown_words": counts.tolist()}

    def example(self, step: TextStep) -> str:
        commonest = np.argsort(step.idf[: step.n_words], kind="stable")[:_EXAMPLE_WORDS]
        return " ".join(self.terms[step.vocabulary[column]] for column in commonest)

    def term_label(self, term: str) -> str:
        if term[0] == NGRAM_MARK:
            return f"ngram({self.name}, {term[1:]!r})"
        return f"word({self.name}, {term!r})"

    def parts(self, cell: Any) -> tuple[str, Spans]:
        text, spans = folded(str(cell)), dict[str, list[tuple[int, int]]]()
        for match in re.finditer(f"{EMOJI}|{WORD}", text):
            spans.setdefault(match[0], []).append(match.span())
        return text, spans

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {term: code for code, term in enumerate(self.terms)}

    @cached_property
    def _known_ngrams(self) -> Callable[[str], bytes]:
        codes = self._codes
        return lru_cache(_CACHED_TOKENS)(lambda token: _known(codes, ngrams_of(token)))

    def text_of(self, cell: object) -> str:
        """Empty for a gap."""
        text = "" if cell is None else tidy(str(cell))
        return "" if text in self._gaps or text.lower() in ALWAYS_MISSING else text


def _shared_weights(text_weight: float, vectors: Floats) -> tuple[float, float]:
    """The weights of TF-IDF and of the encoder's vectors, which share that of TF-IDF alone.

    Some encoders put all texts close together, so a vector counts by its distance from the mean.
    """
    weight = text_weight * math.sqrt(2 / (2 + _VECTOR_WEIGHT**2))
    spread = max(math.sqrt(vectors.var(axis=0).sum()), _LEAST_SPREAD)
    return weight, weight * _VECTOR_WEIGHT / spread


def _known(codes: dict[str, int], terms: Iterable[str]) -> bytes:
    """The codes of those that have one, in 8 bytes each. Bytes are the quickest to join."""
    return array("q", [code for code in map(codes.get, terms) if code is not None]).tobytes()


def _unknown_shares(terms: list[str], bag: Sparse) -> Floats:
    """For each training row, the share of its words that no other row has.

    That is what a new text like them would have as its share of unknown words.
    """
    are_words = np.array([is_word(term) and not emoji_of(term) for term in terms], bool)
    counts = bag.data * are_words[bag.indices]
    is_lone = np.bincount(bag.indices, minlength=bag.width)[bag.indices] == 1
    lone, known = bag.row_sums(counts * is_lone), bag.row_sums(counts)
    unlisted = bag.dense[:, -1]
    return np.asarray(unlisted + (1 - unlisted) * lone / np.maximum(known, 1))


def _counted(keys: Indices) -> tuple[Indices, Floats]:
    """As `np.unique` with counts, which takes three times as long over one message."""
    keys, is_edge = np.sort(keys), np.ones(len(keys) + 1, bool)
    np.not_equal(keys[1:], keys[:-1], out=is_edge[1:-1])
    edges = is_edge.nonzero()[0]
    return keys[edges[:-1]], np.subtract(edges[1:], edges[:-1], dtype=np.float64)


def is_word(term: str) -> bool:
    return term[0] != NGRAM_MARK and " " not in term


def _commonest(counts: Counter[str]) -> list[str]:
    wanted = sorted(term for term, count in counts.items() if count > 1 or is_word(term))
    return sorted(sorted(wanted, key=counts.__getitem__, reverse=True)[: MAX_TERMS // 2])


def folded(text: str) -> str:
    return text.lower() if text.isascii() else normalized("NFKC", text).casefold()


def words_of(folded_text: str) -> list[str]:
    return (_ASCII_WORD if folded_text.isascii() else re.compile(WORD)).findall(folded_text)


def emoji_of(folded_text: str) -> list[str]:
    """They count as words, but make no pairs."""
    return [] if folded_text.isascii() else re.findall(EMOJI, folded_text)


def pairs_of(words: list[str]) -> list[str]:
    return list(map(" ".join, pairwise(words)))


def tokens_of(folded_text: str) -> list[str]:
    """What n-grams are taken from: the stretches between spaces, with their punctuation."""
    return folded_text[:NGRAM_CHARACTERS].split()


def ngrams_of(token: str) -> list[str]:
    padded = f" {token} "
    return [
        NGRAM_MARK + padded[start : start + size]
        for size in NGRAM_SIZES
        for start in range(len(padded) - size + 1)
    ]


def count_words(text: str) -> float:
    """About how many words it has, taking two characters for one in a script without spaces."""
    return len(text.split()) + len(re.findall(f"[{_UNSPACED}]", text)) / 2
