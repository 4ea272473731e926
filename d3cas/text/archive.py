"""Which documents are kept for search, and in which segments."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..packing import runs_within
from .documents import Documents
from .search_segment import MAX_ROWS, Segment

BYTES_A_DOCUMENT, LEAST_BYTES = 512, 32 << 20  # the budget, which only long documents reach
_PARTS = 8  # a segment takes at most this part of each limit, since only whole ones are dropped
_LARGEST_BYTES = 24 << 20
_LOOSE_DOCUMENTS, _LOOSE_TERMS = 8_000, 500_000


class Entry(NamedTuple):
    segment: str
    first: int  # the number of its first document
    end: int
    size: int  # in bytes
    opened: float  # the stream's time when its first and last documents came
    closed: float


@dataclass(frozen=True)
class Contents:
    entries: tuple[Entry, ...] = ()  # oldest first
    arrived: int = 0
    oldest: int = 0  # the first segment may hold documents before this one, which are not found

    @property
    def segments(self) -> frozenset[str]:
        return frozenset(entry.segment for entry in self.entries)

    @property
    def span(self) -> range:
        return range(self.entries[0].first if self.entries else self.arrived, self.arrived)

    @property
    def documents(self) -> int:
        return sum(entry.end - max(entry.first, self.oldest) for entry in self.entries)


class Shelving(Protocol):
    def __contains__(self, name: str) -> bool: ...

    def put(self, value: Any) -> str: ...

    def get(self, name: str, kind: type[Segment]) -> Segment: ...


class Archive:
    """The newest `limit` documents. Segments join as a binary counter carries, so they are few."""

    def __init__(self, shelf: Shelving, contents: Contents, limit: int, retention: float = math.inf) -> None:
        self._shelf, self.limit, self._retention = shelf, limit, retention
        self._budget = max(LEAST_BYTES, BYTES_A_DOCUMENT * limit)
        self._most_rows = min(max(limit // _PARTS, 1), MAX_ROWS)
        self._most_bytes = min(self._budget // _PARTS, _LARGEST_BYTES)
        self._entries = [entry for entry in contents.entries if entry.segment in shelf]
        self._arrived, self._oldest = contents.arrived, contents.oldest
        self._loose: list[Documents] = []
        self._loose_documents = self._loose_terms = 0

    @property
    def contents(self) -> Contents:
        """As of the last call of `settle`."""
        return Contents(tuple(self._entries), self._arrived, self._oldest)

    def add(self, documents: Documents | None) -> None:
        if documents is not None and len(documents):
            self._loose.append(documents)
            self._loose_documents += len(documents)
            self._loose_terms += len(documents.counts.ids)

    def is_due(self, now: float) -> bool:
        """Whether `settle` is needed to bound memory or to keep to the retention."""
        is_full = self._loose_documents >= _LOOSE_DOCUMENTS or self._loose_terms >= _LOOSE_TERMS
        return is_full or any(self._has_expired(entry, now) for entry in self._entries)

    def settle(self, now: float) -> None:
        """Index the documents that were added, and drop the oldest."""
        if self._loose:
            documents, self._loose = Documents.join(self._loose), []
            self._loose_documents = self._loose_terms = 0
            # The clock may lag them, but wrong stamps must not keep them for ever.
            latest = now + self._retention if now > -math.inf else math.inf
            self._index(documents, float(np.clip(np.median(documents.times), now, latest)))
        self._oldest = max(self._oldest, self._arrived - self.limit)
        self._entries = [
            entry for entry in self._entries if entry.end > self._oldest and not self._has_expired(entry, now)
        ]
        size = sum(entry.size for entry in self._entries)
        while size > self._budget:
            size -= self._entries.pop(0).size

    def _has_expired(self, entry: Entry, now: float) -> bool:
        return entry.closed < now - self._retention

    def _index(self, documents: Documents, now: float) -> None:
        skipped = max(len(documents) - self.limit, 0)
        self._arrived += skipped
        # Charged at least a row's share of the bytes, so that one limit keeps to both.
        sizes = np.maximum(documents.sizes[skipped:], math.ceil(self._most_bytes / self._most_rows))
        for rows in runs_within(sizes, self._most_bytes):
            self._append(
                Segment.of(documents if len(rows) == len(documents) else documents[skipped + rows]), now
            )

    def _append(self, segment: Segment, now: float) -> None:
        new = Entry("", self._arrived, self._arrived + len(segment), segment.size, now, now)
        segments = [segment]
        while self._entries and self._should_join(last := self._entries[-1], new):
            segments.insert(0, self._shelf.get(self._entries.pop().segment, Segment))
            new = _joined(last, new)
        joined, self._arrived = Segment.join(segments), new.end
        self._entries.append(new._replace(segment=self._shelf.put(joined), size=joined.size))

    def _should_join(self, older: Entry, newer: Entry) -> bool:
        both = _joined(older, newer)
        return (
            older.end == newer.first
            and older.end - older.first < 2 * (newer.end - newer.first)
            and both.end - both.first <= self._most_rows
            and both.size <= self._most_bytes
            and both.closed - both.opened <= self._retention / _PARTS
        )


def _joined(older: Entry, newer: Entry) -> Entry:
    times = min(older.opened, newer.opened), max(older.closed, newer.closed)
    return Entry("", older.first, newer.end, older.size + newer.size, *times)
