"""The snapshots that records are judged by. With many groups, only those in use are kept unpacked."""

import threading
from collections.abc import Callable

from cachetools import LRUCache

from d3cas.snapshot import Snapshot

SnapshotOf = Callable[[str], Snapshot | None]

MAX_BYTES = 256 << 20
_LEAST_BYTES, _BYTES_A_ROW, _BYTES_A_VALUE, _BYTES_A_LEAF = 10_000, 100, 32, 2000  # with the index


def no_snapshot(_group: str) -> None:
    return None


class Snapshots:
    """`load` gives a group's newest, if it has one. Safe on many threads."""

    def __init__(self, load: SnapshotOf) -> None:
        self._load, self._lock = load, threading.Lock()
        self._held: LRUCache[str, Snapshot | None] = LRUCache(MAX_BYTES, _size)

    def of(self, group: str) -> Snapshot | None:
        with self._lock:
            if group not in self._held:
                self._held[group] = self._load(group)
            return self._held[group]

    def put(self, group: str, snapshot: Snapshot) -> None:
        with self._lock:
            self._held[group] = snapshot

    def forget(self, group: str) -> None:
        with self._lock:
            self._held.pop(group, None)


def _size(snapshot: Snapshot | None) -> int:
    if snapshot is None:
        return _LEAST_BYTES
    rows = snapshot.micro_clusters
    each = _BYTES_A_LEAF if snapshot.topics else _BYTES_A_ROW + _BYTES_A_VALUE * rows.width
    return min(_LEAST_BYTES + len(rows) * each, MAX_BYTES // 2)
