"""A few numbers for each text, which near copies mostly share.

A signature is `BANDS` words of three 10-bit MinHash values each, over the text's shingles (runs of three
terms), and then 16-bit hashes of the pairs of terms that it opens with. Zero stands for what is absent.
Signatures are stored and cross between processes, so a test pins them.
"""

import struct
from itertools import starmap

import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash

from ..arrays import Hashes, Ints, Mask
from ..compiled import kernel, step
from .tokens import Tokens

BANDS, VALUES_A_BAND, BITS = 40, 3, 10
OPENING = 24  # pairs of terms
WIDTH = BANDS + OPENING // 2
# A title is compared by its opening, which is all of it, so it needs only enough bands to be found.
_SHORT_BANDS, _SHORT_SHINGLES = 12, 12
_FEWEST_WORDS = 5  # with fewer, the numbers and links are what a text says
_MIXER, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
_IN_A_RUN = np.array([32 < code < 127 and chr(code) not in '"<>()[]{},;|' for code in range(128)])
_ZERO, _NINE, _AT, _DOT, _COLON, _SLASH, _W, _NEWLINE, _QUOTE = b"09@.:/w\n>"

Shingles = NDArray[np.uint64]


def sign(tokens: Tokens) -> Hashes:
    characters = np.frombuffer(tokens.folded.encode("utf-32-le", "surrogatepass"), np.uint32)
    offsets, terms = _wording(tokens.offsets, tokens.ids, tokens.spans, characters, _IN_A_RUN)
    ends, shingles, openings = _shingle(offsets, terms)
    signatures, sizes = np.zeros((len(openings), WIDTH), np.uint32), np.diff(ends)
    for first, last, rows in ((0, _SHORT_BANDS, sizes > 0), (_SHORT_BANDS, BANDS, sizes > _SHORT_SHINGLES)):
        if rows.any():
            chosen = shingles[np.repeat(rows, sizes)]
            signatures[rows, first:last] = _bands(chosen, sizes[rows], last - first, seed=first)
    signatures[:, BANDS:] = openings.view(np.uint32)
    return signatures


def _bands(shingles: Shingles, sizes: Ints, count: int, seed: int) -> Hashes:
    ends, values = np.append(0, sizes.cumsum()).astype(np.uint64), count * VALUES_A_BAND
    rows = RMinHash.digest_matrix_from_flat_token_hashes(shingles, ends, values, seed).to_rows()
    packed = b"".join(starmap(struct.Struct(f"{values}I").pack, rows))  # twice as fast as np.array
    least = np.frombuffer(packed, np.uint32).reshape(len(sizes), count, VALUES_A_BAND) & (1 << BITS) - 1
    bands = np.full((len(sizes), count), 1 << 31, np.uint32)  # never zero
    for place in range(VALUES_A_BAND):
        bands |= least[..., place] << BITS * place
    return bands


@kernel
def _wording(
    offsets: Ints, ids: Hashes, spans: Ints, characters: Hashes, in_run: Mask
) -> tuple[Ints, Hashes]:
    """Each text's terms without its numbers, links and addresses, which differ from copy to copy.

    A quoted term is another term, so that a reply is no copy of the mail that it quotes.
    """
    ends, kept = np.zeros_like(offsets), np.empty_like(ids)
    for text in range(len(offsets) - 1):
        first, last, size = offsets[text], offsets[text + 1], ends[text]
        run_end, varies, depth = 0, False, 0
        for term in range(first, last):
            if term > first:
                depth = _quote_depth(characters, spans[term - 1, 1], spans[term, 0], depth)
            if spans[term, 0] >= run_end:
                run_end, varies = _run(characters, spans[term, 0], spans[last - 1, 1], in_run)
            if not varies:
                kept[size], size = ids[term] ^ np.uint32(depth), size + 1
        if size - ends[text] < _FEWEST_WORDS:
            size = ends[text]
            for term in range(first, last):
                kept[size], size = ids[term], size + 1
        ends[text + 1] = size
    return ends, kept


@step
def _quote_depth(characters: Hashes, start: int, end: int, depth: int) -> int:
    """How many ">" open the line, after the gap between two terms."""
    opening = False
    for place in range(start, end):
        if characters[place] == _NEWLINE:
            opening, depth = True, 0
        depth += opening and characters[place] == _QUOTE
    return depth


@step
def _run(characters: Hashes, start: int, limit: int, in_run: Mask) -> tuple[int, bool]:
    """Where this unbroken run of ASCII ends, and whether it is a number, a code, a link or an address."""
    end, varies, dotted, letters_w = start, False, False, 0
    while end < limit and characters[end] < len(in_run) and in_run[characters[end]]:
        character = characters[end]
        varies |= _ZERO <= character <= _NINE or character == _AT or (character == _SLASH and dotted)
        varies |= character == _DOT and letters_w == end - start == 3
        dotted |= (character == _DOT) | (character == _COLON)
        end, letters_w = end + 1, letters_w + (character == _W)
    return end, varies


@kernel
def _shingle(offsets: Ints, terms: Hashes) -> tuple[Ints, Shingles, NDArray[np.uint16]]:
    """A text of one or two terms is one shingle."""
    ends, shingles = np.zeros_like(offsets), np.empty(offsets[-1], np.uint64)
    openings = np.zeros((len(offsets) - 1, OPENING), np.uint16)
    for text in range(len(offsets) - 1):
        own = terms[offsets[text] : offsets[text + 1]]
        ends[text + 1] = ends[text] + max(len(own) - 2, min(len(own), 1))
        for start in range(ends[text + 1] - ends[text]):
            shingles[ends[text] + start] = _hash(own, start, 3)
        size = 0
        for start in range(max(len(own) - 1, min(len(own), 1))):
            pair, new = np.uint16(max(1, int(np.int64(_hash(own, start, 2) >> _HALF)) & 0xFFFF)), True
            for place in range(size):
                new &= openings[text, place] != pair
            if new:
                openings[text, size], size = pair, size + 1
            if size == OPENING:
                break
    return ends, shingles[: ends[-1]], openings


@step
def _hash(terms: Hashes, start: int, length: int) -> np.uint64:
    value = _MIXER
    for place in range(start, min(start + length, len(terms))):
        value = (value ^ np.uint64(terms[place])) * _MIXER
        value ^= value >> _HALF
    return value
