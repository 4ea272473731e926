"""Reading the past: the frames that were served, and the points of any span."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from d3cas.micro_clusters import MicroClusters

from . import wire
from .catalogue import Bucket, Catalogue, Frame
from .store import Readable, StoreUnavailableError

__all__ = ["Catalogue", "Frame", "Past", "Window"]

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
        self._cached: OrderedDict[str, tuple[int, Any]] = OrderedDict()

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

    def _window(self, catalogue: Catalogue, start: float, end: float) -> Window:
        touched = [bucket for bucket in catalogue.buckets if bucket.first <= end and start <= bucket.last]
        buckets = [bucket for bucket in touched if bucket.segment]
        names = [bucket.segment for bucket in buckets if bucket.segment]
        notes = ["A part of this span was lost with the store's data."] if buckets != touched else []
        tables = self._load(names, MicroClusters)
        for share in (0.5, 0.0):  # a span that is short beside its bucket gets the whole of it
            parts = [_within(*pair, start, end, share) for pair in zip(tables, buckets, strict=True)]
            if 2 * sum(part.weight.sum() for part in parts) >= sum(
                _expected(*pair, start, end) for pair in zip(tables, buckets, strict=True)
            ):
                break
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
        missing = [name for name in names if name not in known]
        for name, data in zip(missing, self._store.read_segments(missing), strict=True):
            if data is None:
                raise _ReplacedError
            known[name] = len(data), wire.decode(data, kind, f"the segment {name} in {self._store.name}")
        with self._lock:
            for name in names:
                self._cached[name] = known[name]
                self._cached.move_to_end(name)
            size = sum(size for size, _ in self._cached.values())
            while size > _CACHED_BYTES:
                size -= self._cached.popitem(last=False)[1][0]
        return [known[name][1] for name in names]


def _within(rows: MicroClusters, bucket: Bucket, start: float, end: float, share: float) -> MicroClusters:
    """Rows that straddle an edge go together, or their clusters would get holes: in, if enough of them is."""
    if _overlap(bucket, start, end) >= share:
        return rows[(rows.first_seen <= end) & (start <= rows.last_seen)]
    return rows[(start <= rows.first_seen) & (rows.last_seen <= end)]


def _expected(rows: MicroClusters, bucket: Bucket, start: float, end: float) -> float:
    """About how much of the bucket's weight lies in the span."""
    touching = (rows.first_seen <= end) & (start <= rows.last_seen)
    return max(_overlap(bucket, start, end), 1e-3) * float(rows.weight[touching].sum())


def _overlap(bucket: Bucket, start: float, end: float) -> float:
    length = bucket.last - bucket.first
    return (min(end, bucket.last) - max(start, bucket.first)) / length if length else 1.0
