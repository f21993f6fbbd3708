"""The terms of a text: its words, its pairs of words, and the character n-grams of its words."""

import re
from itertools import pairwise

from separatrix.models.tables.cells import normalized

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
