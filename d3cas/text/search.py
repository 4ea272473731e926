"""The kept documents that are most like a query, by the cosine of their tf-idf vectors."""

import threading
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..errors import InputError
from ..snapshot import Snapshot
from .archive import Contents, Entry
from .documents import DocumentId
from .search_kernels import Weighed, append, best_of, list_of, rarity_of, weigh
from .search_segment import MAX_ROWS, Segment
from .tokens import tokenise
from .vectors import Vectors

MAX_LIMIT = 10_000
_STALE = 0.05  # of the documents: once so many have come or gone, the others are weighed again


@dataclass(frozen=True)
class Hit:
    number: int  # in order of arrival, from 0
    id: DocumentId
    time: float
    score: float  # from 0 to 1
    text: str  # its start
    _snapshot: Snapshot = field(repr=False, compare=False)

    @cached_property
    def topic(self) -> int:
        """Its topic's id at the time of the search, or -1. Finding that takes longer than the search did."""
        return int(self._snapshot.assign_texts([self.text])[0][0])


class _Part(NamedTuple):
    segment: Segment
    weighed: Weighed
    span: range  # the numbers of all the documents when it was weighed


class Searcher:
    """Holds what depends on all the segments: a term's rarity, and so a document's vector."""

    def __init__(self) -> None:
        self._contents: Contents | None = None
        self._parts: dict[Entry, _Part] = {}  # oldest first
        self._newest_first: list[Weighed] | None = None
        self._space = np.zeros(MAX_ROWS, np.float32), np.zeros(MAX_ROWS + 1, np.uint16)
        self._lock = threading.RLock()

    @property
    def segments(self) -> dict[str, Segment]:
        return {entry.segment: part.segment for entry, part in self._parts.items()}

    def follow(self, contents: Contents, segments: Mapping[str, Segment]) -> None:
        with self._lock:
            if contents == self._contents:
                return
            slack, span = _STALE * contents.documents, contents.span
            parts = {entry: part for entry, part in self._parts.items() if _shift(part.span, span) <= slack}
            if stale := [entry for entry in contents.entries if entry not in parts]:
                parts |= _weighed(stale, contents, segments)
            self._parts = {entry: parts[entry] for entry in contents.entries}
            self._contents, self._newest_first = contents, None
            for part in reversed(self._parts.values()):
                if self._newest_first is None:
                    self._newest_first = list_of(part.weighed)
                else:
                    append(self._newest_first, part.weighed)

    def forget_all_but(self, contents: Contents) -> None:
        """Let go of segments that were dropped, so that they do not stay until the next `follow`."""
        with self._lock:
            self._parts = {entry: self._parts[entry] for entry in contents.entries if entry in self._parts}
            self._contents = self._newest_first = None

    def rank(self, query: str, limit: int) -> tuple[Floats, Ints]:
        """The scores and the numbers of the best documents."""
        if not isinstance(query, str):
            raise InputError(f"the query must be one text, not {query!r:.40}")
        if not (isinstance(limit, int | np.integer) and 1 <= limit <= MAX_LIMIT):
            raise InputError(f"limit must be a whole number from 1 to {MAX_LIMIT}, not {limit!r}")
        terms = Vectors.counting(tokenise([query]))
        with self._lock:
            if self._contents is None or self._newest_first is None:
                return np.zeros(0), np.zeros(0, np.int64)
            oldest = self._contents.oldest
            return best_of(self._newest_first, terms.ids, terms.values, oldest, int(limit), self._space)

    def search(self, query: str, limit: int, snapshot: Snapshot) -> list[Hit]:
        with self._lock:
            scores, numbers = (column.tolist() for column in self.rank(query, limit))
            parts = list(self._parts.values())
        firsts = [part.weighed.first for part in parts]
        homes = [bisect_right(firsts, number) - 1 for number in numbers]
        records = [
            parts[n].segment.record(number - firsts[n]) for n, number in zip(homes, numbers, strict=True)
        ]
        return [
            Hit(number, id_, time, score, text, snapshot)
            for number, (id_, time, text), score in zip(numbers, records, scores, strict=True)
        ]


def _weighed(stale: list[Entry], contents: Contents, segments: Mapping[str, Segment]) -> dict[Entry, _Part]:
    terms = np.concatenate([segments[entry.segment].terms for entry in stale])
    terms.sort()
    terms = np.delete(terms, np.flatnonzero(terms[1:] == terms[:-1]))
    frequencies, parts = np.zeros(len(terms)), {}
    for entry in contents.entries:
        segments[entry.segment].count_into(frequencies, terms)
    rarity = rarity_of(frequencies, sum(entry.end - entry.first for entry in contents.entries))
    for entry in stale:
        one = segments[entry.segment]
        weights = weigh(one.starts, one.rows, one.counts, rarity[np.searchsorted(terms, one.terms)], len(one))
        weighed = Weighed(one.terms, one.starts, one.rows, *weights, entry.first, len(one))
        parts[entry] = _Part(one, weighed, contents.span)
    return parts


def _shift(before: range, after: range) -> int:
    return max(abs(after.start - before.start), abs(after.stop - before.stop))
