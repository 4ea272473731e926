"""Single link between signatures. Only those that share a band are compared."""

import numpy as np
from numpy.typing import NDArray

from ..arrays import Hashes, Ints
from ..bag.merge import find_root
from ..compiled import hot_kernel, step
from .signatures import BANDS, BITS, OPENING, VALUES_A_BAND, WIDTH

_ALIKE = 0.45  # the share of all their shingles that two copies have in common
_ALIKE_HOWEVER_THEY_OPEN = 0.85
_OPENING_ALIKE = 1 / 3  # of either's opening; texts that only share a footer have less
_SHORT_ALIKE = 0.5  # the share of all their pairs of terms, for texts that are shorter than an opening
_DOUBT = 3  # pairs that count as unshared, since a few words are alike by chance
_DEPTH = 8  # the newest of a bucket that are looked at, so that a crowd of copies costs linear time
_VALUE = (1 << BITS) - 1

Rows = NDArray[np.int32]
Openings = NDArray[np.uint16]


class Links:
    """Signatures in groups, with room for `capacity`. A group is known by its first row."""

    def __init__(self, capacity: int) -> None:
        self._signatures, self._size = np.empty((capacity, WIDTH), np.uint32), 0
        self._parents = np.empty(capacity, np.int64)
        # For each band, a hash table whose buckets are chains from the newest row. Rows count from 1 here.
        self._newest = np.zeros((BANDS, 2 * capacity + 1), np.int32)
        self._older = np.empty((capacity, BANDS), np.int32)

    def __len__(self) -> int:
        return self._size

    @property
    def capacity(self) -> int:
        return len(self._parents)

    @property
    def signatures(self) -> Hashes:
        return self._signatures[: self._size]

    def groups(self) -> Ints:
        _flatten(self._parents[: self._size])
        return self._parents[: self._size].copy()

    def add(self, signatures: Hashes, groups: Ints | None = None) -> None:
        """Join each to its near copies, unless their `groups` are known."""
        start, end = self._size, self._size + len(signatures)
        self._signatures[start:end], self._size = signatures, end
        self._parents[start:end] = np.arange(start, end) if groups is None else groups
        openings = self._signatures.view(np.uint16)[:, 2 * BANDS :]
        tables = (self._signatures, openings, self._newest, self._older, self._parents)
        _link(*tables, start, end, _DEPTH if groups is None else 0)


@hot_kernel
def _link(
    signatures: Hashes,
    openings: Openings,
    newest: Rows,
    older: Rows,
    parents: Ints,
    start: int,
    end: int,
    depth: int,
) -> None:
    # A band at a time, so that its table stays in the processor's cache.
    for band in range(BANDS):
        for row in range(start, end):
            key = signatures[row, band]
            if key != 0:
                bucket = (np.int64(key) * 0x61C88647 & 0xFFFFFFFF) * newest.shape[1] >> 32
                older[row, band], newest[band, bucket] = newest[band, bucket], row + 1
                other = older[row, band] - 1
                for _ in range(depth):
                    if other < 0:
                        break
                    if signatures[other, band] == key:
                        own, theirs = find_root(parents, row), find_root(parents, other)
                        if own != theirs and _alike(signatures, openings, row, other):
                            parents[max(own, theirs)] = min(own, theirs)
                    other = older[other, band] - 1


@step
def _alike(signatures: Hashes, openings: Openings, row: int, other: int) -> bool:
    own = theirs = shared = 0
    for place in range(OPENING):
        theirs += openings[other, place] != 0
        pair = openings[row, place]
        if pair != 0:
            own += 1
            for there in range(OPENING):
                shared += openings[other, there] == pair
    if max(own, theirs) < OPENING:
        return shared == own == theirs or shared >= _SHORT_ALIKE * (own + theirs - shared + _DOUBT)
    equal = 0
    for band in range(BANDS):
        if signatures[row, band] != 0:
            difference = signatures[row, band] ^ signatures[other, band]
            for value in range(VALUES_A_BAND):
                equal += difference >> BITS * value & _VALUE == 0
    needed = _ALIKE if shared >= _OPENING_ALIKE * OPENING else _ALIKE_HOWEVER_THEY_OPEN
    return equal >= needed * BANDS * VALUES_A_BAND


@hot_kernel
def _flatten(parents: Ints) -> None:
    for row in range(len(parents)):  # a parent always comes before its child
        parents[row] = parents[parents[row]]
