"""The counts that --count-by adds to a flush."""

import numpy as np

from d3cas.arrays import Floats, Ints
from d3cas.counts.tally import KeyCounts, Tally, buckets_of

from ..decoding import Batch
from ..decoding.batch import objects
from ..decoding.message_keys import KeyOf
from ..settings import EngineSettings
from ..wire.bundle import Owned
from .grouping import Grouping, Places

_UNPOOLED_ROWS = 200_000
_NO_KEY = 0  # its row tells that the bucket had records


class KeyBatches:
    """Without groups, keys go into sketches. A sketch for each group costs too much, so theirs are exact."""

    _parts: list[tuple[Ints, Ints, Ints, Floats]]  # owners, buckets, keys and counts

    def __init__(self, settings: EngineSettings) -> None:
        self._tally = Tally(settings.count_by or "", settings.bucket)
        self._reset()

    @property
    def numbers(self) -> int:
        return 16 * max(self._tally.rows, self._pooled, len(self._keys) - 1)

    def add(self, batch: Batch, times: Floats, grouping: Grouping, key_of: KeyOf) -> None:
        if batch.keys is None:
            return
        if batch.groups is None:
            self._tally.add(batch.keys, times, batch.weights)
            return
        keys, buckets = self._keys.number(batch.keys.tolist()), buckets_of(times, self._tally.seconds)
        counts = (keys != _NO_KEY) * (1.0 if batch.weights is None else batch.weights)
        self._parts.append((grouping.owners, buckets, keys, counts))
        self._unpooled += len(keys)
        if self._unpooled > _UNPOOLED_ROWS:
            self._pool()

    def flush(self) -> Owned:
        if not self._parts:
            return {"keys": (table := self._tally.flush(), np.zeros(len(table), np.int64))}
        owners, buckets, keys, counts = self._pool()
        names = objects(["", *list(self._keys)[1:]])[keys].tolist()
        self._reset()
        return {"keys": (KeyCounts(self._tally.field, self._tally.seconds, buckets, names, counts), owners)}

    def _pool(self) -> tuple[Ints, Ints, Ints, Floats]:
        """One row for each group, bucket and key."""
        owners, buckets, keys, counts = map(np.concatenate, zip(*self._parts, strict=True))
        distinct = np.unique(buckets)
        cells = (owners * len(distinct) + np.searchsorted(distinct, buckets)) * len(self._keys) + keys
        cells, cell_of = np.unique(cells, return_inverse=True)
        pairs, keys = np.divmod(cells, len(self._keys))
        owners, buckets = np.divmod(pairs, len(distinct))
        self._parts = [(owners, distinct[buckets], keys, np.bincount(cell_of, counts).astype(np.float64))]
        self._pooled, self._unpooled = len(cells), 0
        return self._parts[0]

    def _reset(self) -> None:
        self._keys = Places()
        self._keys.number([None])
        self._parts = []
        self._pooled = self._unpooled = 0
