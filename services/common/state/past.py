"""Reading the past: the frames that were served, the points of any span, and the recent documents."""

import copy
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from cachetools import LRUCache

from d3cas.arrays import Mask
from d3cas.micro_clusters import MicroClusters
from d3cas.text.archive import Contents
from d3cas.text.search_segment import Segment

from .. import wire
from .catalogue import Catalogue, Frame
from .store import Readable, StoreUnavailableError

_CACHED_BYTES = 48 << 20
_TRIES = 3

T = TypeVar("T")


class Window(NamedTuple):
    rows: MicroClusters | None
    start: float | None  # of the points that are really in it
    end: float | None
    key: tuple[object, ...]  # the same for as long as the rest is
    notes: list[str]


class _ReplacedError(Exception):
    """A commit took a segment away after the catalogue was read."""


class Past:
    """Safe on many threads. Calls block, and may raise StoreUnavailableError."""

    def __init__(self, store: Readable) -> None:
        self._store, self._lock = store, threading.Lock()
        self._cached: LRUCache[str, tuple[int, Any]] = LRUCache(_CACHED_BYTES, getsizeof=lambda one: one[0])

    def of(self, group: str) -> "Past":
        """One group's. Segments are named by their content, so all groups share the cache."""
        own = copy.copy(self)
        own._store = self._store.of(group)
        return own

    def catalogue(self) -> Catalogue:
        return self._store.decode("catalogue", Catalogue) or Catalogue()

    def served_at(self, time: float) -> Frame | None:
        """The newest frame that is kept of those up to this time."""

        def read(catalogue: Catalogue) -> Frame | None:
            names = [entry.segment for entry in catalogue.frames if entry.as_of <= time]
            return self._load(names[-1:], Frame)[0] if names else None

        return self._of_one_commit(read)

    def frames(self) -> list[Frame]:
        return self._of_one_commit(lambda past: self._load([entry.segment for entry in past.frames], Frame))

    def window(self, start: float, end: float) -> Window:
        return self._of_one_commit(lambda catalogue: self._window(catalogue, start, end))

    def documents(self, held: Mapping[str, Segment]) -> tuple[Contents, dict[str, Segment]]:
        """Every search needs all of these segments, so the caller holds them, and only new ones are read."""
        segments = dict(held)

        def read(catalogue: Catalogue) -> Contents:
            for entry in reversed(catalogue.documents.entries):  # the newest are the soonest replaced
                if entry.segment not in segments:
                    segments[entry.segment] = self._read([entry.segment], Segment)[entry.segment][1]
            return catalogue.documents

        return self._of_one_commit(read), segments

    def _window(self, catalogue: Catalogue, start: float, end: float) -> Window:
        touched = [bucket for bucket in catalogue.buckets if bucket.first <= end and start <= bucket.last]
        buckets = [bucket for bucket in touched if bucket.segment]
        names = [bucket.segment for bucket in buckets if bucket.segment]
        notes = ["A part of this span was lost with the store's data."] if buckets != touched else []
        cuts = [_cut(rows, start, end) for rows in self._load(names, MicroClusters)]
        parts = [cut.rows[cut.inside | (cut.tangled & (cut.share >= 0.5))] for cut in cuts]
        if sum(part.weight.sum() for part in parts) <= sum(cut.expected for cut in cuts) / 2:
            # The span is short beside its bucket.
            parts = [cut.rows[cut.inside | cut.tangled] for cut in cuts]
        if not any(map(len, parts)):
            return Window(None, None, None, (*notes,), notes)
        rows = MicroClusters.join(parts)
        first, last = float(rows.first_seen.min()), float(rows.last_seen.max())
        return Window(rows, first, last, (*names, *notes, first, last, len(rows)), notes)

    def _of_one_commit(self, read: Callable[[Catalogue], T]) -> T:
        for _ in range(_TRIES):
            try:
                return read(self.catalogue())
            except _ReplacedError:
                continue
        raise StoreUnavailableError(f"{self._store.name} changes faster than its past can be read")

    def _load(self, names: Sequence[str], kind: type[T]) -> list[T]:
        with self._lock:
            known = {name: self._cached[name] for name in names if name in self._cached}
        new = self._read([name for name in names if name not in known], kind)
        with self._lock:
            self._cached.update({name: one for name, one in new.items() if one[0] <= _CACHED_BYTES})
        known |= new
        return [known[name][1] for name in names]

    def _read(self, names: Sequence[str], kind: type[T]) -> dict[str, tuple[int, T]]:
        """Each with its size."""
        found = {}
        for name, data in zip(names, self._store.read_segments(names), strict=True):
            if data is None:
                raise _ReplacedError
            found[name] = len(data), wire.decode(data, kind, f"the segment {name} in {self._store.name}")
        return found


class _Cut(NamedTuple):
    """A bucket's rows against a span."""

    rows: MicroClusters
    inside: Mask
    tangled: Mask  # those that overlap an edge, or each other; they go together, or clusters would get holes
    share: float  # of the tangled rows' time, how much is in the span

    @property
    def expected(self) -> float:
        return float(self.rows.weight @ (self.inside + self.share * self.tangled))


def _cut(rows: MicroClusters, start: float, end: float) -> _Cut:
    order = np.argsort(rows.first_seen)
    reached = np.maximum.accumulate(rows.last_seen[order])
    chain = np.empty(len(rows), np.int64)  # rows that overlap in time share a number
    chain[order] = np.cumsum(np.concatenate([[0], rows.first_seen[order[1:]] > reached[:-1]]))
    touches = (rows.first_seen <= end) & (start <= rows.last_seen)
    within = (start <= rows.first_seen) & (rows.last_seen <= end)
    tangled = np.isin(chain, chain[touches & ~within])
    if not tangled.any():
        return _Cut(rows, within, tangled, 0.0)
    first, last = rows.first_seen[tangled].min(), rows.last_seen[tangled].max()
    return _Cut(rows, within & ~tangled, tangled, (min(end, last) - max(start, first)) / (last - first))
