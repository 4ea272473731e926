"""Text as hashed terms, so that no vocabulary is needed.

A term is a word: a run of letters, marks and digits. Scripts that put no spaces between words (Chinese,
Japanese, Thai and their like), and Korean, give each pair of neighbouring characters instead.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Hashes, Ints
from ..compiled import kernel, step

MAX_CHARACTERS = 100_000  # of a text; the rest is not read
_GAP, _LETTER, _PAIRED = range(3)
_PAIRED_RANGES = (
    (0x0E00, 0x0EFF),  # Thai and Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x30FF),  # kana
    (0x3400, 0x9FFF),  # Han
    (0xAC00, 0xD7AF),  # Hangul
    (0xF900, 0xFAFF),
)
_TABLE, _MORE_HAN = 0x20000, 0x40000
_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_MIXER, _HALF = np.uint64(0x2545F4914F6CDD1D), np.uint64(32)


class Tokens(NamedTuple):
    """The terms of some texts, in order. Those of text n lie from `offsets[n]` to `offsets[n + 1]`."""

    offsets: Ints
    ids: Hashes
    spans: Ints  # (terms, 2): where each starts and ends in `folded`
    folded: str  # the texts one after another, in the form in which they were read

    def word(self, place: int) -> str:
        return self.folded[self.spans[place, 0] : self.spans[place, 1]]


def fold(text: str) -> str:
    """One form for all that differs only in case, width or the way that accents are written."""
    return unicodedata.normalize("NFKC", text[:MAX_CHARACTERS])[:MAX_CHARACTERS].casefold()


def tokenise(texts: Sequence[str]) -> Tokens:
    folded = list(map(fold, texts))
    ends, joined = np.fromiter(map(len, folded), np.int64, len(folded)).cumsum(), "".join(folded)
    characters = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)
    return Tokens(*_scan(characters, ends, _kinds()), joined)


@cache
def _kinds() -> NDArray[np.uint8]:
    kinds = np.array([unicodedata.category(chr(code))[0] in "LMN" for code in range(_TABLE)], np.uint8)
    for first, last in _PAIRED_RANGES:
        kinds[first : last + 1] *= _PAIRED
    kinds[0xFE00:0xFE10] = _GAP  # the marks that turn a symbol into an emoji
    return kinds


@kernel
def _scan(characters: Hashes, ends: Ints, kinds: NDArray[np.uint8]) -> tuple[Ints, Hashes, Ints]:
    offsets, ids = np.zeros(len(ends) + 1, np.int64), np.empty(len(characters), np.uint32)
    spans, count, start = np.empty((len(characters), 2), np.int64), 0, 0
    for text, end in enumerate(ends):
        while start < end:
            kind, stop = _kind(characters[start], kinds), start + 1
            while stop < end and _kind(characters[stop], kinds) == kind:
                stop += 1
            length = stop - start if kind == _LETTER else min(2, stop - start)
            for first in range(start, start if kind == _GAP else stop - length + 1):
                ids[count] = _hash(characters, first, length)
                spans[count, 0] = first
                spans[count, 1] = first + length
                count += 1
            start = stop
        offsets[text + 1] = count
    return offsets, ids[:count].copy(), spans[:count].copy()


@step
def _kind(character: int, kinds: NDArray[np.uint8]) -> int:
    return int(kinds[character]) if character < _TABLE else _PAIRED if character < _MORE_HAN else _GAP


@step
def _hash(characters: Hashes, first: int, length: int) -> np.uint32:
    value = _FNV_START
    for place in range(first, first + length):
        value = (value ^ np.uint64(characters[place])) * _FNV_PRIME
    return np.uint32((value ^ value >> _HALF) * _MIXER >> _HALF)
