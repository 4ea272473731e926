"""The kept documents that are most like a query, by the cosine of their tf-idf vectors."""

import threading
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, Singles
from ..errors import InputError
from ..snapshot import Snapshot
from .archive import Contents
from .documents import DocumentId
from .search_kernels import locate, score, weigh
from .search_segment import MAX_ROWS, Segment
from .tokens import tokenise
from .vectors import Vectors

MAX_LIMIT = 10_000
_STALE = (
    0.05  # of the documents: once so many have come or gone, the lengths of the others are worked out again
)


@dataclass(frozen=True)
class Hit:
    number: int  # in order of arrival, from 0
    id: DocumentId
    time: float
    score: float  # from 0 to 1
    text: str  # its start
    topic: int  # its topic's id now, or -1


class _Weights(NamedTuple):
    scales: Singles
    peaks: Singles
    span: range  # the numbers of all the documents when these were worked out


class Searcher:
    """Holds what depends on all the segments: a term's rarity, and so a document's length."""

    def __init__(self) -> None:
        self._contents, self._size = Contents(), 0
        self.segments: dict[str, Segment] = {}
        self._weights: dict[str, _Weights] = {}
        self._lock = threading.Lock()  # for the kernel's working space
        self._sums, self._met = np.zeros(MAX_ROWS, np.float32), np.zeros(MAX_ROWS + 1, np.uint16)

    def follow(self, contents: Contents, segments: Mapping[str, Segment]) -> None:
        with self._lock:
            if contents == self._contents:
                return
            self.segments = {name: segments[name] for name in contents.segments}
            self._size = sum(entry.end - entry.first for entry in contents.entries)
            span = contents.span
            self._weights = {
                name: weights
                for name, weights in self._weights.items()
                if name in self.segments and _shift(weights.span, span) <= _STALE * self._size
            }
            if stale := sorted(self.segments.keys() - self._weights.keys()):
                self._weigh(stale, contents)
            self._contents = contents

    def forget_all_but(self, names: frozenset[str]) -> None:
        """Let go of segments that were dropped, so that they do not stay until the next search."""
        with self._lock:
            self.segments = {name: one for name, one in self.segments.items() if name in names}
            self._weights = {name: one for name, one in self._weights.items() if name in names}
            self._contents = Contents()

    def search(self, query: str, limit: int, snapshot: Snapshot) -> list[Hit]:
        if not isinstance(query, str):
            raise InputError(f"the query must be one text, not {query!r:.40}")
        if not (isinstance(limit, Integral) and 1 <= limit <= MAX_LIMIT):
            raise InputError(f"limit must be a whole number from 1 to {MAX_LIMIT}, not {limit!r}")
        with self._lock:
            scores, numbers = self._best(Vectors.counting(tokenise([query])), limit)
            found = numbers[numbers >= 0].tolist()
            records = self._records(found)
        topics = snapshot.assign_texts([text for _, _, text in records])[0].tolist()
        return [
            Hit(number, id_, time, min(value, 1.0), text, topic)
            for number, (id_, time, text), value, topic in zip(
                found, records, scores.tolist(), topics, strict=False
            )
        ]

    def _best(self, query: Vectors, limit: int) -> tuple[Floats, Ints]:
        entries, frequencies = self._contents.entries, np.zeros(len(query.ids))
        best, numbers = np.zeros(limit), np.full(limit, -1)
        places = np.empty((len(entries), len(query.ids)), np.int64)
        for entry, found in zip(entries, places, strict=True):
            segment = self.segments[entry.segment]
            locate(segment.terms, segment.starts, query.ids, found, frequencies)
        if not frequencies.any():
            return best, numbers
        rarity = self._rarity(frequencies)
        values = query.values * rarity * (frequencies > 0)
        order = np.argsort(-values, kind="stable")
        values /= np.sqrt(values @ values)
        table = np.array([values, values * rarity]).take(order, axis=1)
        work, oldest = (table, self._sums, self._met, best, numbers), self._contents.oldest
        # The newest segments are the smallest, and set a bar for the rest at little cost.
        for entry, found in zip(entries[::-1], places.take(order, axis=1)[::-1], strict=True):
            one, (scales, peaks, _) = self.segments[entry.segment], self._weights[entry.segment]
            score(one.starts, one.rows, one.counts, scales, peaks, entry.first, oldest, found, *work)
        return best, numbers

    def _records(self, numbers: list[int]) -> list[tuple[DocumentId, float, str]]:
        entries = self._contents.entries
        ends = [entry.end for entry in entries]
        homes = [(entries[bisect_right(ends, number)], number) for number in numbers]
        return [self.segments[entry.segment].record(number - entry.first) for entry, number in homes]

    def _weigh(self, names: list[str], contents: Contents) -> None:
        terms = np.concatenate([self.segments[name].terms for name in names])
        terms.sort()
        terms = np.delete(terms, np.flatnonzero(terms[1:] == terms[:-1]))
        frequencies = np.zeros(len(terms))
        for entry in contents.entries:
            self.segments[entry.segment].count_into(frequencies, terms)
        for name in names:
            segment = self.segments[name]
            rarity = self._rarity(frequencies[np.searchsorted(terms, segment.terms)])
            weights = weigh(segment.starts, segment.rows, segment.counts, rarity, len(segment))
            self._weights[name] = _Weights(*weights, contents.span)

    def _rarity(self, frequencies: Floats) -> Floats:
        """The inverse document frequency, as scikit-learn has it."""
        return np.asarray(np.log((1 + self._size) / (1 + frequencies)) + 1)


def _shift(before: range, after: range) -> int:
    return max(abs(after.start - before.start), abs(after.stop - before.stop))
